import type { TaskFile } from '../../task/files.js';
import type { CallSize } from '../../task/limits.js';
import type { TaskStatus } from '../../task/status.js';
import type { SubtaskSums } from '../../task/subtasks.js';
import type { Usage } from '../../task/usage.js';
import type { JsonObject } from '../../util/json.js';
import type { LoggedRow } from './effects.js';

/** What a sub-task came to. `task` is the one that ran. */
export interface SubtaskResult {
  task?: string;
  status: TaskStatus;
  detail?: string;
  answer?: string;
  output?: unknown;
  /** Its newest calls that changed something, in words. */
  calls?: string[];
  warnings?: string[];
  files?: TaskFile[];
  isOld?: true;
  /** A person declined one of its calls or steps, or never decided it. */
  wasDeclined?: true;
}

/** It is `pending` until its workflow has been started. */
export interface SubtaskRow {
  id: string;
  parent: string;
  root: string;
  name: string;
  args: { goal: string; outputSchema?: JsonObject };
  /** Equal sub-tasks have the same. */
  identity: string;
  step: number;
  batch?: string;
  number: number;
  status: TaskStatus;
  /** Its parent has paused it. */
  isHeld: boolean;
  isAbandoned: boolean;
  /** Without that of its own sub-tasks. */
  usage: Usage;
  result?: SubtaskResult;
}

export type NewSubtask = Omit<SubtaskRow, 'isHeld' | 'isAbandoned' | 'usage'> & {
  family: string;
  call: string;
  ordinal: number;
};

export type Budget = Partial<CallSize>;

/** A sub-task's model call. If nothing is heard of it, it counts as in flight `until` then. */
export interface QueuedCall {
  id: string;
  taskId: string;
  root: string;
  until: number;
}

/** Sub-tasks, and what they spend together. A `call` is the seed of the parent's call that started them. */
export interface SubtaskStore {
  add(row: NewSubtask): Promise<void>;
  get(id: string): Promise<SubtaskRow | undefined>;
  open(parent: string, call: string): Promise<SubtaskRow[]>;
  ofCall(parent: string, call: string): Promise<SubtaskRow[]>;
  /** Its own, and theirs. */
  under(taskId: string): Promise<SubtaskRow[]>;
  /** The newest first. */
  equal(family: string, identity: string): Promise<SubtaskRow[]>;
  countAll(root: string): Promise<number>;
  /** The newest of those on other branches and forks that have made calls, and that no equal one has taken over from. */
  left(family: string, root: string): Promise<string[]>;
  setStatus(id: string, status: TaskStatus, isHeld: boolean): Promise<void>;
  end(id: string, result: SubtaskResult, usage: Usage): Promise<void>;
  /** Marks those of the calls from this ordinal on, and gives the ones that were open. */
  abandon(parent: string, ordinal: number): Promise<string[]>;
  sums(taskId: string): Promise<SubtaskSums>;
  callsUnder(taskId: string): Promise<LoggedRow[]>;
  erase(root: string): Promise<void>;
  setBudget(root: string, budget: Budget): Promise<void>;
  /** Takes or keeps a place, and says how things stand. Nothing if the family has no limit. */
  queueModelCall(call: QueuedCall): Promise<{ ahead: number; left: CallSize; largest?: CallSize } | undefined>;
  endModelCall(call: QueuedCall, usage: Usage): Promise<void>;
}
