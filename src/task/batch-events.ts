import { type BatchCounts, type BatchProgress, type BatchRecord, isShort, UNASKED } from './batches.js';
import type { CallTotal } from './calls.js';
import type { Decision, EventOf } from './events.js';
import { inState, whyDeclined, withCall } from './pending-calls.js';
import { withCount } from './record.js';
import type { TaskMemory, TaskRequest } from './state.js';

/*
 * A batch's life, as the reducer sees it. It is the call of the script that proposed it, until that has its result:
 *
 *   proposed -> (asking) -> sent <-> applied -> (asking again) -> closed
 */

const MAX_BATCHES: number = 100;

function withCounts(memory: TaskMemory, step: number, counts: BatchCounts): TaskMemory {
  const record: BatchRecord = { ...counts, step };
  const known = memory.batches ?? [];
  const all = known.some(({ id }) => id === counts.id)
    ? known.map((one) => (one.id === counts.id ? record : one))
    : [...known, record];
  // One that fell short is the last to be forgotten. The totals have the calls of all.
  const forgotten = all.length > MAX_BATCHES ? (all.slice(0, -16).find((one) => !isShort(one)) ?? all[0]) : undefined;
  return { ...memory, batches: all.filter((one) => one !== forgotten) };
}

function withProgress(
  memory: TaskMemory,
  step: number,
  id: string,
  state: 'ready' | 'running',
  change: Partial<BatchProgress>,
): TaskMemory {
  return withCall(memory, step, id, (call) =>
    call.kind === 'batch' ? inState({ ...call, batch: { ...call.batch, ...change } }, { state }) : call,
  );
}

/** Adds calls that have no event of their own to the task's totals. */
export function applyTotals(memory: TaskMemory, totals: CallTotal[]): TaskMemory {
  return {
    ...memory,
    record: totals.reduce((record, { tool, outcome, count }) => withCount(record, tool, outcome, count), memory.record),
  };
}

export function applyBatch(memory: TaskMemory, event: EventOf<'batch'>): TaskMemory {
  const { step, call: id } = event;
  switch (event.phase) {
    case 'proposed': {
      const { counts, said, toAsk, ofSubtasks, at } = event;
      const batch = {
        id: counts.id,
        total: counts.total,
        said,
        ofSubtasks,
        toAsk,
        decision: { review: 1, token: UNASKED, at },
        next: 1,
        failures: 0,
      };
      return withCall(withCounts(memory, step, counts), step, id, (call) =>
        inState({ ...call, kind: 'batch', effect: 'once', batch }, { state: 'ready' }),
      );
    }
    case 'sent': {
      const { position, reserved = 0 } = memory.effects;
      const effects = { ...memory.effects, position: position + event.places, reserved: reserved + event.places };
      return withProgress({ ...memory, effects }, step, id, 'running', {});
    }
    case 'applied': {
      const { counts, progress = {} } = event;
      return withProgress(counts ? withCounts(memory, step, counts) : memory, step, id, 'ready', progress);
    }
    case 'closed':
      return withProgress(withCounts(memory, step, event.counts), step, id, 'ready', {
        isThrough: true,
        toAsk: undefined,
      });
  }
}

export function applyBatchDecision(
  memory: TaskMemory,
  { id, step, call: callId, review }: TaskRequest & { kind: 'batch' },
  event: Decision & { at: string },
): TaskMemory {
  const { verdict, except, again, selectionArtifact, by, at } = event;
  if (verdict === 'withdrawn') return withProgress(memory, step, callId, 'ready', {});
  // A Reset can have one request decided twice.
  const decision = { review, token: `${id} ${at}`, by, at, except, again, selectionArtifact };
  const declined = verdict === 'approve' ? undefined : whyDeclined(event);
  const decided = withProgress(memory, step, callId, 'ready', {
    decision,
    declined,
    isUnanswered: verdict === 'timeout' || undefined,
    toAsk: undefined,
    next: 1,
    failures: 0,
    isThrough: undefined,
  });
  return withCall(decided, step, callId, (call) => ({ ...call, by, guidance: memory.guidance.length }));
}
