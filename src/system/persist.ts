import { setTimeout as sleep } from 'node:timers/promises';

/** Tries work again, less and less often, until it has failed for `patienceMs`. It keeps no process alive. */
export async function persist<T>(patienceMs: number, work: () => Promise<T>): Promise<T> {
  const giveUp = Date.now() + patienceMs;
  for (let pauseMs = 100; ; pauseMs = Math.min(1000, pauseMs * 2)) {
    try {
      return await work();
    } catch (error) {
      if (Date.now() > giveUp) throw error;
      await sleep(pauseMs, undefined, { ref: false });
    }
  }
}
