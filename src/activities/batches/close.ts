import { offloadResult } from '../../context/whole-texts.js';
import { countsOf, pagesOf, statusOf } from '../../effects/batches.js';
import { resolveText } from '../../store/artifacts.js';
import type { BatchRow, BatchStatus } from '../../store/ports.js';
import type { BatchCounts, BatchProgress } from '../../task/batches.js';
import { type CallOutcome, type CallTotal, type NamedCall, summarizeCall, toNamed } from '../../task/calls.js';
import type { TaskMemory } from '../../task/state.js';
import { line, type Text } from '../../util/text.js';
import { describeBatch } from '../../wording/batches.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';
import { selectionOf } from './apply.js';
import { resultsAsCsv } from './results-table.js';

const EXAMPLES: number = 5;
const MAX_UNSETTLED: number = 100;
const MAX_TOTALS: number = 60;

const OUTCOMES: Partial<Record<BatchStatus, CallOutcome>> = {
  made: 'ok',
  failed: 'error',
  unknown: 'unknown',
  left_out: 'skipped',
};
const TITLES: Partial<Record<BatchStatus, string>> = {
  failed: 'Failed',
  unknown: 'Of unknown outcome, so count them neither as made nor as failed',
  left_out: 'Left out by a person, so do not make them by other means',
  repeat: 'Left out as repeats',
};

export interface ClosingInput extends Pick<TaskMemory, 'reverts'> {
  step: number;
  batch: BatchProgress;
  /** Why it ends before it is through. */
  why?: string;
}

export interface Closed {
  counts: BatchCounts;
  totals: CallTotal[];
  unsettled: NamedCall[];
  /** The account for the model. */
  result: Text;
}

function describeRow({ number, tool, args, status, result, note }: BatchRow): string {
  const more = status === 'failed' || status === 'unknown' ? result : note;
  return `- Call ${number}, ${summarizeCall(tool, args)}${more ? `: ${line(more, 200)}` : ''}`;
}

/** Counts what has become of a batch's calls, by the effect log, and stores its table of results. */
export async function closeBatch(deps: Dependencies, { step, batch, why, reverts }: ClosingInput): Promise<Closed> {
  const { batches, effects, conversations } = deps.store;
  const { id, decision, declined, said } = batch;
  if (!(await batches.find(id))) throw new Error(`Batch ${id} is not in this worker's store.`);
  await batches.halt(id, '');
  if (declined || !batch.toAsk)
    await batches.decide(id, decision, declined ? undefined : await selectionOf(deps, decision));

  const examples = new Map<BatchStatus, string[]>();
  const unsettled: NamedCall[] = [];
  for await (const page of pagesOf(batches, batch))
    for (const row of page) {
      const status = statusOf(row.status, true);
      const lines = examples.get(status) ?? [];
      if (lines.length < EXAMPLES) examples.set(status, [...lines, describeRow(row)]);
      const isListed = status === 'unknown' && unsettled.length < MAX_UNSETTLED;
      const logged = isListed && (await effects.get(execution().taskId, `${id}/${row.number}/${row.tries}`));
      if (isListed) unsettled.push(toNamed(logged || { ...row, step }, 500));
    }
  const groups = await batches.counts(id);
  const artifact = await deps.files.put(await resultsAsCsv(batches, batch));
  await batches.setArtifact(id, artifact);
  if (reverts) await conversations.setChanged(reverts.taskId, true);

  const counts = { ...countsOf(id, groups, true), artifact };
  const totals = groups.map(({ tool, status, count }) => ({
    tool,
    count,
    outcome: OUTCOMES[statusOf(status, true)] ?? 'not_run',
  }));
  const lists = [...examples].flatMap(([status, lines]) => {
    const title = reverts ? TITLES[status]?.replace(/, so .*/, '') : TITLES[status];
    return title ? [`${title}${lines.length === EXAMPLES ? ` (the first ${EXAMPLES})` : ''}:`, ...lines] : [];
  });
  const words = await resolveText(deps.cache, said);
  const parts = [
    describeBatch(counts),
    declined ?? why,
    ...lists,
    !reverts &&
      `In a script, table('${id}') gives each call's { number, tool, status, args, result }. The person gets that table too.`,
    words && (reverts ? words : `The script returned:\n${words}`),
  ];
  return {
    counts,
    unsettled,
    totals: totals.slice(0, MAX_TOTALS),
    result: await offloadResult(deps, parts.filter(Boolean).join('\n')),
  };
}
