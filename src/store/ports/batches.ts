import type { BatchCall, Selection } from '../../task/batches.js';
import type { JsonObject } from '../../util/json.js';
import type { CallId } from './effects.js';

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
