import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { listChanges } from '../checkpoints/changes.js';
import { Checkpoints } from '../checkpoints/checkpoints.js';
import { assertPresent, countLines, type FileDiff, patchOf } from '../checkpoints/diff.js';
import { bySite, type CallEntry, Journal, type RestoreEntry } from '../checkpoints/journal.js';
import { OpenCall } from '../checkpoints/open-calls.js';
import { homeOf } from '../settings/env.js';
import { UsageError } from '../task/errors.js';
import type { TaskMemory } from '../task/state.js';
import type { FileChange } from '../task/view.js';
import type { Backend } from './launch.js';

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

export function warningsOf(entries: (CallEntry | RestoreEntry)[]): string[] {
  const warnings = entries.flatMap((entry) =>
    'missed' in entry && entry.missed
      ? [`${entry.step ? `A call of step ${entry.step}` : 'The check'} has no checkpoint: ${entry.missed}.`]
      : [],
  );
  return [...new Set(warnings)].slice(0, 10);
}

/** What one task has done to its workspace. */
export class TaskFiles {
  readonly journal: Journal;

  constructor(
    private readonly backend: Backend,
    readonly memory: TaskMemory,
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

  /** The entries of its calls from a time on, without those that were put back. */
  async standing(since: string = ''): Promise<CallEntry[]> {
    return (await this.journal.calls()).standing.filter(({ at }) => at >= since);
  }

  openCalls(): OpenCall[] {
    const all = join(homeOf(this.backend.env), 'checkpoints');
    return (existsSync(all) ? readdirSync(all) : [])
      .flatMap((name) => OpenCall.list(join(all, name)))
      .filter((call) => call.belongsTo(this.journal.owner));
  }

  /** Records the changes of its calls whose workers died. */
  async settle(): Promise<void> {
    for (const { note, isAlive } of this.openCalls())
      if (!isAlive) await new Checkpoints(note.entry).settle(this.journal);
  }
}
