import { jsonBytes } from './json.js';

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

/** Splits items into runs of at most `max` in size: by default, bytes as JSON. A larger item is a run of its own. */
export function chunkBySize<T>(items: readonly T[], max: number, sizeOf: (item: T) => number = jsonBytes): T[][] {
  const chunks: T[][] = [];
  let room = -1;
  for (const item of items) {
    const size = sizeOf(item);
    if (size > room) {
      chunks.push([]);
      room = max;
    }
    chunks.at(-1)?.push(item);
    room = Math.max(0, room - size);
  }
  return chunks;
}

/** Splits items into runs of at most `count`. */
export function inParts<T>(items: readonly T[], count: number): T[][] {
  return chunkBySize(items, count, () => 1);
}

/** Adds an item to the list that a map has for a key. */
export function addTo<Key, T>(lists: Map<Key, T[]>, key: Key, item: T): void {
  const list = lists.get(key);
  if (list) list.push(item);
  else lists.set(key, [item]);
}
