import { withUndone } from '../checkpoints/journal.js';
import { hash } from '../store/artifacts.js';
import { outcomeOfDeleted } from '../store/families.js';
import type { EffectLog, EffectRow, QueueEntry, QueuePlace, RowOutcome, Store } from '../store/ports.js';
import type { CallHistory, Effect, RepeatTerms } from '../task/calls.js';
import type { EarlierCall, EffectPosition } from '../task/state.js';
import { clip } from '../util/text.js';
import { belongsTo, type EarlierRow, hashOf, isEqual, isTwin, likeliest, stillCounting } from './rules.js';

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

type Queue = Awaited<ReturnType<EffectLog['queue']>>;

function queueName(kind: string, ...about: (string | undefined)[]): string {
  return `${kind} ${hash(JSON.stringify(about.filter((part) => part !== undefined)))}`;
}

/** The queue in which a call must take the next place, so that of two that arrive together only one is made. */
async function readQueue(
  log: EffectLog,
  { row, effect, claimContext, isRepeatable }: Claim,
): Promise<Queue | undefined> {
  if (row.businessKey !== undefined) return log.queue(queueName('key', row.businessKey, row.tenant));
  // Two calls that were made have a revert each, though those may be equal.
  if (effect !== 'once' || row.reverts) return undefined;
  // It is ordinary for many sub-tasks to run one command.
  const own = isRepeatable && row.root ? row.taskId : undefined;
  return log.queue(queueName('equal', claimContext.seed, hashOf(row), own), isRepeatable ? row : undefined);
}

/** The tool's calls on the family's other branches: those that a rewind abandoned, and those of sources and forks. */
async function inTheFamily(
  { effects: log, families }: ClaimStore,
  { row, claimContext: { seed, sources, others: named = [] } }: Claim,
): Promise<EarlierRow[]> {
  const forks = row.root ? [] : await families.forksOf(seed);
  if (sources.length > 0 && !forks.includes(row.taskId)) await families.addFork(seed, row.taskId);
  const line = [...sources, row];
  const others = forks.filter((fork) => !line.some(({ taskId }) => taskId === fork));
  const branches = [...line, ...named, ...others.map((taskId) => ({ taskId, position: 0 }))];
  const rows = await Promise.all(branches.map(({ taskId, position }) => log.beyond(taskId, position, row.tool)));
  const remains = branches.length > 1 ? await families.remainsOf(seed) : [];
  const isBeyond = ({ taskId, position, tool, abandoned }: (typeof remains)[number]): boolean =>
    tool === row.tool &&
    branches.some((branch) => branch.taskId === taskId && (abandoned || position >= branch.position));
  return [...remains.filter(isBeyond), ...rows.flat()]
    .filter((other) => belongsTo(other, seed))
    .map((other) => ({ row: other, by: 'family' }));
}

/** Of a deleted task's call, only how it ended is known. In the queue of equal calls, so are its arguments. */
function whatIsLeft(ending: QueueEntry['ending'], by: EarlierRow['by']): Partial<EffectRow> {
  return {
    outcome: outcomeOfDeleted(ending === 'ok'),
    ...(by === 'key' && { args: {}, argsHash: '', parsedHash: undefined }),
  };
}

/** Whether a call is in the past of the claim's branch: its task's, or a source's up to the fork. */
function isInThePast({ row, claimContext }: Claim, { taskId, position, at }: QueueEntry): boolean {
  return (
    (taskId === row.taskId && position < row.position) ||
    claimContext.sources.some((source) => source.taskId === taskId && position < source.position && at <= source.at)
  );
}

/** The calls in a queue that count against this one. An entry with no row is a deleted task's. */
async function inTheQueue(
  log: EffectLog,
  queue: Queue | undefined,
  hasKey: boolean,
  claim: Claim,
): Promise<EarlierRow[]> {
  const { row, hasTool, isRepeatable } = claim;
  const counted = (queue?.entries ?? []).filter((entry) => {
    if (entry.ending === 'reverted' || (entry.taskId === row.taskId && entry.id === row.id)) return false;
    if (hasKey) return true;
    if (entry.tool !== row.tool) return !hasTool(entry.tool);
    return !(isRepeatable && entry.ending && isInThePast(claim, entry));
  });
  const candidates = await Promise.all(
    counted.map(async ({ ending, ...entry }): Promise<EarlierRow> => {
      const by = hasKey ? 'key' : isInThePast(claim, entry) ? 'past' : 'family';
      const logged = await log.get(entry.taskId, entry.id);
      return { by, row: logged ?? { ...row, ...entry, ...(ending && whatIsLeft(ending, by)) } };
    }),
  );
  // A tool that is gone may be this one under its old name. That matters only while its call's outcome is unknown.
  return candidates.filter((candidate) => hasKey || candidate.row.tool === row.tool || !candidate.row.outcome);
}

