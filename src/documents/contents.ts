/** `other` is what cannot be read here, though it can be stored and handed on. */
export type FileKind = 'picture' | 'pdf' | 'workbook' | 'word' | 'text' | 'other';

/** The most pages of a PDF that a model is shown as they are printed. Each costs as much as a picture. */
export const MAX_SHOWN_PAGES: number = 20;

/** Which part of a file is wanted. */
export interface Part {
  /** Such as `3`, `1-5` or `2,7-9`. */
  pages?: string;
  /** A sheet's name or number. */
  sheet?: string;
  /** The reading may stop once the text is longer. */
  maxChars?: number;
  /** It is wanted as rows. */
  table?: TableOptions;
}

export interface TableOptions {
  sheet?: string | number;
  /** The number of the header's row, or 0 for none. */
  header?: number;
  separator?: string;
  encoding?: string;
}

/** Rows of cells under `columns`, or else objects. `notes` say what was passed over or assumed. */
export type Table = { notes: string[] } & ({ columns: string[]; rows: string[][] } | { rows: object[] });

/** What a model can be shown of a picture or a PDF. Without `data`, that is the file itself. */
export interface View {
  mediaType: string;
  tokens: number;
  data?: Uint8Array;
}

/** A file as its bytes say, whatever its name is. */
export interface Contents {
  kind: FileKind;
  mediaType?: string;
  /** Such as "a PDF of 3 pages". */
  summary: string;
  text?: string;
  /** The pages of a PDF that have more on them than its text can tell. */
  scans?: number[];
  view?: View;
  /** As JSON, so that the worker need not parse it. */
  table?: { json: string; count: number; first?: string; notes: string[] };
}

/** Its message follows a file's name, and has the cause and the remedy. */
export class Unreadable extends Error {}

export function damaged(what: string): Unreadable {
  return new Unreadable(`is ${what} that is damaged or cut short. Save or download it again.`);
}

export const LOCKED: string = 'is locked by a password. Save a copy without one.';
