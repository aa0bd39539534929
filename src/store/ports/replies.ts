import type { ModelCall } from '../../task/events.js';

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

/** One model activity of a step. */
export interface ReplyKey {
  taskId: string;
  step: number;
  activity: string;
}

/** Replies that Temporal does not have yet, because their activity went on to make their reads. A step keeps only its last. */
export interface ReplyStore {
  keep(key: ReplyKey, json: string): Promise<void>;
  find(key: ReplyKey): Promise<string | undefined>;
  erase(taskId: string): Promise<void>;
}
