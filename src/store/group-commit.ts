import { setImmediate } from 'node:timers/promises';
import type { DatabaseSyncInstance } from '@photostructure/sqlite';
import { whenFree } from '../system/sqlite-files.js';

interface Write {
  /** Does the work, and gives what tells its caller. */
  run(): () => void;
  reject(error: unknown): void;
}

export interface GroupCommit {
  /** Does work that writes, all of it or none, and resolves once that is on disk. */
  write<T>(work: () => T): Promise<T>;
  /** Resolves once no write waits. */
  drained(): Promise<void>;
}

/**
 * A commit waits for the disk, and the whole process with it. So the writes of one turn of the event loop share one. Each
 * has a savepoint, so that it fails alone.
 */
export function groupCommit(db: DatabaseSyncInstance): GroupCommit {
  let waiting: Write[] = [];
  let last: Promise<void> = Promise.resolve();

  const attempt = (write: Write): (() => void) => {
    db.exec('SAVEPOINT one');
    try {
      const tell = write.run();
      db.exec('RELEASE one');
      return tell;
    } catch (error) {
      // A full disk ends the whole transaction.
      if (!db.isTransaction) throw error;
      db.exec('ROLLBACK TO one; RELEASE one');
      return () => write.reject(error);
    }
  };
  const commit = (writes: Write[]): void => {
    db.exec('BEGIN IMMEDIATE');
    try {
      const outcomes = writes.map(attempt);
      db.exec('COMMIT');
      for (const tell of outcomes) tell();
    } finally {
      if (db.isTransaction) db.exec('ROLLBACK');
    }
  };
  const commitSoon = async (writes: Write[]): Promise<void> => {
    await setImmediate();
    waiting = [];
    await whenFree(() => commit(writes)).catch((error: unknown) => {
      for (const { reject } of writes) reject(error);
    });
  };

  return {
    write: (work) =>
      new Promise((resolve, reject) => {
        const writes = waiting;
        const run = (): (() => void) => {
          const result = work();
          return () => resolve(result);
        };
        if (writes.push({ run, reject }) === 1) last = last.then(() => commitSoon(writes));
      }),
    drained: () => last,
  };
}
