import { decode } from '../system/decode.js';
import type { Contents } from './contents.js';

/** For reading. What is not UTF-8 is most often a CSV from Excel, which writes this code page in the West. */
export const USUAL_CODE_PAGE: string = 'windows-1252';

/** These leave ASCII as it is, so a key in a file is still recognised and blanked. Read as UTF-16, it would not be. */
const CODE_PAGE: RegExp = /^((windows-|cp)125[0-8]|iso-8859-([1-9]|15)|latin1|koi8-[ru]|macintosh|utf-?8)$/i;

/** A text's `note` says that it was not UTF-8, and how it was read. */
export type Reading = Contents & { note?: string };

export function isText(data: Uint8Array): boolean {
  const start = decode(data.subarray(0, 16_000)).text.slice(0, 8000);
  // A server may have printed a line before a PDF.
  const isPdf = start.slice(0, 1024).includes('%PDF-') && Buffer.from(data.subarray(-1024)).includes('startxref');
  return !isPdf && !/\0|^\s*%PDF-/.test(start);
}

export function readText(data: Uint8Array, encoding: string | undefined): Reading {
  const { text, bom, isExact } = decode(data);
  const codePage = encoding && CODE_PAGE.test(encoding) ? encoding : USUAL_CODE_PAGE;
  const note = bom
    ? `(Some bytes of this file are not ${bom.toUpperCase()}, and cannot be shown.)`
    : `(This file is not valid UTF-8, and was read as ${codePage}. If letters look wrong, try another encoding: windows-1250 to windows-1258, macintosh or utf-8.)`;
  const read = isExact ? text : decode(data, codePage).text;
  return {
    kind: 'text',
    summary: data.length > 0 ? 'plain text' : 'empty',
    text: read.replace(read.includes('\n') ? /\r\n/g : /\r/g, '\n'),
    note: isExact ? undefined : note,
  };
}
