import {
  type BatchCall,
  type BatchCounts,
  type BatchReview,
  isShort,
  type Selection,
  type ToolTally,
} from '../task/batches.js';
import type { TaskMemory } from '../task/state.js';
import { grouped, plural, someOf } from '../util/text.js';

export const STATUSES: Record<BatchCall['status'], string> = {
  proposed: 'proposed',
  repeat: 'made before',
  approved: 'waiting',
  running: 'running',
  made: 'made',
  failed: 'failed',
  unknown: 'unknown',
  left_out: 'left out',
  not_run: 'not run',
};

export function figure(number: number): string {
  return number < 0 ? `-${grouped(-number)}` : grouped(number);
}

/** Such as "297 of 300 calls made, 2 failed, 1 left out". Without the reasons, what is not made is "skipped". */
export function describeCounts(batch: Omit<BatchCounts, 'repeats' | 'leftOut'> & Partial<BatchCounts>): string {
  const { total, made, failed, unknown, skipped, repeats = 0, leftOut = 0 } = batch;
  const parts: [number, string][] = [
    [failed, 'failed'],
    [unknown, 'of unknown outcome'],
    [leftOut, 'left out by a person'],
    [repeats, 'left out as repeats of earlier calls'],
    [skipped - repeats - leftOut, batch.repeats === undefined ? 'skipped' : 'not run'],
    [total - made - failed - unknown - skipped, 'to go'],
  ];
  return [
    `${grouped(made)} of ${plural(total, 'call')} made`,
    ...parts.flatMap(([count, what]) => (count > 0 ? `${grouped(count)} ${what}` : [])),
  ].join(', ');
}

export function describeBatch(batch: Parameters<typeof describeCounts>[0]): string {
  return `Batch ${batch.id}: ${describeCounts(batch)}.`;
}

/** What an answer must say, whoever wrote it. */
export function shortfallNote({ batches = [] }: Pick<TaskMemory, 'batches'>): string | undefined {
  const lines = batches.filter(isShort).map((batch) => `- ${describeBatch(batch)}`);
  return lines.length > 0 ? ['Not every call was made:', ...lines.slice(-10)].join('\n') : undefined;
}

/** What an approval has chosen, to follow the word "Approved". */
export function describeSelection({ except, again, selectionArtifact }: Selection): string {
  const named = (numbers: number[]): string => `call ${someOf(numbers.map(String), 10)}`;
  if (selectionArtifact) return ', with a choice of its calls';
  return `${except ? `, without ${named(except)}` : ''}${again ? `, and ${named(again)} again` : ''}`;
}

export function describeTally(tools: ToolTally[]): string[] {
  return tools.flatMap(({ tool, count, figures }) => [
    `${tool}: ${plural(count, 'call')}`,
    ...figures.map(({ name, sum, min, max }) => `  ${name}: sum ${figure(sum)}, from ${figure(min)} to ${figure(max)}`),
  ]);
}

export function summarizeReview({ review, count, repeats, tools }: BatchReview): string {
  const what = tools.map(({ tool, count: calls }) => `${grouped(calls)} × ${tool}`).join(', ');
  const held = repeats > 0 && `${grouped(repeats)} that may have been made already`;
  return `${review > 1 ? 'The rest of a batch' : 'A batch'}, ${plural(count, 'call')}: ${[what, held].filter(Boolean).join(', and ')}`;
}

export function describeRepeats(repeats: number): string {
  return `${plural(repeats, 'call')} ${repeats === 1 ? 'was' : 'were'} made before, or may have been.`;
}

/** All that a request says of a batch, a line each. */
export function describeReview({ repeats, tools, notes }: BatchReview): string[] {
  const held = repeats > 0 ? [`${describeRepeats(repeats)} An approval leaves those out, unless it names them.`] : [];
  return [...describeTally(tools), ...held, ...notes];
}
