import { isObject, type JsonObject } from '../util/json.js';
import type { Text } from '../util/text.js';

/* A batch is many calls that are proposed, approved and accounted for together. The calls are in the store; a task has counts. */

export const MAX_BATCH_CALLS: number = 250_000;
/** So many calls in a row that fail, or end unknown, stop a batch until a person has looked. */
export const MAX_FAILURES_IN_A_ROW: number = 10;
/** One activity goes through at most so many numbers, each of which has a place in the effect log. */
export const SLICE_CALLS: number = 20_000;
/** A signal names so many calls by itself. More are an artifact. */
export const MAX_NAMED_CALLS: number = 1000;
/** The token of a batch's decision until a person has made one. */
export const UNASKED: string = 'unasked';

/** A batch in a task's JSON. `skipped` are the calls that it has not made: left out, made before, or never reached. */
export interface Batch {
  id: string;
  total: number;
  made: number;
  failed: number;
  unknown: number;
  skipped: number;
  /** Its results as a CSV file, once it has ended. */
  artifact?: string;
}

/** The same, with why calls were skipped. */
export interface BatchCounts extends Batch {
  repeats: number;
  leftOut: number;
}

export interface BatchRecord extends BatchCounts {
  step: number;
}

export const BATCH_CALL_STATUSES = [
  'proposed',
  'repeat',
  'approved',
  'running',
  'made',
  'failed',
  'unknown',
  'left_out',
  'not_run',
] as const;
/** A `repeat` was made before, or may have been, and is made only if a person names it. */
export type BatchCallStatus = (typeof BATCH_CALL_STATUSES)[number];

export interface BatchCall {
  /** From 1. */
  number: number;
  tool: string;
  args: JsonObject;
  status: BatchCallStatus;
  /** What a person should know of it, such as the earlier call that it repeats. */
  note?: string;
  preview?: string;
  result?: string;
}

/** Of one argument that is a number in every call that has it. */
export interface Figures {
  name: string;
  sum: number;
  min: number;
  max: number;
}

export interface ToolTally {
  tool: string;
  count: number;
  figures: Figures[];
}

/** What a person is asked about. A batch is asked about again for what could not simply be made. */
export interface BatchReview {
  /** From 1. */
  review: number;
  count: number;
  /** Of those, how many are made only if they are named. */
  repeats: number;
  /** Of the others. */
  tools: ToolTally[];
  notes: string[];
}

/** The numbers of the calls to leave out, and of the repeats to make all the same. */
export interface Selection {
  except?: number[];
  again?: number[];
  /** Holds the two as JSON, when they are long. */
  selectionArtifact?: string;
}

/** How far a batch has come. */
export interface BatchProgress {
  id: string;
  total: number;
  /** Its calls are all of `run_task`. */
  ofSubtasks?: true;
  /** What its script returned. */
  said: Text;
  /** What must be asked before it goes on. */
  toAsk?: BatchReview;
  /** The decision that it is carrying out. `token` differs for each. */
  decision: Selection & { review: number; token: string; by?: string; at: string };
  /** Why it ends early. */
  declined?: string;
  isUnanswered?: true;
  /** The number to go on from, and how many calls before that failed in a row. */
  next: number;
  failures: number;
  /** Why the last sub-task failed. Its siblings may end in later activities. */
  lastFailure?: string;
  isThrough?: true;
}

/** What a worker is told of a batch that it is to go on with, and what it reports. */
export type BatchOrders = Omit<BatchProgress, 'said' | 'toAsk'>;
export type BatchAdvance = Pick<BatchProgress, 'next' | 'failures' | 'lastFailure' | 'toAsk' | 'isThrough'>;

export function ordersOf({ said: _, toAsk: __, ...orders }: BatchProgress): BatchOrders {
  return orders;
}

export function toBatch({ id, total, made, failed, unknown, skipped, artifact }: Batch): Batch {
  return { id, total, made, failed, unknown, skipped, artifact };
}

export function resultsFileOf({ id }: Batch): { name: string; mediaType: string } {
  return { name: `batch-${id}.csv`, mediaType: 'text/csv' };
}

export function isShort({ failed, unknown, skipped }: Batch): boolean {
  return failed + unknown + skipped > 0;
}

/** The counts of a batch that goes no further. */
export function asEnded<Counts extends Batch>(batch: Counts): Counts {
  return { ...batch, skipped: batch.total - batch.made - batch.failed - batch.unknown };
}

/** Whether it is a list of the numbers of calls. Says what is wrong if not. */
export function whyNoSelection(name: string, value: unknown, total: number): string | undefined {
  if (!Array.isArray(value)) return `"${name}" must be a list of the calls' numbers.`;
  const index = value.findIndex((number) => !Number.isInteger(number) || number < 1 || number > total);
  return index < 0
    ? undefined
    : `"${name}" names ${JSON.stringify(value[index])?.slice(0, 40)}, and there is no such call. They are numbered from 1 to ${total}.`;
}

/** A call's arguments by their paths, such as `to.iban`. A list stays one value. */
export function flatten(args: JsonObject, prefix: string = ''): [path: string, value: unknown][] {
  return Object.entries(args).flatMap(([name, value]): [string, unknown][] =>
    isObject(value) && Object.keys(value).length > 0 ? flatten(value, `${prefix}${name}.`) : [[prefix + name, value]],
  );
}

interface Column extends Omit<Figures, 'name'> {
  decimals: number;
  /** Digits alone, as text, are more likely an id. */
  isAmount: boolean;
}

const DECIMAL: RegExp = /^-?(0|[1-9]\d{0,14})(\.\d{1,12})?$/;
const MAX_COLUMNS: number = 200;

/** Counts calls by tool, with the sums and extremes of their numeric arguments. */
export class Tally {
  /** A column is `null` once it has had a value that is no number. */
  private readonly tools: Map<string, { count: number; columns: Map<string, Column | null> }> = new Map();

  add({ tool, args }: Pick<BatchCall, 'tool' | 'args'>): void {
    const entry = this.tools.get(tool) ?? { count: 0, columns: new Map<string, Column | null>() };
    this.tools.set(tool, entry);
    entry.count++;
    for (const [name, value] of flatten(args)) {
      const known = entry.columns.get(name);
      if (value === null || known === null || (!known && entry.columns.size >= MAX_COLUMNS)) continue;
      const isNumeric = typeof value === 'number' || (typeof value === 'string' && DECIMAL.test(value));
      const [number, decimals] = [Number(value), /\.(\d+)$/.exec(String(value))?.[1]?.length ?? 0];
      entry.columns.set(
        name,
        isNumeric
          ? {
              sum: (known?.sum ?? 0) + number,
              min: Math.min(known?.min ?? number, number),
              max: Math.max(known?.max ?? number, number),
              decimals: Math.max(known?.decimals ?? 0, decimals),
              isAmount: known?.isAmount === true || typeof value === 'number' || decimals > 0,
            }
          : null,
      );
    }
  }

  get result(): ToolTally[] {
    return [...this.tools].map(([tool, { count, columns }]) => ({
      tool,
      count,
      figures: [...columns].flatMap(([name, column]) =>
        column?.isAmount
          ? { name, sum: Number(column.sum.toFixed(Math.min(8, column.decimals))), min: column.min, max: column.max }
          : [],
      ),
    }));
  }
}
