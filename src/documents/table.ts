import Papa from 'papaparse';
import { messageOf } from '../util/errors.js';
import { quoteInexact } from '../util/exact-numbers.js';
import { isObject, type JsonObject, parseJson } from '../util/json.js';
import { line, plural, someOf } from '../util/text.js';
import { type Table, type TableOptions, Unreadable } from './contents.js';

/** Those that are least likely to be part of a value come first, and win a tie. */
const SEPARATORS: string[] = ['\t', ';', '|', ','];
/** The header is looked for among so many rows. */
const SAMPLE: number = 50;
const FIGURE: RegExp = /^\W{0,2}\d[\d.,/: -]*\W{0,2}$/;

const TOTAL: RegExp = /^\W*(grand |sub)?(total[et]?|sum|summe|gesamt\w*|somme|suma|totaal)\b/i;

/** `number` is its row in a spreadsheet. */
interface Row {
  number: number;
  cells: string[];
}

function filledIn({ cells }: Row): string[] {
  return cells.filter((cell) => cell.trim() !== '');
}

function looksLikeNames(row: Row): boolean {
  return !filledIn(row).some((cell) => FIGURE.test(cell.trim()));
}

function widthOf({ cells }: Row): number {
  return cells.findLastIndex((cell) => cell.trim() !== '') + 1;
}

/** A row that is too long, and no header: most of those below it are no wider than the one above it. */
function standsOut(rows: Row[], index: number): boolean {
  const [above, below] = [rows[index - 1], rows.slice(index + 1, index + SAMPLE)];
  if (!above || filledIn(above).length < 2) return false;
  return below.filter((row) => widthOf(row) > widthOf(above)).length <= below.length / 4;
}

/** The first row that is about as wide as the table. A title, or a few labelled values, may stand above it. */
function findHeader(rows: Row[]): number {
  const widths = rows.slice(0, SAMPLE).map((row, index) => {
    const most = standsOut(rows, index) ? filledIn(rows[index - 1] ?? row).length : Number.POSITIVE_INFINITY;
    return Math.min(most, filledIn(row).length);
  });
  const widest = Math.max(...widths);
  const wide = widths.findIndex((width) => width >= widest * 0.75);
  const [found, above] = [rows[wide], rows[wide - 1]];
  // A header may leave a column without a name, and is then narrower than its rows.
  return found && above && !looksLikeNames(found) && looksLikeNames(above) && filledIn(above).length > 1
    ? wide - 1
    : wide;
}

function namesOf(header: string[], width: number): string[] {
  const names = new Set<string>();
  for (let column = 0; column < width; column++) {
    const given = header[column]?.replace(/\s+/g, ' ').trim() || `column ${column + 1}`;
    let name = given;
    for (let copy = 2; names.has(name); copy++) name = `${given} ${copy}`;
    names.add(name);
  }
  return [...names];
}

/** With `separator`, the rows are a text's, where one that is too long has that in a value. */
function fromRows(all: Row[], { header: wanted }: TableOptions, notes: string[], separator?: string): Table {
  const rows = all.filter((row) => filledIn(row).length > 0);
  const at = wanted === undefined ? findHeader(rows) : rows.findIndex(({ number }) => number === wanted);
  if (wanted && at < 0) throw new Unreadable(`has nothing in row ${wanted}, so that is no header.`);
  const [header, body] = [rows[at], rows.slice(at + 1)];
  const long = separator && header && body.find((row) => widthOf(row) > header.cells.length);
  if (long)
    throw new Unreadable(
      `has ${plural(widthOf(long), 'cell')} in row ${long.number}, and ${header.cells.length} in its header, row ${header.number}. A value that has ${JSON.stringify(separator)} in it must be in quotes.`,
    );
  const width = rows.slice(Math.max(0, at)).reduce((most, row) => Math.max(most, widthOf(row)), 0);
  const above = rows.slice(0, Math.max(0, at)).map((row) => JSON.stringify(line(filledIn(row).join(' '), 80)));
  const repeated = body.filter(({ cells }) => header?.cells.every((name, column) => name === cells[column]));
  const [last] = body.slice(-1).map(filledIn);
  const remarks = [
    last &&
      TOTAL.test(last[0] ?? '') &&
      `Its last row looks like a total, and is among the rows: ${line(last.join(' '), 80)}.`,
    above.length > 0 && `Passed over, above the header in row ${header?.number}: ${someOf(above, 5)}.`,
    header &&
      wanted === undefined &&
      !looksLikeNames(header) &&
      'Its header looks like data. If it has none, give { header: 0 }.',
    repeated.length > 0 &&
      `Its header comes again as row ${someOf(
        repeated.map(({ number }) => String(number)),
        5,
      )}, which is passed over.`,
  ];
  const dropped = new Set(repeated);
  return {
    columns: namesOf(header?.cells ?? [], width),
    rows: body.flatMap((row) => (dropped.has(row) ? [] : [row.cells.slice(0, width)])),
    notes: [...notes, ...remarks.flatMap((remark) => remark || [])],
  };
}

