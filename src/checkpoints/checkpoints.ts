import { randomUUID } from 'node:crypto';
import { join, relative, sep } from 'node:path';
import { hash } from '../store/artifacts.js';
import { isInside } from '../system/inside.js';
import { isLocked, untilUnlocked } from '../system/lock.js';
import { onPath } from '../system/on-path.js';
import { messageOf } from '../util/errors.js';
import { combine, foldersOf, isFolder, isUnseen, type Name, type PathChange, toName } from './changes.js';
import { decidesCoverage, isWithin } from './coverage.js';
import { difference, movedIn, uncoveredBy } from './difference.js';
import { NO_GIT } from './git.js';
import { type CallEntry, Journal, type Site } from './journal.js';
import { Objects } from './objects.js';
import { type CallNote, OpenCall } from './open-calls.js';
import { type Checkpoint, Scanner } from './scanner.js';

/** An edit is over at once, so what is written this long after its worker's last sign of life is not the edit's. */
const EDIT_MS: number = 3000;

/** A call that is about to be made. */
export interface Upcoming
  extends Pick<CallEntry, 'call' | 'step' | 'at' | 'confined'>,
    Pick<CallNote, 'command' | 'isIgnored'> {
  /** The one file that it writes, if that is all that it does. */
  file?: string;
}

/** A call between its two checkpoints. */
export interface Watched {
  /** Why there is no checkpoint from before it. */
  missed?: string;
  /** It had to wait for a restore. */
  waited: boolean;
  /** Takes the second checkpoint, and records what lies between the two. It never rejects. */
  end(): Promise<CallEntry>;
}

export function siteOf(root: string, home: string): Site {
  return { root, folder: join(home, 'checkpoints', hash(root)) };
}

export function withoutCheckpoints(root: string, why: string): string {
  return `Changes to ${root} have no checkpoint, so \`diff\` and \`undo\` miss them: ${why}.`;
}

/** One workspace's checkpoints. There is one before and one after each call that may change a file. */
export class Checkpoints {
  readonly objects: Objects;
  readonly scanner: Scanner;
  /** Why the last checkpoint could not be taken. */
  problem: string | undefined = onPath('git') ? undefined : NO_GIT;
  /** What the last checkpoint of the whole workspace could not take, and no build makes again. */
  tooLarge: Name[] = [];

  constructor(readonly site: Site) {
    const { root, folder } = site;
    const home = join(folder, '..', '..');
    const skipped = [home, join(folder, '..')].find((path) => path !== root && isInside(path, root));
    this.objects = new Objects(folder);
    this.scanner = new Scanner(root, this.objects, skipped && toName(relative(root, skipped).replaceAll(sep, '/')));
  }

  /** Takes a checkpoint of the whole workspace, or of some paths. Gives nothing when it cannot: see `problem`. */
  async take(only?: Name[]): Promise<Checkpoint | undefined> {
    try {
      if (only && !this.problem)
        return { versions: await this.scanner.read(only), ignored: new Set(), leftOut: new Map() };
      const checkpoint = await this.scanner.scan();
      this.problem = undefined;
      this.tooLarge = [];
      for (const [name, { why }] of checkpoint.leftOut) if (why === 'large') this.tooLarge.push(name);
      for (const [name, version] of checkpoint.versions) if (isUnseen(version)) this.tooLarge.push(name);
      return checkpoint;
    } catch (error) {
      this.problem = messageOf(error);
      return undefined;
    }
  }

