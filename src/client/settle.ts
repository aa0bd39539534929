import { rowsAlong, settlementsOf, tellAskers } from '../effects/outcomes.js';
import type { RecordedRun } from '../history/recorded-run.js';
import type { RowOutcome } from '../store/ports/effects.js';
import type { Store } from '../store/ports/store.js';
import { COUNTED_WITH_ITS_REPEAT, type NamedCall, nameOf, type UnsettledCall } from '../task/calls.js';
import type { TaskMemory } from '../task/state.js';
import { applyCorrections } from '../task/unsettled.js';
import { UsageError } from '../util/errors.js';
import { describeUnsettled } from '../wording/calls.js';
import { unsettledNote } from '../wording/fallbacks.js';
import type { Backend } from './launch.js';
import { amendSessionTurn } from './session-turn.js';
import type { Sender } from './signals.js';

export interface SettleOptions extends Sender {
  /** Whether the call took effect. */
  made: boolean;
  /** An entry of the task's `unsettled`, or the name that `status` gives it. Needed only when there are several. */
  call?: UnsettledCall | string;
  /** What was found, such as the payment's id. The model is told. */
  note?: string;
}

/** The memory with what the effect log has learnt since, which an ended task's ledger cannot have. */
export async function withSettlements(store: Store, memory: TaskMemory): Promise<TaskMemory> {
  const settled = await settlementsOf(store, { ...memory, taskId: memory.id });
  if (settled.length === 0) return memory;
  const now = applyCorrections(memory, settled);
  const found = memory.unsettled.flatMap((call) => {
    const { made } = settled.find(({ name }) => name === call.name) ?? {};
    return made === undefined ? [] : `${describeUnsettled(call)}: ${made ? 'made' : 'not made'}`;
  });
  const note = [unsettledNote(now), ['What has been settled since:', ...found].join('\n')].filter(Boolean).join('\n\n');
  const updated = (text: string): string => text.replace(unsettledNote(memory) ?? '', () => note);
  const { answer, detail } = now;
  return { ...now, answer: answer && { ...answer, text: updated(answer.text) }, detail: detail && updated(detail) };
}

function pick({ id, unsettled }: TaskMemory, wanted: SettleOptions['call']): NamedCall {
  const isWanted = ({ name: _, ...call }: NamedCall): boolean =>
    wanted === undefined || (typeof wanted === 'string' ? wanted : nameOf(wanted)) === nameOf(call);
  const [call, ...others] = unsettled.filter(isWanted);
  if (call && others.length === 0) return call;
  if (call)
    throw new UsageError(
      `Task ${id} has ${others.length + 1} unsettled calls. Name one with --call: ${unsettled.map(({ name: _, ...one }) => nameOf(one)).join(', ')}.`,
    );
  throw new UsageError(
    `Task ${id} has no ${wanted === undefined ? '' : 'such '}unsettled call. \`task-agent status ${id}\` shows what is known of its calls.`,
    'conflict',
  );
}

/** Puts a person's word on a call of unknown outcome into the effect log, and tells the tasks that wait for it. */
export async function settle(
  { temporal, store }: Backend,
  run: RecordedRun,
  { made, call: wanted, note, by }: SettleOptions & { by: string },
): Promise<UnsettledCall> {
  const log = store.effects;
  const { name, ...call } = pick(await withSettlements(store, run.memory), wanted);
  const rows = (await rowsAlong(store, { ...run.memory, taskId: run.taskId })).filter(
    (row) => !row.outcome && nameOf(row) === name,
  );
  if (rows.length === 0)
    throw new UsageError(
      `The store has no such call of task ${run.taskId}. It is another store than the task's workers had.`,
      'not_found',
    );
  const text = `A person (${by}) has found that this call was ${made ? 'made' : 'not made'}${note ? `: ${note}` : '.'}`;
  // Repeats of one call share its idempotency key, so "made" is said of the last, and counts once.
  for (const row of rows) {
    const isLast = row === rows.at(-1);
    const outcome: RowOutcome = {
      ok: made && isLast,
      text: made && !isLast ? COUNTED_WITH_ITS_REPEAT : text,
      isInferred: true,
      ruledBy: by,
      changedFiles: row.thrown?.changedFiles,
    };
    await log.addAsker(row, run.taskId);
    await log.finish(row.taskId, row.id, outcome);
    if (row.name) await store.families.finishRemnant(run.memory.effects.seed, row, outcome.ok);
    const standing = (await log.get(row.taskId, row.id))?.outcome ?? outcome;
    if (standing.ok !== outcome.ok)
      throw new UsageError(`That call has just been settled otherwise: ${standing.text}`, 'conflict');
    if (isLast) await tellAskers(log, temporal.client, row, standing);
  }
  await store.conversations.setChanged(run.taskId, true);
  await amendSessionTurn(store, run.memory, (changes) => `${changes}\n${describeUnsettled(call)}: ${text}`);
  return call;
}
