import { randomUUID } from 'node:crypto';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { listChanges, ofFiles, type PathChange, toPath } from '../checkpoints/changes.js';
import { Checkpoints } from '../checkpoints/checkpoints.js';
import { assertPresent, countLines, type FileDiff, patchOf } from '../checkpoints/diff.js';
import { bySite, type CallEntry, Journal, type Owner, type RestoreEntry, type Site } from '../checkpoints/journal.js';
import { forgetTask, OpenCall, tasksIn } from '../checkpoints/open-calls.js';
import { carryOut, planRestore } from '../checkpoints/restore.js';
import { homeOf } from '../settings/env.js';
import { withLock } from '../settings/lock.js';
import { UsageError } from '../task/errors.js';
import type { TaskMemory } from '../task/state.js';
import { someOf } from '../task/text.js';
import type { FileChange } from '../task/view.js';
import type { Backend } from './launch.js';
import { isNotFound } from './temporal.js';

const NAMED: number = 30;
/** How long a call of an abandoned branch gets to notice that, and end. */
const CALL_PATIENCE_MS: number = 30_000;

export interface DiffOptions {
  /** Only what this step changed. */
  step?: number;
}

export interface TaskDiff {
  id: string;
  files: FileDiff[];
  /** For `git apply`, from the workspace's root. */
  patch: string;
  /** Why it may not be all. */
  warnings: string[];
}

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

function warningsOf(entries: (CallEntry | RestoreEntry)[]): string[] {
  const warnings = entries.flatMap((entry) =>
    'missed' in entry && entry.missed
      ? [`${entry.step ? `A call of step ${entry.step}` : 'The check'} has no checkpoint: ${entry.missed}.`]
      : [],
  );
  return [...new Set(warnings)].slice(0, 10);
}

/** What one task has done to its workspace: to list, to show, and to take back. */
export class TaskFiles {
  private readonly journal: Journal;

  constructor(
    private readonly backend: Backend,
    private readonly memory: TaskMemory,
  ) {
    this.journal = new Journal(backend.store.effects, { taskId: memory.id, seed: memory.effects.seed });
  }

  /** The changes that stand, of all branches, from a time on. Nothing when no call had a checkpoint. It needs only the store. */
  async list(since: string = ''): Promise<FileChange[] | undefined> {
    const entries = await this.standing(since);
    const isBlind = entries.length > 0 && entries.every(({ missed, changes }) => missed && changes.length === 0);
    return isBlind ? undefined : listChanges(bySite(entries));
  }

  /** The patch is in bytes, since files need not be UTF-8. Without `form`, none is made. */
  async diff({ step }: DiffOptions, form?: { binary: boolean }): Promise<Omit<TaskDiff, 'patch'> & { patch: Buffer }> {
    const { id, lastStep } = this.memory;
    await this.settle();
    const entries = (await this.standing()).filter((entry) => step === undefined || entry.step === step);
    if (step !== undefined && step > lastStep && entries.length === 0)
      throw new UsageError(
        `Task ${id} has no step ${step}. \`task-agent history ${id}\` lists those that it has.`,
        'not_found',
      );
    const sites = bySite(entries).filter(({ changes }) => changes.length > 0);
    sites.forEach(assertPresent);
    const [files, patches] = await Promise.all([
      Promise.all(sites.map((site) => countLines(site, site.changes))),
      Promise.all(form ? sites.map((site) => patchOf(site, site.changes, form)) : []),
    ]);
    return { id, files: files.flat(), patch: Buffer.concat(patches), warnings: warningsOf(entries) };
  }

  async undo({ force = false, redo = false }: UndoOptions): Promise<Restored> {
    const { id, reason } = this.memory;
    const last = async (): Promise<RestoreEntry[]> => (await this.journal.restoresInForce()).slice(-1);
    if (redo && (await last()).length === 0)
      throw new UsageError(`Task ${id} has no finished undo or restore to take back.`, 'conflict');
    const obstacle = reason
      ? undefined
      : `Task ${id} has not ended, and counts on its changes. Cancel it first, or rewind it with --restore-files.`;
    return this.restore(redo ? last : () => this.standing(), { force, obstacle });
  }

  /** Puts back what was changed from a time on, and has the task rewound before any call can see the files. */
  rewind(since: string, force: boolean, reset: () => Promise<void>): Promise<Restored> {
    return this.restore(() => this.standing(since), { force, reset });
  }

