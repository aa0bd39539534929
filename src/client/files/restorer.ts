import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { listChanges, ofFiles, type PathChange, toPath } from '../../checkpoints/changes.js';
import { Checkpoints } from '../../checkpoints/checkpoints.js';
import { assertPresent } from '../../checkpoints/diff.js';
import {
  bySite,
  type CallEntry,
  Journal,
  type Owner,
  type RestoreEntry,
  type Site,
} from '../../checkpoints/journal.js';
import { noteEnd, OpenCall, tasksIn } from '../../checkpoints/open-calls.js';
import { carryOut, planRestore } from '../../checkpoints/restore.js';
import { describe } from '../../history/recorded-run.js';
import { withLock } from '../../system/lock.js';
import type { FileChange } from '../../task/calls.js';
import type { TaskMemory } from '../../task/state.js';
import { unlessGone } from '../../temporal/connect.js';
import { NeedsForce, UsageError } from '../../util/errors.js';
import { line, someOf } from '../../util/text.js';
import type { Backend } from '../launch.js';
import { amendSessionTurn } from '../session-turn.js';
import { assertOnTop } from '../subtasks.js';
import { describeUncovered, TaskFiles } from './task-files.js';

const NAMED: number = 30;
const UNDONE: string = 'A person has since put all of its files back, so those changes are gone.\n';
/** How long a call of an abandoned branch gets to notice that, and end. */
const CALL_PATIENCE_MS: number = 30_000;

export interface UndoOptions {
  /** Go on though somebody else has changed a file since, or is changing the workspace. */
  force?: boolean;
  /** Take back the last `undo`, or the last rewind's restore. */
  redo?: boolean;
}

/** What a restore did to each file: one that the task had added is `deleted`. */
export interface Restored {
  id: string;
  restored: FileChange[];
  /** Why it may not be all. */
  warnings: string[];
}

type Scope = ReturnType<typeof bySite<CallEntry | RestoreEntry>>;

function withLocks<T>([first, ...rest]: Site[], work: () => Promise<T>): Promise<T> {
  return first ? withLock(first.folder, () => withLocks(rest, work)) : work();
}

function namesOf(changes: PathChange[]): string {
  return someOf(
    ofFiles(changes).map(({ name }) => toPath(name)),
    NAMED,
  );
}

/** Takes a task's changes to files back, unless that would harm somebody else's work. */
export class FileRestorer {
  private readonly files: TaskFiles;

  constructor(
    private readonly backend: Backend,
    memory: TaskMemory,
  ) {
    assertOnTop(memory, 'Put back the files of');
    this.files = new TaskFiles(backend, memory);
  }

  async undo({ force = false, redo = false }: UndoOptions): Promise<Restored> {
    const { id, reason } = this.files.memory;
    const last = async (): Promise<RestoreEntry[]> => (await this.files.journal.restoresInForce()).slice(-1);
    if (redo && (await last()).length === 0)
      throw new UsageError(`Task ${id} has no finished undo or restore to take back.`, 'conflict');
    const obstacle = reason
      ? undefined
      : `Task ${id} has not ended, and counts on its changes. Cancel it first, or rewind it with --restore-files.`;
    return this.restore(redo ? last : () => this.files.standing(), { force, obstacle });
  }

  /** Puts back what was changed from a time on, and has the task rewound before any call can see the files. */
  rewind(since: number, force: boolean, reset: () => Promise<void>): Promise<Restored> {
    return this.restore(() => this.files.standing(since), { force, reset });
  }

  private async restore(
    pick: () => Promise<(CallEntry | RestoreEntry)[]>,
    { force, obstacle, reset }: { force: boolean; obstacle?: string; reset?(): Promise<void> },
  ): Promise<Restored> {
    await this.files.settle();
    const known = [...bySite(await pick()), ...this.files.openCalls().map(({ note }) => note.entry)];
    const sites = [...new Map(known.map((site) => [site.folder, site])).values()].sort((a, b) =>
      a.folder.localeCompare(b.folder),
    );
    return withLocks(
      sites.filter(({ folder }) => existsSync(folder)),
      async () => {
        const isBusy = (): boolean => this.files.openCalls().some(({ isAlive }) => isAlive);
        const wasBusy = isBusy();
        const entries = await pick();
        const own =
          obstacle ??
          (wasBusy
            ? `A call of task ${this.files.memory.id} may be changing files right now. Pause the task, and let the call end.`
            : undefined);
        const done = await this.putBack(bySite(entries), force ? undefined : [own ?? []].flat());
        await reset?.();
        if (reset && wasBusy) {
          for (const giveUp = Date.now() + CALL_PATIENCE_MS; isBusy() && Date.now() < giveUp; ) await sleep(50);
          await this.files.settle();
          done.push(...(await this.putBack(bySite(await pick()), undefined)));
        }
        const aside = done.flatMap(({ kept }) => kept);
        const warnings = [
          ...(await this.files.gapsIn(entries)),
          ...describeUncovered(entries, 'Not put back: whatever the task changed in'),
          ...(aside.length > 0
            ? [`What was in the way has no checkpoint, and is kept as ${someOf(aside, NAMED)}.`]
            : []),
        ];
        await this.tellTheSession();
        await this.backend.store.conversations.setChanged(this.files.memory.id, true);
        return { id: this.files.memory.id, restored: listChanges(done), warnings };
      },
    );
  }

