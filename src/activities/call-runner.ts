import { Context } from '@temporalio/activity';
import type { ClaimContext, ClaimScope, Repeat } from '../effects/claim-terms.js';
import type { EffectRow, RowOutcome } from '../store/ports/effects.js';
import type { Correction, Effect } from '../task/calls.js';
import type { FileNotes } from '../task/events.js';
import type { TraceKeys } from '../task/trace.js';
import type { JsonObject } from '../util/json.js';
import { activityKey } from './execution.js';
import type { Approval } from './inspect.js';
import type { Reconciler } from './reconcile.js';
import type { RunResult } from './results.js';

/* What a kind of call gives to `makeCall`, and what comes back. */

/** With `unknown`, it was started, and nobody knows whether it took effect. */
export type RunOutcome = RowOutcome & FileNotes & { unknown?: boolean };

export interface Ran extends RunOutcome {
  kind: 'ran';
  /** It has a row in the effect log. */
  logged: boolean;
  /** How often it was started, when that is more than once. */
  tries?: number;
  /** What it was about, for telling when its error is resolved. */
  subject?: string;
}

/** What a request shows of a call, beside its arguments. */
export type Shown = Pick<Approval, 'schema' | 'preview' | 'previewArtifact'>;

/** `corrections` are what was found out about earlier calls on the way. */
export type CallResponse = CallReply & { corrections?: Correction[] };

export type CallReply =
  | Ran
  | (Repeat & Shown)
  /** Not made: an earlier call has turned out to have done it. That `isTheSame` if it is an equal one of this family. */
  | { kind: 'already made'; text: string; isTheSame: boolean }
  /** Not made: things are not as they were when the call was last looked at. */
  | { kind: 'reconsider'; effect: Effect; approval?: Approval }
  /** Not made: this is the worker's store, and the task has recorded another or none. `resumes` is as in `ClaimContext`. */
  | { kind: 'store'; store: string; resumes?: string };

/** A call that has passed its guards. */
export interface Prepared {
  kind: 'prepared';
  /** Its arguments as the tool reads them, and as people are shown them. */
  parsed?: unknown;
  shownArgs: JsonObject;
  businessKey?: string;
  subject?: string;
  subjectHash?: string;
  isRepeatable?: boolean;
  reconciler?: Reconciler;
  schema?: JsonObject;
  timeoutMs?: number;
  hasTool(name: string): boolean;
  /** What it would change, for a person who is asked whether to repeat it. */
  preview?(): Promise<string | undefined>;
  run(signal: AbortSignal, row: Pick<EffectRow, 'id' | 'key'>): Promise<RunResult & FileNotes>;
}

export interface Refused {
  kind: 'refused';
  problem: string;
}

export interface SentClaim extends ClaimContext {
  /** The store that the task has recorded, if any. */
  store?: string;
  /** An earlier run has sent this very call, and never heard back. */
  wasSent?: true;
}

export interface InBatch extends Pick<EffectRow, 'id' | 'reverts'> {
  attempt: number;
  scope: ClaimScope;
}

/** One kind of call. */
export interface CallRunner extends Pick<EffectRow, 'by' | 'edited' | 'argsArtifact'> {
  /** A call of a batch shares its activity with others, so it has an id and a count of tries of its own. */
  inBatch?: InBatch;
  step: number;
  name: string;
  effect: Effect;
  /** Makes the idempotency key unique to this call. */
  seed: string;
  claimContext: SentClaim;
  /** Its arguments, whole. */
  args(): Promise<JsonObject>;
  trace: TraceKeys;
  /** A call that has `begun` must not be judged anew: the world may already show its own effect. */
  prepare(begun: boolean): Promise<Prepared | (CallResponse & { kind: 'reconsider' }) | Refused>;
}

export function tryOf({ inBatch }: CallRunner): { id: string; attempt: number } {
  return inBatch ?? { id: activityKey(), attempt: Context.current().info.attempt };
}
