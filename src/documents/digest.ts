import { type FileKind, Unreadable } from './contents.js';
import { readContents } from './read.js';

/** A longer text does not go into prompts unasked. They get its start, and the model reads what it needs. */
const WHOLE_CHARS: number = 80_000;
export const START_CHARS: number = 5000;

/** What prompts need of a file. It follows from the bytes alone, so it is worked out once and stored beside them. */
export interface Digest {
  kind: FileKind;
  mediaType?: string;
  summary: string;
  /** Why it cannot be read, as a sentence without its subject. */
  problem?: string;
  /** Its text or, if that `isLong`, the start. */
  text?: string;
  isLong?: true;
  scans?: number[];
  view?: { mediaType: string; bytes: number; tokens: number };
}

/** `scaled` is what a model is shown, where that is not the file itself. */
export interface Digested {
  digest: Digest;
  scaled?: Uint8Array;
}

export async function digestOf(data: Uint8Array, signal?: AbortSignal): Promise<Digested> {
  try {
    const { text, note, view, ...about } = await readContents(data, { maxChars: WHOLE_CHARS }, signal);
    const all = note ? `${note}\n${text}` : text;
    const isLong = (all !== undefined && all.length > WHOLE_CHARS) || undefined;
    const shown = view && { mediaType: view.mediaType, tokens: view.tokens, bytes: (view.data ?? data).length };
    // More than is shown, so that a key at the cut is still recognised and blanked.
    const digest = { ...about, text: isLong ? all?.slice(0, 2 * START_CHARS) : all, isLong, view: shown };
    return { digest, scaled: view?.data };
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { digest: { kind: 'other', summary: 'unreadable', problem: error.message } };
  }
}
