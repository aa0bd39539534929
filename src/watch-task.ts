import { setTimeout as sleep } from 'node:timers/promises';
import type { Choice, Sender } from './client/signals.js';
import type { TaskClient } from './client.js';
import { cursorOf, formatCursor } from './history/follow.js';
import type { BatchCall } from './task/batches.js';
import { isLiveText, type LiveText, type TaskEvent } from './task/events.js';
import { apply } from './task/reducer.js';
import type { TaskMemory, TaskRequest } from './task/state.js';
import { codeOf, UsageError } from './util/errors.js';

export interface RequestContext {
  taskId: string;
  metadata: TaskMemory['metadata'];
  tenant?: string;
  /** Aborts when the request is decided elsewhere, times out or is withdrawn. */
  signal: AbortSignal;
  /** Why the last choice for this request was refused. */
  refused?: string;
  /** The calls that a `batch` request asks about. Any other has none. */
  calls(): Promise<BatchCall[]>;
}

/** Shows a request to somebody. Giving no choice leaves it open, to be decided elsewhere. If it throws, it is called again. */
export type RequestHandler = (
  request: TaskRequest,
  context: RequestContext,
) => (Choice & Sender) | undefined | Promise<(Choice & Sender) | undefined>;

export interface TaskWatcher {
  onEvent?(event: TaskEvent, memory: TaskMemory): void;
  onDelta?(text: LiveText): void;
  onRequest?: RequestHandler;
  /** A handler threw, or its decision could not be sent. The task is not harmed. */
  onError(error: unknown): void;
  signal?: AbortSignal;
}

const MAX_REFUSALS: number = 5;
const FIRST_PAUSE_MS: number = 1000;
const LONGEST_PAUSE_MS: number = 300_000;

/** Follows a task from a known state to its end, passing on its events and its requests. */
export async function watchTask(client: TaskClient, from: TaskMemory, watcher: TaskWatcher): Promise<TaskMemory> {
  const { onEvent, onDelta, onRequest, onError, signal } = watcher;
  const { id: taskId, metadata, tenant } = from;
  const shown = new Map<string, AbortController>();

  /** Tries until it works or the request closes, waiting twice as long each time. Errors that `isFinal` are thrown. */
  const persist = async <T>(
    work: () => T | Promise<T>,
    signal: AbortSignal,
    isFinal?: (error: unknown) => boolean,
  ): Promise<T> => {
    for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(LONGEST_PAUSE_MS, pauseMs * 2)) {
      try {
        return await work();
      } catch (error) {
        if (signal.aborted || isFinal?.(error)) throw error;
        onError(error);
        await sleep(pauseMs * (0.75 + Math.random() / 4), undefined, { signal });
      }
    }
  };
  const present = async (handler: RequestHandler, open: TaskRequest, signal: AbortSignal): Promise<void> => {
    const request = await persist(() => client.resolveRequest(open), signal);
    const calls = async (): Promise<BatchCall[]> => {
      const all: BatchCall[] = [];
      if (request.kind === 'batch')
        for await (const call of client.batchCalls(taskId, request.batch, request)) all.push(call);
      return all;
    };
    let refused: string | undefined;
    for (let tries = 1; !signal.aborted; tries++) {
      const choice = await persist(
        () => handler(request, { taskId, metadata, tenant, signal, refused, calls }),
        signal,
      );
      if (!choice || signal.aborted) return;
      try {
        // A person has decided, and is not asked again because of an outage.
        await persist(
          () => client.decide(taskId, { ...choice, request: request.id }),
          signal,
          (error) => codeOf(error) !== 'unavailable',
        );
        return;
      } catch (error) {
        if (error instanceof UsageError && error.code === 'conflict') return;
        if (!(error instanceof UsageError) || tries === MAX_REFUSALS) throw error;
        refused = error.message;
      }
    }
  };
  const show = (requests: TaskRequest[]): void => {
    for (const [id, dismiss] of shown) {
      if (requests.some((request) => request.id === id)) continue;
      dismiss.abort();
      shown.delete(id);
    }
    for (const request of requests) {
      if (!onRequest || shown.has(request.id)) continue;
      const dismiss = new AbortController();
      shown.set(request.id, dismiss);
      present(onRequest, request, dismiss.signal).catch((error: unknown) => dismiss.signal.aborted || onError(error));
    }
  };

  const guarded = async (handler: () => unknown): Promise<void> => {
    try {
      await handler();
    } catch (error) {
      onError(error);
    }
  };

  let memory = from;
  try {
    show(memory.requests);
    const options = { after: from.seq === 0 ? 0 : formatCursor(cursorOf(from)), follow: true, signal };
    for await (const item of onDelta ? client.stream(taskId, options) : client.events(taskId, options)) {
      if (isLiveText(item)) {
        void guarded(() => onDelta?.(item));
        continue;
      }
      memory = apply(memory, item);
      show(memory.requests);
      void guarded(() => onEvent?.(item, memory));
    }
    return memory;
  } finally {
    show([]);
  }
}
