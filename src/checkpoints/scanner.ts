import {
  closeSync,
  existsSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  type Stats,
} from 'node:fs';
import { constants, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { repositoryOf } from '../settings/trust.js';
import { foldersOf, type Name, onDisk, toPath, UNSEEN, type Version } from './changes.js';
import { git } from './git.js';
import { type Objects, replaceFile, SMALL_BYTES } from './objects.js';

const LIMITS = { entries: 100_000, bytes: 1_000_000_000, fileBytes: 200_000_000 } as const;
/** The list of known files is saved only after this many changes. A new worker reads that few again quickly. */
const MAX_UNSAVED: number = 200;
const ASCII: RegExp = /^[ -~]*$/;
const SLICE_MS: number = 20;
/** A link or a pipe may have taken a file's place since it was looked at. */
const PLAIN_READ: number = constants.O_RDONLY | (constants.O_NOFOLLOW ?? 0) | (constants.O_NONBLOCK ?? 0);

/** The workspace at one moment. */
export interface Checkpoint {
  versions: Map<Name, Version>;
  /** What git ignores, and folders that cannot be read. A folder stands for all that is in it. */
  ignored: Set<Name>;
}

type Known = [version: Version, inode: number, size: number, modified: number, changed: number];

function stillHolds([, inode, size, modified, changed]: Known, info: Stats): boolean {
  return changed === info.ctimeMs && modified === info.mtimeMs && size === info.size && inode === info.ino;
}

class TooLarge extends Error {
  constructor(what: string) {
    super(`it has ${what} that git does not ignore. List what is large in .gitignore`);
  }
}

/** Lets the worker's heartbeats through a long run of quick calls, which are many times faster when they do not wait. */
function slicer(): () => Promise<void> | undefined {
  let since = performance.now();
  return () => {
    if (performance.now() - since < SLICE_MS) return undefined;
    return setImmediate().then(() => {
      since = performance.now();
    });
  };
}

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

async function readPlain(path: Buffer, size: number): Promise<Buffer> {
  if (size > SMALL_BYTES) return readFile(path, { flag: PLAIN_READ });
  const file = openSync(path, PLAIN_READ);
  try {
    return readFileSync(file);
  } finally {
    closeSync(file);
  }
}

/** Takes checkpoints of a folder. It reads a file again only when the file's size, times or inode have changed. */
export class Scanner {
  private known: Map<Name, Known> = new Map();
  private generation: string | undefined;
  /** How many files it has read since it last saved what it knows. */
  private unsaved: number = 0;

  /** `skipped` is a folder that is never looked into: the agent's own home. */
  constructor(
    readonly root: string,
    private readonly objects: Objects,
    private readonly skipped?: Name,
  ) {}

  /** A workspace that is too large is refused before it has stored anything. */
  async scan(): Promise<Checkpoint> {
    this.open();
    const ignored = new Set(await this.ignoredAtTheTop());
    const found = new Map<Name, Stats>();
    const pause = slicer();
    const folders: Name[] = [''];
    for (const prefix of folders) {
      const listed = orNothing(() => readdirSync(onDisk(this.root, prefix), 'latin1'));
      if (!listed) ignored.add(prefix.slice(0, -1));
      const children = listed ?? [];
      // git does not look into a repository inside another.
      if (prefix && children.includes('.git')) for (const name of await this.ignoredIn(prefix)) ignored.add(name);
      for (const child of children) {
        const name = prefix + child;
        const info = child === '.git' || name === this.skipped || ignored.has(name) ? undefined : this.look(name);
        if (!info) continue;
        if (found.set(name, info).size > LIMITS.entries) throw new TooLarge('over 100,000 files and folders');
        if (info.isDirectory()) folders.push(`${name}/`);
      }
      await pause();
    }
    const versions = await this.versionsOf(found);
    this.saveKnown(versions);
    return { versions, ignored };
  }

  /** The versions of these paths alone, whether git ignores them or not. What lies behind a link is not there. */
  async read(names: Name[]): Promise<Map<Name, Version>> {
    this.open();
    const found = new Map<Name, Stats>();
    const pause = slicer();
    for (const name of names) {
      const info = foldersOf(name).every((folder) => this.look(folder)?.isDirectory()) ? this.look(name) : undefined;
      if (info) found.set(name, info);
      await pause();
    }
    return this.versionsOf(found);
  }

  /** Sockets, pipes and devices have no content to keep. */
  look(name: Name): Stats | undefined {
    const info = orNothing(() =>
      lstatSync(ASCII.test(name) ? `${this.root}/${name}` : onDisk(this.root, name), { throwIfNoEntry: false }),
    );
    return info && (info.isFile() || info.isDirectory() || info.isSymbolicLink()) ? info : undefined;
  }

  private async versionsOf(found: Map<Name, Stats>): Promise<Map<Name, Version>> {
    let bytes = 0;
    for (const [name, info] of found) {
      if (info.size > LIMITS.fileBytes) throw new TooLarge(`a file of over 200 MB, ${toPath(name)},`);
      bytes += info.isFile() ? info.size : 0;
    }
    if (bytes > LIMITS.bytes) throw new TooLarge('over 1 GB of files');

    const versions = new Map<Name, Version>();
    const pause = slicer();
    for (const [name, info] of found) {
      const seen = this.known.get(name);
      if (info.isDirectory()) versions.set(name, info.mode.toString(8));
      else versions.set(name, seen && stillHolds(seen, info) ? seen[0] : await this.store(name, info));
      const pausing = pause();
      if (pausing) await pausing;
    }
    return versions;
  }

  private async store(name: Name, info: Stats): Promise<Version> {
    const path = onDisk(this.root, name);
    // A write in the same tick of the file system's clock would leave the times as they are.
    const isSettled = Date.now() - info.ctimeMs > (info.ctimeMs % 1000 === 0 ? 2000 : 25);
    const bytes = info.isSymbolicLink()
      ? orNothing(() => readlinkSync(path, 'buffer'))
      : await readPlain(path, info.size).catch(() => undefined);
    const mode = info.isSymbolicLink() ? '120000' : info.mode.toString(8);
    const version = `${mode} ${bytes ? await this.objects.put('blob', bytes) : UNSEEN}`;
    if (!bytes || !isSettled) return version;
    this.known.set(name, [version, info.ino, info.size, info.mtimeMs, info.ctimeMs]);
    this.unsaved += info.size > SMALL_BYTES ? MAX_UNSAVED : 1;
    return version;
  }

  /** What it knows holds only as long as no object has been removed. */
  private open(): void {
    const generation = this.objects.create();
    if (generation === this.generation) return;
    const [savedIn, entries] = orNothing(() => JSON.parse(readFileSync(this.knownFile, 'utf8'))) ?? [];
    [this.generation, this.known] = [generation, new Map(savedIn === generation ? entries : [])];
  }

  private saveKnown(present: Map<Name, Version>): void {
    if (this.unsaved < MAX_UNSAVED) return;
    this.unsaved = 0;
    const entries = [...this.known].filter(([name]) => present.has(name));
    this.known = new Map(entries);
    replaceFile(this.knownFile, JSON.stringify([this.generation, entries]));
  }

  private get knownFile(): string {
    return join(this.objects.folder, 'known.json');
  }

  /** The user's repository knows best: it has the rules from above, and the files that it tracks in spite of them. */
  private async ignoredAtTheTop(): Promise<Name[]> {
    const top = repositoryOf(this.root);
    const listed = top && (await this.listIgnored(join(top, '.git'), top, '').catch(() => undefined));
    // A workspace that its repository ignores as a whole was asked for by name.
    return listed && !listed.includes('.') ? listed : this.ignoredIn('');
  }

  private async ignoredIn(prefix: Name): Promise<Name[]> {
    const folder = join(this.root, toPath(prefix));
    return existsSync(folder) ? this.listIgnored(this.objects.folder, folder, prefix) : [];
  }

  private async listIgnored(gitFolder: string, top: string, prefix: Name): Promise<Name[]> {
    const args = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
    const output = await git(
      [`--git-dir=${gitFolder}`, `--work-tree=${top}`, ...args],
      join(this.root, toPath(prefix)),
    );
    const names = output
      .toString('latin1')
      .split('\0')
      .filter(Boolean)
      .map((name) => prefix + name.replace(/\/$/, ''));
    // A folder is also listed when it just happens to hold nothing else. Then what it holds is listed too.
    const holders = new Set(names.flatMap(foldersOf));
    return names.filter((name) => !holders.has(name));
  }
}
