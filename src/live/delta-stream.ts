import { LRUCache } from 'lru-cache';
import type { Draft } from '../store/ports/replies.js';
import type { LiveText, TaskEvent } from '../task/events.js';
import type { TaskMemory } from '../task/state.js';

/** A reply that a watcher has been told of, and how much of it. */
interface Told {
  draft: Draft;
  length: number;
}

/** Turns a task's drafts, as they come and in any order, into deltas and discards for one watcher. Does no I/O. */
export class DeltaStream {
  /** Drafts with something still to tell. */
  private readonly pending: Map<string, Draft> = new Map();
  /** The last reply of each call and step, for as long as it can be withdrawn. */
  private readonly told: Map<string, Told> = new Map();
  /** Drafts that there is no more to say of. */
  private readonly closed: LRUCache<string, true> = new LRUCache({ max: 500 });
  /** For each call and step, the last event that ended a try. A draft from before it comes too late. */
  private readonly ended: LRUCache<string, number> = new LRUCache({ max: 100 });

  /** Whole replies whose step or plan has not yet said what they are. */
  private readonly finished: LRUCache<string, Draft> = new LRUCache({ max: 100 });
  /** The reply that stands as the task's answer, until the task ends with it or drops it. */
  private answer: Pick<Draft, 'call' | 'step'> | undefined;

  /** `start` is the event after which the watcher began. */
  constructor(private readonly start: number) {}

  get closedIds(): string[] {
    return [...this.closed.rkeys()];
  }

  get isMidReply(): boolean {
    return [...this.told.values()].some(({ draft }) => draft.state === 'writing');
  }

  take(draft: Draft): void {
    const known = this.pending.get(draft.id);
    const isNews = !known || (known.state === 'writing' && draft.text.length >= known.text.length);
    if (isNews && !this.closed.has(draft.id)) this.pending.set(draft.id, draft);
  }

  /** What is new for a watcher who has seen the ledger up to this memory. */
  *tell({ seq, clockStart, reason }: Pick<TaskMemory, 'seq' | 'clockStart' | 'reason'>): Generator<LiveText> {
    const due = [...this.pending.values()].filter(
      ({ after, branch }) => !reason && after <= seq && branch === clockStart,
    );
    for (const draft of due.sort((a, b) => a.at - b.at)) {
      const { call, step, state, text } = draft;
      const key = keyOf(draft);
      const last = this.told.get(key);
      const isNew = last?.draft.id !== draft.id;
      const isPast = (this.ended.get(key) ?? 0) > draft.after || (state === 'done' && draft.after < this.start);
      if (state !== 'writing' || (isNew && isPast)) this.close(draft);
      if (isNew && (isPast || state === 'withdrawn')) continue;
      // Another text for the same try means that its worker died, and that another made the call again.
      if (isNew || state === 'withdrawn') yield* this.discard((other) => keyOf(other) === key);
      if (state === 'withdrawn') continue;
      const length = isNew ? 0 : last.length;
      this.told.set(key, { draft, length: text.length });
      if (text.length > length)
        yield { kind: 'delta', call, ...(step !== undefined && { step }), text: text.slice(length) };
    }
  }

  /** Follows the task's answer from a draft to its end. `memory` has the event applied. */
  *followAnswer(memory: TaskMemory, event?: TaskEvent): Generator<LiveText> {
    const { draft, steps, answer, reason } = memory;
    const standing = draft ?? steps.find(({ reply }) => reply)?.reply;
    // The planner's reply leads to a plan or to a question.
    const isPlan = event?.kind === 'plan' || event?.kind === 'replan' || event?.kind === 'hitl';
    const key = isPlan
      ? keyOf({ call: 'plan' })
      : event?.kind === 'execute' && keyOf({ call: 'execute', step: event.step });
    const reply = key ? this.finished.get(key) : undefined;
    if (key) this.finished.delete(key);
    if (reply && (isPlan || standing)) this.answer ??= reply;

    const willBeRewritten = memory.milestone === 'met' && memory.config.outputSchema && !draft?.output;
    const isDropped = reason ? reason !== 'done' || !answer : willBeRewritten || event?.kind === 'rewound';
    if (this.answer && (!standing || isDropped)) {
      const { call, step } = this.answer;
      this.answer = undefined;
      yield { kind: 'discard', call, ...(step !== undefined && { step }) };
    }
    // A watcher that came late, or is in another process, may have seen none of it.
    if (!this.answer && draft && !draft.artifact && !reason && !willBeRewritten) {
      this.answer = { call: 'execute', step: draft.step };
      yield { kind: 'delta', call: 'execute', step: draft.step, text: draft.text };
    }
  }

  /** What an event withdraws. This comes before the event. */
  *before(event: TaskEvent): Generator<LiveText> {
    if (event.kind === 'rewound') {
      yield* this.discard(() => true);
      this.ended.clear();
    } else if (event.kind === 'steer') {
      // An answer to the goal as it was will not be delivered.
      yield* this.discard(({ call }) => call === 'final' || call === 'plan');
      for (const call of ['final', 'plan'] as const) this.ended.set(keyOf({ call }), event.seq);
    } else if (event.kind === 'final') {
      yield* this.discard(({ state }) => state === 'writing');
    } else if (event.kind === 'model' || event.kind === 'retry') {
      const key = keyOf(event);
      // Its end was lost on the way, so what the watcher has is not the reply.
      yield* this.discard((draft) => keyOf(draft) === key && draft.state === 'writing');
      const whole = this.told.get(key);
      this.finished.delete(key);
      if (whole?.length) this.finished.set(key, whole.draft);
      this.told.delete(key);
      this.ended.set(key, event.seq);
    }
  }

  private *discard(matches: (draft: Draft) => boolean): Generator<LiveText> {
    for (const [key, { draft }] of this.told) {
      if (!matches(draft)) continue;
      this.told.delete(key);
      this.close(draft);
      yield { kind: 'discard', call: draft.call, ...(draft.step !== undefined && { step: draft.step }) };
    }
  }

  private close({ id }: Draft): void {
    this.pending.delete(id);
    this.closed.set(id, true);
  }
}

function keyOf({ call, step }: Pick<Draft, 'call' | 'step'>): string {
  return `${call} ${step}`;
}
