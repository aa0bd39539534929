import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { unlessAborted } from '../util/abort.js';
import { artifactId } from './artifacts.js';
import type { ArtifactStore } from './ports/artifacts.js';

const CACHE_CHARS: number = 16_000_000;
const KNOWN_IDS: number = 5000;
/** Where the work can do without the store, one that is slow is not waited for, and one that fails is left alone a while. */
const PATIENCE_MS: number = 1000;
const PAUSE_MS: number = 10_000;
/** How long an outage is waited out for a text that nothing else has. */
const OUTAGE_MS: number = 120_000;

/** A worker's artifacts, with the newest in its memory. A text never changes, so none there can be stale. */
export class TextCache implements ArtifactStore {
  private readonly texts: LRUCache<string, string> = new LRUCache({
    maxSize: CACHE_CHARS,
    sizeCalculation: (text) => text.length + 1,
  });
  /** By user and id, whether the store took a text that the user handed over. */
  private readonly handed: LRUCache<string, boolean> = new LRUCache({ max: KNOWN_IDS });
  private failedAt: number = 0;
  private downSince: number | undefined;

  /** The store notes who uses a text, so it must get it once from each `user`. */
  constructor(
    private readonly store: ArtifactStore,
    private readonly user: () => string = () => '',
  ) {}

  async get(id: string, maxBytes?: number): Promise<string | undefined> {
    const text = this.texts.get(id) ?? (await this.store.get(id, maxBytes));
    if (text !== undefined) this.remember(id, text);
    return text;
  }

  async put(text: string): Promise<string> {
    const id = await this.store.put(text);
    this.downSince = undefined;
    this.remember(id, text);
    return id;
  }

  /** Like `put`, but it tries again until an outage has lasted two minutes. */
  async putPatiently(text: string): Promise<string> {
    for (let pauseMs = 100; ; pauseMs = Math.min(2000, pauseMs * 2)) {
      try {
        return await this.put(text);
      } catch (error) {
        this.downSince ??= Date.now();
        if (Date.now() - this.downSince > OUTAGE_MS) throw error;
        await sleep(pauseMs, undefined, { ref: false });
      }
    }
  }

  /** Like `put`, but when the store is down, this worker alone has the text. */
  putOrHold(text: string): Promise<string> {
    return this.put(text).catch(() => {
      const id = artifactId(text);
      this.remember(id, text);
      this.handed.set(this.keyOf(id), false);
      return id;
    });
  }

  /** Like `get`, but a store that is down has nothing. */
  async tryGet(id: string, maxBytes?: number): Promise<string | undefined> {
    return this.texts.get(id) ?? this.ifUp(() => this.get(id, maxBytes));
  }

  /** Like `putOrHold`, but once for each text, and without waiting for a slow store. True if the store has it. */
  async tryPut(text: string, id: string = artifactId(text)): Promise<boolean> {
    this.remember(id, text);
    const key = this.keyOf(id);
    const isStored = this.handed.get(key) || (await this.ifUp(() => this.store.put(text))) !== undefined;
    this.handed.set(key, isStored);
    return isStored;
  }

  /** Whether the present user has handed it this text, stored or not. */
  holds(id: string): boolean {
    return this.handed.has(this.keyOf(id));
  }

  /** For a text that may have been deleted from the store. */
  forget(id: string): void {
    this.texts.delete(id);
  }

  remember(id: string, text: string): void {
    this.texts.set(id, text);
  }

  private keyOf(id: string): string {
    return `${this.user()} ${id}`;
  }

  private async ifUp<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (Date.now() - this.failedAt < PAUSE_MS) return undefined;
    try {
      return await unlessAborted(work(), AbortSignal.timeout(PATIENCE_MS));
    } catch {
      this.failedAt = Date.now();
      return undefined;
    }
  }
}
