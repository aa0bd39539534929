export interface Leases {
  /** Runs work while no other process holds the name. The work must have no effect after `deadline`, in milliseconds. */
  hold<T>(name: string, work: (deadline: number) => Promise<T>): Promise<T>;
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

/** Which tasks there are, and which artifacts each uses. Equal texts share an id, so nothing else says when one can go, or who may read it. */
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
