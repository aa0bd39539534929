import { getDocumentProxy } from 'unpdf';
import { plural } from '../util/text.js';
import { type Contents, damaged, LOCKED, MAX_SHOWN_PAGES, type Part, Unreadable } from './contents.js';

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

/** Providers charge for a page's text and for a picture of it. */
const PAGE_TOKENS: number = 2300;
/** The width of a character, for putting a table's cells under each other. */
const POINTS_A_COLUMN: number = 5;
const MAX_COLUMN: number = 240;
const NO_TEXT: string = '(This page has no text that can be extracted. It may be a scan.)';

function pagesIn(wanted: string, count: number): number[] {
  const numbers = wanted.split(',').flatMap((range) => {
    const [, first, dash, last] = /^\s*(\d+)\s*([-–])?\s*(\d+)?\s*$/.exec(range) ?? [];
    const [from, to] = [Number(first), Math.min(count, dash ? Number(last ?? count) : Number(first))];
    if (from >= 1 && from <= to && (dash || !last)) return Array.from({ length: to - from + 1 }, (_, at) => from + at);
    throw new Unreadable(`has ${plural(count, 'page')}. Name some of them, as in "1" or "2-5,8".`);
  });
  return [...new Set(numbers)].sort((a, b) => a - b);
}

/** What is filled into a form is no part of the page's own text. */
async function textOf(pdf: Pdf, number: number): Promise<string> {
  const page = await pdf.getPage(number);
  const lines: string[] = [];
  let [line, end] = ['', 0];
  for (const item of (await page.getTextContent()).items) {
    if (!('str' in item)) continue;
    const x: number = item.transform[4];
    if (item.str.trim()) {
      const isApart = Math.abs(x - end) > 2 * POINTS_A_COLUMN;
      line = (isApart ? `${line} `.padEnd(Math.min(MAX_COLUMN, x / POINTS_A_COLUMN)) : line) + item.str;
      end = x + item.width;
    } else line += item.str;
    if (!item.hasEOL) continue;
    lines.push(line);
    [line, end] = ['', 0];
  }
  const all = [...lines, line].map((one) => one.trimEnd()).filter(Boolean);
  const margin = all.reduce((least, one) => Math.min(least, one.search(/\S/)), MAX_COLUMN);
  const fields = (await page.getAnnotations()).flatMap(({ fieldName, fieldValue }) =>
    fieldName && fieldValue?.length ? `Form field ${fieldName}: ${fieldValue}` : [],
  );
  page.cleanup();
  return [...all.map((one) => one.slice(margin)), ...new Set(fields)].join('\n');
}

async function contentsOf(pdf: Pdf, { pages, maxChars = Number.POSITIVE_INFINITY }: Part): Promise<Contents> {
  const numbers = pagesIn(pages ?? '1-', pdf.numPages);
  let text = '';
  for (const number of numbers)
    if (text.length <= maxChars) text += `--- Page ${number} ---\n${(await textOf(pdf, number)) || NO_TEXT}\n`;
  const mediaType = 'application/pdf';
  const contents: Contents = { kind: 'pdf', mediaType, summary: `a PDF of ${plural(pdf.numPages, 'page')}`, text };
  if (numbers.length > MAX_SHOWN_PAGES) return contents;
  const view = { mediaType, tokens: numbers.length * PAGE_TOKENS };
  if (numbers.length === pdf.numPages) return { ...contents, view };
  const data = await pdf.extractPages([{ document: null, includePages: numbers.map((number) => number - 1) }]);
  return data ? { ...contents, view: { ...view, data } } : contents;
}

export async function readPdf(data: Buffer, part: Part): Promise<Contents> {
  // The parser mends what it can, and would give half of a download as if it were all.
  if (!data.includes('%%EOF')) throw damaged('a PDF');
  try {
    return await contentsOf(await getDocumentProxy(new Uint8Array(data), { verbosity: 0 }), part);
  } catch (error) {
    if (error instanceof Unreadable) throw error;
    throw error instanceof Error && error.name === 'PasswordException' ? new Unreadable(LOCKED) : damaged('a PDF');
  }
}
