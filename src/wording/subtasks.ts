import type { TaskRequest } from '../task/state.js';
import { TASK_STATUSES } from '../task/status.js';
import type { SubtaskCounts, SubtaskSums } from '../task/subtasks.js';
import { grouped } from '../util/text.js';

/** Such as "190 completed, 2 failed, 8 processing". */
export function describeSubtasks(counts: SubtaskCounts): string {
  return (
    TASK_STATUSES.flatMap((status) => (counts[status] ? `${grouped(counts[status])} ${status}` : [])).join(', ') ||
    'none'
  );
}

/** For a prompt, a line each. */
export function describeSums({ counts, calls }: SubtaskSums): string[] {
  const outcomes: Partial<Record<string, string>> = { ok: 'made', error: 'failed', unknown: 'of unknown outcome' };
  const acts = calls.map(({ tool, outcome, count }) => `${tool}: ${grouped(count)} ${outcomes[outcome]}`);
  return [`- ${describeSubtasks(counts)}`, `- Their calls that change things: ${acts.join('; ') || 'none'}`];
}

/** Says whose request it is, if it is not the task's own. */
export function whoseRequest({ subtask }: TaskRequest): string | undefined {
  return subtask && `From the sub-task "${subtask.name}" (${subtask.id})`;
}
