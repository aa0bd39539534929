import {
  CancellationScope,
  defineQuery,
  defineSignal,
  setDefaultSignalHandler,
  setHandler,
} from '@temporalio/workflow';
import { fitForLaunch } from '../task/launch-size.js';
import { type Carried, type Launch, launchIn, PING_QUERY, type StoredSignal, TASK_QUERY } from '../task/protocol.js';
import { SIGNALS } from '../task/signals.js';
import { isOpen } from '../task/steps.js';
import { type Task, viewOf } from '../task/view.js';
import { chunkBySize } from '../util/lists.js';
import { findLaunch } from './open.js';
import { keepParentTold } from './parent.js';
import { local } from './proxies.js';
import { recordBranching, revise, takeUpReset } from './revise.js';
import { Run } from './run.js';

/** A query's answer must fit one message, and hundreds of requests, each with its preview, would not. */
function viewForQuery({ memory }: Run): Task {
  const [requests = []] = chunkBySize(memory.requests, 600_000);
  return viewOf({ ...fitForLaunch({ ...memory, requests: [] }, () => undefined), requests });
}

function listen(run: Run, earlier: StoredSignal[] = []): void {
  for (const signal of earlier) run.requests.receive(signal);
  const receive = (name: string, payload: unknown): void => run.arrivals.receive(name, payload);
  // The default handler comes first, so that signals which were waiting for it are handled in the order they came.
  setDefaultSignalHandler(receive);
  for (const { name, description } of Object.values(SIGNALS)) {
    setHandler(defineSignal<[unknown]>(name), (payload) => receive(name, payload), { description });
  }
  setHandler(defineQuery(TASK_QUERY), () => viewForQuery(run), { description: 'The task as JSON' });
}

function recordCause(run: Run, launch: Launch): void {
  if (launch.cause === 'start') {
    run.record({ kind: 'started' });
  } else if (launch.cause === 'resume') {
    run.record({ kind: 'resumed', limits: launch.limits, by: launch.by });
    run.correct(launch.corrections);
  } else if (launch.cause === 'fork') {
    const { from, revision, standing } = launch;
    recordBranching(run, { kind: 'forked', from, to: revision.to, limits: revision.limits, standing });
    run.correct(launch.corrections);
    revise(run, revision);
  }
}

/** Starts a run from a bare goal or from a TaskMemory, and opens it to signals. */
export async function launchRun(input: unknown, second: unknown): Promise<Run> {
  setHandler(defineQuery(PING_QUERY), () => true, { description: 'Answers if a worker is running' });
  const launch = await findLaunch(input, second);
  const run = new Run(launch, launch === launchIn(second, launch.memory.id), takeUpReset);
  const { events = [], signals, cancelled, reset }: Partial<Carried> = launch.carried ?? {};

  recordCause(run, launch);
  for (const event of events) run.record(event);
  // A rewind can go back to before the first activity. The step that it is about is then yet to be planned.
  const isEarly = reset?.revision !== undefined && !run.memory.steps.some(isOpen);
  if (isEarly) run.resets.forNextRound = reset;
  const withdrawing = reset && !isEarly && takeUpReset(run, reset);
  listen(run, signals);
  keepParentTold(run);
  await withdrawing;
  if (cancelled) {
    // Temporal counts a run as cancelled only if it was asked to cancel that very run.
    const { cancelRequested } = CancellationScope.current();
    await CancellationScope.nonCancellable(() => local.cancelThisRun());
    await cancelRequested.catch(() => undefined);
  }
  return run;
}
