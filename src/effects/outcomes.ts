import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { withUndone } from '../checkpoints/journal.js';
import type { EffectLog, EffectRow, LoggedRow, RowOutcome } from '../store/ports/effects.js';
import type { Store } from '../store/ports/store.js';
import { type Correction, gistOfResult, type NamedCall, nameOf } from '../task/calls.js';
import { LATE_RESULT } from '../task/signals.js';
import type { EffectPosition } from '../task/state.js';
import { isNotFound } from '../temporal/connect.js';
import { belongsTo } from './rules.js';

/* What becomes known of a call after its task has recorded it, and how the task learns of that. */

const RESULT_CHARS: number = 200;
/** A task's memory has no more calls than this to correct. */
const MAX_RESTORED: number = 200;

export function toCorrection(row: EffectRow, { ok, text, ruledBy }: RowOutcome): Correction {
  return { name: nameOf(row), made: ok, result: gistOfResult(text, RESULT_CHARS), ruledBy };
}

/** Tells the tasks that wait to hear of a call what became of it. One that has ended finds it in the log. */
export async function tellAskers(log: EffectLog, client: Client, row: EffectRow, outcome: RowOutcome): Promise<void> {
  const news = { id: row.id, family: row.family, ...toCorrection(row, outcome) };
  const tell = async (taskId: string, triesLeft: number): Promise<void> => {
    try {
      await client.workflow.getHandle(taskId).signal(LATE_RESULT.name, news);
    } catch (error) {
      if (triesLeft > 0 && !isNotFound(error))
        void sleep(2000, undefined, { ref: false }).then(() => tell(taskId, triesLeft - 1));
    }
  };
  const askers = new Set([...(await log.askersOf(row)), ...(row.thrown ? [row.taskId] : [])]);
  await Promise.all([...askers].map((taskId) => tell(taskId, 4)));
}

/** What of a task the effect log is needed for. */
export interface Lineage {
  taskId: string;
  effects: Pick<EffectPosition, 'seed' | 'position' | 'sources'>;
  unsettled: Pick<NamedCall, 'name'>[];
}

/** The rows of a task, of those that it was forked from and of their sub-tasks, with what is left of deleted ones'. */
export async function rowsAlong(
  { effects: log, families, subtasks }: Pick<Store, 'effects' | 'families' | 'subtasks'>,
  { taskId, effects: { seed, sources } }: Omit<Lineage, 'unsettled'>,
): Promise<LoggedRow[]> {
  const rows = await Promise.all(
    [...sources, { taskId }].flatMap((one) => [log.list(one.taskId), subtasks.callsUnder(one.taskId)]),
  );
  const remains = sources.length > 0 ? await families.remainsOf(seed) : [];
  const inherited = remains.filter((row) => sources.some((source) => source.taskId === row.taskId));
  return [...inherited, ...rows.flat()].filter((row) => belongsTo(row, seed));
}

/** The unsettled calls whose outcome the log has by now. */
export async function settlementsOf(
  store: Pick<Store, 'effects' | 'families' | 'subtasks'>,
  lineage: Lineage,
): Promise<Correction[]> {
  const rows = lineage.unsettled.length > 0 ? await rowsAlong(store, lineage) : [];
  const named = rows.map((row) => ({ row, name: nameOf(row) }));
  return lineage.unsettled.flatMap(({ name }) => {
    const own = named.flatMap((one) => (one.name === name ? one.row : []));
    const row = own.findLast(({ outcome }) => outcome?.ok) ?? own.at(-1);
    return row?.outcome && own.every(({ outcome }) => outcome) ? toCorrection(row, row.outcome) : [];
  });
}

/** The same, and the calls of the branch whose changes to files have been put back. */
export async function correctionsOf(
  store: Pick<Store, 'effects' | 'families' | 'journals' | 'subtasks'>,
  lineage: Lineage,
): Promise<Correction[]> {
  const { effects: log, journals } = store;
  const { taskId, effects } = lineage;
  const onTheBranch = await Promise.all(
    [...effects.sources, { taskId, position: effects.position }].map(async (one) =>
      (await log.list(one.taskId)).filter(
        (row) => !row.abandoned && row.position < one.position && belongsTo(row, effects.seed),
      ),
    ),
  );
  const rows = await withUndone(journals, effects.seed, onTheBranch.flat());
  const corrections = new Map((await settlementsOf(store, lineage)).map((one) => [one.name, one]));
  for (const row of rows.filter(({ undone }) => undone).slice(-MAX_RESTORED)) {
    const name = nameOf(row);
    const undone = row.undone === 'whole' || undefined;
    corrections.set(name, {
      ...corrections.get(name),
      name,
      filesRestored: true,
      undone,
      notRestored: row.notRestored,
    });
  }
  return [...corrections.values()];
}
