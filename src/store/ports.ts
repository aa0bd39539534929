import type { JsonObject } from '../task/text.js';

/** Large texts, by the hash of their content. */
export interface ArtifactStore {
  /** Stores the text and gives its id. The same text always has the same id. */
  put(text: string): Promise<string>;
  get(id: string): Promise<string | undefined>;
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
  key: string;
  at: string;
  /** Absent while the call has started and not finished. */
  outcome?: { ok: boolean; text: string; artifact?: string; file?: string };
}

/** What was done to the world. It lives outside the workflow, because a reset must not erase it. */
export interface EffectLog {
  get(taskId: string, id: string): Promise<EffectRow | undefined>;
  /** Marks the task's rows at or past the position as belonging to an abandoned branch. */
  abandon(taskId: string, position: number): Promise<void>;
  /** The tool's rows that are abandoned, or at or past the position; oldest first. */
  beyond(taskId: string, position: number, tool: string): Promise<EffectRow[]>;
  /** Adds the row atomically. False when its id, or its position on the live branch, is taken. */
  insert(row: EffectRow): Promise<boolean>;
  finish(taskId: string, id: string, outcome: NonNullable<EffectRow['outcome']>): Promise<void>;
  /** Every row of the task, oldest first. */
  list(taskId: string): Promise<(EffectRow & { abandoned: boolean })[]>;
}

export interface Store {
  artifacts: ArtifactStore;
  effects: EffectLog;
  close(): Promise<void>;
}
