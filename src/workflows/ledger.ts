import { CancellationScope, condition, setCurrentDetails, upsertMemo } from '@temporalio/workflow';
import type { TaskEvent } from '../task/events.js';
import { inBatches } from '../task/lists.js';
import { LEDGER_MEMO, SPENT_MEMO, SUMMARY_MEMO } from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import { summaryOf } from '../task/view.js';
import { renderDetails } from './details.js';

const BATCH_BYTES: number = 30_000;

/** Writes events into the workflow's history as memo updates, from where clients read them with no worker. */
export class Ledger {
  private pending: TaskEvent[] = [];
  private summary: string = '';
  private spent: number | undefined;

  constructor(private readonly memory: () => TaskMemory) {
    // A condition is looked at once the workflow has nothing else to do, so one write takes all that happened till then.
    void CancellationScope.nonCancellable(async () => {
      for (;;) {
        await condition(() => this.pending.length > 0);
        this.flush();
      }
    });
  }

  add(event: TaskEvent): void {
    this.pending.push(event);
  }

  flush(): void {
    const summary = summaryOf(this.memory());
    const text = JSON.stringify(summary);
    const changed = text !== this.summary;
    this.summary = text;
    const { spent } = this.memory();
    const news = { ...(changed && { [SUMMARY_MEMO]: summary }), ...(spent !== this.spent && { [SPENT_MEMO]: spent }) };
    this.spent = spent;
    for (const events of inBatches(this.pending, BATCH_BYTES)) {
      upsertMemo({ [LEDGER_MEMO]: events, ...news });
    }
    if (changed || this.pending.some(({ kind }) => kind === 'execute' || kind === 'steer')) {
      setCurrentDetails(renderDetails(this.memory()));
    }
    this.pending = [];
  }
}