  /** With `obstacles`, it adds those that it finds, and changes nothing if there is any. */
  private async putBack(
    scope: Scope,
    obstacles: string[] | undefined,
  ): Promise<{ changes: PathChange[]; kept: string[] }[]> {
    const restores = await this.files.journal.restores();
    const cutShort = restores.slice(restores.findLastIndex(({ finished }) => finished) + 1);
    const plans: { site: Scope[number]; checkpoints: Checkpoints; changes: PathChange[]; kept: string[] }[] = [];
    for (const site of scope) {
      if (site.changes.length > 0) assertPresent(site);
      if (!existsSync(site.root))
        throw new UsageError(`The workspace ${site.root} is gone. Put the folder back there first.`, 'not_found');
      const checkpoints = new Checkpoints(site);
      const { steps, conflicts } =
        site.changes.length > 0
          ? await planRestore(checkpoints, site.changes, cutShort.length > 0)
          : { steps: [], conflicts: [] };
      if (conflicts.length > 0)
        obstacles?.push(`These hold more than the task's own work: ${someOf(conflicts.map(toPath), NAMED)}.`);
      if (obstacles && steps.length > 0) obstacles.push(...(await this.otherTasksIn(site)));
      plans.push({ site, checkpoints, changes: steps, kept: [] });
    }
    if (obstacles?.length) {
      const files = namesOf(plans.flatMap(({ changes }) => changes));
      const what = files ? ` It would put back: ${files}.` : '';
      throw new NeedsForce(`Nothing was changed. ${obstacles.join(' ')}${what}`);
    }
    for (const { site, checkpoints, changes, kept } of plans) {
      const entry = toRestoreEntry(site, changes, cutShort);
      await this.files.journal.addRestore(entry);
      kept.push(...(await carryOut(checkpoints, changes)));
      await this.files.journal.finish(entry);
    }
    return plans;
  }

  private tellTheSession(): Promise<void> {
    return amendSessionTurn(this.backend.store, this.files.memory, async (told) => {
      const changes = told.replace(UNDONE, '');
      return (await this.files.standing()).length === 0 ? UNDONE + changes : changes;
    });
  }

  private async otherTasksIn({ folder }: Site): Promise<string[]> {
    const calls = OpenCall.list(folder).filter(({ isAlive }) => isAlive);
    const found: string[] = [];
    const isOwn = ({ taskId, line = [] }: Owner): boolean => (line[0]?.taskId ?? taskId) === this.files.memory.id;
    for (const owner of tasksIn(folder, 'open').filter((one) => !isOwn(one))) {
      const isCalling = calls.some(({ note }) => note.owner.taskId === owner.taskId);
      if (!isCalling && !(await this.isOpen(owner))) {
        noteEnd(folder, owner);
        continue;
      }
      const { standing } = await new Journal(this.backend.store.journals, owner).calls();
      const names = namesOf(bySite(standing).find((site) => site.folder === folder)?.changes ?? []);
      if (isCalling || names)
        found.push(
          `Task ${owner.taskId} is changing this workspace${names && ` (${names})`}: let it end, or cancel it.`,
        );
    }
    return found;
  }

  private async isOpen({ taskId }: Owner): Promise<boolean> {
    return (await unlessGone(describe(this.backend.temporal, taskId)))?.isOpen ?? false;
  }
}

/** The entry includes what earlier, interrupted restores changed, so that `undo --redo` takes back those too. */
function toRestoreEntry(
  { root, folder, entries }: Scope[number],
  steps: PathChange[],
  cutShort: RestoreEntry[],
): RestoreEntry {
  const earlier = cutShort.filter((entry) => entry.folder === folder).flatMap(({ changes }) => changes);
  const changes = new Map(earlier.map((change) => [change.name, change]));
  for (const step of steps) if (step.before !== undefined || !changes.has(step.name)) changes.set(step.name, step);
  const calls: RestoreEntry['calls'] = {};
  const notRestored: Record<string, string> = {};
  for (const entry of entries) {
    // Of a call that touched no file, such as a payment, nothing is put back.
    if (!('call' in entry && entry.call) || (entry.changes.length === 0 && !entry.confined)) continue;
    calls[entry.call] = entry.confined && calls[entry.call] !== 'files' ? 'whole' : 'files';
    const places = [
      ...(entry.missed ? ['what had no checkpoint'] : []),
      ...(entry.uncovered ?? []).map(({ path }) => path),
    ];
    if (places.length > 0) notRestored[entry.call] = line(someOf(places, 5), 200);
  }
  return {
    root,
    folder,
    calls,
    notRestored,
    id: randomUUID(),
    at: new Date().toISOString(),
    changes: [...changes.values()],
    undoes: entries.map(({ id }) => id),
    isRedo: entries.some((entry) => 'undoes' in entry),
  };
}
