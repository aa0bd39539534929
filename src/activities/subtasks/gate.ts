import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { describe } from '../../history/recorded-run.js';
import type { QueuedCall } from '../../store/ports/subtasks.js';
import { reservedFor } from '../../task/limits.js';
import { hasEnded } from '../../task/reducer.js';
import { SUBTASK_NEWS } from '../../task/signals.js';
import { NO_USAGE, type Usage } from '../../task/usage.js';
import { unlessGone } from '../../temporal/connect.js';
import type { Dependencies } from '../dependencies.js';
import { activityKey, execution } from '../execution.js';
import { cancelTask } from './supervise.js';

/* What stands between a sub-task and each of its calls. For any other task, nothing does. */

const POLL_MS: number = 200;

/** And not being cancelled. */
export async function isOpen(taskId: string): Promise<boolean> {
  // A reset closes one run as it starts the next.
  for (const pauseMs of [0, 300]) {
    if (pauseMs > 0) await sleep(pauseMs);
    const found = await unlessGone(describe(Context.current(), taskId));
    if (found?.isOpen) return !found.isCancelled;
  }
  return false;
}

/** Whether anybody still waits for the current task's result. */
export async function isWanted({ store }: Dependencies): Promise<boolean> {
  const { taskId, line } = execution();
  if (!line) return true;
  const row = await store.subtasks.get(taskId);
  return (
    row !== undefined &&
    !hasEnded(row.status) &&
    (await Promise.all(line.map((one) => isOpen(one.taskId)))).every(Boolean)
  );
}

/** A sub-task that a rewind has left behind, or whose parent was terminated, ends in place of making a call. */
export async function unlessOrphaned(deps: Dependencies, signal: AbortSignal): Promise<void> {
  if (await isWanted(deps)) return;
  await cancelTask(execution().taskId);
  await sleep(60_000, undefined, { signal });
  throw new Error('Nobody waits for this sub-task any more.');
}

async function untilRoom({ store }: Dependencies, call: () => QueuedCall, signal: AbortSignal): Promise<void> {
  const { taskId, line: [top] = [] } = execution();
  for (let hasTold = false; top; await sleep(POLL_MS, undefined, { signal })) {
    const queue = await store.subtasks.queueModelCall(call());
    if (!queue) return;
    const { ahead, left, largest } = queue;
    const reserved = reservedFor(largest);
    if (left.tokens > ahead * reserved.tokens && left.cost > ahead * reserved.cost) return;
    if (hasTold || (left.tokens > 0 && left.cost > 0)) continue;
    // The top task ends the family, or has had its limit raised.
    await Context.current()
      .client.workflow.getHandle(top.taskId)
      .signal(SUBTASK_NEWS.name, { call: top.call, task: taskId });
    hasTold = true;
  }
}

/** Makes a model call once the family's limits have room for it and for those in flight, and counts it there at once: a parent would hear of it too late. */
export async function underFamilyBudget<T>(
  deps: Dependencies,
  timeoutMs: number,
  signal: AbortSignal,
  work: () => Promise<T>,
  used: () => Usage,
): Promise<T> {
  const { taskId, line: [top] = [] } = execution();
  if (!top) return work();
  const id = activityKey();
  const call = (): QueuedCall => ({ id, taskId, root: top.taskId, until: Date.now() + 2 * timeoutMs });
  let usage = NO_USAGE;
  try {
    await untilRoom(deps, call, signal);
    return await work().finally(() => {
      usage = used();
    });
  } finally {
    // The sub-task's own ledger has it too, and that is counted when it ends.
    await deps.store.subtasks.endModelCall(call(), usage).catch(() => undefined);
  }
}
