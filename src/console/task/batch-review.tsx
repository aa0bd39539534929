import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import { type Selection, Tally, type ToolTally } from '../../task/batches.js';
import type { TaskRequest } from '../../task/state.js';
import { grouped, plural } from '../../util/text.js';
import { describeRepeats, figure } from '../../wording/batches.js';
import { Problem } from '../parts/basics.js';
import { literal } from '../parts/text.js';
import { type Row, type Sheet, useSheet } from './batch-calls.js';
import { BatchTable } from './batch-table.js';

/** A batch's request with what a person has ticked. It has neither `sheet` nor `selection` until all of its calls are loaded. */
export interface Review {
  sheet?: Sheet;
  problem?: string;
  isTicked(row: Row): boolean;
  ticked: Row[];
  selection?: Selection;
}

/** `flipped` are the calls whose ticks are not as they came: a repeat comes without one. */
export function useReview(request: TaskRequest, flipped: number[] | undefined): Review | undefined {
  const batch = request.kind === 'batch' ? request : undefined;
  const { data: sheet, problem } = useSheet(batch?.batch, batch?.review);
  return useMemo(() => {
    const changed = new Set(flipped);
    const isTicked = ({ number, status }: Row): boolean => (status === 'proposed') !== changed.has(number);
    const rows = sheet?.rows ?? [];
    const numbers = (is: boolean): number[] =>
      rows.flatMap((row) => (changed.has(row.number) && isTicked(row) === is ? row.number : []));
    const selection = sheet && { except: numbers(false), again: numbers(true) };
    return batch && { sheet, problem, isTicked, ticked: rows.filter(isTicked), selection };
  }, [sheet, problem, flipped]);
}

/** A tool keeps its line when none of its calls is ticked, so that nothing below it moves. */
function Totals({ all, ticked }: { all: ToolTally[]; ticked: ToolTally[] }): VNode {
  return (
    <ul class="totals" aria-label="Totals of the ticked calls">
      {all.map(({ tool, count, figures }) => {
        const now = ticked.find((one) => one.tool === tool);
        return (
          <li key={tool}>
            <code>{tool}</code>: <b>{grouped(now?.count ?? 0)}</b> of {plural(count, 'call')}
            {figures.map(({ name }) => {
              const { sum = 0, min = 0, max = 0 } = now?.figures.find((one) => one.name === name) ?? {};
              return (
                <div key={name}>
                  {literal(name)}: sum <b>{figure(sum)}</b>, from {figure(min)} to {figure(max)}
                </div>
              );
            })}
          </li>
        );
      })}
    </ul>
  );
}

function tallyOf(rows: Row[]): ToolTally[] {
  const tally = new Tally();
  for (const row of rows) tally.add(row);
  return tally.result;
}

interface Props {
  request: TaskRequest & { kind: 'batch' };
  review: Review;
  /** Absent once the request is decided. */
  onFlip?(flipped: number[]): void;
}

export function BatchReview({ request: { notes, repeats, count }, review, onFlip }: Props): VNode {
  const { sheet, problem, isTicked, ticked } = review;
  const all = useMemo(() => tallyOf(sheet?.rows ?? []), [sheet]);
  const chosen = useMemo(() => tallyOf(ticked), [ticked]);
  const set = (rows: Row[], tick: boolean): void => {
    const named = new Set(rows);
    const isFlipped = (row: Row): boolean => (named.has(row) ? tick : isTicked(row)) !== (row.status === 'proposed');
    onFlip?.(sheet?.rows.filter(isFlipped).map(({ number }) => number) ?? []);
  };
  return (
    <>
      {notes.map((note) => (
        <p key={note} class="text">
          {literal(note)}
        </p>
      ))}
      {repeats > 0 && <p class="notice">{describeRepeats(repeats)} If you tick one, what it does may happen twice.</p>}
      <Problem text={problem && `Its calls cannot be shown, so it cannot be approved. ${problem}`} />
      {sheet ? (
        <>
          <Totals all={all} ticked={chosen} />
          <BatchTable sheet={sheet} ticks={{ has: isTicked, set: onFlip && set }} />
        </>
      ) : (
        <p class="quiet">Loading {plural(count, 'call')}…</p>
      )}
    </>
  );
}
