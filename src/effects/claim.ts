import type { EffectLog, EffectRow } from '../store/ports/effects.js';
import type { AlreadyMade, Claim, ClaimContext, ClaimScope, ClaimStore, Repeat } from './claim-terms.js';
import { survey } from './earlier-calls.js';
import { isInTheWay, toRepeat } from './repeat.js';
import { type EarlierRow, isEqual, isTwin, likeliest, stillCounting } from './rules.js';

/** What to ask about a `once` call that has a row and no outcome. It asks even if the tool has changed or is gone. */
export async function interrupted(
  store: ClaimStore,
  row: EffectRow,
  claimContext: ClaimContext,
  scope?: ClaimScope,
): Promise<Repeat> {
  const claim: Claim = { row, effect: 'once', claimContext, scope, hasTool: () => true };
  return toRepeat(store.effects, claim, { row, by: 'family' }, (await survey(store, claim)).candidates);
}

/**
 * A call that repeats one of unknown outcome has that one's idempotency key. So has an `idempotent` one that equals a call
 * of an abandoned branch, unless another call of this branch has taken the key.
 */
async function inheritedKey(log: EffectLog, { row, effect, scope }: Claim, candidates: EarlierRow[]): Promise<string> {
  const repeated = candidates.findLast((candidate) => {
    const { tool, outcome } = candidate.row;
    const mayHaveActed = !outcome || (outcome.isInferred && !outcome.ok);
    return mayHaveActed && tool === row.tool && (row.edited ? isEqual(candidate.row, row) : isTwin(candidate, row));
  });
  const equal = candidates.filter((candidate) => candidate.by === 'family' && isEqual(candidate.row, row));
  if (effect === 'once') return repeated?.row.key ?? row.key;
  if (equal.length === 0 && !repeated) return row.key;
  const retried = repeated && (repeated.by === 'key' || isEqual(repeated.row, row)) ? [repeated] : [];
  const live = scope ? [] : (await log.list(row.taskId)).filter(({ abandoned, outcome }) => !abandoned && outcome?.ok);
  for (const { key } of [...retried, ...equal].map((candidate) => candidate.row))
    if (await (scope?.takeKey(row.taskId, key) ?? !live.some((other) => other.key === key))) return key;
  return row.key;
}

type Surveyed = Awaited<ReturnType<typeof survey>>;

/** Says which earlier call a call may be repeating, if any. It claims nothing. */
export async function assess(store: ClaimStore, wanted: Claim): Promise<Surveyed | Repeat | AlreadyMade> {
  const { row, claimContext } = wanted;
  // Each pass but the last has settled an earlier call, which the next one sees.
  for (;;) {
    const surveyed = await survey(store, wanted);
    const { candidates } = surveyed;
    const blocking = stillCounting(candidates, row, claimContext.settled).filter((one) => isInTheWay(one, wanted));
    const candidate = likeliest(blocking, row);
    if (!candidate) return surveyed;
    const { row: earlier } = candidate;
    const isRuled = earlier.id === claimContext.awaited && earlier.outcome?.isInferred;
    const mayAsk = !earlier.outcome && isTwin(candidate, row);
    const outcome = isRuled ? earlier.outcome : mayAsk ? await wanted.reconcile?.(earlier) : undefined;
    if (!outcome) return toRepeat(store.effects, wanted, candidate, candidates);
    if (outcome.ok) return { kind: 'already made', earlier: { ...earlier, outcome } };
  }
}

/** Gets a call its row in the log, without which it may not run, or says which earlier call it may be repeating. */
export async function claim(store: ClaimStore, wanted: Claim): Promise<EffectRow | Repeat | AlreadyMade> {
  const { row, effect, claimContext, scope } = wanted;
  const log = store.effects;
  // Each pass but the last has lost a place to another call, which the next one sees.
  for (let pass = 1; ; pass++) {
    const own = await log.get(row.taskId, row.id);
    if (own) return own.outcome || effect !== 'once' ? own : interrupted(store, own, claimContext, scope);

    if (!scope) await log.abandon(row.taskId, row.position);
    else if (pass > 1) await log.vacate(row.taskId, row.position);
    const found = await assess(store, wanted);
    if ('kind' in found) return found;
    const claimed = { ...row, key: await inheritedKey(log, wanted, found.candidates) };
    if (await log.insert(claimed, ...found.places)) return claimed;
  }
}
