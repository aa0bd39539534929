import type { Digest, Digested } from '../documents/digest.js';
import type { BatchCall, Selection } from '../task/batches.js';
import type { ChangedFiles } from '../task/calls.js';
import type { ModelCall } from '../task/events.js';
import type { CallFile, TaskFile } from '../task/files.js';
import type { CallSize } from '../task/limits.js';
import type { TaskStatus } from '../task/status.js';
import type { SubtaskSums } from '../task/subtasks.js';
import type { Usage } from '../task/usage.js';
import type { JsonObject } from '../util/json.js';
import type { ReplyStore } from './replies.js';

/** Large texts, by the hash of their content. */
export interface ArtifactStore {
  /** Stores the text and gives its id. The same text always has the same id. */
  put(text: string): Promise<string>;
  /** With `maxBytes`, a text that is larger as JSON is not worth fetching, and may be left out. */
  get(id: string, maxBytes?: number): Promise<string | undefined>;
}

/** Files' bytes, by their hash. They are artifacts too: a task uses them, and they go with the last one that does. */
export interface FileStore {
  /** Stores the bytes unless they are there, and notes that the task uses them. */
  keep(taskId: string, id: string, data: Uint8Array, digested?: Digested): Promise<void>;
  /** Takes that back. */
  release(taskId: string, id: string): Promise<void>;
  get(id: string): Promise<Buffer | undefined>;
  /** The bytes that a model is shown. */
  viewOf(id: string): Promise<Buffer | undefined>;
  /** Nothing until somebody has set it. */
  digestOf(id: string): Promise<Digest | undefined>;
  setDigest(id: string, digested: Digested): Promise<void>;
}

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
  addAsker(call: Pick<EffectRow, 'taskId' | 'id'>, asker: string): Promise<void>;
  askersOf(call: Pick<EffectRow, 'taskId' | 'id'>): Promise<string[]>;
}

export type BatchStatus = BatchCall['status'];

/** One call of a batch. */
export interface BatchRow extends BatchCall {
  /** From 1. It rises when a person has a call of unknown outcome made again. */
  tries: number;
  /** Its arguments as the tool reads them, where that differs: with defaults, say. */
  parsed?: JsonObject;
  /** Holds the whole result, when `result` is only its head and tail. */
  resultArtifact?: string;
  /** It is made only if a person names it. */
  isRepeat: boolean;
  /** The call that a person is shown as the earlier one. Without `id`, that is an equal one of the same batch. */
  earlier?: { id?: string; isMade: boolean };
  /** A fingerprint of what its preview assumes. */
  basis?: string;
  reverts?: CallId;
}

/** Calls with one `identity` would do the same thing. */
export type NewBatchRow = Omit<BatchRow, 'tries' | 'status'> & { identity?: string };

/** `running`, `made` and `failed` are for a call that the effect log does not say so of. */
export interface BatchChange {
  row: BatchRow;
  state: 'proposed' | 'left_out' | 'running' | 'made' | 'failed';
  /** The review in which a person is to decide it. */
  review?: number;
}

/** The calls that scripts have proposed. */
export interface BatchStore {
  create(id: string, taskId: string): Promise<void>;
  add(id: string, taskId: string, rows: NewBatchRow[]): Promise<void>;
  remove(id: string): Promise<void>;
  erase(taskId: string): Promise<void>;
  /** By its id, or that of its results. */
  find(idOrArtifact: string): Promise<{ id: string; taskId: string } | undefined>;
  /** The calls that have the identity of an earlier one, each with the first of those. */
  twins(id: string): Promise<{ number: number; first: number; identity: string }[]>;
  rows(id: string, range: { from: number; to: number; review?: number }): Promise<BatchRow[]>;
  /** The first that is approved, if any, of a batch whose calls are not in the effect log. */
  nextApproved(id: string): Promise<BatchRow[]>;
  counts(id: string): Promise<{ tool: string; status: BatchStatus; count: number }[]>;
  update(id: string, changes: BatchChange[]): Promise<void>;
  /** Marks a review's calls as approved or left out, once for each token. With nothing `chosen`, all are left out. */
  decide(id: string, decision: { review: number; token: string }, chosen?: Selection): Promise<void>;
  /** Moves the approved calls that have not begun into a later review. */
  holdRest(id: string, review: number): Promise<void>;
  /** Only the last `holder` may begin calls. False if that `slice` has been halted. */
  take(id: string, slice: string, holder: string): Promise<boolean>;
  holds(id: string, holder: string): Promise<boolean>;
  halt(id: string, slice: string): Promise<void>;
  haltAll(taskId: string): Promise<void>;
  setArtifact(id: string, artifact: string): Promise<void>;
}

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

export interface Leases {
  /** Runs work while no other process holds the name. The work must have no effect after `deadline`, in milliseconds. */
  hold<T>(name: string, work: (deadline: number) => Promise<T>): Promise<T>;
}

/** The scopes of long-term memory that each tenant has, for deleting it. */
export interface TenantScopes {
  note(scope: string): Promise<void>;
  of(tenant: string): Promise<string[]>;
  forget(scope: string): Promise<void>;
}

/** One ended task of a session. */
export interface SessionTurn {
  session: string;
  taskId: string;
  goal: string;
  answer: string;
  status: 'completed' | 'failed' | 'cancelled';
  /** The files that it changed and its other calls that did something, in words. Absent when there are none. */
  changes?: string;
  /** When the task began, which gives the session its order. */
  at: string;
}

