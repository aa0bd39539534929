import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { deflate, deflateSync, inflate } from 'node:zlib';
import { UsageError } from '../util/errors.js';

/** Up to this size, handing work to another thread costs more than doing it. */
export const SMALL_BYTES: number = 200_000;

function idOf(object: Buffer): string {
  return createHash('sha1').update(object).digest('hex');
}

/**
 * Replaces a file in one move, so that another process reads the old one or the new one. `write-file-atomic` takes four
 * times as long, and on a full disk it puts half an object in place.
 */
export function replaceFile(path: string, content: string | Buffer): void {
  const scratch = `${path}.${randomBytes(6).toString('hex')}`;
  writeFileSync(scratch, content);
  renameSync(scratch, path);
}

/**
 * The contents of a workspace's files, in a git directory of our own. They are written as loose objects, and not by the
 * git program: an edit then starts no process, and there is no index or lock for a crash to leave behind. An index
 * would also know only one bit of a mode and no empty folder, and stop at a nested repository.
 */
export class Objects {
  constructor(readonly folder: string) {}

  /** Makes the directory if need be. Gives its generation, which differs whenever objects have been removed. */
  create(): string {
    if (!existsSync(join(this.folder, 'HEAD'))) this.newGeneration();
    return readFileSync(join(this.folder, 'HEAD'), 'utf8');
  }

  /** The ids of the objects that were written before a time. */
  async list(before: number): Promise<string[]> {
    const ids: string[] = [];
    for (const head of existsSync(join(this.folder, 'objects')) ? readdirSync(join(this.folder, 'objects')) : [])
      for (const rest of await readdir(join(this.folder, 'objects', head)))
        if ((statSync(this.pathOf(head + rest), { throwIfNoEntry: false })?.mtimeMs ?? before) < before)
          ids.push(head + rest);
    return ids;
  }

  async remove(ids: string[]): Promise<void> {
    this.newGeneration();
    for (const path of [join(this.folder, 'known.json'), ...ids.map((id) => this.pathOf(id))])
      await rm(path, { force: true });
    this.newGeneration();
  }

  removeAll(): void {
    for (const name of ['HEAD', 'known.json', 'pinned.json', 'objects', 'caches'])
      rmSync(join(this.folder, name), { recursive: true, force: true });
  }

  async put(type: 'blob' | 'tree', content: Buffer): Promise<string> {
    const object = Buffer.concat([Buffer.from(`${type} ${content.length}\0`), content]);
    const id = idOf(object);
    if (this.sizeOf(id) > 0) return id;
    const options = { level: 1 };
    const packed =
      object.length > SMALL_BYTES ? await promisify(deflate)(object, options) : deflateSync(object, options);
    mkdirSync(dirname(this.pathOf(id)), { recursive: true });
    replaceFile(this.pathOf(id), packed);
    return id;
  }

  async get(id: string): Promise<Buffer> {
    const object = await readFile(this.pathOf(id))
      .then(promisify(inflate))
      .catch(() => undefined);
    if (object && idOf(object) === id) return object.subarray(object.indexOf(0) + 1);
    throw new UsageError(`The checkpoints in ${this.folder} are damaged: the object ${id} cannot be read.`);
  }

  /** Compressed. Zero when it is not there. */
  sizeOf(id: string): number {
    return statSync(this.pathOf(id), { throwIfNoEntry: false })?.size ?? 0;
  }

  private newGeneration(): void {
    for (const name of ['objects', 'refs']) mkdirSync(join(this.folder, name), { recursive: true, mode: 0o700 });
    replaceFile(join(this.folder, 'HEAD'), `ref: refs/heads/${randomBytes(8).toString('hex')}\n`);
  }

  private pathOf(id: string): string {
    return join(this.folder, 'objects', id.slice(0, 2), id.slice(2));
  }
}
