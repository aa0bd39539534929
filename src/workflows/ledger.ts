import {
  CancellationScope,
  condition,
  setCurrentDetails,
  upsertMemo,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import type { TaskEvent } from '../task/events.js';
import { INDEX, LEDGER_FIELD, SUMMARY_MEMO } from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import { indexedStateOf, memoOf, summaryOf, type TaskProgress } from '../task/view.js';
import { chunkBySize } from '../util/lists.js';
import { renderDetails } from '../wording/details.js';
import type { References } from './references.js';

/** Temporal Cloud takes a memo of 40 KB, and the list's summary may need 16 of them. */
const WRITE_KB: number = 22;

/** While only the count of steps changes, a list may lag by the steps that begin within this time of its last update. */
const LIST_LAG_MS: number = 10_000;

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

/**
 * Writes events into the workflow's history, from where clients read them with no worker. They go with the input of an
 * activity that is being sent anyway. The rest go in a memo update, which costs the server an update of its listing too.
 */
export class Ledger {
  private pending: TaskEvent[] = [];
  private hasNews: boolean = false;
  private hasNewDetails: boolean = true;
  /** The summary that lists have, and since when. */
  private listed: { summary: TaskProgress; at: number } | undefined;

  /** `indexedAs` is the task's state in the search index, if it is in there. A run that `hasMemo` was started with one. */
  constructor(
    private readonly run: { memory: TaskMemory; references: References },
    public indexedAs: string | undefined,
    hasMemo: boolean,
  ) {
    this.listed = hasMemo ? { summary: summaryOf(run.memory), at: Date.now() } : undefined;
    // A condition is looked at once the workflow has nothing else to do, so one write takes all that happened till then.
    void CancellationScope.nonCancellable(async () => {
      for (;;) {
        await condition(() => this.hasNews);
        this.flush();
      }
    });
  }

  add(event: TaskEvent): void {
    this.pending.push(event);
    this.hasNews ||= needsAWrite(event);
    this.hasNewDetails ||= ['step', 'execute', 'steer'].includes(event.kind);
  }

  /** The oldest events that are not written yet, for an activity that is sure to reach history. */
  take(): TaskEvent[] | undefined {
    const [first] = chunkBySize(this.pending, WRITE_KB, mostKb);
    this.pending = this.pending.slice(first?.length);
    return first && this.run.references.pack(first);
  }

  flush(): void {
    const { memory, references } = this.run;
    const summary = summaryOf(memory);
    const { listed } = this;
    const isListed = (stepCount: number): boolean =>
      JSON.stringify({ ...summary, stepCount }) === JSON.stringify(listed?.summary);
    const mayLag = listed && this.pending.length === 0 && Date.now() - listed.at < LIST_LAG_MS;
    const isOutdated = !isListed(mayLag ? listed.summary.stepCount : summary.stepCount);
    const news = isOutdated ? (listed ? { [SUMMARY_MEMO]: summary } : memoOf(memory)) : undefined;
    const writes = chunkBySize(this.pending, WRITE_KB, mostKb);
    for (const [index, events] of writes.entries())
      upsertMemo({ [LEDGER_FIELD]: references.pack(events), ...(index === 0 && news) });
    if (news && writes.length === 0) upsertMemo(news);
    if (news) this.listed = { summary, at: Date.now() };

    const state = indexedStateOf(summary);
    if (this.indexedAs !== undefined && this.indexedAs !== state && !memory.reason) {
      upsertSearchAttributes([{ key: INDEX.state, value: state }]);
      this.indexedAs = state;
    }
    if (news || this.hasNewDetails) setCurrentDetails(renderDetails(memory));
    [this.pending, this.hasNews, this.hasNewDetails] = [[], false, false];
  }
}
