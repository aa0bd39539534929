import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JournalStore } from '../store/ports/effects.js';
import { withLock } from '../system/lock.js';
import { partsOf, type Version } from './changes.js';
import { Journal, type Owner } from './journal.js';
import { Objects } from './objects.js';
import { eraseTask, hasUsed, namesIn, OpenCall, tasksIn } from './open-calls.js';

/** Marks a folder that has lost a task, until it has been swept. */
const TO_SWEEP: string = 'sweep';
/** File times are coarser than the clock. */
const CLOCK_TICK_MS: number = 2000;

/** The folders of a home's checkpoints, one for each workspace. */
export function checkpointFolders(home: string): string[] {
  const all = join(home, 'checkpoints');
  return namesIn(all).map((name) => join(all, name));
}

async function versionsIn(journal: Journal): Promise<(Version | undefined)[]> {
  const entries = [...(await journal.calls()).all, ...(await journal.restores())];
  return entries.flatMap(({ changes }) => changes.flatMap(({ before, after }) => [before, after]));
}

function contentsOf(versions: (Version | undefined)[]): Set<string> {
  return new Set(versions.flatMap((version) => (version && partsOf(version).content) || []));
}

/** Removes every content that neither a task's journal nor a call under way needs. */
async function sweep(folder: string, store: JournalStore): Promise<void> {
  // A checkpoint that is being taken may be counting on any of them. The lock keeps new calls from beginning one.
  while (OpenCall.list(folder).some((call) => call.isAlive && !call.loadBefore())) await sleep(100);
  const [calls, tasks, objects] = [OpenCall.list(folder), tasksIn(folder, 'all'), new Objects(folder)];
  if (tasks.length === 0) return objects.removeAll();
  const doomed = new Set(
    await objects.list(Math.min(Number.POSITIVE_INFINITY, ...calls.map(({ note }) => note.began - CLOCK_TICK_MS))),
  );
  const spare = (versions: (Version | undefined)[]): void => {
    for (const id of contentsOf(versions)) doomed.delete(id);
  };
  for (const call of calls) spare([...(call.loadBefore()?.versions.values() ?? [])]);
  for (const owner of tasks) spare(await versionsIn(new Journal(store, owner)));
  if (doomed.size > 0) await objects.remove([...doomed]);
}

/** Removes these tasks' journals, and the contents that no other task needs. */
export async function eraseCheckpoints(store: JournalStore, home: string, owners: Owner[]): Promise<void> {
  const journals = owners.map((owner) => new Journal(store, owner));
  const folders = new Set(checkpointFolders(home));
  for (const journal of journals) for (const { folder } of (await journal.calls()).all) folders.add(folder);
  for (const folder of folders) {
    const users = owners.filter((owner) => hasUsed(folder, owner));
    if (users.length === 0 && !existsSync(join(folder, TO_SWEEP))) continue;
    await withLock(folder, async () => {
      writeFileSync(join(folder, TO_SWEEP), '');
      for (const call of OpenCall.list(folder)) if (users.some((owner) => call.belongsTo(owner))) call.close();
      for (const owner of users) eraseTask(folder, owner);
      await sweep(folder, store);
      rmSync(join(folder, TO_SWEEP));
    });
  }
  for (const journal of journals) await journal.erase();
}
