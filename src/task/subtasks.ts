import type { Selection } from './batches.js';
import type { Arguments, CallTotal } from './calls.js';
import type { TaskFile } from './files.js';
import type { TaskStatus } from './status.js';
import type { Usage } from './usage.js';

/* A sub-task is a call whose runner is another task. The store has each; its parent has their sums, and their open requests. */

export const SUBTASK_LIMITS = { depth: 2, count: 10_000 };
/** Of a batch, unless `batchConcurrency` says otherwise. */
export const SUBTASKS_AT_ONCE: number = 8;
export const SUBTASK_PREFIX: string = 'sub-task.';

/** A task that a sub-task works for, and the step and the call there that it comes from. */
export interface Ancestor {
  taskId: string;
  step: number;
  /** That call's seed. */
  call: string;
}

export interface Parentage {
  /** From the top down, so the last is its parent. */
  line: Ancestor[];
  /** The span that its own lies in. */
  trace: { trace: string; parent: string; session?: string };
}

export type SubtaskCounts = Partial<Record<TaskStatus, number>>;

/** What a task's sub-tasks come to. `counts` are of its own, on this branch; the rest covers theirs too, on any branch. */
export interface SubtaskSums {
  counts: SubtaskCounts;
  usage: Usage;
  spent?: number;
  /** Their calls that changed something, or may have, on this branch. */
  calls: CallTotal[];
}

/** A sub-task as a list shows it. */
export interface SubtaskSummary {
  id: string;
  name: string;
  status: TaskStatus;
  step: number;
  /** With that of its own sub-tasks. */
  usage: Usage;
  /** It did not run again: this is an earlier one's result. */
  old?: true;
  subtasks?: SubtaskSummary[];
}

/** What marks a request as a sub-task's. It goes back by way of the task's own sub-task `via`, which its `call` has started. */
export interface RequestOrigin {
  id: string;
  name: string;
  via: string;
  call: string;
}

/** A decision on such a request that its sub-task has yet to get. */
export interface Forwarded extends Pick<RequestOrigin, 'via' | 'call'> {
  id: string;
  decision: Partial<Arguments> &
    Selection & {
      verdict: 'approve' | 'edit' | 'skip' | 'answer';
      isTimeout?: true;
      by?: string;
      action?: string;
      text?: string;
      files?: TaskFile[];
    };
}

export function isSubtaskId(id: string): boolean {
  return id.startsWith(SUBTASK_PREFIX);
}

/** Those that have not completed come first. */
export function unfinishedFirst(subtasks: SubtaskSummary[]): SubtaskSummary[] {
  return subtasks.toSorted((a, b) => Number(a.status === 'completed') - Number(b.status === 'completed'));
}
