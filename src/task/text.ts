/** Text as state and history carry it: whole, or its head and tail with the id of the artifact that holds all of it. */
export interface Text {
  text: string;
  artifact?: string;
}

export type JsonObject = Record<string, unknown>;

/** Text whose JSON form is larger than this is an artifact. */
export const INLINE_BYTES: number = 16_000;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** At most `max` characters of the text: its head and tail, around a note of what is left out. */
export function clip(text: string, max: number, note?: string): string {
  if (text.length <= max) return text;
  const gap = max < 120 ? '…' : `\n[… ${note ?? `cut from ${text.length} characters`} …]\n`;
  const room = Math.max(0, max - gap.length);
  const head = text.slice(0, Math.ceil(room * 0.6)).replace(/[\ud800-\udbff]$/, '');
  const tail = text.slice(text.length - Math.floor(room * 0.4)).replace(/^[\udc00-\udfff]/, '');
  return head + gap + tail;
}

/** The start of the text on one line of at most `max` characters. */
export function line(text: string, max: number): string {
  const start = text.trimStart();
  const flat = start
    .slice(0, max * 4)
    .replace(/\s+/g, ' ')
    .trimEnd();
  if (flat.length <= max && start.length <= max * 4) return flat;
  return `${flat.slice(0, max - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

const NOT_ASCII: RegExp = /[\u0080-\uffff]+/g;

function wideCharacters(text: string): number {
  return text.length - text.replace(NOT_ASCII, '').length;
}

/** An upper bound on the bytes of the value as JSON. */
export function jsonBytes(value: unknown): number {
  const json = JSON.stringify(value) ?? '';
  return json.length + 2 * wideCharacters(json);
}

/** A tokenizer-free estimate that leans high: 3.5 ASCII characters a token, and a token for each other character. */
export function estimateTokens(text: string): number {
  const wide = wideCharacters(text);
  return Math.ceil((text.length - wide) / 3.5) + wide;
}

/** The newest items that stay within a count and a total size; the very newest always stays. */
export function newest<T>(items: readonly T[], count: number, size: number, sizeOf: (item: T) => number): T[] {
  let kept = 0;
  let total = 0;
  for (const item of items.slice(-count).reverse()) {
    total += sizeOf(item);
    if (kept > 0 && total > size) break;
    kept++;
  }
  return items.slice(items.length - kept);
}

/** JSON with sorted keys, so that equal values give equal text. */
export function canonicalJson(value: unknown): string {
  const sorted = (_key: string, item: unknown): unknown =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item;
  return JSON.stringify(value, sorted) ?? 'null';
}

/** A short hash for noticing repeats. Not for anything that safety rests on. */
export function fingerprint(value: unknown): string {
  const text = canonicalJson(value);
  let hash = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return (hash >>> 0).toString(36) + text.length.toString(36);
}

/** A regular expression's source that matches exactly this text. */
export function escapeRegExp(text: string): string {
  return text.replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
}

/** The first few names, and how many more there are. */
export function someOf(names: readonly string[], max: number): string {
  const more = names.length > max ? ` and ${(names.length - max).toLocaleString('en-US')} more` : '';
  return names.slice(0, max).join(', ') + more;
}

/** The value of JSON text, or nothing when it is none. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** A copy of plain data without its undefined fields. */
export function withoutBlanks<T extends object>(value: T): T {
  return JSON.parse(JSON.stringify(value));
}

export function plural(count: number, noun: string): string {
  return `${count.toLocaleString('en-US')} ${noun}${count === 1 ? '' : 's'}`;
}

/** Splits items into runs of at most `bytes` as JSON. An item larger than that is a run of its own. */
export function inBatches<T>(items: readonly T[], bytes: number): T[][] {
  const batches: T[][] = [];
  let room = 0;
  for (const item of items) {
    const size = jsonBytes(item);
    if (size > room) {
      batches.push([]);
      room = bytes;
    }
    batches.at(-1)?.push(item);
    room -= size;
  }
  return batches;
}
