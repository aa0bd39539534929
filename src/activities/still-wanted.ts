import { Context } from '@temporalio/activity';
import { describe } from '../history/recorded-run.js';
import { SUMMARY_MEMO } from '../task/protocol.js';
import { isNotFound } from '../temporal/connect.js';
import { Payloads } from '../temporal/payloads.js';
import { codeOf } from '../util/errors.js';
import { isObject } from '../util/json.js';
import { execution } from './execution.js';

/* An activity hears of its task only with a heartbeat's reply, which may be many seconds off. These ask Temporal at once. */

const PATIENCE_MS: number = 2000;
/** News is not sought for an activity this young. A heartbeat would bring it no sooner. */
const FRESH_MS: number = 1000;

/** A `held` task is paused or being cancelled, or Temporal does not say. A run that is `over` has ended, or been reset or deleted. */
export type RunState = 'working' | 'held' | 'over';

const states: WeakMap<Context, Promise<RunState>> = new WeakMap();

function ageOf({ info }: Context): number {
  return Date.now() - info.currentAttemptScheduledTimestampMs;
}

async function askState(context: Context): Promise<RunState> {
  const { taskId, runId } = execution();
  const { client } = context;
  try {
    const run = await client.connection.withDeadline(Date.now() + PATIENCE_MS, () => describe(context, taskId, runId));
    if (!run.isOpen) return 'over';
    const summary = await new Payloads(client, taskId).read(run.memo?.[SUMMARY_MEMO]);
    return run.isCancelled || (isObject(summary) && summary.status === 'paused') ? 'held' : 'working';
  } catch (error) {
    return codeOf(error) === 'not_found' ? 'over' : 'held';
  }
}

/** How the activity's run stands once the model has replied. It is asked once. */
export function stateAfterReply(): Promise<RunState> {
  const context = Context.current();
  const state = states.get(context) ?? (ageOf(context) < FRESH_MS ? Promise.resolve('working') : askState(context));
  states.set(context, state);
  return state;
}

/**
 * A worker that was frozen may be holding a try that Temporal has since given up on, and handed to another. So a try that is
 * older than its heartbeat's limit asks, before it spends anything. A server that does not answer stops nothing.
 */
export async function assertStillOurs(): Promise<void> {
  const context = Context.current();
  const { taskToken, heartbeatTimeoutMs = Number.POSITIVE_INFINITY } = context.info;
  if (ageOf(context) < heartbeatTimeoutMs) return;
  const { connection, options } = context.client;
  const beat = (): Promise<unknown> =>
    connection.workflowService.recordActivityTaskHeartbeat({ namespace: options.namespace, taskToken });
  if (await connection.withDeadline(Date.now() + PATIENCE_MS, beat).then(() => false, isNotFound))
    throw new Error('Temporal has given this call to another worker.');
}