/** The tool's calls in the branch's past that the model may take for not made. A twin with other arguments is in no queue of this call's. */
async function doubtedBefore({ effects: log, families }: ClaimStore, claim: Claim): Promise<EarlierRow[]> {
  const { row, claimContext } = claim;
  const { seed, sources, doubts = [] } = claimContext;
  const remains = sources.length > 0 ? await families.remainsOf(seed) : [];
  const rows = await Promise.all([...sources, row].map(({ taskId }) => log.doubted(taskId)));
  const own = [...remains.filter(({ outcome }) => !outcome || outcome.isInferred), ...rows.flat()].filter(
    (other) => other.tool === row.tool && belongsTo(other, seed) && isInThePast(claim, other),
  );
  const followed = await Promise.all(
    doubts
      .filter(({ tool }) => tool === row.tool)
      .map(async (doubt) => (await log.get(doubt.taskId, doubt.id)) ?? { ...doubt, position: 0, step: 0, args: {} }),
  );
  return [...followed, ...own].map((other): EarlierRow => ({ row: other, by: 'past' }));
}

/** The calls of the tool that a call must be compared with, beside those in its queues. */
export async function neighboursOf(store: ClaimStore, claim: Claim): Promise<EarlierRow[]> {
  return (await Promise.all([doubtedBefore(store, claim), inTheFamily(store, claim)])).flat();
}

async function survey(store: ClaimStore, claim: Claim): Promise<{ candidates: EarlierRow[]; places: QueuePlace[] }> {
  const { effects: log } = store;
  const { row: call, scope } = claim;
  const queue = await readQueue(log, claim);
  const ofReverts = call.reverts && (await log.queue(queueName('revert', call.reverts.taskId, call.reverts.id)));
  const [neighbours, ...inQueues] = await Promise.all([
    scope?.neighbours(claim) ?? neighboursOf(store, claim),
    inTheQueue(log, queue, call.businessKey !== undefined, claim),
    inTheQueue(log, ofReverts, true, claim),
  ]);
  const queued = inQueues.flat();
  const past = neighbours.filter(
    (one) =>
      one.by === 'past' &&
      isTwin(one, call) &&
      !(one.row.outcome && belongsTo(one.row, claim.claimContext.seed) && isEqual(one.row, call)),
  );
  const hasTheKey = ({ businessKey }: EffectRow): boolean =>
    businessKey !== undefined && businessKey === call.businessKey;
  const related = neighbours
    .filter(({ by }) => by === 'family')
    .map(({ row }): EarlierRow => ({ row, by: hasTheKey(row) ? 'key' : 'family' }))
    .filter((one) => !scope || isTwin(one, call));
  const isLeftBehind = ({ row }: EarlierRow): boolean =>
    related.some((other) => other.row.taskId === row.taskId && other.row.id === row.id);
  const onTheBranch = [...past, ...queued].filter((candidate) => candidate.by !== 'past' || !isLeftBehind(candidate));
  const found = [...related, ...onTheBranch].map(({ row, by: reason }) => ({ ...row, reason }));
  const rows = await withUndone(store.journals, claim.claimContext.seed, found);
  return {
    places: [queue, ofReverts].flatMap((one) => one?.next ?? []),
    candidates: rows.flatMap(({ reason, ...row }) =>
      row.undone === 'whole' || row.isReverted ? [] : { row, by: reason },
    ),
  };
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

async function toRepeat(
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

/** An `idempotent` call may be made again as it was. Only another call with its business key has to ask. */
function isInTheWay(candidate: EarlierRow, { row, effect, claimContext: { repeatApproved = [] } }: Claim): boolean {
  if (repeatApproved.includes(tokenOf(candidate, isTwin(candidate, row)))) return false;
  const until = repeatApproved.find((token) => token.startsWith(OTHERS_UNTIL)) ?? '';
  if (OTHERS_UNTIL + candidate.row.at <= until && !isTwin(candidate, row)) return false;
  return effect === 'once' || candidate.by === 'key';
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
