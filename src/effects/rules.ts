import type { TakenBack } from '../checkpoints/journal.js';
import { isOfFamilyBegunAt } from '../migrations/rows.js';
import type { EffectRow } from '../store/ports/effects.js';
import type { Ruling } from '../task/state.js';

/** A call in the effect log that a new call might be repeating. */
export interface EarlierRow {
  row: EffectRow & TakenBack;
  /** Why it counts: it has the new call's business key, or was made earlier on its branch, or on another of its family. */
  by: 'key' | 'past' | 'family';
}

/** Whether two calls have the same arguments, as the model wrote them or as the tool reads them. */
export function isEqual(a: EffectRow, b: EffectRow): boolean {
  return a.argsHash === b.argsHash || (a.parsedHash !== undefined && a.parsedHash === b.parsedHash);
}

function sharesSubject(row: EffectRow, call: EffectRow): boolean {
  return call.subjectHash !== undefined && row.subjectHash === call.subjectHash;
}

/**
 * Whether a candidate does the very thing that the call would do, and is not merely a call of the same tool. After a call
 * that seemed to fail, a model may try again in other words, so for that one the same subject is enough.
 */
export function isTwin({ row, by }: EarlierRow, call: EffectRow): boolean {
  const hasItsSubject = sharesSubject(row, call);
  return by === 'key' || isEqual(row, call) || (hasItsSubject && (by === 'past' || !row.outcome));
}

/** What a person's ruling on this call is filed under. */
export function hashOf({ parsedHash, argsHash }: EffectRow): string {
  return parsedHash ?? argsHash;
}

/** When a family's first task began. A fork keeps its source's seed, which ends with that time. */
export function beginningOf(seed: string): number {
  return Date.parse(seed.slice(seed.lastIndexOf(' ') + 1));
}

/** Whether a row was written by this family of tasks, and not by an earlier task that had the same id. */
export function belongsTo({ family, at }: EffectRow, seed: string): boolean {
  return family === undefined ? isOfFamilyBegunAt({ at }, beginningOf(seed)) : family === seed;
}

/**
 * Whether a person has already dealt with a candidate. Approving `refund(10)` beside an earlier `refund(20)` does not approve
 * repeating `refund(20)`. And after a "no" to `refund(10)`, the next `refund(10)` asks again.
 */
function isDealtWith(candidate: EarlierRow, call: EffectRow, rulings: Ruling[]): boolean {
  const { row, by } = candidate;
  if (by === 'key') return row.outcome?.ok === false;
  const about = rulings.filter(({ id }) => id === row.id);
  // Once it is known to have been made, one yes to another call with its subject is enough.
  if (by === 'past' && row.outcome)
    return !row.outcome.ok || (!isEqual(row, call) && about.some(({ declined }) => declined === undefined));
  if (row.outcome?.isInferred && !row.outcome.ok) return true;
  if (about.some(({ declined }) => declined === hashOf(call))) return false;
  // A no holds for the same call in other words too: the model may not have heard that the earlier one has reported back.
  if (row.outcome?.ok && sharesSubject(row, call) && about.every(({ declined }) => declined !== undefined))
    return false;
  return about.some(({ same }) => same || !isTwin(candidate, call));
}

export function stillCounting(candidates: EarlierRow[], call: EffectRow, rulings: Ruling[]): EarlierRow[] {
  return candidates.filter((candidate) => !isDealtWith(candidate, call, rulings));
}

/** The candidate to show a person: the one that does the same thing in the world, or has the same arguments, or the oldest. */
export function likeliest(open: EarlierRow[], call: EffectRow): EarlierRow | undefined {
  const twins = open.filter((candidate) => isTwin(candidate, call));
  return (
    twins.findLast(({ by }) => by === 'key') ?? twins.findLast(({ row }) => isEqual(row, call)) ?? twins[0] ?? open[0]
  );
}
