import type { Choice, Sender } from './client/signals.js';
import type { TaskClient } from './client.js';
import { UsageError } from './task/errors.js';
import type { TaskEvent } from './task/events.js';
import { apply } from './task/memory.js';
import type { TaskMemory, TaskRequest } from './task/state.js';

export interface RequestContext {
  taskId: string;
  metadata: TaskMemory['metadata'];
  /** Aborts when the request is decided elsewhere, times out or is withdrawn. */
  signal: AbortSignal;
  /** Why the last choice for this request was refused. */
  refused?: string;
}

/** Shows a request to somebody. Giving no choice leaves it open, to be decided elsewhere. */
export type RequestHandler = (
  request: TaskRequest,
  context: RequestContext,
) => (Choice & Sender) | undefined | Promise<(Choice & Sender) | undefined>;

export interface Attendant {
  onEvent?(event: TaskEvent, memory: TaskMemory): void;
  onRequest?: RequestHandler;
  /** A handler threw, or its decision could not be sent. The task is not harmed. */
  onError(error: unknown): void;
  signal?: AbortSignal;
}

const MAX_REFUSALS: number = 5;

/** Follows a task from a known state to its end, passing on its events and its requests. */
export async function attend(client: TaskClient, from: TaskMemory, attendant: Attendant): Promise<TaskMemory> {
  const { onEvent, onRequest, onError, signal } = attendant;
  const { id: taskId, metadata } = from;
  const shown = new Map<string, AbortController>();

  const present = async (handler: RequestHandler, open: TaskRequest, signal: AbortSignal): Promise<void> => {
    const request = await client.wholeRequest(open);
    let refused: string | undefined;
    for (let tries = 1; !signal.aborted; tries++) {
      const choice = await handler(request, { taskId, metadata, signal, refused });
      if (!choice || signal.aborted) return;
      try {
        await client.decide(taskId, { ...choice, request: request.id });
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

  let memory = from;
  try {
    show(memory.requests);
    const after = from.seq === 0 ? 0 : `${from.seq}-${Date.parse(from.updatedAt)}`;
    for await (const event of client.events(taskId, { after, follow: true, signal })) {
      memory = apply(memory, event);
      show(memory.requests);
      try {
        Promise.resolve(onEvent?.(event, memory)).catch(onError);
      } catch (error) {
        onError(error);
      }
    }
    return memory;
  } finally {
    show([]);
  }
}
