import type { ChangedFiles } from '../../task/calls.js';
import type { CallFile } from '../../task/files.js';
import type { JsonObject } from '../../util/json.js';
import type { TaskRecord } from './tasks.js';

/** What a call gave, and what it did to files. */
export interface RowResult {
  text: string;
  artifact?: string;
  file?: string;
  files?: CallFile[];
  changedFiles?: ChangedFiles;
}

export interface RowOutcome extends RowResult {
  ok: boolean;
  /** The call never said so itself: the tool's `reconcile` did, or the person in `ruledBy`. */
  isInferred?: true;
  ruledBy?: string;
}

/** One call that may have changed something. */
export interface EffectRow {
  taskId: string;
  /** Unique in the task, and the same only for retries of one activity. */
  id: string;
  /** How many such calls came before it on its branch. */
  position: number;
  step: number;
  tool: string;
  /** For people to read; `argsHash` is for comparing. */
  args: JsonObject;
  argsHash: string;
  /** Holds them whole, when `args` is a preview. */
  argsArtifact?: string;
  /** The hash of the arguments as the tool reads them: with defaults filled in, and unknown keys dropped. */
  parsedHash?: string;
  /** The same for a task and its forks, and for no other task, even one with the same id. */
  family?: string;
  /** For a sub-task's call: the task at the top. */
  root?: string;
  tenant?: string;
  businessKey?: string;
  subjectHash?: string;
  /** What `nameOf` gave, once its task is deleted and its arguments are gone. */
  name?: string;
  /** Its task's, where the tool's `reconcile` may need it. */
  metadata?: JsonObject;
  key: string;
  at: string;
  /** Absent while nobody knows whether the call took effect. */
  outcome?: RowOutcome;
  /** What it threw. It has ended then, though its outcome is unknown. */
  thrown?: RowResult;
  /** Who approved or edited it. */
  by?: string;
  edited?: boolean;
  /** The call that it makes up for, and whether a call has made up for it. */
  reverts?: CallId;
  isReverted?: true;
}

export type CallId = Pick<EffectRow, 'taskId' | 'id'>;

/** Among a task's rows, one of a sub-task has the `ordinal` of the call that started that, and its step. */
export type LoggedRow = EffectRow & { abandoned: boolean; ordinal?: number };

/** A call's claim in a queue: that of its business key, or of the equal calls of its family. It outlives its task. */
export interface QueueEntry extends Pick<EffectRow, 'taskId' | 'id' | 'position' | 'tool' | 'at'> {
  ending?: 'ok' | 'error' | 'reverted';
}

/** Only one call can take a place, so of two that arrive together only one is made. */
export interface QueuePlace {
  queue: string;
  place: number;
}

/** What was done to the world. It lives outside the workflow, because a reset must not erase it. */
export interface EffectLog {
  get(taskId: string, id: string): Promise<EffectRow | undefined>;
  /** The row that holds this position on the live branch. */
  at(taskId: string, position: number): Promise<EffectRow | undefined>;
  /** Every row of the task, oldest first. */
  list(taskId: string): Promise<LoggedRow[]>;
  /** The rows that are abandoned, or at or past the position; oldest first. */
  beyond(taskId: string, position: number, tool?: string): Promise<EffectRow[]>;
  /** The task's rows whose outcome is unknown, or was once taken to be; oldest first. */
  doubted(taskId: string): Promise<LoggedRow[]>;
  /** The task's rows that may have this idempotency key. */
  withKey(taskId: string, key: string): Promise<EffectRow[]>;
  countReverted(taskId: string): Promise<number>;
  /** Marks the task's rows at or past the position as belonging to an abandoned branch, but for those of one batch. */
  abandon(taskId: string, position: number, butFor?: string): Promise<void>;
  /** The same for the row at the position alone. */
  vacate(taskId: string, position: number): Promise<void>;
  /** A queue's entries and its free place. With `own`, that task's calls before the position are left out, if they have an outcome. */
  queue(
    name: string,
    own?: Pick<EffectRow, 'taskId' | 'position'>,
  ): Promise<{ entries: QueueEntry[]; next: QueuePlace }>;
  /** Adds the row and its claims, or none: false when its id, its position on the live branch or a place is taken. */
  insert(row: EffectRow, ...places: QueuePlace[]): Promise<boolean>;
  /** An outcome that `isInferred` replaces none that is there. A success frees the claims of the call that it `reverts`. */
  finish(taskId: string, id: string, outcome: RowOutcome): Promise<void>;
  noteThrown(taskId: string, id: string, thrown: RowResult): Promise<void>;
  /** Notes a task that has asked a person about an unfinished call, and is to be told when that reports back. */
  addAsker(call: CallId, asker: string): Promise<void>;
  askersOf(call: CallId): Promise<string[]>;
}

/** What a task and its forks share, and what their deleted tasks have left behind. */
export interface FamilyStore {
  addFork(family: string, taskId: string): Promise<void>;
  forksOf(family: string): Promise<string[]>;
  /** The calls of the family's deleted tasks, without their text. */
  remainsOf(family: string): Promise<LoggedRow[]>;
  /** Gives one of those its outcome. */
  finishRemnant(family: string, row: LoggedRow, ok: boolean): Promise<void>;
  /** Removes a task's calls from the effect log, all at once. */
  erase(task: Pick<TaskRecord, 'taskId' | 'family'>, isLastOfFamily: boolean): Promise<void>;
  /** Whether deleted tasks of the tenant have left business keys in use. */
  holdsKeys(tenant: string): Promise<boolean>;
  releaseKeys(tenant: string): Promise<void>;
}

/** What tasks did to files, as JSON that `checkpoints/journal.ts` writes. Adding an entry twice leaves one. */
export interface JournalStore {
  addChanges(owner: string, id: string, body: string): Promise<void>;
  /** Oldest first, from after a serial. */
  changes(owner: string, after?: number): Promise<{ serial: number; body: string }[]>;
  addRestore(owner: string, id: string, body: string): Promise<void>;
  finishRestore(owner: string, id: string): Promise<void>;
  restores(owner: string): Promise<{ finished: boolean; body: string }[]>;
  summary(owner: string): Promise<string | undefined>;
  saveSummary(owner: string, body: string): Promise<void>;
  erase(owner: string): Promise<void>;
}
