import { unzipSync } from 'fflate';
import { fileTypeFromBuffer } from 'file-type';
import { formatBytes } from '../wording/files.js';
import { type Contents, damaged, LOCKED, type Part, type Table, type TableOptions, Unreadable } from './contents.js';
import { kindOf } from './kinds.js';
import { isText, readText } from './text.js';

const OLD_EXCEL: string = 'application/vnd.ms-excel';
/** A real workbook unpacks to less than 30 times its size. */
const UNPACKED = { most: 500_000_000, anyRatio: 20_000_000, ratio: 200 };

/** By the sizes that the archive states. One that lies meets the reader's cap on memory. */
function assertModest(data: Buffer, what: string): void {
  let size = 0;
  const filter = ({ originalSize }: { originalSize: number }): boolean => {
    size += originalSize;
    return false;
  };
  try {
    unzipSync(data, { filter });
  } catch {
    throw damaged(what);
  }
  if (size > Math.min(UNPACKED.most, Math.max(UNPACKED.anyRatio, data.length * UNPACKED.ratio)))
    throw new Unreadable(
      `unpacks from ${formatBytes(data.length)} to ${formatBytes(size)}. The limit is ${UNPACKED.ratio} times its size, and ${formatBytes(UNPACKED.most)}. Save the part that matters as a new file.`,
    );
}

/** Office's older files, and its locked ones, are all one kind of container, which names its parts. */
async function typeOf(data: Buffer): Promise<string | undefined> {
  const { mime } = (await fileTypeFromBuffer(data).catch(() => undefined)) ?? {};
  if (mime !== 'application/x-cfb')
    return mime ?? (data.subarray(0, 1024).includes('%PDF-') ? 'application/pdf' : mime);
  const has = (part: string): boolean => data.includes(`${part}\0`, 0, 'utf16le');
  if (has('EncryptedPackage')) throw new Unreadable(LOCKED);
  return has('WordDocument') ? 'application/msword' : has('Workbook') ? OLD_EXCEL : mime;
}

async function parseTable(data: Buffer, options: TableOptions): Promise<Table | undefined> {
  const { fromText, fromWorkbook } = await import('./table.js');
  if (isText(data)) {
    const { text = '', note } = readText(data, options.encoding);
    return fromText(text, options, note ? [note] : []);
  }
  const mediaType = (await typeOf(data)) ?? '';
  if (kindOf(mediaType) !== 'workbook') return undefined;
  if (mediaType !== OLD_EXCEL) assertModest(data, 'a workbook');
  return fromWorkbook(data, options);
}

function asContents(table: Table | undefined): Contents {
  if (!table) return { kind: 'other', summary: 'no table' };
  const { notes, ...rest } = table;
  const [row] = table.rows;
  const first =
    Array.isArray(row) && 'columns' in table
      ? Object.fromEntries(table.columns.map((name, at) => [name, row[at] ?? '']))
      : row;
  return {
    kind: 'text',
    summary: 'a table',
    table: { json: JSON.stringify(rest), count: table.rows.length, first: JSON.stringify(first), notes },
  };
}

/** Reads a table, or a file that is not text. Only the library for its kind is loaded. */
export async function parse(data: Buffer, part: Part): Promise<Contents> {
  if (part.table) return asContents(await parseTable(data, part.table));
  const mediaType = (await typeOf(data)) ?? '';
  if (/^image\/hei[cf]/.test(mediaType))
    throw new Unreadable('is a HEIC picture, which cannot be read. Save it as JPEG.');
  switch (kindOf(mediaType)) {
    case 'pdf':
      return (await import('./pdf.js')).readPdf(data, part);
    case 'picture':
      return (await import('./picture.js')).readPicture(data, mediaType);
    case 'workbook':
      if (mediaType !== OLD_EXCEL) assertModest(data, 'a workbook');
      return (await import('./workbook.js')).readWorkbook(data, mediaType, part);
    case 'word':
      assertModest(data, 'a Word document');
      return (await import('./word.js')).readWord(data, mediaType);
    default:
      return {
        kind: 'other',
        mediaType: mediaType || undefined,
        summary: `a binary file${mediaType && ` (${mediaType})`}`,
      };
  }
}
