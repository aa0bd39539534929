import { getDocumentProxy } from 'unpdf';
import { plural } from '../util/text.js';
import { type Contents, damaged, LOCKED, MAX_SHOWN_PAGES, type Part, Unreadable } from './contents.js';
import { layOut } from './pdf-layout.js';

type Pdf = Awaited<ReturnType<typeof getDocumentProxy>>;

/** Providers charge for a page's text and for a picture of it. */
const PAGE_TOKENS: number = 2300;
const NO_TEXT: string = '(This page has no text that can be extracted. It may be a scan.)';
const LOST_TEXT: string = '(This PDF has a font that cannot be read here. Any text in it is left out.)';

/** What has been read of a PDF's fonts. The tables for those of East Asia that are not embedded are not installed. */
interface Fonts {
  isAnyLost: boolean;
}

function pagesIn(wanted: string, count: number): number[] {
  const numbers = wanted.split(',').flatMap((range) => {
    const [, first, dash, last] = /^\s*(\d+)\s*([-–])?\s*(\d+)?\s*$/.exec(range) ?? [];
    const [from, to] = [Number(first), Math.min(count, dash ? Number(last ?? count) : Number(first))];
    if (from >= 1 && from <= to && (dash || !last)) return Array.from({ length: to - from + 1 }, (_, at) => from + at);
    throw new Unreadable(`has ${plural(count, 'page')}. Name some of them, as in "1" or "2-5,8".`);
  });
  return [...new Set(numbers)].sort((a, b) => a - b);
}

/** What is filled into a form, or written on a page afterwards, is no part of the page's own text. */
async function textOf(pdf: Pdf, number: number): Promise<string> {
  const page = await pdf.getPage(number);
  const lines = layOut((await page.getTextContent()).items.filter((item) => 'str' in item));
  const added = (await page.getAnnotations()).flatMap(({ subtype, fieldName, fieldValue, contentsObj }) => {
    if (fieldName) return fieldValue?.length ? `Form field ${fieldName}: ${fieldValue}` : [];
    if (subtype === 'Link' || subtype === 'Popup') return [];
    return contentsObj?.str || subtype === 'StrikeOut' ? `Annotation (${subtype}): ${contentsObj?.str ?? ''}` : [];
  });
  page.cleanup();
  return [...lines, ...new Set(added)].join('\n');
}

async function contentsOf(
  pdf: Pdf,
  fonts: Fonts,
  { pages, maxChars = Number.POSITIVE_INFINITY }: Part,
): Promise<Contents> {
  const numbers = pagesIn(pages ?? '1-', pdf.numPages);
  const scans: number[] = [];
  let text = '';
  for (const number of numbers) {
    if (text.length > maxChars) break;
    const own = await textOf(pdf, number);
    if (!own || fonts.isAnyLost) scans.push(number);
    text += `--- Page ${number} ---\n${fonts.isAnyLost ? `${LOST_TEXT}\n${own}` : own || NO_TEXT}\n`;
  }
  const mediaType = 'application/pdf';
  const summary = `a PDF of ${plural(pdf.numPages, 'page')}`;
  const contents: Contents = { kind: 'pdf', mediaType, summary, text, ...(scans.length > 0 && { scans }) };
  if (numbers.length > MAX_SHOWN_PAGES) return contents;
  const view = { mediaType, tokens: numbers.length * PAGE_TOKENS };
  if (numbers.length === pdf.numPages) return { ...contents, view };
  const data = await pdf.extractPages([{ document: null, includePages: numbers.map((number) => number - 1) }]);
  return data ? { ...contents, view: { ...view, data } } : contents;
}

export async function readPdf(data: Buffer, part: Part): Promise<Contents> {
  // The parser mends what it can, and would give half of a download, or the version before the last edit, as if it were all.
  const end = data.lastIndexOf('%%EOF');
  if (end < 0 || /\d+ \d+ obj/.test(data.toString('latin1', end, end + 1024))) throw damaged('a PDF');
  const fonts: Fonts = { isAnyLost: false };
  class BinaryDataFactory {
    async fetch({ kind }: { kind: string }): Promise<never> {
      fonts.isAnyLost ||= kind === 'cMapUrl';
      throw new Error('It is not installed.');
    }
  }
  try {
    const pdf = await getDocumentProxy(new Uint8Array(data), { verbosity: 0, BinaryDataFactory });
    return await contentsOf(pdf, fonts, part);
  } catch (error) {
    if (error instanceof Unreadable) throw error;
    throw error instanceof Error && error.name === 'PasswordException' ? new Unreadable(LOCKED) : damaged('a PDF');
  }
}