/** The one under which the most rows have one width. Papa Parse's own guess is misled by a title, and by decimal commas. */
function findSeparator(text: string): string | undefined {
  const scored = SEPARATORS.flatMap((separator) => {
    const { data } = Papa.parse<string[]>(text, { delimiter: separator, preview: SAMPLE * 2, skipEmptyLines: true });
    const rows = data.map((cells) => ({ number: 0, cells }));
    return [...new Set(data.map(({ length }) => length))].flatMap((width) => {
      const same = rows.filter(({ cells }) => cells.length === width);
      return width > 1
        ? {
            separator,
            width,
            count: same.length,
            hasNames: same.some((row) => looksLikeNames(row) && filledIn(row).length > 1),
            rest: rows.length - same.length,
          }
        : [];
    });
  });
  const [best] = scored.sort(
    (a, b) => b.count - a.count || Number(b.hasNames) - Number(a.hasNames) || b.width - a.width,
  );
  // One column, of which some values have a comma.
  const isOneColumn = best && best.rest > 0 && (!best.hasNames || (best.rest > best.count && best.rest > SAMPLE / 5));
  return isOneColumn ? undefined : best?.separator;
}

function fromDelimited(given: string, options: TableOptions, notes: string[]): Table {
  // Excel's own way to name it.
  const [hint = '', named] = /^"?sep=(.)"?.*\n/i.exec(given) ?? [];
  const text = given.slice(hint.length);
  const delimiter = options.separator ?? named ?? findSeparator(text) ?? '\u001f';
  const { data, errors } = Papa.parse<string[]>(text, { delimiter, newline: '\n' });
  const [error] = errors;
  if (error)
    throw new Unreadable(
      `has a quote in row ${(error.row ?? 0) + 1} that is not closed where its cell ends. Double each quote inside a value.`,
    );
  return fromRows(
    data.map((cells, index) => ({ number: index + 1, cells })),
    options,
    notes,
    delimiter,
  );
}

function parsed(json: string, where: string): unknown {
  try {
    return JSON.parse(quoteInexact(json));
  } catch (error) {
    throw new Unreadable(`is not valid JSON${where}: ${line(messageOf(error), 200)}`);
  }
}

function fromJson(text: string, notes: string[]): Table {
  const lines = text.split('\n');
  const filled = lines.filter((one) => one.trim());
  const isLines = filled.length > 1 && isObject(parseJson(filled[0] ?? ''));
  const whole = isLines
    ? lines.flatMap((one, index) => (one.trim() ? [parsed(one, ` in line ${index + 1}`)] : []))
    : parsed(text, '');
  const lists = isObject(whole)
    ? Object.entries(whole).filter(([, value]) => Array.isArray(value) && value.some(isObject))
    : [];
  if (lists.length > 1)
    throw new Unreadable(
      `has several lists (${someOf(
        lists.map(([name]) => name),
        10,
      )}). Read it as text, and choose one.`,
    );
  const [[name, list] = ['', whole]] = lists;
  const items: unknown[] = [list].flat();
  const rows = items.filter((item): item is JsonObject => isObject(item));
  if (rows.length < items.length)
    throw new Unreadable(`has an item that is no object: number ${items.findIndex((item) => !isObject(item)) + 1}.`);
  return { rows, notes: name ? [...notes, `These are the items of its "${name}".`] : notes };
}

/** No value is converted. A number of JSON stays one, unless JavaScript would round it. */
export function fromText(given: string, options: TableOptions, notes: string[]): Table {
  const text = given.replace(/^\ufeff+/, '');
  const isJson = /^\s*(\{\s*["}]|\[\s*[{[\]"\d])/.test(text);
  return isJson ? fromJson(text, notes) : fromDelimited(text, options, notes);
}

export async function fromWorkbook(data: Buffer, options: TableOptions): Promise<Table> {
  const { findSheet, readSheets } = await import('./workbook.js');
  const sheets = await readSheets(data);
  const filled = sheets.filter(({ rows, isHidden }) => rows.length > 0 && !isHidden);
  const sheet = options.sheet === undefined ? (filled[0] ?? sheets[0]) : findSheet(sheets, String(options.sheet));
  const others = filled.filter((one) => one !== sheet).map(({ name }) => JSON.stringify(name));
  const hidden = sheet?.rows.filter(({ isHidden }) => isHidden).length;
  const notes = [
    others.length > 0 && `This is its sheet "${sheet?.name}". For ${someOf(others, 10)}, give { sheet }.`,
    hidden && `It has ${plural(hidden, 'hidden row')}, which ${hidden === 1 ? 'is' : 'are'} among these.`,
  ];
  return fromRows(
    sheet?.rows ?? [],
    options,
    notes.flatMap((note) => note || []),
  );
}