/** Entries are keyed by task, so saving twice or after a rewind leaves one. */
export interface SessionStore {
  save(turn: SessionTurn): Promise<void>;
  /** The session's last turns, oldest first. */
  recent(session: string, limit: number): Promise<SessionTurn[]>;
  withdraw(taskId: string): Promise<void>;
}

export interface Memory {
  id: string;
  text: string;
  scope?: string;
  /** The task whose conclusion it is. */
  taskId?: string;
  at: string;
}

/** No scope is a scope of its own: searching and listing never cross from one to another. */
export interface LongTermMemory {
  /** A task has at most one memory: adding another replaces it. */
  add(memory: Pick<Memory, 'text' | 'scope' | 'taskId'>): Promise<Memory>;
  /** Best first; five by default. Any text is a valid query. */
  search(query: string, options?: { scope?: string; limit?: number }): Promise<Memory[]>;
  /** Newest first; a hundred by default. */
  list(options?: { scope?: string; limit?: number }): Promise<Memory[]>;
  /** False when there is no such memory, or it is not in the scope, if one is given. */
  forget(id: string, options?: { scope?: string }): Promise<boolean>;
  withdraw(taskId: string): Promise<void>;
}

/** A model's reply while it is being written. Its text only grows. */
export interface Draft {
  id: string;
  taskId: string;
  /** Differs after each rewind or resume. */
  branch: string;
  /** The `seq` of the task's last event before the call. */
  after: number;
  call: ModelCall;
  step?: number;
  /** When its first text came, in milliseconds. */
  at: number;
  text: string;
  state: 'writing' | 'done' | 'withdrawn';
}

/** Carries live text between processes. It may forget a draft a minute after its end. */
export interface DraftStore {
  /** Adds the drafts, or replaces those of the same ids. */
  save(drafts: Draft[]): Promise<void>;
  /** The task's drafts, but for those whose ids are `known`. */
  read(taskId: string, known: string[]): Promise<Draft[]>;
  remove(taskId: string): Promise<void>;
}

/** A task as the store knows it, also once Temporal no longer does. */
export interface TaskRecord {
  taskId: string;
  /** The same for a task and its forks. */
  family: string;
  tenant?: string;
  namespace: string;
  /** When it was last worked on. */
  at: string;
}

/** Which tasks there are, and which artifacts each uses. */
export interface TaskRegistry {
  /** Replaces any record of that id. */
  register(record: TaskRecord): Promise<void>;
  /** Adds the record, unless there is one of that id. */
  reserve(record: TaskRecord): Promise<void>;
  find(query: { taskId: string } | { family: string } | { tenant: string } | { before: string }): Promise<TaskRecord[]>;
  /** Notes whether a registered task is being deleted. While it is, nothing may go on from it. */
  setDeleting(taskId: string, isDeleting: boolean): Promise<void>;
  isDeleting(taskId: string): Promise<boolean>;
  /** Puts a text into the artifacts, and notes that the task uses it. */
  keep(taskId: string, text: string): Promise<string>;
  /** Notes that the task uses these too. */
  share(taskId: string, artifactIds: string[]): Promise<void>;
  artifactsOf(taskId: string): Promise<string[]>;
  isUsedBy(artifactId: string, user: { taskId: string } | { tenant: string }): Promise<boolean>;
  /** Removes the artifacts that no other task uses, and then the task's record. */
  remove(taskId: string): Promise<void>;
}

/** A task's place in its conversation. One that nobody has followed or replied to has none. */
export interface TurnRow {
  taskId: string;
  conversation: string;
  place: number;
  tenant?: string;
  name: string;
  /** What a person has taken back of its `allowed` since it ended. */
  revoked: string[];
}

/** The order of a conversation's tasks, and the messages that it has had. */
export interface ConversationStore {
  turnOf(taskId: string): Promise<TurnRow | undefined>;
  /** The task's turn. If it has none, it begins a conversation. */
  open(task: Pick<TurnRow, 'taskId' | 'tenant' | 'name'>): Promise<TurnRow>;
  /** False when that place is taken, or the task has one. */
  add(turn: Omit<TurnRow, 'revoked'>): Promise<boolean>;
  /** Newest first. */
  newest(conversation: string, limit: number): Promise<TurnRow[]>;
  summary(conversation: string): Promise<{ first: TurnRow; turns: number; last: number } | undefined>;
  /** Notes that a turn was undone, rewound or settled, until a later one has been told. */
  setChanged(taskId: string, isChanged: boolean): Promise<void>;
  changed(conversation: string): Promise<TurnRow[]>;
  setRevoked(taskId: string, allowed: string[]): Promise<void>;
  /** Notes which task a message is about to be given to. */
  noteMessage(conversation: string, id: string, taskId: string): Promise<void>;
  addresseeOf(conversation: string, id: string): Promise<string | undefined>;
  /** Those of the artifacts that are still there. */
  stored(artifactIds: string[]): Promise<Set<string>>;
  remove(taskId: string): Promise<void>;
}

/** Made by `sqliteStore`, `postgresStore` or `memoryStore`. Only `sessions` and `memories` can be a host's own. */
export interface Store {
  sessions: SessionStore;
  memories: LongTermMemory;
  scopes: TenantScopes;
  artifacts: ArtifactStore;
  files: FileStore;
  effects: EffectLog;
  batches: BatchStore;
  subtasks: SubtaskStore;
  families: FamilyStore;
  journals: JournalStore;
  drafts: DraftStore;
  replies: ReplyStore;
  tasks: TaskRegistry;
  conversations: ConversationStore;
  leases: Leases;
  identity(): Promise<string>;
  /** Clears what was deleted out of an SQLite store's files. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}
