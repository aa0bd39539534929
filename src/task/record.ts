import { jsonBytes } from '../util/json.js';
import { type CallOutcome, type CallRecord, countOf, gistOfResult, inBrief, isAChange } from './calls.js';
import type { WorkRecord } from './state.js';

const MAX_RANGES: number = 2000;
const MAX_CHANGES: number = 100;
/** Past this, the oldest changes keep only the gist of their arguments. */
const CHANGES_BYTES: number = 64_000;
const RESULT_CHARS: number = 200;
/** A model can make up any number of tools' names. */
const MAX_TOTALS: number = 200;
const OTHER_TOOLS: string = '(other tools)';

export const NO_WORK: WorkRecord = { done: [], hasChanged: false, changes: [], earlierChanges: 0, totals: [] };

export function hasSucceeded({ done }: WorkRecord, step: number): boolean {
  return done.some(([first, last]) => first <= step && step <= last);
}

export function withDoneStep(record: WorkRecord, step: number): WorkRecord {
  const touches = ([first, last]: [number, number]): boolean => first <= step + 1 && step - 1 <= last;
  const joined = [step, ...record.done.filter(touches).flat()];
  const others = record.done.filter((range) => !touches(range)).slice(1 - MAX_RANGES);
  return { ...record, done: [...others, [Math.min(...joined), Math.max(...joined)]] };
}

/** Counts calls of a tool or, with a negative number, takes some out of the count. */
export function withCount(record: WorkRecord, tool: string, outcome: CallOutcome, calls: number = 1): WorkRecord {
  const { totals } = record;
  const name = totals.length < MAX_TOTALS || totals.some((total) => total.tool === tool) ? tool : OTHER_TOOLS;
  const known = totals.find((total) => total.tool === name);
  const total = { tool: name, counts: { ...known?.counts, [outcome]: (known?.counts[outcome] ?? 0) + calls } };
  return { ...record, totals: known ? totals.with(totals.indexOf(known), total) : [...totals, total] };
}

export function withChange(record: WorkRecord, change: CallRecord): WorkRecord {
  const all = [
    ...record.changes,
    {
      ...change,
      result: gistOfResult(change.result, RESULT_CHARS),
      files: undefined,
      changedFiles: countOf(change.changedFiles),
    },
  ];
  const kept = all.slice(-MAX_CHANGES);
  let excess = kept.reduce((sum, { args }) => sum + jsonBytes(args), -CHANGES_BYTES);
  const changes = kept.map((old) => {
    if (excess <= 0) return old;
    const brief = inBrief(old, RESULT_CHARS);
    excess -= jsonBytes(old.args) - jsonBytes(brief.args);
    return brief;
  });
  return {
    ...record,
    changes,
    hasChanged: record.hasChanged || isAChange(change),
    earlierChanges: record.earlierChanges + all.length - kept.length,
  };
}
