import {
  CancellationScope,
  condition,
  setCurrentDetails,
  upsertMemo,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import type { TaskEvent } from '../task/events.js';
import { INDEX, LEDGER_MEMO, SPENT_MEMO, SUMMARY_MEMO } from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import { indexedStateOf, memoOf, summaryOf } from '../task/view.js';
import { inBatches } from '../util/lists.js';
import { renderDetails } from '../wording/details.js';
import type { References } from './references.js';

/** Temporal Cloud takes a memo of 40 KB, and the list's summary may need 16 of them. */
const BATCH_KB: number = 22;

const MOST_KB: Partial<Record<TaskEvent['kind'], number>> = {
  steer: 16,
  revoked: 16,
  event: 18,
  wait: 1,
  rewound: 22,
  forked: 12,
  final: 16,
  check: 5,
  tool: 2.5,
  execute: 2,
  retry: 2,
  warning: 2,
  step: 1.3,
  call: 0.8,
  look: 1.5,
  files: 1,
  totals: 8,
  subtasks: 6,
};

/**
 * The most KB that an event of a kind can have, now that its large texts are references. Going by the kind, the number of
 * writes never depends on any text, so wording can change without a new run version.
 */
function mostKb(event: TaskEvent): number {
  const files = event.kind === 'tool' || event.kind === 'files' ? (event.files?.length ?? 0) : 0;
  return mostKbOfTexts(event) + 0.4 * files;
}

function mostKbOfTexts(event: TaskEvent): number {
  if (event.kind === 'plan' || event.kind === 'replan') return 1 + 0.8 * event.steps.length;
  if (event.kind === 'turn') return event.calls.reduce((kb, { problem }) => kb + (problem ? 1.7 : 1.1), 0.7);
  if (event.kind === 'batch') return event.phase === 'sent' ? 0.2 : 12;
  if (event.kind === 'unsettled') return 0.8 * event.calls.length;
  if (
    event.kind === 'hitl' &&
    (event.phase === 'opened' ? event.request.kind === 'batch' : 'except' in event || 'again' in event)
  )
    return 16;
  if (event.kind === 'corrected') return 0.8 * event.calls.length;
  // An old result, or an event's data, comes inside a text of the workflow's own, which history does not have yet.
  if (event.kind === 'tool' && (event.old || event.awaitedEvent)) return 18;
  if (event.kind === 'call' && event.command) return 4;
  if (event.kind === 'tool' && event.changedFiles) return 3.2;
  if (event.kind === 'hitl')
    return event.phase === 'opened' ? 3 : 'verdict' in event && /edit|answer/.test(event.verdict) ? 16 : 1;
  return MOST_KB[event.kind] ?? 0;
}

/** A plan that is made beside a check leaves only its bill, which can wait until the check has ruled. */
function needsAWrite(event: TaskEvent): boolean {
  return event.kind !== 'model' || event.call !== 'plan';
}

/** Writes events into the workflow's history as memo updates, from where clients read them with no worker. */
export class Ledger {
  private pending: TaskEvent[] = [];
  private summary: string = '';
  private spent: number | undefined;

  /** `indexedAs` is the task's state in the search index, if it is in there. */
  constructor(
    private readonly run: { memory: TaskMemory; references: References },
    public indexedAs: string | undefined,
  ) {
    // A condition is looked at once the workflow has nothing else to do, so one write takes all that happened till then.
    void CancellationScope.nonCancellable(async () => {
      for (;;) {
        await condition(() => this.pending.some(needsAWrite));
        this.flush();
      }
    });
  }

  add(event: TaskEvent): void {
    this.pending.push(event);
  }

  flush(): void {
    const { memory, references } = this.run;
    const summary = summaryOf(memory);
    const changed = JSON.stringify(summary) !== this.summary;
    const spent = memory.spent && memory.spent - (memory.subtasks?.spent ?? 0);
    const news = {
      ...(this.summary === '' && memoOf(memory)),
      ...(changed && { [SUMMARY_MEMO]: summary }),
      ...(spent !== this.spent && { [SPENT_MEMO]: spent }),
    };
    [this.summary, this.spent] = [JSON.stringify(summary), spent];
    for (const [index, events] of inBatches(this.pending, BATCH_KB, mostKb).entries()) {
      upsertMemo({ [LEDGER_MEMO]: references.pack(events), ...(index === 0 && news) });
    }
    const state = indexedStateOf(summary);
    if (this.indexedAs !== undefined && this.indexedAs !== state && !memory.reason) {
      upsertSearchAttributes([{ key: INDEX.state, value: state }]);
      this.indexedAs = state;
    }
    if (changed || this.pending.some(({ kind }) => kind === 'execute' || kind === 'steer'))
      setCurrentDetails(renderDetails(memory));
    this.pending = [];
  }
}
