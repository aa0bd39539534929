import { setTimeout as sleep } from 'node:timers/promises';
import type { TaskClient } from '../../client.js';
import { batchesUnderWay } from '../../task/pending-calls.js';
import type { TaskMemory } from '../../task/state.js';
import { describeCounts } from '../../wording/batches.js';

const LEAST_PAUSE_MS: number = 500;

/** Counts the calls of a batch while it is being applied. The ledger has its counts only now and then. */
export class BatchCounter {
  /** For the status line. */
  text: string | undefined;
  private batch: string | undefined;

  constructor(private readonly client: TaskClient) {}

  /** With no memory, it stops. */
  follow(memory: TaskMemory | undefined): void {
    const [batch] = memory?.status === 'processing' ? batchesUnderWay(memory) : [];
    if (batch === this.batch) return;
    [this.batch, this.text] = [batch, undefined];
    if (memory && batch) void this.poll(memory.id, batch);
  }

  private async poll(id: string, batch: string): Promise<void> {
    // Counting a large batch takes a while, and the worker may be in this process.
    for (let took = 0; ; ) {
      await sleep(Math.max(LEAST_PAUSE_MS, took * 30), undefined, { ref: false });
      if (this.batch !== batch) return;
      const start = Date.now();
      const page = await this.client.records.batch(id, batch, { limit: 0 }).catch(() => undefined);
      if (this.batch === batch) this.text = page?.counts && describeCounts(page.counts);
      took = Date.now() - start;
    }
  }
}
