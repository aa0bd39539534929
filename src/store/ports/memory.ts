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
