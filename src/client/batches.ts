import { countsOf, toCall, withWholeResults } from '../effects/batches.js';
import type { BatchRow } from '../store/ports/batches.js';
import type { Store } from '../store/ports/store.js';
import { type BatchCall, type BatchCounts, MAX_NAMED_CALLS, type Selection, whyNoSelection } from '../task/batches.js';
import { batchesUnderWay } from '../task/pending-calls.js';
import type { TaskMemory, TaskRequest } from '../task/state.js';
import { UsageError } from '../util/errors.js';
import { line } from '../util/text.js';
import { describeBatch, STATUSES, shortfallNote } from '../wording/batches.js';

const PAGE: number = 1000;

export interface BatchPageOptions {
  /** Only the calls that this review asks about. */
  review?: number;
  /** A page has the `limit` numbers that follow `after`. */
  after?: number;
  limit?: number;
}

/** Some of a batch's calls, as they stand now. */
export interface BatchPage {
  calls: BatchCall[];
  /** Of the whole batch. Only the first page has them. */
  counts?: BatchCounts;
  /** Pass it as `after` for the next page. */
  next?: number;
}

/** The batch of a sub-task is the task's only while it is asked about. */
function isAskedAbout({ requests }: TaskMemory, id: string): boolean {
  return requests.some((request) => request.kind === 'batch' && request.batch === id);
}

function isOver(memory: TaskMemory, id: string): boolean {
  return memory.reason !== undefined || !(batchesUnderWay(memory).includes(id) || isAskedAbout(memory, id));
}

/** The batches of abandoned branches are in no memory, and those that a fork has inherited are another task's in the store. */
async function assertHas({ batches }: Store, memory: TaskMemory, id: string): Promise<void> {
  const found = await batches.find(id);
  const isKnown = memory.batches?.some((batch) => batch.id === id) || isAskedAbout(memory, id);
  if (found?.id === id && (isKnown || found.taskId === memory.id)) return;
  throw new UsageError(
    isKnown
      ? `The store does not have the calls of batch ${id}. Its task was deleted, or had another store.`
      : `Task ${memory.id} has no batch "${line(id, 40)}".`,
    'not_found',
  );
}

/** A Reset can open a request again. What was decided before then holds no more. */
function undecided(row: BatchRow): BatchRow {
  return row.status === 'left_out' || row.status === 'approved'
    ? { ...row, status: row.isRepeat ? 'repeat' : 'proposed' }
    : row;
}

export async function readBatch(
  store: Store,
  memory: TaskMemory,
  id: string,
  { review, after = 0, limit = PAGE }: BatchPageOptions,
): Promise<BatchPage> {
  await assertHas(store, memory, id);
  const [hasEnded, to] = [isOver(memory, id), after + limit];
  const [rows, beyond, groups] = await Promise.all([
    store.batches.rows(id, { from: after + 1, to, review }),
    store.batches.rows(id, { from: to + 1, to: to + 1 }),
    after === 0 ? store.batches.counts(id) : undefined,
  ]);
  // A call that has been settled since it was held for a review is asked about no more.
  const isAsking = memory.requests.some(
    (request) => request.kind === 'batch' && request.batch === id && request.review === review,
  );
  const wanted = rows.filter(({ status }) => review === undefined || (status !== 'made' && status !== 'failed'));
  return {
    calls: (await withWholeResults(store.artifacts, wanted)).map((row) =>
      toCall(isAsking ? undecided(row) : row, hasEnded),
    ),
    counts: groups && countsOf(id, groups, hasEnded),
    next: beyond.length > 0 ? to : undefined,
  };
}

export async function* callsOf(
  store: Store,
  memory: TaskMemory,
  id: string,
  review: number | undefined,
): AsyncGenerator<BatchCall> {
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page: BatchPage = await readBatch(store, memory, id, { review, after });
    yield* page.calls;
    after = page.next;
  }
}

/** The memory with the store's counts for the batches that are under way, were cut off, or have had calls settled since. */
export async function withBatchCounts({ batches: stored }: Store, memory: TaskMemory): Promise<TaskMemory> {
  if (!memory.batches?.some(({ artifact, unknown }) => !artifact || unknown > 0)) return memory;
  const batches = await Promise.all(
    memory.batches.map(async (batch) => {
      const groups = batch.artifact && batch.unknown === 0 ? [] : await stored.counts(batch.id);
      return groups.length > 0 ? { ...batch, ...countsOf(batch.id, groups, isOver(memory, batch.id)) } : batch;
    }),
  );
  const [before, now = 'Every call of its batches has turned out to be made.'] = [memory, { batches }].map(
    shortfallNote,
  );
  const lines = [memory.batches, batches].map((some) => some.map(describeBatch));
  const updated = (text: string): string =>
    (lines[0] ?? []).reduce(
      (all, old, index) => all.replace(old, lines[1]?.[index] ?? old),
      before ? text.replace(before, () => now) : text,
    );
  const { answer, detail } = memory;
  return {
    ...memory,
    batches,
    answer: answer && { ...answer, text: updated(answer.text) },
    detail: detail && updated(detail),
  };
}

/** What an approval names, as a signal can carry it. Throws for a number that does not mean what its sender must think. */
export async function vetSelection(
  store: Store,
  memory: TaskMemory,
  { batch, total, review }: TaskRequest & { kind: 'batch' },
  { except = [], again = [] }: Selection,
): Promise<Selection> {
  const refuse = (why: string): never => {
    throw new UsageError(`${why} Nothing was approved, and the request is still open.`);
  };
  const problem = whyNoSelection('except', except, total) ?? whyNoSelection('again', again, total);
  if (problem) refuse(problem);
  if (except.length + again.length === 0) return {};

  const asked = new Map<number, BatchCall['status']>();
  for await (const { number, status } of callsOf(store, memory, batch, review)) asked.set(number, status);
  const stray = [...except, ...again].find((number) => !asked.has(number));
  const [row] = stray === undefined ? [] : await store.batches.rows(batch, { from: stray, to: stray });
  if (row) refuse(`This request does not ask about call ${row.number}, whose status is "${STATUSES[row.status]}".`);
  const fresh = again.find((number) => asked.get(number) === 'proposed');
  if (fresh) refuse(`"again" names call ${fresh}, which repeats no earlier call. It is made without being named.`);
  const left = new Set(except);
  const both = again.find((number) => left.has(number));
  if (both) refuse(`Call ${both} is named in both "except" and "again".`);
  return except.length + again.length <= MAX_NAMED_CALLS
    ? { except, again }
    : { selectionArtifact: await store.artifacts.put(JSON.stringify({ except, again })) };
}
