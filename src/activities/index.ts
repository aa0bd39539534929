import { ApplicationFailure, CancelledFailure } from '@temporalio/activity';
import { RUN_VERSION } from '../task/protocol.js';
import { messageOf } from '../util/errors.js';
import type { JsonObject } from '../util/json.js';
import { clip, wellFormed } from '../util/text.js';
import { type Applied, applyBatch, type SliceInput } from './batches/apply.js';
import { type Closed, type ClosingInput, closeBatch } from './batches/close.js';
import type { Proposal } from './batches/propose.js';
import { proposeRevert, type RevertInput } from './batches/revert.js';
import { runScript } from './batches/script.js';
import type { Try } from './call-model.js';
import type { CallResponse } from './call-runner.js';
import { makeCall } from './call-tool.js';
import { check, type HostVerdict, hostCheck } from './check.js';
import { compress } from './compress.js';
import type { Dependencies } from './dependencies.js';
import { execution, noteOwner, type TaskOwner } from './execution.js';
import { final } from './final.js';
import { withHeartbeat } from './heartbeat.js';
import { type EditInput, vetEdit } from './inspect.js';
import { type LifecycleActivities, lifecycleActivities } from './lifecycle.js';
import { plan } from './plan.js';
import { executeAndRead } from './quick-reads.js';
import { type MemoryActivities, recall, remember } from './recall.js';
import { type ExecutorStepInput, executorRunner, type ToolInput, toolRunner } from './runners.js';
import { unlessOrphaned } from './subtasks/gate.js';
import { type Tended, type TendInput, tendSubtasks } from './subtasks/tend.js';
import { verify } from './verify.js';

export { Texts } from './texts.js';

const MODEL_ACTIVITIES = { plan, execute: executeAndRead, check, verify, compress, final };

export type ModelActivities = {
  [K in keyof typeof MODEL_ACTIVITIES]: (
    input: Parameters<(typeof MODEL_ACTIVITIES)[K]>[1],
    attempt: Try,
  ) => ReturnType<(typeof MODEL_ACTIVITIES)[K]>;
};

/** The activities that run the host's code. */
export interface HostActivities {
  callTool(input: ToolInput): Promise<CallResponse>;
  /** Has the host's executor carry out a step. */
  delegate(input: ExecutorStepInput): Promise<CallResponse>;
  /** These two may propose a batch. */
  runScript(input: ToolInput): Promise<Proposal>;
  proposeRevert(input: RevertInput): Promise<Proposal>;
  applyBatch(input: SliceInput): Promise<Applied>;
  closeBatch(input: ClosingInput): Promise<Closed>;
  tendSubtasks(input: TendInput): Promise<Tended>;
  /** Says what is wrong with arguments that a person edited, if anything. */
  vetEdit(input: EditInput): Promise<{ problem?: string }>;
  hostCheck(input: { metadata: JsonObject }): Promise<HostVerdict>;
}

/** A sub-task that nobody waits for still needs these to end. */
const WINDING_DOWN: string[] = ['closeBatch', 'tendSubtasks', 'remember'] satisfies (keyof (HostActivities &
  MemoryActivities))[];

type Activity = (...args: never[]) => Promise<unknown>;

/** A failure goes into history as it is. Half an emoji in it would end the worker, and a huge one the workflow. */
function fitForHistory(error: unknown, { redact }: Dependencies): Error {
  const clean = (text: string): string => wellFormed(clip(redact(text), 4000));
  const failure =
    error instanceof ApplicationFailure || error instanceof CancelledFailure ? error : new Error(messageOf(error));
  return Object.assign(failure, { message: clean(failure.message), stack: '' });
}

/** An activity of another run version is not made here. An older run is upgraded, which sends its calls anew. */
function leaveAlone({ upgrader }: Dependencies, runVersion: number = 0): Error {
  if (runVersion < RUN_VERSION) upgrader.upgrade(execution().taskId);
  // An activity has only so many tries, and they must outlast the upgrade.
  return ApplicationFailure.create({
    message: 'This worker has another version of task-agent.',
    nextRetryDelay: '30 s',
  });
}

export function createActivities(deps: Dependencies): Record<string, Activity> {
  type Work<T> = {
    [K in keyof T]: T[K] extends (input: infer I) => infer O ? (input: I, signal: AbortSignal) => O : never;
  };
  const others: Work<HostActivities & MemoryActivities> = {
    callTool: (input, signal) => makeCall(deps, toolRunner(deps, input), signal),
    delegate: (input, signal) => makeCall(deps, executorRunner(deps, input), signal),
    runScript: (input, signal) => runScript(deps, input, signal),
    proposeRevert: (input, signal) => proposeRevert(deps, input, signal),
    applyBatch: (input, signal) => applyBatch(deps, input, signal),
    closeBatch: (input) => closeBatch(deps, input),
    tendSubtasks: (input) => tendSubtasks(deps, input),
    vetEdit: (input, signal) => vetEdit(deps, input, signal),
    hostCheck: ({ metadata }, signal) => hostCheck(deps, metadata, signal),
    recall: (input, signal) => recall(deps, input, signal),
    remember: (input, signal) => remember(deps, input, signal),
  };
  /** Every activity that the server schedules heartbeats, and has its large texts travel by reference. */
  const remote =
    (name: string, work: (input: unknown, more: unknown, signal: AbortSignal) => unknown): Activity =>
    ({ input, owner }: { input?: unknown; owner?: TaskOwner & { runVersion?: number } }, more: unknown) =>
      withHeartbeat(deps, async (signal) => {
        if (owner?.runVersion !== RUN_VERSION) throw leaveAlone(deps, owner?.runVersion);
        noteOwner(owner);
        deps.ownership.enrol();
        if (!WINDING_DOWN.includes(name)) await unlessOrphaned(deps, signal);
        return deps.texts.send(await work(await deps.texts.receive(input), more, signal));
      });
  const local: LifecycleActivities = lifecycleActivities(deps);

  const all: [string, Activity][] = [
    ...Object.entries(MODEL_ACTIVITIES).map(([name, work]): [string, Activity] => [
      name,
      remote(name, (input, attempt, signal) => Reflect.apply(work, undefined, [deps, input, attempt, signal])),
    ]),
    ...Object.entries(others).map(([name, work]): [string, Activity] => [
      name,
      remote(name, (input, _, signal) => Reflect.apply(work, undefined, [input, signal])),
    ]),
    ...Object.entries(local),
  ];
  const guarded =
    (activity: Activity): Activity =>
    (...args) =>
      activity(...args).catch((error: unknown) => Promise.reject(fitForHistory(error, deps)));
  return Object.fromEntries(all.map(([name, activity]) => [name, guarded(activity)]));
}
