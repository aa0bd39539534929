import { addTo } from './lists.js';

/** Runs at most `slots` pieces of work at once. The keys that wait take turns, so that one with much waiting holds up no other. */
export function fairLimit(slots: number): <T>(key: string, work: () => Promise<T>) => Promise<T> {
  const waiting = new Map<string, (() => void)[]>();
  let free = slots;
  const release = (): void => {
    const [first] = waiting;
    if (!first) return void free++;
    const [key, queue] = first;
    waiting.delete(key);
    if (queue.length > 1) waiting.set(key, queue);
    queue.shift()?.();
  };
  return async (key, work) => {
    if (free > 0) free--;
    else await new Promise<void>((go) => addTo(waiting, key, go));
    try {
      return await work();
    } finally {
      release();
    }
  };
}
