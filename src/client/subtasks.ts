import type { Store } from '../store/ports/store.js';
import { apply, hasEnded } from '../task/reducer.js';
import { SIGNALS } from '../task/signals.js';
import type { TaskMemory } from '../task/state.js';
import { parentOf } from '../task/subtask-events.js';
import { isSubtaskId, SUBTASK_PREFIX, type SubtaskSummary } from '../task/subtasks.js';
import { addUsage } from '../task/usage.js';
import { ignoreNotFound } from '../temporal/connect.js';
import { UsageError } from '../util/errors.js';
import { addTo } from '../util/lists.js';
import type { Backend } from './launch.js';

/** The sub-tasks of a task's present branch, in the order in which they began, each with its own. */
export async function listSubtasks({ subtasks }: Store, taskId: string): Promise<SubtaskSummary[]> {
  const rows = (await subtasks.under(taskId)).filter(({ isAbandoned, status }) => !isAbandoned && status !== 'pending');
  const byParent = new Map<string, typeof rows>();
  for (const row of rows) addTo(byParent, row.parent, row);
  const under = (parent: string): SubtaskSummary[] | undefined =>
    byParent.get(parent)?.map(({ id, name, status, step, usage: own, result }) => {
      const theirs = under(id);
      const usage = (theirs ?? []).reduce((sum, one) => addUsage(sum, one.usage), own);
      return { id: result?.task ?? id, name, status, step, usage, old: result?.isOld, subtasks: theirs };
    });
  return under(taskId) ?? [];
}

/** The memory with what its sub-tasks have spent since its ledger last said. */
export async function withSubtaskSums({ subtasks }: Store, memory: TaskMemory): Promise<TaskMemory> {
  if (!memory.subtasks || memory.reason) return memory;
  const { seq, updatedAt: at } = memory;
  return apply(memory, { kind: 'subtasks', phase: 'counted', sums: await subtasks.sums(memory.id), seq, at });
}

/** With no worker there, the next one might get to a sub-task's call before it gets to the parent's pause. */
export async function pauseSubtasks({ temporal, store }: Backend, { id, subtasks }: TaskMemory): Promise<void> {
  for (const row of subtasks ? await store.subtasks.under(id) : []) {
    if (row.status !== 'processing' && row.status !== 'waiting') continue;
    await store.subtasks.setStatus(row.id, 'paused', true);
    await temporal.client.workflow
      .getHandle(row.id)
      .signal(SIGNALS.pause.name, { by: `task ${id}` })
      .catch(ignoreNotFound);
  }
}

/** Its parent has taken its result, and would not hear of another. */
export async function assertAwaited({ subtasks }: Store, { id, parent }: TaskMemory): Promise<void> {
  if (parent && hasEnded((await subtasks.get(id))?.status ?? 'failed'))
    throw new UsageError(
      `Task ${id} is a sub-task, and nothing waits for it any more. Fork it, or rewind task ${parent.line[0]?.taskId}.`,
      'conflict',
    );
}

/** Its parent would only pause it again. */
export async function assertNotHeld({ subtasks }: Store, memory: TaskMemory): Promise<void> {
  if (memory.parent && (await subtasks.get(memory.id))?.isHeld)
    throw new UsageError(`Task ${memory.id} is paused with its parent. Resume task ${parentOf(memory)}.`, 'conflict');
}

/** For what only the top task can do for its whole family. */
export function assertOnTop({ id, parent }: Pick<TaskMemory, 'id' | 'parent'>, what: string): void {
  if (parent)
    throw new UsageError(
      `Task ${id} is a sub-task. ${what} task ${parent.line[0]?.taskId}, which covers it.`,
      'conflict',
    );
}

export function assertNotReserved(id: string): void {
  if (isSubtaskId(id))
    throw new UsageError(`Ids that start with "${SUBTASK_PREFIX}" are those of sub-tasks. Choose another.`);
}
