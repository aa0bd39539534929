import { strFromU8, unzipSync } from 'fflate';
import mammoth from 'mammoth';
import { type Contents, damaged } from './contents.js';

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
  notes?: { resolve(reference: Element): { body: Element[] } | null };
}

/** Word works out a list's numbers as it shows it, so an item has only a dash. */
function markOf({ styleName, numbering }: Element): string {
  const [, level] = /^heading ([1-6])$/i.exec(styleName ?? '') ?? [];
  if (level) return `${'#'.repeat(Number(level))} `;
  return numbering ? `${'  '.repeat(Math.min(8, Number(numbering.level) || 0))}- ` : '';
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
    case 'tableCell':
      return `| ${inner().trim().replaceAll('\n', ' ⏎ ')} ${'| '.repeat(Math.min(63, (element.colSpan ?? 1) - 1))}`;
    case 'tableRow':
      return `${inner()}|\n`;
    default:
      return inner();
  }
}

/** mammoth leaves out headers and footers, where a letter has its sender and its bank. */
function marginsOf(data: Buffer): string[] {
  const parts = unzipSync(data, { filter: ({ name }) => /^word\/(header|footer)\d*\.xml$/.test(name) });
  const entities: Partial<Record<string, string>> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };
  const lines = Object.entries(parts).flatMap(([name, xml]) => {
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
    await mammoth.convertToHtml({ buffer: data }, { transformDocument });
    const text = [body.replace(/\n{3,}/g, '\n\n').trim(), ...marginsOf(data)].join('\n');
    return { kind: 'word', mediaType, summary: 'a Word document', text };
  } catch {
    throw damaged('a Word document');
  }
}