  async watch(
    journal: Journal,
    { file, command, isIgnored, ...upcoming }: Upcoming,
    signal: AbortSignal,
  ): Promise<Watched> {
    const entry = { ...this.site, ...upcoming, id: randomUUID() };
    const only =
      file === undefined || decidesCoverage(file) || this.problem
        ? undefined
        : [...foldersOf(toName(file)), toName(file)];
    const note = { owner: journal.owner, entry, only, command, isIgnored: only && isIgnored, began: Date.now() };
    let [call, waited]: [OpenCall | undefined, boolean] = [undefined, false];
    try {
      // A restore takes its lock and then looks for calls, and a call does the reverse, so the two never run together.
      for (call = OpenCall.open(note); await isLocked(this.site.folder); waited = true) {
        call.close();
        await untilUnlocked(this.site.folder, signal);
        call = OpenCall.open(note);
      }
      await this.settle(journal);
      const [open, before] = [call, await this.take(only)];
      if (!before) throw new Error(this.problem);
      open.saveBefore(before);
      return { waited, end: () => this.end(journal, open, before) };
    } catch (error) {
      call?.close();
      signal.throwIfAborted();
      const blind = { ...entry, changes: [], confined: false, missed: messageOf(error) };
      this.problem = blind.missed;
      const end = (): Promise<CallEntry> =>
        journal.addCall(blind).then(
          () => blind,
          () => blind,
        );
      return { waited, missed: blind.missed, end };
    }
  }

  /** Records the changes of the task's calls whose workers died. */
  async settle(journal: Journal): Promise<void> {
    for (const call of OpenCall.list(this.site.folder)) {
      if (call.isAlive || !call.belongsTo(journal.owner)) continue;
      const before = call.loadBefore();
      if (before) {
        const found = await this.compare(call, before);
        // Nobody knows when a command's worker died, and what a person has written since.
        const until = call.lastSeen + (call.note.only ? EDIT_MS : 0);
        const isLater = ({ name, after }: PathChange): boolean =>
          !isFolder(after) && (this.scanner.look(name)?.ctimeMs ?? 0) > until;
        const changes = found.changes.map(
          (change): PathChange => (isLater(change) ? { ...change, shared: true } : change),
        );
        // Its worker may only be frozen, and then still has its own word to say.
        await new Journal(journal.store, call.note.owner).addCall({ ...found, id: `${found.id} settled`, changes });
      }
      call.close();
    }
  }

  private async end(journal: Journal, call: OpenCall, before: Checkpoint): Promise<CallEntry> {
    const entry = await this.compare(call, before);
    const others = OpenCall.list(this.site.folder).filter(({ note, isAlive }) => isAlive && note.entry.id !== entry.id);
    // Of two commands that run at once, nobody can say which changed a file.
    const isAmbiguous = !call.note.only && others.some(({ note }) => !note.only);
    const changes = isAmbiguous
      ? entry.changes.map((change): PathChange => ({ ...change, shared: true }))
      : entry.changes;
    for (const other of others) other.tell(changes);
    await journal.addCall({ ...entry, changes }).then(
      () => call.close(),
      () => call.abandon(),
    );
    return { ...entry, changes };
  }

  private async compare(call: OpenCall, before: Checkpoint): Promise<CallEntry> {
    const { note } = call;
    const { entry, only } = note;
    const scanned = await this.take(only);
    const missed = scanned ? undefined : this.problem;
    // What the scan left out may still be there: its folder, or the whole workspace, may have grown too large.
    const rest = await this.scanner
      .read([...before.versions.keys()].filter((name) => !scanned?.versions.has(name)))
      .catch(() => undefined);
    if (!rest) return { ...entry, changes: [], confined: false, missed: missed ?? 'its files could not be stored' };
    if (scanned) this.scanner.pin([...rest.keys()].filter((name) => isWithin(scanned.leftOut, name)));
    const after = { ...(scanned ?? before), versions: new Map([...(scanned?.versions ?? []), ...rest]) };
    const byOthers = call.changesByOthers();
    for (const { name, after: version, shared } of byOthers) {
      if (shared || (only && !only.includes(name))) continue;
      if (version === undefined) before.versions.delete(name);
      else before.versions.set(name, version);
    }
    const doubtful = new Set(byOthers.flatMap(({ name, shared }) => (shared ? [name] : [])));
    const found = difference(before, after, note);
    const wasMovedIn = movedIn(this.scanner, before, note);
    const changes = combine(found.changes).map(
      (change): PathChange => (doubtful.has(change.name) || wasMovedIn(change) ? { ...change, shared: true } : change),
    );
    const uncovered = uncoveredBy(note, [before, after], found);
    const isWhole = !missed && !uncovered?.some(({ why }) => why !== 'rebuilt');
    return { ...entry, changes, uncovered, confined: entry.confined && isWhole, missed };
  }
}
