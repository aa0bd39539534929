import type { Part } from './contents.js';
import { isText, type Reading, readText } from './text.js';

/** Reads any file. Throws an `Unreadable` for one that is damaged, locked or too large. */
export async function readContents(
  data: Uint8Array,
  { encoding, ...part }: Part & { encoding?: string },
  signal?: AbortSignal,
): Promise<Reading> {
  if (isText(data)) return readText(data, encoding);
  const { parseApart } = await import('./reader-processes.js');
  return parseApart({ data: Buffer.from(data.buffer, data.byteOffset, data.length), part }, signal);
}
