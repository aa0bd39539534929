import { type CellValue, colToLetter, dateToSerial, read, readOds, type Sheet, type Workbook } from 'hucre';
import { format } from 'numfmt';
import { messageOf } from '../util/errors.js';
import { line, plural, someOf } from '../util/text.js';
import { type Contents, damaged, type Part, Unreadable } from './contents.js';
import { type Rewrite, repack } from './repack.js';

/** hucre refuses a sheet that is only a chart, and makes room for every empty cell that has a format. */
const REWRITES: Rewrite[] = [
  [/workbook\.xml\.rels$/, /\/(chart|dialog)sheet"/g, '/worksheet"'],
  [/worksheets\/[^/]+\.xml$/, /<c r="\w+"[^<>]*?(\/>|><\/c>)(?!<c(?! r=))/g, ''],
];

/** Excel shows these two as each computer's region has it, so they get the form that nobody can misread. */
const REGIONAL: Partial<Record<string, string>> = { 'm/d/yyyy': 'yyyy-mm-dd', 'm/d/yyyy h:mm': 'yyyy-mm-dd hh:mm' };

/** A sheet's cells, each as the text that a spreadsheet program shows. */
export interface ShownSheet {
  name: string;
  isHidden: boolean;
  rows: { number: number; isHidden: boolean; cells: string[] }[];
  hiddenColumns: number[];
  /** What it has besides its cells. */
  notes: string[];
}

function shown(value: CellValue | undefined, pattern: string | undefined, is1904: boolean): string {
  if (typeof value === 'boolean') return value ? 'TRUE' : 'FALSE';
  if (typeof value !== 'number' && !(value instanceof Date)) return value ?? '';
  // In a narrow column, Excel would round an id of twelve digits to 1.23457E+11.
  if (typeof value === 'number' && /^(general|@)?$/i.test(pattern ?? '')) return String(Number(value.toPrecision(15)));
  const isDuration = /\[(h+|m+|s+)\]/i.test(pattern ?? '');
  const number = value instanceof Date ? dateToSerial(value, is1904 && isDuration) : value;
  const plain = `${number < 1 ? '' : 'yyyy-mm-dd'} ${number % 1 ? 'hh:mm:ss' : ''}`;
  const own = REGIONAL[pattern ?? ''] ?? pattern ?? plain;
  // A currency's region does not change the separators.
  const form = value instanceof Date ? own : own.replace(/(\[\$[^\]-]*)-[\w-]+\]/g, '$1]');
  const show = (one: number): string => format(form, one, { throws: false, invalid: String(one), nbsp: false }).trim();
  const text = show(number);
  if (!text) return number ? String(number) : '';
  // Some formats tell a negative number only by its colour.
  return number < 0 && /[1-9]/.test(text) && text === show(-number) ? `-${text}` : text;
}

function notesOn({ cells, threadedComments = [], textBoxes = [], images = [], charts = [] }: Sheet): string[] {
  const comments = [...(cells ?? [])].flatMap(([place, { comment }]) => {
    const [row = 0, column = 0] = place.split(',').map(Number);
    return comment ? { ref: `${colToLetter(column)}${row + 1}`, text: comment.text } : [];
  });
  const threads = new Set(threadedComments.map(({ ref }) => ref));
  return [
    ...[...comments.filter(({ ref }) => !threads.has(ref)), ...threadedComments].map(
      ({ ref, text }) => `Comment${ref ? ` on ${ref}` : ''}: ${text}`,
    ),
    ...textBoxes.map(({ text }) => `Text box: ${text}`),
    ...(images.length > 0 ? [`${plural(images.length, 'picture')}, not shown`] : []),
    ...(charts.length > 0 ? [`${plural(charts.length, 'chart')}, not shown`] : []),
  ];
}

function toShown(sheet: Sheet, is1904: boolean): ShownSheet {
  const { name, hidden, veryHidden, rows, cells, rowDefs, columns = [] } = sheet;
  const all = rows.map((values, row) => ({
    number: row + 1,
    isHidden: rowDefs?.get(row)?.hidden === true,
    cells: values.map((value, column) => {
      const { formula, style } = cells?.get(`${row},${column}`) ?? {};
      return value === null && formula ? `=${formula}` : shown(value, style?.numFmt, is1904);
    }),
  }));
  return {
    name,
    isHidden: Boolean(hidden || veryHidden),
    rows: all.filter((row) => row.cells.some(Boolean)),
    hiddenColumns: columns.flatMap((column, at) => (column.hidden ? at : [])),
    notes: notesOn(sheet),
  };
}

async function open(given: Buffer): Promise<Workbook> {
  const { data, parts } =
    given.toString('latin1', 0, 2) === 'PK' ? repack(given, REWRITES) : { data: given, parts: {} };
  return ('content.xml' in parts ? readOds : read)(data, { readStyles: true });
}

export async function readSheets(data: Buffer): Promise<ShownSheet[]> {
  const { sheets, dateSystem } = await open(data).catch((error: unknown) => {
    if (!/cells\), over the/.test(messageOf(error))) throw damaged('a workbook');
    throw new Unreadable('has a sheet that spans over 20 million cells. Delete its unused rows and columns.');
  });
  return sheets.map((sheet) => toShown(sheet, dateSystem === '1904'));
}

export function findSheet(sheets: ShownSheet[], wanted: string): ShownSheet {
  const plain = (name: string): string => name.trim().toLowerCase();
  const sheet = sheets.find(({ name }) => plain(name) === plain(wanted)) ?? sheets[Number(wanted) - 1];
  if (sheet) return sheet;
  const names = sheets.map(({ name }) => JSON.stringify(name));
  throw new Unreadable(`has no sheet "${line(wanted, 60)}". It has: ${someOf(names, 100)}.`);
}

function describeSheet({ name, isHidden, rows }: ShownSheet): string {
  return `${JSON.stringify(name)} (${isHidden ? 'hidden, ' : ''}${plural(rows.length, 'row')})`;
}

/** Tabs part the cells. Each row begins with its number, below a row of the columns' letters. */
function textOf(sheet: ShownSheet): string {
  const width = sheet.rows.reduce((most, { cells }) => Math.max(most, cells.findLastIndex(Boolean) + 1), 0);
  const letters = Array.from(
    { length: width },
    (_, column) => `${colToLetter(column)}${sheet.hiddenColumns.includes(column) ? ' (hidden)' : ''}`,
  );
  const lines = sheet.rows.map(({ number, isHidden, cells }) =>
    [
      `${number}${isHidden ? ' (hidden)' : ''}`,
      ...cells.map((cell) => cell.replace(/\r?\n|\r/g, ' ⏎ ').replaceAll('\t', ' ')),
    ]
      .join('\t')
      .trimEnd(),
  );
  return [
    `--- Sheet ${describeSheet(sheet)} ---`,
    ...(width ? [['row', ...letters].join('\t')] : []),
    ...lines,
    ...sheet.notes.map((note) => `[${note.replace(/\s+/g, ' ')}]`),
  ].join('\n');
}

export async function readWorkbook(data: Buffer, mediaType: string, { sheet }: Part): Promise<Contents> {
  const sheets = await readSheets(data);
  const list = sheets.length > 1 ? [`Sheets: ${sheets.map(describeSheet).join(', ')}`] : [];
  return {
    kind: 'workbook',
    mediaType,
    summary: `a workbook of ${plural(sheets.length, 'sheet')}`,
    text: [...list, ...(sheet === undefined ? sheets : [findSheet(sheets, sheet)]).map(textOf)].join('\n'),
  };
}
