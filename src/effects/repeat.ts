import { hash } from '../store/artifacts.js';
import type { EffectLog, EffectRow } from '../store/ports/effects.js';
import { clip } from '../util/text.js';
import type { Claim, Repeat } from './claim-terms.js';
import { isInThePast } from './earlier-calls.js';
import { belongsTo, type EarlierRow, hashOf, isEqual, isTwin } from './rules.js';

/* What a person is asked about a repeat, and what their yes covers. */

const MAX_TOKENS: number = 100;

/** Covers all the calls up to a time that are not twins. */
const OTHERS_UNTIL: string = 'until ';

function tokenOf({ row }: EarlierRow, asTwin: boolean): string {
  return hash(`${row.taskId} ${row.id} ${asTwin}`).slice(0, 10);
}

/**
 * What a yes to `shown` covers. Not a call that an edit then turns into a twin, and not a twin that has succeeded, unless
 * the person was shown one.
 */
function coveredBy(shown: EarlierRow, candidates: EarlierRow[], call: EffectRow): string[] {
  const sawSuccess = isTwin(shown, call) && shown.row.outcome?.ok === true;
  const others = candidates.filter((candidate) => !isTwin(candidate, call));
  // A rewind may have left a whole batch behind.
  const newest =
    others.length > MAX_TOKENS
      ? others
          .map(({ row }) => row.at)
          .sort()
          .at(-1)
      : undefined;
  const tokens = [shown, ...(newest ? candidates.filter((one) => isTwin(one, call)) : candidates)].flatMap(
    (candidate) => {
      const isCovered = isTwin(candidate, call) && (sawSuccess || !candidate.row.outcome?.ok);
      return [tokenOf(candidate, false), ...(isCovered ? [tokenOf(candidate, true)] : [])];
    },
  );
  return [...new Set([...tokens, ...(newest ? [OTHERS_UNTIL + newest] : [])])];
}

function whose({ row, claimContext }: Claim, { row: other, by }: EarlierRow): string {
  if (other.id === row.id || other.id === claimContext.resumes) return 'in this step';
  const place =
    other.taskId === row.taskId
      ? by === 'family'
        ? 'on another branch or try of this task'
        : 'earlier in this task'
      : `by task ${other.taskId}`;
  return by === 'key' && row.businessKey !== undefined ? `${place}, for the same ${row.businessKey}` : place;
}

export async function toRepeat(
  log: EffectLog,
  claim: Claim,
  candidate: EarlierRow,
  candidates: EarlierRow[],
): Promise<Repeat> {
  const { row, claimContext } = claim;
  let earlier = candidate.row;
  if (!earlier.outcome) {
    // The worker that finishes it writes its row and then reads who has asked. We do the reverse, so a late result is never missed.
    await log.addAsker(earlier, row.taskId);
    earlier = (await log.get(earlier.taskId, earlier.id)) ?? earlier;
  }
  const { id, args, at, outcome, thrown } = earlier;
  const same = isEqual(earlier, row);
  const filesRestored = candidate.row.undone !== undefined;
  const stands = same && outcome?.ok === true && !filesRestored && belongsTo(earlier, claimContext.seed);
  const since = stands && !claim.scope ? await log.list(row.taskId) : [];
  const isStale = since.some((other) => !other.abandoned && other.at > at && other.outcome?.ok && other.outcome.file);
  return {
    kind: 'repeat',
    earlier: {
      id,
      args,
      at,
      same,
      result: outcome?.text,
      error: outcome ? undefined : thrown && clip(thrown.text, 500),
      made: whose(claim, candidate),
      filesRestored: filesRestored || undefined,
      notRestored: candidate.row.notRestored,
    },
    satisfied: stands && !isStale,
    covers: coveredBy({ ...candidate, row: earlier }, candidates, row),
    callHash: hashOf(row),
    isOwn: id === row.id || id === claimContext.resumes,
    standsIn: same && candidate.by !== 'past' && belongsTo(earlier, claimContext.seed) && !isInThePast(claim, earlier),
  };
}

/** An `idempotent` call may be made again as it was. Only another call with its business key has to ask. */
export function isInTheWay(
  candidate: EarlierRow,
  { row, effect, claimContext: { repeatApproved = [] } }: Claim,
): boolean {
  if (repeatApproved.includes(tokenOf(candidate, isTwin(candidate, row)))) return false;
  const until = repeatApproved.find((token) => token.startsWith(OTHERS_UNTIL)) ?? '';
  if (OTHERS_UNTIL + candidate.row.at <= until && !isTwin(candidate, row)) return false;
  return effect === 'once' || candidate.by === 'key';
}
