import { LRUCache } from 'lru-cache';
import pLimit, { type LimitFunction } from 'p-limit';
import { type Digest, digestOf } from '../documents/digest.js';
import { persist } from '../system/persist.js';
import { fileId } from './files.js';
import type { FileStore } from './ports/artifacts.js';

const CACHE = { digestChars: 16_000_000, viewBytes: 64_000_000 };
/** How long an outage is waited out for a file that nothing else has. */
const OUTAGE_MS: number = 120_000;

/** Whose work a worker is doing just now. */
export interface FileUser {
  taskId(): string;
  /** An id is only a hash, so a task gets none but its tenant's. */
  mayRead(id: string): Promise<boolean>;
}

/** A worker's files, with what prompts need of the newest in its memory. */
export class FileCache {
  /** By task and id, since each task's right to a file is tested once. */
  private readonly digests: LRUCache<string, Digest> = new LRUCache({
    maxSize: CACHE.digestChars,
    sizeCalculation: ({ text = '' }) => text.length + 500,
  });
  private readonly views: LRUCache<string, Buffer> = new LRUCache({
    maxSize: CACHE.viewBytes,
    sizeCalculation: ({ length }) => length + 1,
  });
  /** Each holds a file in memory. */
  private readonly inTurn: LimitFunction = pLimit(2);

  constructor(
    private readonly store: FileStore,
    private readonly user: FileUser,
  ) {}

  /** Stores the bytes as the present task's, and gives their id. The work behind them is paid for, so it waits for the store. */
  async put(data: Uint8Array): Promise<string> {
    const id = await fileId(data);
    await persist(OUTAGE_MS, () => this.store.keep(this.user.taskId(), id, data));
    return id;
  }

  async get(id: string): Promise<Buffer | undefined> {
    return (await this.user.mayRead(id)) ? this.store.get(id) : undefined;
  }

  /** A tool's file is first read here, so that the call is on record without waiting for that. */
  async digest(id: string): Promise<Digest | undefined> {
    const key = `${this.user.taskId()} ${id}`;
    const known = this.digests.get(key);
    if (known || !(await this.user.mayRead(id))) return known;
    const digest = (await this.store.digestOf(id)) ?? (await this.inTurn(() => this.digestAnew(id)));
    this.digests.set(key, digest);
    return digest;
  }

  /** For a file whose digest has been given. */
  async view(id: string): Promise<Buffer> {
    const data = this.views.get(id) ?? (await this.store.viewOf(id));
    if (!data) throw new Error(`File ${id} has just been removed from the store.`);
    this.views.set(id, data);
    return data;
  }

  private async digestAnew(id: string): Promise<Digest | undefined> {
    const data = await this.store.get(id);
    const digested = data && (await digestOf(data));
    if (digested) await this.store.setDigest(id, digested);
    return digested?.digest;
  }
}
