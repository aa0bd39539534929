import type { PastEffect } from '../effects/standing.js';
import type { Env } from '../settings/env.js';
import type { StoreOptions } from '../store/store.js';
import type { FileChange } from '../task/calls.js';
import type { LimitOptions, TaskDefaults } from '../task/config.js';
import type { TaskMemory } from '../task/state.js';
import type { Task } from '../task/view.js';
import type { TemporalOptions } from '../temporal/options.js';
import type { JsonObject } from '../util/json.js';
import type { Restored, UndoOptions } from './files/restorer.js';
import type { Sender } from './signals.js';

export interface ClientOptions extends StoreOptions {
  /** Where `start` puts tasks. Default: `task-agent`. */
  queue?: string;
  /** Settings for every task that does not give its own. */
  defaults?: TaskDefaults;
  temporal?: TemporalOptions;
  /** The variables to go by. Default: the process's, over the current folder's `.env`. */
  env?: Env;
  /** Told of slow set-up, such as the one download of the Temporal program. */
  onNotice?(message: string): void;
  /** @internal The worker of `queue`, where it is in this process: a cost cap that it cannot keep is refused at once. */
  worker?(): Promise<{ assertPriced(): Promise<void> }> | undefined;
  /** @internal Told of each task that it starts on its queue. */
  onStart?(id: string): void;
}

export interface EventOptions {
  /** A `seq`, or an event's `cursor`. Only a cursor can tell that its branch was abandoned. */
  after?: number | string;
  /** Wait for new events until the task ends. */
  follow?: boolean;
  /** Read an earlier branch, as `history` names it. */
  run?: string;
  signal?: AbortSignal;
}

export interface RewindOptions extends LimitOptions, Sender {
  /** Go back to just before this step ran. */
  to: number;
  /** Replaces the step's action. */
  action?: string;
  /** Adds guidance. */
  steer?: string;
  /** Drops the action and guidance that an earlier rewind gave at that step. */
  afresh?: boolean;
}

export interface RestoreOptions extends Pick<UndoOptions, 'force'> {
  /** Put the workspace's files back as they were at that point. */
  restoreFiles?: boolean;
}

/** With `restoreFiles`, it also says what was `restored`. */
export interface Rewound extends Partial<Restored> {
  id: string;
  /** What was done after the point, and stays done. */
  cannotUndo: PastEffect[];
  /** The files that were changed after the point, and stay as they are. */
  filesKept?: FileChange[];
}

/** A task as it stands, with where it runs. */
export interface TaskSnapshot {
  task: Task;
  /** The workflow's own state, for folding further events with `apply`. */
  memory: TaskMemory;
  /** The state that the current run began with. */
  initial: TaskMemory;
  cursor: string;
  queue: string;
  /** How `task-agent run` was started, if it started the task. */
  origin?: JsonObject;
}
