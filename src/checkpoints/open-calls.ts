import {
  appendFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { leftOutOfOlder, OLDER_TASK_FILES } from '../migrations/checkpoints.js';
import { isRunning } from '../system/is-running.js';
import type { Name, PathChange, Version } from './changes.js';
import type { LeftOut } from './coverage.js';
import { type CallEntry, isSameTask, keyOf, type Owner } from './journal.js';
import { replaceFile } from './objects.js';
import type { Checkpoint } from './scanner.js';

/*
 * Who is changing a workspace, as notes beside its checkpoints, where every process of the machine sees them. A call's
 * note also has the checkpoint from before it, so that its changes can be found when its worker has died.
 */

const BEAT_MS: number = 1000;
const SILENT_MS: number = 30_000;

export interface CallNote {
  owner: Owner;
  entry: Omit<CallEntry, 'changes'>;
  /** The only paths that it can change, if it is known to keep to some. */
  only?: Name[];
  /** Git ignores those. */
  isIgnored?: boolean;
  /** It runs a command. In the sandbox, that can write just these paths besides what checkpoints cover. */
  command?: { sandboxed?: { writable: string[] } };
  began: number;
}

export function namesIn(folder: string): string[] {
  return existsSync(folder) ? readdirSync(folder) : [];
}

export class OpenCall {
  private timer: NodeJS.Timeout | undefined;

  private constructor(
    private readonly path: string,
    readonly note: CallNote & { pid?: number; host?: string },
    /** When its worker last showed a sign of life. */
    readonly lastSeen: number,
  ) {}

  static open(note: CallNote): OpenCall {
    const { folder, id } = note.entry;
    const call = new OpenCall(join(folder, 'open', id), note, Date.now());
    for (const path of [call.path, join(folder, 'tasks')]) mkdirSync(path, { recursive: true, mode: 0o700 });
    replaceFile(taskFile(folder, note.owner), JSON.stringify(note.owner));
    call.sign(process.pid);
    call.timer = setInterval(
      () => call.quietly(() => utimesSync(call.file('note'), new Date(), new Date())),
      BEAT_MS,
    ).unref();
    return call;
  }

  static list(folder: string): OpenCall[] {
    return namesIn(join(folder, 'open')).flatMap((id) => {
      const [path, note] = [join(folder, 'open', id), join(folder, 'open', id, 'note')];
      try {
        return [new OpenCall(path, JSON.parse(readFileSync(note, 'utf8')), statSync(note).mtimeMs)];
      } catch {
        // It is just being opened or closed.
        return [];
      }
    });
  }

  get isAlive(): boolean {
    const { pid, host } = this.note;
    return pid !== undefined && Date.now() - this.lastSeen < SILENT_MS && (host !== hostname() || isRunning(pid));
  }

  belongsTo(owner: Owner): boolean {
    const { seed, taskId, line = [] } = this.note.owner;
    return [{ taskId }, ...line].some((one) => isSameTask({ ...one, seed }, owner));
  }

  saveBefore({ versions, ignored, leftOut }: Checkpoint): void {
    replaceFile(this.file('before'), JSON.stringify([[...versions], [...ignored], [...leftOut]]));
  }

  /** Nothing when the call never began. */
  loadBefore(): Checkpoint | undefined {
    if (!existsSync(this.file('before'))) return undefined;
    const [versions, ignored, leftOut = leftOutOfOlder(ignored)]: [[Name, Version][], Name[], [Name, LeftOut][]?] =
      JSON.parse(readFileSync(this.file('before'), 'utf8'));
    return { versions: new Map(versions), ignored: new Set(ignored), leftOut: new Map(leftOut) };
  }

  /** Tells it what another call changed while it ran. */
  tell(changes: PathChange[]): void {
    this.quietly(() => appendFileSync(this.file('others'), `${JSON.stringify(changes)}\n`));
  }

  changesByOthers(): PathChange[] {
    const lines = existsSync(this.file('others')) ? readFileSync(this.file('others'), 'utf8').split('\n') : [];
    return lines.slice(0, -1).flatMap((line): PathChange[] => JSON.parse(line));
  }

  /** Leaves it to whoever comes next, as a worker that dies does. */
  abandon(): void {
    clearInterval(this.timer);
    this.quietly(() => this.sign(undefined));
  }

  close(): void {
    clearInterval(this.timer);
    rmSync(this.path, { recursive: true, force: true, maxRetries: 3 });
  }

  private sign(pid: number | undefined): void {
    writeFileSync(this.file('note'), JSON.stringify({ ...this.note, pid, host: hostname() }));
  }

  private file(name: 'note' | 'before' | 'others'): string {
    return join(this.path, name);
  }

  /** For a write into a note that may have been closed meanwhile. */
  private quietly(write: () => void): void {
    try {
      write();
    } catch {
      // Then nobody needs it.
    }
  }
}

function taskFile(folder: string, owner: Owner): string {
  return join(folder, 'tasks', keyOf(owner));
}

/** The tasks that have made a call in the workspace: all, or those that have not been found to have ended since. */
export function tasksIn(folder: string, which: 'all' | 'open'): Owner[] {
  return namesIn(join(folder, 'tasks'))
    .filter((name) => !name.includes('.'))
    .map((name): Owner & { hasEnded?: true } => JSON.parse(readFileSync(join(folder, 'tasks', name), 'utf8')))
    .filter(({ hasEnded }) => which === 'all' || !hasEnded);
}

export function noteEnd(folder: string, owner: Owner): void {
  replaceFile(taskFile(folder, owner), JSON.stringify({ ...owner, hasEnded: true }));
}

export function hasUsed(folder: string, owner: Owner): boolean {
  return existsSync(taskFile(folder, owner));
}

export function eraseTask(folder: string, owner: Owner): void {
  for (const ending of [...OLDER_TASK_FILES, '']) rmSync(taskFile(folder, owner) + ending, { force: true });
}
