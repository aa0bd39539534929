import { setTimeout as sleep } from 'node:timers/promises';
import type { DraftStore } from '../store/ports/replies.js';
import type { LiveText, TaskEvent } from '../task/events.js';
import { askerOf } from '../task/pending-calls.js';
import type { TaskMemory } from '../task/state.js';
import { board } from './board.js';
import { DeltaStream } from './delta-stream.js';

const POLL_MS: number = 250;
/** The longest that an event waits for a slow store to give the text that belongs before it. */
const READ_PATIENCE_MS: number = 500;

type Update = { event: TaskEvent; memory: TaskMemory };

/** A task that only waits for people has no model call under way, and costs its watchers nothing. */
function mayBeWriting({ status, steps, requests }: TaskMemory): boolean {
  const asks = (id: number): boolean => requests.some((request) => askerOf(request)?.step === id);
  return status === 'processing' || steps.some(({ id, progress }) => progress && !asks(id));
}

/**
 * A task's updates with its live text among them, each piece after the events that led to it and before the one that
 * ends its call. `from` is the memory that the watcher starts with, where it starts at the task's present.
 */
export async function* withLiveText<U extends Update>(
  updates: AsyncIterable<U>,
  { taskId, start, from, store }: { taskId: string; start: number; from?: TaskMemory; store: DraftStore },
): AsyncGenerator<U | LiveText> {
  const deltas = new DeltaStream(start);
  let memory = from;
  let wake = (): void => undefined;
  let hasNews = false;
  const notify = (): void => {
    hasNews = true;
    wake();
  };
  const readStore = async (): Promise<void> => {
    try {
      const drafts = await store.read(taskId, deltas.closedIds);
      for (const draft of drafts) deltas.take(draft);
      if (drafts.length > 0) notify();
    } catch {
      // Live text is a courtesy. The events say all that happened.
    }
  };
  let reading: Promise<void> | undefined;
  const poll = (): void => {
    if (reading || !(deltas.isMidReply || (memory && mayBeWriting(memory)))) return;
    reading = readStore().finally(() => {
      reading = undefined;
    });
  };

  const timer = store && setInterval(poll, POLL_MS);
  const unwatch = board.watch(taskId, (draft) => {
    deltas.take(draft);
    notify();
  });
  const iterator = updates[Symbol.asyncIterator]();
  try {
    if (from) yield* deltas.followAnswer(from);
    for (poll(); ; ) {
      let arrived = false;
      const next = iterator.next();
      const onArrival = (): void => {
        arrived = true;
        wake();
      };
      next.then(onArrival, onArrival);
      while (!arrived) {
        if (!hasNews) {
          await new Promise<void>((resolve) => {
            wake = resolve;
          });
        }
        hasNews = false;
        if (memory) yield* deltas.tell(memory);
      }
      const { done, value: update } = await next;
      if (done) return;

      if (memory) yield* deltas.tell(memory);
      if (memory && update.event.kind === 'model' && deltas.isMidReply) {
        await Promise.race([readStore(), sleep(READ_PATIENCE_MS, undefined, { ref: false })]);
        yield* deltas.tell(memory);
      }
      yield* deltas.before(update.event);
      yield* deltas.followAnswer(update.memory, update.event);
      memory = update.memory;
      hasNews = true;
      yield update;
    }
  } finally {
    clearInterval(timer);
    unwatch();
    iterator.return?.().catch(() => undefined);
  }
}
