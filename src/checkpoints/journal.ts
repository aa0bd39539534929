import { hash } from '../store/artifacts.js';
import type { EffectRow, JournalStore } from '../store/ports/effects.js';
import { combine, type PathChange } from './changes.js';

/* What each call changed is in the store, so that it outlives a reset and can be read on any machine. Only contents are in `Objects`. */

/** A task, told from an earlier one of the same id by its family's seed. */
export interface Owner {
  taskId: string;
  seed: string;
  /** For a sub-task: the tasks that it works for, from the top down. Its changes are theirs too, and only the top one restores them. */
  line?: { taskId: string; step: number }[];
}

export function keyOf({ taskId, seed }: Owner): string {
  return hash(JSON.stringify([seed, taskId]));
}

export function isSameTask(a: Owner, b: Owner): boolean {
  return a.taskId === b.taskId && a.seed === b.seed;
}

/** A workspace, and the folder that has its checkpoints. */
export interface Site {
  root: string;
  folder: string;
}

/** A place that checkpoints do not cover: a build makes it again, or it is too large, a `.git`, or outside the workspace. */
export interface Uncovered {
  path: string;
  why: 'rebuilt' | 'large' | 'repository' | 'outside';
}

/** What lay between the checkpoints before and after one call, or one run of the host's check. */
export interface CallEntry extends Site {
  id: string;
  /** Its row in the effect log. */
  call?: string;
  step?: number;
  /** When it was scheduled, by Temporal's clock, which is also the ledger's. */
  at: string;
  changes: PathChange[];
  /** It can have changed nothing but files of the workspace. */
  confined?: boolean;
  /** Why its changes are not known, or not all of them. */
  missed?: string;
  /** Where else it has changed something, or may have. */
  uncovered?: Uncovered[];
}

/** How much of a call a restore took back: all that it did, or only its changes to files. */
export type Undone = 'whole' | 'files';

export interface TakenBack {
  undone?: Undone;
  notRestored?: string;
}

/** Files that were put back. It counts once it is `finished`. */
export interface RestoreEntry extends Site {
  id: string;
  at: string;
  changes: PathChange[];
  /** The entries that it takes back: of calls or, for a redo, of a restore. */
  undoes: string[];
  calls: Record<string, Undone>;
  /** By call, the names of what could not be put back. */
  notRestored?: Record<string, string>;
  isRedo?: boolean;
  finished?: boolean;
}

/**
 * What a task did to files. Like the effect log it must outlive a reset, so it is in the store. It names contents by
 * their ids; the contents themselves stay on the worker's machine.
 */
export class Journal {
  readonly key: string;

  constructor(
    readonly store: JournalStore,
    readonly owner: Owner,
  ) {
    this.key = keyOf(owner);
  }

  async addCall(entry: CallEntry): Promise<void> {
    const { seed, line = [] } = this.owner;
    for (const { taskId, step } of line)
      await this.store.addChanges(keyOf({ taskId, seed }), entry.id, JSON.stringify({ ...entry, step }));
    await this.store.addChanges(this.key, entry.id, JSON.stringify(entry));
  }

  addRestore(entry: RestoreEntry): Promise<void> {
    return this.store.addRestore(this.key, entry.id, JSON.stringify(entry));
  }

  finish({ id }: RestoreEntry): Promise<void> {
    return this.store.finishRestore(this.key, id);
  }

  erase(): Promise<void> {
    return this.store.erase(this.key);
  }

  async restores(): Promise<RestoreEntry[]> {
    const { seed, taskId, line } = this.owner;
    return (await this.store.restores(keyOf({ seed, taskId: line?.[0]?.taskId ?? taskId }))).map(
      ({ body, finished }) => ({ ...JSON.parse(body), finished }),
    );
  }

  /** Its calls' entries, oldest first, from after a serial. */
  async callsAfter(after: number): Promise<(CallEntry & { serial: number })[]> {
    return (await this.store.changes(this.key, after)).map(({ body, serial }) => ({ ...JSON.parse(body), serial }));
  }

  /** The restores that are in force: finished, and not redone. */
  async restoresInForce(): Promise<RestoreEntry[]> {
    const finished = (await this.restores()).filter((restore) => restore.finished);
    const redone = new Set(finished.flatMap(({ undoes }) => undoes));
    return finished.filter(({ id, isRedo }) => !isRedo && !redone.has(id));
  }

  /** By their rows in the effect log. */
  async undoneCalls(): Promise<Map<string, TakenBack>> {
    return new Map(
      (await this.restoresInForce()).flatMap(({ calls, notRestored }) =>
        Object.entries(calls).map(([id, undone]) => [id, { undone, notRestored: notRestored?.[id] }] as const),
      ),
    );
  }

  /** All of its calls' entries, and those whose changes have not been put back. */
  async calls(): Promise<{ all: CallEntry[]; standing: CallEntry[] }> {
    const [all, restores] = await Promise.all([this.callsAfter(0), this.restoresInForce()]);
    const undone = new Set(restores.flatMap(({ undoes }) => undoes));
    return { all, standing: all.filter(({ id }) => !undone.has(id)) };
  }
}

/** The rows of a family's calls, each with how much of it a restore has taken back. */
export async function withUndone<Row extends Pick<EffectRow, 'taskId' | 'id' | 'root'>>(
  store: JournalStore,
  seed: string,
  rows: Row[],
): Promise<(Row & TakenBack)[]> {
  const undone = new Map<string, Map<string, TakenBack>>();
  for (const taskId of new Set(rows.map((row) => row.root ?? row.taskId)))
    undone.set(taskId, await new Journal(store, { taskId, seed }).undoneCalls());
  return rows.map((row) => ({ ...row, ...undone.get(row.root ?? row.taskId)?.get(row.id) }));
}

/** The entries of each workspace, with what they amount to. A task has several if it was resumed in another folder. */
export function bySite<Entry extends CallEntry | RestoreEntry>(
  entries: Entry[],
): (Site & { entries: Entry[]; changes: PathChange[] })[] {
  const sites = new Map(entries.map(({ root, folder }) => [folder, { root, folder }]));
  return [...sites.values()].map((site) => {
    const own = entries.filter(({ folder }) => folder === site.folder);
    return { ...site, entries: own, changes: combine(own.flatMap(({ changes }) => changes)) };
  });
}
