import type { EffectRow, RowOutcome } from '../store/ports/effects.js';
import type { Store } from '../store/ports/store.js';
import type { CallHistory, Effect, RepeatTerms } from '../task/calls.js';
import type { EarlierCall, EffectPosition } from '../task/state.js';
import type { EarlierRow } from './rules.js';

/** What the workflow knows that decides whether a call may run. */
export type ClaimContext = EffectPosition & Pick<CallHistory, 'repeatApproved' | 'resumes' | 'awaited'>;

/** The parts of the store that decide a claim. */
export type ClaimStore = Pick<Store, 'effects' | 'families' | 'journals'>;

/** The call was not made, because it may repeat an earlier one. */
export interface Repeat extends Omit<RepeatTerms, 'result'> {
  kind: 'repeat';
  earlier: EarlierCall;
  /** Identifies the new call's arguments. */
  callHash: string;
}

/** The call was not made, because an earlier one of unknown outcome turns out to have done what it would do. */
export interface AlreadyMade {
  kind: 'already made';
  earlier: EffectRow & { outcome: RowOutcome };
}

/** What the calls of a batch share, so that each reads only what concerns it. */
export interface ClaimScope {
  /** Those of `neighboursOf` that may be the call's twins. */
  neighbours(claim: Claim): Promise<EarlierRow[]>;
  /** False if a call of the task's live branch has that idempotency key. */
  takeKey(taskId: string, key: string): Promise<boolean>;
}

export interface Claim {
  /** The row that the call would have. */
  row: EffectRow;
  effect: Effect;
  claimContext: ClaimContext;
  /** Whether the worker still has a tool of this name. */
  hasTool(name: string): boolean;
  /** Equal calls on one branch are ordinary. */
  isRepeatable?: boolean;
  /** For a call of a batch. Its review has told of the calls that are not its twins, and its activity has made room in the log. */
  scope?: ClaimScope;
  /** Asks the tool what became of an earlier call, and logs that. Nothing when it cannot tell. */
  reconcile?(earlier: EffectRow): Promise<RowOutcome | undefined>;
}
