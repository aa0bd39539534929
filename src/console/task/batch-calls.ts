import type { Responses } from '../../http/responses.js';
import { type BatchCall, flatten } from '../../task/batches.js';
import { STATUSES } from '../../wording/batches.js';
import { get, taskPath } from '../api.js';
import { type Loaded, useLoaded } from '../hooks/loading.js';
import { useFeed } from './context.js';

/** Further arguments share one column. */
const MAX_COLUMNS: number = 30;
const PAGE: number = 2500;

/** A call as a table has it. */
export interface Row extends BatchCall {
  cells: Map<string, unknown>;
  /** All that a search looks in, in lower case. */
  words: string;
}

export interface Sheet {
  rows: Row[];
  /** The arguments' paths. */
  columns: string[];
}

const OTHER_ARGUMENTS: string = '(others)';

/** A text that could be taken for another value, or for none, is in quotes. */
export function cellText(value: unknown): string {
  const isPlain = typeof value === 'string' && value !== '' && value === value.trim();
  return isPlain ? value : (JSON.stringify(value) ?? '');
}

function toSheet(calls: BatchCall[]): Sheet {
  const paths = new Set<string>();
  let hasOthers = false;
  const rows = calls.map((call): Row => {
    const cells = new Map<string, unknown>();
    const others: [string, unknown][] = [];
    for (const [path, value] of flatten(call.args)) {
      if (paths.size < MAX_COLUMNS && path !== OTHER_ARGUMENTS) paths.add(path);
      if (paths.has(path) && !cells.has(path)) cells.set(path, value);
      else others.push([path, value]);
    }
    if (others.length > 0) cells.set(OTHER_ARGUMENTS, others);
    hasOthers ||= others.length > 0;
    const { tool, status, note, result } = call;
    return {
      ...call,
      cells,
      words: [tool, ...[...cells.values()].map(cellText), STATUSES[status], note, result].join('\n').toLowerCase(),
    };
  });
  return { rows, columns: [...paths, ...(hasOthers ? [OTHER_ARGUMENTS] : [])] };
}

export function batchPath(task: string, batch: string): string {
  return taskPath(task, `/batches/${encodeURIComponent(batch)}`);
}

async function readAll(path: string): Promise<Sheet> {
  const calls: BatchCall[] = [];
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page: Responses['BatchPage'] = await get(`${path}&after=${after}`);
    calls.push(...page.calls);
    after = page.next;
  }
  return toSheet(calls);
}

/** All of a batch's calls, or those of one review. */
export function useSheet(batch: string | undefined, review?: number, version?: string): Loaded<Sheet> {
  const { id } = useFeed();
  const path = batch && `${batchPath(id, batch)}?limit=${PAGE}${review ? `&review=${review}` : ''}`;
  return useLoaded(path, { read: readAll, version });
}
