import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf, UsageError } from '../task/errors.js';

/** Runs work while no other process does so for the folder. The lock of a killed process lapses in five seconds. */
export async function withLock<T>(folder: string, work: () => Promise<T>): Promise<T> {
  try {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
  } catch (error) {
    throw new UsageError(`The folder ${folder} cannot be made (${messageOf(error)}). Check TASK_AGENT_HOME.`);
  }
  const { lock } = await import('proper-lockfile');
  const release = await lock(folder, {
    lockfilePath: join(folder, 'lock'),
    stale: 5000,
    update: 1000,
    retries: { retries: 6000, factor: 1, minTimeout: 50, maxTimeout: 50 },
    onCompromised: () => undefined,
  });
  try {
    return await work();
  } finally {
    await release().catch(() => undefined);
  }
}
