import { listChanges, ofFiles, toPath } from '../../checkpoints/changes.js';
import { Checkpoints } from '../../checkpoints/checkpoints.js';
import { assertPresent, countLines, type FileDiff, patchOf } from '../../checkpoints/diff.js';
import { checkpointFolders } from '../../checkpoints/erase.js';
import { bySite, type CallEntry, Journal, type RestoreEntry, type Uncovered } from '../../checkpoints/journal.js';
import { OpenCall } from '../../checkpoints/open-calls.js';
import { homeOf } from '../../settings/env.js';
import type { FileChange } from '../../task/calls.js';
import type { TaskMemory } from '../../task/state.js';
import { UsageError } from '../../util/errors.js';
import { plural, someOf } from '../../util/text.js';
import type { Backend } from '../launch.js';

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

const PLACES: Record<Uncovered['why'], string> = {
  large: 'too large for a checkpoint, or unreadable',
  outside: 'outside the workspace',
  repository: "git's own",
  rebuilt: 'dependencies, a cache or a build',
};

/** Where these calls may have changed what no checkpoint has, a sentence for each cause. */
export function describeUncovered(entries: (CallEntry | RestoreEntry)[], head: string): string[] {
  const all = entries.flatMap((entry) => ('uncovered' in entry && entry.uncovered) || []);
  return Object.entries(PLACES).flatMap(([cause, words]) => {
    const paths = [...new Set(all.flatMap(({ path, why }) => (why === cause ? path : [])))];
    return paths.length > 0 ? `${head} ${someOf(paths, 30)} (${words}).` : [];
  });
}

function after(time: number, entries: CallEntry[]): CallEntry[] {
  return entries.filter(({ at }) => Date.parse(at) > time);
}

/** What one task has done to its workspace. */
export class TaskFiles {
  readonly journal: Journal;

  constructor(
    private readonly backend: Backend,
    readonly memory: TaskMemory,
  ) {
    this.journal = new Journal(backend.store.journals, {
      taskId: memory.id,
      seed: memory.effects.seed,
      line: memory.parent?.line,
    });
  }

  /** The changes that stand, of all branches, from a time on. Nothing when no call had a checkpoint. It needs only the store. */
  async list(since: number = 0): Promise<FileChange[] | undefined> {
    const { all, standing } = await this.journal.calls();
    const entries = after(since, standing);
    const isBlind =
      entries.length > 0
        ? entries.every(({ missed, changes }) => missed && changes.length === 0)
        : this.unwatchedCalls(all) > 0;
    return isBlind ? undefined : listChanges(bySite(entries));
  }

  /** The patch is in bytes, since files need not be UTF-8. Without `form`, none is made. */
  async diff({ step }: DiffOptions, form?: { binary: boolean }): Promise<Omit<TaskDiff, 'patch'> & { patch: Buffer }> {
    const { id, lastStep } = this.memory;
    await this.settle();
    const { all, standing } = await this.journal.calls();
    const entries = standing.filter((entry) => step === undefined || entry.step === step);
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
    const mixed = ofFiles(sites.flatMap(({ changes }) => changes)).flatMap(({ name, shared }) =>
      shared ? toPath(name) : [],
    );
    const warnings = [
      ...(await this.gapsIn(entries, all)),
      ...describeUncovered(
        entries.map((entry) => ({ ...entry, uncovered: entry.uncovered?.filter(({ why }) => why !== 'rebuilt') })),
        'This lacks what the task may have changed in',
      ),
      ...(mixed.length > 0 ? [`These hold more than the task's own work: ${someOf(mixed, 30)}.`] : []),
    ];
    return { id, files: files.flat(), patch: Buffer.concat(patches), warnings };
  }

  /** Why these entries may not be all that the task did. */
  async gapsIn(entries: (CallEntry | RestoreEntry)[], all?: CallEntry[]): Promise<string[]> {
    const gaps = entries.flatMap((entry) =>
      'missed' in entry && entry.missed
        ? [`${entry.step ? `A call of step ${entry.step}` : 'The check'} has no checkpoint: ${entry.missed}.`]
        : [],
    );
    const unwatched = this.memory.worker?.workspace ? this.unwatchedCalls(all ?? (await this.journal.calls()).all) : 0;
    const older =
      unwatched > 0 ? [`A worker that took no checkpoints made ${plural(unwatched, 'call')} of this task.`] : [];
    return [...older, ...new Set(gaps)].slice(0, 10);
  }

  /** The entries of its calls from a time on, without those that were put back. */
  async standing(since: number = 0): Promise<CallEntry[]> {
    return after(since, (await this.journal.calls()).standing);
  }

  openCalls(): OpenCall[] {
    return checkpointFolders(homeOf(this.backend.env))
      .flatMap(OpenCall.list)
      .filter((call) => call.belongsTo(this.journal.owner));
  }

  /** Records the changes of its calls whose workers died. */
  async settle(): Promise<void> {
    for (const { note, isAlive } of this.openCalls())
      if (!isAlive) await new Checkpoints(note.entry).settle(this.journal);
  }

  private unwatchedCalls(all: CallEntry[]): number {
    const { position, reserved = 0, sources } = this.memory.effects;
    const own = position - reserved - (sources.at(-1)?.position ?? 0);
    return own > 0 ? own - new Set(all.flatMap(({ call }) => call ?? [])).size : 0;
  }
}
