import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { FileCache } from '../store/file-cache.js';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import type { Store } from '../store/ports/store.js';
import { artifactsFor } from '../store/registry.js';
import { TextCache } from '../store/text-cache.js';
import { execution } from './execution.js';

const KNOWN_RUNS: number = 10_000;

/** Keeps a worker's store told of which task, and so which tenant, each thing in it belongs to. */
export class Ownership {
  /** What is put through these is noted as the current activity's task's. */
  readonly artifacts: ArtifactStore;
  readonly cache: TextCache;
  readonly files: FileCache;
  private readonly enrolled: LRUCache<string, true> = new LRUCache({ max: KNOWN_RUNS });

  constructor(private readonly store: Store) {
    this.artifacts = artifactsFor(store, () => execution().taskId);
    this.cache = new TextCache(this.artifacts, () => execution().runId);
    this.files = new FileCache(store.files, { taskId: () => execution().taskId, mayRead: (id) => this.isOwn(id) });
  }

  /** Records the current activity's task, once for each run. No call waits for that, and the next one tries again. */
  enrol(): void {
    const { taskId, runId, tenant, family } = execution();
    if (this.enrolled.has(runId)) return;
    this.enrolled.set(runId, true);
    const record = {
      taskId,
      family,
      tenant,
      namespace: Context.current().info.namespace,
      at: new Date().toISOString(),
    };
    this.store.tasks.register(record).catch(() => this.enrolled.delete(runId));
  }

  /** The artifacts that a model may read. */
  readable(all: Pick<ArtifactStore, 'get'>): Pick<ArtifactStore, 'get'> {
    return { get: async (id) => (this.cache.holds(id) || (await this.isOwn(id)) ? all.get(id) : undefined) };
  }

  /** Whether another task is of the present one's tenant. */
  async isOwnTask(taskId: string): Promise<boolean> {
    const own = execution();
    return (
      taskId === own.taskId || (await this.store.tasks.find({ taskId })).some(({ tenant }) => tenant === own.tenant)
    );
  }

  /** An id is only a hash, so a task gets none but its tenant's. */
  private async isOwn(id: string): Promise<boolean> {
    const { taskId, tenant } = execution();
    const { tasks } = this.store;
    return tenant === undefined || (await tasks.isUsedBy(id, { taskId })) || tasks.isUsedBy(id, { tenant });
  }
}
