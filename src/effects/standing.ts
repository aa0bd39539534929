import { type TakenBack, withUndone } from '../checkpoints/journal.js';
import type { EffectRow, LoggedRow } from '../store/ports/effects.js';
import type { Store } from '../store/ports/store.js';
import { type CallRecord, inBrief, isAChange, type Standing, toNamed } from '../task/calls.js';
import { MAX_PRODUCED, producedIn } from '../task/files.js';
import type { EffectPosition } from '../task/state.js';
import { jsonBytes } from '../util/json.js';
import { newest } from '../util/lists.js';
import { describeStanding } from '../wording/calls.js';
import { belongsTo } from './rules.js';

/** The list is in every prompt, and in one event of the ledger. */
const MAX_BYTES: number = 6000;
const RESULT_CHARS: number = 100;
const MAX_UNSETTLED: number = 10;

/** A call that changed something, or may have, and when it was made. */
export type PastEffect = CallRecord & { at: string };

export function toPastEffect({
  step,
  tool,
  args,
  at,
  outcome,
  thrown,
  by,
  edited,
  undone,
  notRestored,
}: EffectRow & TakenBack): PastEffect {
  return {
    step,
    tool,
    args,
    at,
    outcome: outcome ? (outcome.ok ? 'ok' : 'error') : 'unknown',
    result: (outcome ?? thrown)?.text ?? '',
    artifact: outcome?.artifact,
    by,
    edited,
    ruledBy: outcome?.ruledBy,
    acted: true,
    file: outcome?.ok ? outcome.file : undefined,
    changedFiles: outcome?.changedFiles ?? thrown?.changedFiles,
    filesRestored: undone && true,
    notRestored,
    undone: undone === 'whole' || undefined,
  };
}

type BranchPoint = Pick<EffectPosition, 'position' | 'subtaskCalls'>;

/** Whether a row of a task, or of its sub-tasks, comes after this place on the task's branch. */
export function isBeyond({ position, ordinal }: LoggedRow, place: BranchPoint): boolean {
  return ordinal === undefined ? position >= place.position : ordinal >= (place.subtaskCalls ?? 0);
}

/** The rows of unknown outcome. One that was made again under its key counts with that call. */
export function unsettledAmong<Row extends EffectRow>(rows: Row[]): Row[] {
  const made = new Set(rows.flatMap(({ key, outcome }) => (outcome?.ok ? key : [])));
  return rows.filter(({ key, outcome }) => !outcome && !made.has(key));
}

/** The task's rows and its sub-tasks', oldest first, without those of an earlier task that had its id. */
export async function rowsWithSubtasks(
  { effects, subtasks }: Pick<Store, 'effects' | 'subtasks'>,
  taskId: string,
  seed: string,
): Promise<LoggedRow[]> {
  const [own, theirs] = await Promise.all([effects.list(taskId), subtasks.callsUnder(taskId)]);
  const all = theirs.length > 0 ? [...own, ...theirs].sort((a, b) => a.at.localeCompare(b.at)) : own;
  return all.filter((row) => belongsTo(row, seed));
}

async function rowsBeyond(
  { effects, journals, subtasks }: Pick<Store, 'effects' | 'journals' | 'subtasks'>,
  seed: string,
  places: ({ taskId: string } & BranchPoint)[],
): Promise<(EffectRow & TakenBack)[]> {
  const read = async (place: (typeof places)[number]): Promise<EffectRow[]> => [
    ...(await effects.beyond(place.taskId, place.position)),
    ...(await subtasks.callsUnder(place.taskId)).filter((row) => row.abandoned || isBeyond(row, place)),
  ];
  const rows = (await Promise.all(places.map(read))).flat();
  const own = rows.filter((row) => belongsTo(row, seed));
  return (await withUndone(journals, seed, own)).filter(({ undone, isReverted }) => undone !== 'whole' && !isReverted);
}

/** The calls of these tasks beyond their places in the log, or on their abandoned branches, that no restore has undone. */
export async function effectsBeyond(...where: Parameters<typeof rowsBeyond>): Promise<PastEffect[]> {
  return (await rowsBeyond(...where)).map(toPastEffect);
}

/** What happened though a branch has no record of it, its sources' later calls too. `hostSteps` are what the log lacks. */
export async function standingEffects(
  store: Pick<Store, 'effects' | 'journals' | 'artifacts' | 'subtasks'>,
  taskId: string,
  {
    position,
    subtaskCalls,
    seed,
    sources,
  }: BranchPoint & { seed: string; sources: ({ taskId: string } & BranchPoint)[] },
  hostSteps: CallRecord[] = [],
): Promise<Standing | undefined> {
  const places = [...sources, { taskId, position, subtaskCalls }];
  // As in `toRepeat`, the task asks to be told before it reads, so it misses no result that comes late.
  for (const row of await rowsBeyond(store, seed, places)) if (!row.outcome) await store.effects.addAsker(row, taskId);
  const rows = await rowsBeyond(store, seed, places);
  const logged = rows.map(toPastEffect);
  const unsettled = unsettledAmong(rows)
    .slice(-MAX_UNSETTLED)
    .map((row) => toNamed(row));
  const all = [...logged.map(({ at: _, ...call }) => call), ...hostSteps];
  if (all.length === 0) return undefined;
  const hasChanged = all.some(isAChange);
  const briefs = all.map((call) => inBrief(call, RESULT_CHARS));
  const calls = newest(briefs, briefs.length, MAX_BYTES, jsonBytes);
  const produced = rows.flatMap(({ outcome }) => producedIn(outcome?.files)).slice(-MAX_PRODUCED);
  const standing = { calls, hasChanged, unsettled, files: produced.length > 0 ? produced : undefined };
  if (calls.length === all.length) return standing;
  const artifact = await store.artifacts.put(describeStanding({ calls: all, hasChanged }).join('\n'));
  return { ...standing, more: { count: all.length - calls.length, artifact } };
}
