import { type SubtaskSummary, unfinishedFirst } from '../../task/subtasks.js';
import { describeUsage } from '../../task/usage.js';
import type { Task } from '../../task/view.js';
import { plural } from '../../util/text.js';
import { describeSubtasks } from '../../wording/subtasks.js';

const AT_A_GLANCE: number = 15;

/** A tree, a line each. */
export function renderSubtasks(subtasks: SubtaskSummary[]): string[] {
  return subtasks.flatMap(({ id, status, name, usage, old, subtasks: theirs = [] }) => [
    `${id}  ${status.padEnd(10)}  ${name}  (${old ? 'an earlier result' : describeUsage(usage)})`,
    ...renderSubtasks(theirs).map((text) => `  ${text}`),
  ]);
}

/** Their counts, and the first few. */
export function glanceAtSubtasks({ id, subtasks: counts }: Task, all: SubtaskSummary[]): string[] {
  const shown = unfinishedFirst(all).slice(0, AT_A_GLANCE);
  const more =
    all.length > shown.length
      ? [`and ${plural(all.length - shown.length, 'other')}: task-agent status ${id} --subtasks`]
      : [];
  return counts ? [describeSubtasks(counts), ...renderSubtasks(shown), ...more] : [];
}
