import type { WorkflowOutboundCallsInterceptor } from '@temporalio/workflow';
import { isObject, type JsonObject } from '../util/json.js';

/*
 * An activity's payload carries the ledger's news, and texts that later payloads only name, so it must be made in the moment
 * in which it enters history. A host's interceptor may hold a call back, or drop it. So ours comes after those, and finishes it.
 */

const FINISH: unique symbol = Symbol('finish');

export function finishedLast(payload: JsonObject, finish: (payload: JsonObject) => JsonObject): JsonObject {
  return { ...payload, [FINISH]: finish };
}

export const finishPayloads: WorkflowOutboundCallsInterceptor = {
  scheduleActivity(input, next) {
    const [first, ...rest] = input.args;
    if (!isObject(first) || !(FINISH in first)) return next(input);
    const { [FINISH]: finish, ...payload } = first;
    return next(typeof finish === 'function' ? { ...input, args: [finish(payload), ...rest] } : input);
  },
};
