import { offloadResult } from '../../context/whole-texts.js';
import { countsOf, pagesOf, statusOf, toCall } from '../../effects/batches.js';
import { resolveText } from '../../store/artifacts.js';
import type { BatchRow, BatchStatus } from '../../store/ports/batches.js';
import { type BatchCounts, type BatchProgress, Tally } from '../../task/batches.js';
import { type CallOutcome, type CallTotal, type Correction, type NamedCall, summarizeCall } from '../../task/calls.js';
import type { TaskMemory } from '../../task/state.js';
import { line, type Text } from '../../util/text.js';
import { describeBatch, describeTally } from '../../wording/batches.js';
import type { Dependencies } from '../dependencies.js';
import { resultsAsCsv } from './results-table.js';
import { storeDecision } from './review.js';
import { nameInTheLog, unsettledOf } from './unsettled.js';

const EXAMPLES: number = 12;
const MAX_TOTALS: number = 60;

const OUTCOMES: Partial<Record<BatchStatus, CallOutcome>> = {
  made: 'ok',
  failed: 'error',
  unknown: 'unknown',
  left_out: 'skipped',
};
const TITLES: Partial<Record<BatchStatus, string>> = {
  failed: 'Failed',
  unknown: 'Of unknown outcome',
  left_out: 'Left out by a person',
  repeat: 'Left out as repeats',
};
/** Follows a title for a model. The account of a revert is for a person. */
const ADVICE: Partial<Record<BatchStatus, string>> = {
  unknown: ', so count them neither as made nor as failed',
  left_out: ', so do not make them by other means',
};

export interface ClosingInput extends Pick<TaskMemory, 'reverts'> {
  step: number;
  batch: BatchProgress;
  /** Why it ends before it is through. */
  why?: string;
  /** The names of the calls that the task has as unsettled. */
  doubted: string[];
}

export interface Closed {
  counts: BatchCounts;
  totals: CallTotal[];
  unsettled: NamedCall[];
  corrections: Correction[];
  /** The account for the model. */
  result: Text;
}

function describeRow({ number, tool, args, status, result, note }: BatchRow): string {
  const more = status === 'left_out' || status === 'repeat' ? note : result;
  return `- Call ${number}, ${summarizeCall(tool, args)}${more ? `: ${line(more, 300)}` : ''}`;
}

/** Counts what has become of a batch's calls, by the effect log, and stores its table of results. */
export async function closeBatch(
  deps: Dependencies,
  { step, batch, why, reverts, doubted }: ClosingInput,
): Promise<Closed> {
  const { batches, conversations } = deps.store;
  const { id, decision, declined, said } = batch;
  if (!(await batches.find(id))) throw new Error(`Batch ${id} is not in this worker's store.`);
  await batches.halt(id, '');
  if (declined && !batch.isUnanswered) await batches.decide(id, decision);
  if (!declined && !batch.toAsk) await storeDecision(deps, batch);

  const examples = new Map<BatchStatus, string[]>();
  const [made, corrections] = [new Tally(), new Map<string, Correction>()];
  for await (const page of pagesOf(batches, batch))
    for (const row of page) {
      const status = statusOf(row.status, true);
      const lines = examples.get(status) ?? [];
      if (lines.length < EXAMPLES) examples.set(status, [...lines, describeRow(row)]);
      if (status === 'made') made.add(toCall(row, true));
      const name =
        row.earlier && (status === 'made' || status === 'failed') && (await nameInTheLog(deps, id, row, step)).name;
      if (name && doubted.includes(name)) corrections.set(name, { name, made: status === 'made' });
    }
  const groups = await batches.counts(id);
  const artifact = await deps.files.put(await resultsAsCsv(deps.store, batch));
  await batches.setArtifact(id, artifact);
  if (reverts) await conversations.setChanged(reverts.taskId, true);

  const counts = { ...countsOf(id, groups, true), artifact };
  const totals = groups.map(({ tool, status, count }) => ({
    tool,
    count,
    outcome: OUTCOMES[statusOf(status, true)] ?? 'not_run',
  }));
  const lists = [...examples].flatMap(([status, lines]) => {
    const title = batch.ofSubtasks && status === 'made' ? 'Completed' : TITLES[status];
    const advice = reverts ? '' : (ADVICE[status] ?? '');
    return title ? [`${title}${advice}${lines.length === EXAMPLES ? ` (the first ${EXAMPLES})` : ''}:`, ...lines] : [];
  });
  const words = await resolveText(deps.cache, said);
  const tally = made.result;
  const parts = [
    describeBatch(counts),
    declined ?? why,
    ...(tally.some(({ figures }) => figures.length > 0)
      ? ['Of the calls that were made:', ...describeTally(tally.slice(0, 8)).slice(0, 30)]
      : []),
    ...lists,
    !reverts &&
      `In a script, table('${id}') gives each call's { number, tool, status, args, result }. The person gets that table too.`,
    words && (reverts ? words : `The script returned, before any call was decided or made:\n${words}`),
  ];
  return {
    counts,
    unsettled: counts.unknown > 0 ? await unsettledOf(deps, batch, step) : [],
    corrections: [...corrections.values()],
    totals: totals.slice(0, MAX_TOTALS),
    result: await offloadResult(deps, parts.filter(Boolean).join('\n')),
  };
}
