import { withUndone } from '../checkpoints/journal.js';
import { hash } from '../store/artifacts.js';
import { outcomeOfDeleted } from '../store/families.js';
import type { EffectLog, EffectRow, QueueEntry, QueuePlace } from '../store/ports/effects.js';
import type { Claim, ClaimStore } from './claim-terms.js';
import { belongsTo, type EarlierRow, hashOf, isEqual, isTwin } from './rules.js';

/* Finds the calls in the effect log that a new one may be repeating. */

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
export function isInThePast({ row, claimContext }: Claim, { taskId, position, at }: QueueEntry): boolean {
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

export async function survey(
  store: ClaimStore,
  claim: Claim,
): Promise<{ candidates: EarlierRow[]; places: QueuePlace[] }> {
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
