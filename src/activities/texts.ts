import { Context } from '@temporalio/activity';
import { artifactId } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports.js';
import { pack, referencesIn, textsIn, unpack } from '../task/references.js';
import { execution, unlessAborted } from './heartbeat.js';

const CACHE_CHARS: number = 16_000_000;
/** The store only saves reading history here, so one that is slow is not waited for, and one that fails is left alone a while. */
const STORE_PATIENCE_MS: number = 1000;
const STORE_PAUSE_MS: number = 10_000;

/** The worker's side of references: it finds a text by its key in its cache, in the store, or else in the task's history. */
export class Texts {
  private readonly cache: Map<string, string> = new Map();
  private cached: number = 0;
  private storeFailedAt: number = 0;

  constructor(private readonly artifacts: ArtifactStore) {}

  /** An activity's input with its texts in place. */
  async receive(payload: unknown): Promise<unknown> {
    const references = referencesIn(payload);
    if (references.size === 0) return payload;
    for (const [key, text] of references) if (text !== undefined) void this.keep(key, text);
    const found = await this.find([...references.keys()].filter((key) => references.get(key) === undefined));
    return unpack(payload, (key) => references.get(key) ?? found.get(key));
  }

  /** An activity's result with a key beside each large text, by which later payloads can name it. */
  async send(result: unknown): Promise<unknown> {
    const texts = new Map<string, string>();
    const payload = pack(result, (text) => {
      const key = artifactId(text);
      return { key, isNew: texts.size < texts.set(key, text).size };
    });
    await Promise.all([...texts].map(([key, text]) => this.keep(key, text)));
    return payload;
  }

  /** Those of the texts that can be found. */
  async find(keys: string[]): Promise<Map<string, string>> {
    const found = new Map<string, string>();
    const lookUp = async (key: string): Promise<void> => {
      const text = this.cache.get(key) ?? (await this.fromStore(() => this.artifacts.get(key)));
      if (text !== undefined) found.set(key, text);
    };
    await Promise.all(keys.map(lookUp));

    const { taskId, runId: current } = execution();
    for (let runId = current; runId && keys.some((key) => !found.has(key)); ) {
      const { events } = await Context.current().client.workflow.getHandle(taskId, runId).fetchHistory();
      for (const [key, text] of events?.flatMap(textsIn) ?? []) if (keys.includes(key)) found.set(key, text);
      runId = events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId ?? '';
    }
    for (const [key, text] of found) this.remember(key, text);
    return found;
  }

  private async keep(key: string, text: string): Promise<void> {
    const isKnown = this.cache.has(key);
    this.remember(key, text);
    if (!isKnown) await this.fromStore(() => this.artifacts.put(text));
  }

  private remember(key: string, text: string): void {
    if (!this.cache.delete(key)) this.cached += text.length;
    this.cache.set(key, text);
    for (const [oldest, { length }] of this.cache) {
      if (this.cached <= CACHE_CHARS) break;
      this.cache.delete(oldest);
      this.cached -= length;
    }
  }

  private async fromStore<T>(work: () => Promise<T>): Promise<T | undefined> {
    if (Date.now() - this.storeFailedAt < STORE_PAUSE_MS) return undefined;
    try {
      return await unlessAborted(work(), AbortSignal.timeout(STORE_PATIENCE_MS));
    } catch {
      this.storeFailedAt = Date.now();
      return undefined;
    }
  }
}
