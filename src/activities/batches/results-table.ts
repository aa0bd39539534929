import Papa from 'papaparse';
import { pagesOf, statusOf, withWholeResults } from '../../effects/batches.js';
import type { BatchRow } from '../../store/ports/batches.js';
import type { Store } from '../../store/ports/store.js';
import { flatten } from '../../task/batches.js';
import { quoteInexact } from '../../util/exact-numbers.js';
import { type JsonObject, parseJson } from '../../util/json.js';
import { clip } from '../../util/text.js';

/** What a spreadsheet would take for a formula. A negative number is none. */
const FORMULA: RegExp = /^(?!-\d+([.,]\d+)*$)(\s*[=+\-@＝＋－＠]|[\t\r])/;
/** Excel's limit for a cell is a little more. */
const CELL_CHARS: number = 30_000;
const MAX_COLUMNS: number = 200;

/** A tool's result as a script or a `revert` gets it: parsed if it is JSON, which `007` and `12.50` as a tool writes them are not. */
export function asValue(text: string): unknown {
  const value = parseJson(quoteInexact(text));
  return value !== undefined && (typeof value === 'object' || JSON.stringify(value) === text) ? value : text;
}

/** A row of a batch's results, as a script reads it. */
export function resultRow({ number, tool, args, status, result, note }: BatchRow): JsonObject {
  return {
    number,
    tool,
    status: statusOf(status, true),
    args,
    result: result === undefined ? null : asValue(result),
    note,
  };
}

function cellOf(value: unknown): string | number {
  if (typeof value === 'number') return value;
  return clip(typeof value === 'string' ? value : (JSON.stringify(value) ?? ''), CELL_CHARS);
}

/** With a byte order mark, by which Excel knows that it is UTF-8. Each argument has a column. */
export async function resultsAsCsv(
  { batches, artifacts }: Store,
  batch: { id: string; total: number },
): Promise<Buffer> {
  const paths = new Set<string>();
  for await (const page of pagesOf(batches, batch))
    for (const [path] of page.flatMap(({ args, parsed = args }) => flatten(parsed)))
      if (paths.size < MAX_COLUMNS) paths.add(path);
  const lines = (rows: unknown[][]): Buffer => Buffer.from(`${Papa.unparse(rows, { escapeFormulae: FORMULA })}\r\n`);
  const parts = [
    Buffer.from('\ufeff'),
    lines([['number', 'tool', 'status', ...[...paths].map((path) => `args.${path}`), 'result', 'note']]),
  ];
  for await (const page of pagesOf(batches, batch)) {
    const rows = (await withWholeResults(artifacts, page)).map(
      ({ number, tool, args, parsed = args, status, result, note }) => {
        const values = new Map(flatten(parsed));
        return [number, tool, statusOf(status, true), ...[...paths].map((path) => values.get(path)), result, note].map(
          cellOf,
        );
      },
    );
    parts.push(lines(rows));
  }
  return Buffer.concat(parts);
}