  private async restore(
    pick: () => Promise<(CallEntry | RestoreEntry)[]>,
    { force, obstacle, reset }: { force: boolean; obstacle?: string; reset?(): Promise<void> },
  ): Promise<Restored> {
    await this.settle();
    const known = [...bySite(await pick()), ...this.openCalls().map(({ note }) => note.entry)];
    const sites = [...new Map(known.map((site) => [site.folder, site])).values()].sort((a, b) =>
      a.folder.localeCompare(b.folder),
    );
    return withLocks(
      sites.filter(({ folder }) => existsSync(folder)),
      async () => {
        const isBusy = (): boolean => this.openCalls().some(({ isAlive }) => isAlive);
        const wasBusy = isBusy();
        const entries = await pick();
        const own =
          obstacle ??
          (wasBusy
            ? `A call of task ${this.memory.id} may be changing files right now. Pause the task, and let the call end.`
            : undefined);
        const done = await this.putBack(bySite(entries), force ? undefined : [own ?? []].flat());
        await reset?.();
        if (reset && wasBusy) {
          for (const giveUp = Date.now() + CALL_PATIENCE_MS; isBusy() && Date.now() < giveUp; ) await sleep(50);
          await this.settle();
          done.push(...(await this.putBack(bySite(await pick()), undefined)));
        }
        return { id: this.memory.id, restored: listChanges(done), warnings: warningsOf(entries) };
      },
    );
  }

  /** With `obstacles`, it adds those that it finds, and changes nothing if there is any. */
  private async putBack(scope: Scope, obstacles: string[] | undefined): Promise<{ changes: PathChange[] }[]> {
    const restores = await this.journal.restores();
    const cutShort = restores.slice(restores.findLastIndex(({ finished }) => finished) + 1);
    const plans = [];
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
        obstacles?.push(`Somebody else has changed these, besides the task: ${someOf(conflicts.map(toPath), NAMED)}.`);
      if (obstacles && steps.length > 0) obstacles.push(...(await this.otherTasksIn(site)));
      plans.push({ site, checkpoints, changes: steps });
    }
    if (obstacles?.length) {
      const files = namesOf(plans.flatMap(({ changes }) => changes));
      const what = files ? ` It would put back: ${files}.` : '';
      throw new UsageError(
        `Nothing was changed. ${obstacles.join(' ')}${what} To do it all the same, add --force; \`undo --redo\` takes that back.`,
        'conflict',
      );
    }
    for (const { site, checkpoints, changes } of plans) {
      const entry = toRestoreEntry(site, changes, cutShort);
      await this.journal.add('restores', entry);
      await carryOut(checkpoints, changes);
      await this.journal.finish(entry);
    }
    return plans;
  }

  private async otherTasksIn({ folder }: Site): Promise<string[]> {
    const calls = OpenCall.list(folder).filter(({ isAlive }) => isAlive);
    const found: string[] = [];
    for (const owner of tasksIn(folder).filter(({ taskId }) => taskId !== this.memory.id)) {
      const isCalling = calls.some(({ note }) => note.owner.taskId === owner.taskId);
      if (!isCalling && !(await this.isOpen(owner))) {
        forgetTask(folder, owner);
        continue;
      }
      const { standing } = await new Journal(this.backend.store.effects, owner).calls();
      const names = namesOf(bySite(standing).find((site) => site.folder === folder)?.changes ?? []);
      if (isCalling || names)
        found.push(
          `Task ${owner.taskId} is changing this workspace${names && ` (${names})`}: let it end, or cancel it.`,
        );
    }
    return found;
  }

  private isOpen({ taskId }: Owner): Promise<boolean> {
    return this.backend.temporal.client.workflow
      .getHandle(taskId)
      .describe()
      .then(
        ({ status }) => status.name === 'RUNNING',
        (error: unknown) => (isNotFound(error) ? false : Promise.reject(error)),
      );
  }

  private async standing(since: string = ''): Promise<CallEntry[]> {
    return (await this.journal.calls()).standing.filter(({ at }) => at >= since);
  }

  private openCalls(): OpenCall[] {
    const all = join(homeOf(this.backend.env), 'checkpoints');
    return (existsSync(all) ? readdirSync(all) : [])
      .flatMap((name) => OpenCall.list(join(all, name)))
      .filter((call) => call.belongsTo(this.journal.owner));
  }

  private async settle(): Promise<void> {
    for (const { note, isAlive } of this.openCalls())
      if (!isAlive) await new Checkpoints(note.entry).settle(this.journal);
  }
}

/** A restore also answers for what the tries before it did, so that a redo brings back all that they replaced. */
function toRestoreEntry(
  { root, folder, entries }: Scope[number],
  steps: PathChange[],
  cutShort: RestoreEntry[],
): RestoreEntry {
  const earlier = cutShort.filter((entry) => entry.folder === folder).flatMap(({ changes }) => changes);
  const changes = new Map(earlier.map((change) => [change.name, change]));
  for (const step of steps) if (step.before !== undefined || !changes.has(step.name)) changes.set(step.name, step);
  const calls: RestoreEntry['calls'] = {};
  for (const entry of entries)
    if ('call' in entry && entry.call)
      calls[entry.call] = entry.confined && calls[entry.call] !== 'files' ? 'whole' : 'files';
  return {
    ...{ root, folder, calls, id: randomUUID(), at: new Date().toISOString() },
    changes: [...changes.values()],
    undoes: entries.map(({ id }) => id),
    isRedo: entries.some((entry) => 'undoes' in entry),
  };
}
