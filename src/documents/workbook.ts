import { type CellValue, colToLetter, dateToSerial, read, type Sheet } from 'hucre';
import { format } from 'numfmt';
import { messageOf } from '../util/errors.js';
import { line, plural, someOf } from '../util/text.js';
import { type Contents, damaged, type Part, Unreadable } from './contents.js';

/** Excel shows these two as each computer's region has it, so they get the form that nobody can misread. */
const REGIONAL: Partial<Record<string, string>> = { 'm/d/yyyy': 'yyyy-mm-dd', 'm/d/yyyy h:mm': 'yyyy-mm-dd hh:mm' };
const DAY_MS: number = 86_400_000;

/** A sheet's cells, each as the text that a spreadsheet program shows. */
export interface ShownSheet {
  name: string;
  isHidden: boolean;
  rows: { number: number; isHidden: boolean; cells: string[] }[];
}

function shown(value: CellValue | undefined, pattern: string | undefined, is1904: boolean): string {
  if (typeof value === 'boolean') return value ? 'TRUE' : 'FALSE';
  if (typeof value !== 'number' && !(value instanceof Date)) return value ?? '';
  // In a narrow column, Excel would round an id of twelve digits to 1.23457E+11.
  if (typeof value === 'number' && /^(general|@)?$/i.test(pattern ?? '')) return String(Number(value.toPrecision(15)));
  const plain = value instanceof Date && value.getTime() % DAY_MS ? 'yyyy-mm-dd hh:mm:ss' : 'yyyy-mm-dd';
  const isDuration = /\[(h+|m+|s+)\]/i.test(pattern ?? '');
  const number = value instanceof Date ? dateToSerial(value, is1904 && isDuration) : value;
  const form = REGIONAL[pattern ?? ''] ?? pattern ?? plain;
  return format(form, number, { throws: false, invalid: String(number), nbsp: false }).trim();
}

function toShown({ name, hidden, veryHidden, rows, cells, rowDefs }: Sheet, is1904: boolean): ShownSheet {
  const all = rows.map((values, row) => ({
    number: row + 1,
    isHidden: rowDefs?.get(row)?.hidden === true,
    cells: values.map((value, column) => {
      const { formula, style } = cells?.get(`${row},${column}`) ?? {};
      return value === null && formula ? `=${formula}` : shown(value, style?.numFmt, is1904);
    }),
  }));
  return { name, isHidden: Boolean(hidden || veryHidden), rows: all.filter((row) => row.cells.some(Boolean)) };
}

export async function readSheets(data: Buffer): Promise<ShownSheet[]> {
  const { sheets, dateSystem } = await read(data, { readStyles: true }).catch((error: unknown) => {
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
  const letters = Array.from({ length: width }, (_, column) => colToLetter(column));
  const lines = sheet.rows.map(({ number, isHidden, cells }) =>
    [
      `${number}${isHidden ? ' (hidden)' : ''}`,
      ...cells.map((cell) => cell.replace(/\r?\n|\r/g, ' ⏎ ').replaceAll('\t', ' ')),
    ]
      .join('\t')
      .trimEnd(),
  );
  return [`--- Sheet ${describeSheet(sheet)} ---`, ...(width ? [['row', ...letters].join('\t')] : []), ...lines].join(
    '\n',
  );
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
