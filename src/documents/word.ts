import { strFromU8 } from 'fflate';
import mammoth from 'mammoth';
import { type Contents, damaged } from './contents.js';
import { type Parts, type Rewrite, repack } from './repack.js';

const TEXTS: RegExp = /^word\/(document|footnotes|endnotes|comments)\d*\.xml$/;
/** mammoth drops a simple field with its value, an equation and two kinds of break, and does not tell what is hidden. */
const REWRITES: Rewrite[] = [
  [TEXTS, /<\/?w:fldSimple\b[^>]*>/g, ''],
  [TEXTS, /<w:cr\s*\/>/g, '<w:br/>'],
  [TEXTS, /<w:ptab\b[^>]*\/>/g, '<w:tab/>'],
  [TEXTS, /<w:dstrike\b/g, '<w:strike'],
  [TEXTS, /<w:vanish( w:val="(1|true|on)")?\s*\/>/g, '<w:highlight w:val="hidden"/>'],
  [TEXTS, /<m:oMath\b.*?<\/m:oMath>/gs, '<w:r><w:t>[an equation, not shown]</w:t></w:r>'],
  [TEXTS, /<\/?m:oMathPara\b[^>]*>/g, ''],
];

/** A part of a document, as mammoth reads it. */
interface Element {
  type: string;
  children?: Element[];
  value?: string;
  styleName?: string | null;
  numbering?: { level: string } | null;
  href?: string;
  altText?: string;
  checked?: boolean;
  colSpan?: number;
  rowSpan?: number;
  isStrikethrough?: boolean;
  verticalAlignment?: string;
  highlight?: string | null;
  commentId?: string;
  comments?: { commentId: string; body: Element[] }[];
  notes?: { resolve(reference: Element): { body: Element[] } | null };
}

/** Word works out a list's numbers as it shows it, so an item has only a dash. */
function markOf({ styleName, numbering }: Element): string {
  const [, level] = /^heading ([1-6])$/i.exec(styleName ?? '') ?? [];
  if (level) return `${'#'.repeat(Number(level))} `;
  return numbering ? `${'  '.repeat(Math.min(8, Number(numbering.level) || 0))}- ` : '';
}

/** What changes the meaning of a figure: 10², or a price that is struck out. */
function marked(text: string, { isStrikethrough, verticalAlignment, highlight }: Element): string {
  if (!text.trim()) return text;
  const raised = verticalAlignment === 'superscript' && /^[-+\d]+$/.test(text) ? `^${text}` : text;
  if (highlight === 'hidden') return `[hidden: ${raised}]`;
  return isStrikethrough ? `[struck out: ${raised}]` : raised;
}

/** A cell that spans several rows stands in each, so that the others keep their columns. */
function tableOf(rows: Element[], textOfCell: (cell: Element) => string): string {
  const grid: string[][] = rows.map(() => []);
  for (const [top, { children = [] }] of rows.entries()) {
    let column = 0;
    for (const cell of children.filter(({ type }) => type === 'tableCell')) {
      while (grid[top]?.[column] !== undefined) column++;
      const cells = [textOfCell(cell), ...Array<string>(Math.min(63, (cell.colSpan ?? 1) - 1)).fill('')];
      for (const row of grid.slice(top, top + (cell.rowSpan ?? 1)))
        for (const [offset, text] of cells.entries()) row[column + offset] = text;
    }
  }
  return grid.map((cells) => `| ${cells.join(' | ')} |\n`).join('');
}

function textOf(element: Element, document: Element): string {
  const parts = (elements: Element[] = []): string[] => elements.map((one) => textOf(one, document));
  const inner = (): string => parts(element.children).join('');
  switch (element.type) {
    case 'text':
      return element.value ?? '';
    case 'tab':
      return '\t';
    case 'break':
      return '\n';
    case 'checkbox':
      return element.checked ? '[x]' : '[ ]';
    case 'image':
      return `[a picture, not shown${element.altText ? `: ${element.altText}` : ''}]`;
    case 'hyperlink':
      return element.href ? `${inner()} (${element.href})` : inner();
    case 'noteReference':
      return ` [note: ${parts(document.notes?.resolve(element)?.body).join(' ').trim()}]`;
    case 'paragraph':
      return `${markOf(element)}${inner()}\n`;
    case 'commentReference':
      return ` [comment: ${parts(document.comments?.find(({ commentId }) => commentId === element.commentId)?.body)
        .join(' ')
        .trim()}]`;
    case 'run':
      return marked(inner(), element);
    case 'table':
      return tableOf(element.children?.filter(({ type }) => type === 'tableRow') ?? [], (cell) =>
        textOf(cell, document).trim().replaceAll('\n', ' ⏎ '),
      );
    default:
      return inner();
  }
}

/** mammoth leaves out headers and footers, where a letter has its sender and its bank. */
function marginsOf(parts: Parts): string[] {
  const entities: Partial<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };
  const lines = Object.entries(parts).flatMap(([name, xml]) => {
    if (!/^word\/(header|footer)\d*\.xml$/.test(name)) return [];
    const text = [...strFromU8(xml).matchAll(/<w:t(?: [^>]*)?>([^<]*)|<\/w:p>|<w:(?:tab|br)\/>/g)]
      .map(([, run]) => run?.replace(/&(\w+);/g, (entity, key: string) => entities[key] ?? entity) ?? ' ')
      .join('');
    return text.trim() ? `[${name.includes('header') ? 'header' : 'footer'}: ${text.trim()}]` : [];
  });
  return [...new Set(lines)];
}

export async function readWord(data: Buffer, mediaType: string): Promise<Contents> {
  let body = '';
  const transformDocument = (document: Element): Element => {
    body = textOf(document, document);
    return { ...document, children: [] };
  };
  try {
    const { data: buffer, parts } = repack(data, REWRITES);
    await mammoth.convertToHtml({ buffer }, { transformDocument });
    const text = [body.replace(/\n{3,}/g, '\n\n').trim(), ...marginsOf(parts)].join('\n');
    return { kind: 'word', mediaType, summary: 'a Word document', text };
  } catch {
    throw damaged('a Word document');
  }
}
