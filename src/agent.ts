import { setMaxListeners } from 'node:events';
import { isOwnQueue, newOwnQueue } from './client/launch.js';
import type { Sender } from './client/signals.js';
import { typed } from './client/start.js';
import { TaskClient } from './client.js';
import { loadEnv } from './settings/env.js';
import type { LimitOptions, TaskOptions } from './task/config.js';
import { messageOf } from './task/errors.js';
import type { LiveText, TaskEvent } from './task/events.js';
import type { TaskMemory } from './task/state.js';
import type { Task } from './task/view.js';
import { schemasOf } from './tools/output-schemas.js';
import { type RequestHandler, watchTask } from './watch-task.js';
import { createWorker, type TaskWorker, type WorkerOptions } from './worker.js';

const REMEMBERED_ENDINGS: number = 50;

export interface AgentOptions<Output = unknown> extends WorkerOptions {
  /** Settings for every task that does not give its own. */
  defaults?: Omit<TaskOptions<Output>, 'id' | 'follows'>;
  /** Name one to pick up its open tasks after a restart. Default: a new queue, which nothing else serves. */
  queue?: string;
  /** Each event of each task on the queue, once. */
  onEvent?(event: TaskEvent & { taskId: string }): void;
  /** The text of steps and answers as the model writes it, and a `discard` when a reply so far is withdrawn. */
  onDelta?(text: LiveText & { taskId: string }): void;
  /** Each open request, also those that were open before this process started. If it throws, it is called again. */
  onRequest?: RequestHandler;
}

export interface TaskHandle<Output = unknown> {
  id: string;
  status(): Promise<Task<Output>>;
  /** Waits for the end, however the task ends. */
  result(): Promise<Task<Output>>;
}

/** A client and a worker of one queue, in one process. `Default` is the output of its default schema. */
export interface Agent<Default = unknown> extends AsyncDisposable {
  /** Starts a task, and returns at once. */
  start<Output = Default>(goal: string, options?: TaskOptions<Output>): Promise<TaskHandle<Output>>;
  /** Starts a task, and waits for its end. A task that fails is a result too: look at `status`. */
  run<Output = Default>(goal: string, options?: TaskOptions<Output>): Promise<Task<Output>>;
  /** Lifts a pause, or continues a task that was interrupted or failed, and waits for its end. */
  resume(id: string, options?: LimitOptions & Sender): Promise<Task>;
  /** For everything else: reading, deciding, steering and going back. */
  client: TaskClient;
  /** Stops working. Open tasks stay open. */
  close(graceMs?: number): Promise<void>;
}

export function createAgent<Output = unknown>(options?: AgentOptions<Output>): Promise<Agent<Output>>;
export async function createAgent(options: AgentOptions = {}): Promise<Agent> {
  const { queue = newOwnQueue(), env = loadEnv(), onEvent, onDelta, onRequest, onNotice, defaults } = options;
  const outputSchemas = schemasOf(options);
  const isWatched = Boolean(onEvent || onDelta || onRequest);
  const workers = new Map<string, Promise<TaskWorker>>();
  const client = await TaskClient.connect({ ...options, queue, env, worker: () => workers.get(queue) });
  const startedAt = new Date().toISOString();
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  const followed = new Map<string, Promise<void>>();
  /** Where recent tasks ended, to go on from there if one is rewound or resumed. */
  const endings = new Map<string, TaskMemory>();
  const onError = (error: unknown): void => {
    if (!closed.signal.aborted) (onNotice ?? console.error)(`task-agent: ${messageOf(error)}`);
  };

  /** Passes a task's events and requests to the host: a new task's from its start, an older one's from now. */
  const follow = (taskId: string, isNew: boolean = false): Promise<void> | undefined => {
    if (!isWatched || followed.has(taskId) || closed.signal.aborted) return followed.get(taskId);
    const following = client
      .inspect(taskId)
      .then(({ memory, initial }) => {
        const justBegun = isNew || (memory.createdAt >= startedAt && memory.stepCount === 0 && !memory.reason);
        const watcher = { onRequest, onError, signal: closed.signal };
        return watchTask(client, endings.get(taskId) ?? (justBegun ? initial : memory), {
          ...watcher,
          onEvent: (event) => onEvent?.({ ...event, taskId }),
          onDelta: onDelta && ((text) => onDelta({ ...text, taskId })),
        });
      })
      .then((last) => {
        endings.delete(taskId);
        endings.set(taskId, last);
        for (const id of [...endings.keys()].slice(0, -REMEMBERED_ENDINGS)) endings.delete(id);
      })
      .catch(onError)
      .finally(() => followed.delete(taskId));
    followed.set(taskId, following);
    return following;
  };

  const serve = (name: string): Promise<TaskWorker> => {
    const worker =
      workers.get(name) ??
      createWorker({ ...options, env, outputSchemas, queue: name, onTask: (id) => void follow(id) });
    workers.set(name, worker);
    return worker;
  };
  const close = async (graceMs?: number): Promise<void> => {
    if (closed.signal.aborted) return;
    closed.abort();
    await Promise.allSettled([...workers.values()].map(async (worker) => (await worker).close(graceMs)));
    await client.close();
  };
  try {
    (await serve(queue)).done.catch(onError);
    if (options.queue && isWatched) for (const id of await client.open()) void follow(id);
  } catch (error) {
    await close(0);
    throw error;
  }

  const result = async (id: string): Promise<Task> => {
    const task = await client.result(id);
    // The host has seen the last event by the time that it has the result.
    await followed.get(id);
    return task;
  };
  const start = async <Output>(goal: string, taskOptions?: TaskOptions<Output>): Promise<TaskHandle<Output>> => {
    const { id } = await client.start(goal, taskOptions);
    void follow(id, true);
    // `Output` is that of the default schema, unless the task has one of its own.
    const schema = (taskOptions?.outputSchema ?? defaults?.outputSchema) as TaskOptions<Output>['outputSchema'];
    return {
      id,
      status: async () => typed(await client.status(id), schema),
      result: async () => typed(await result(id), schema),
    };
  };
  return {
    client,
    start,
    run: async (goal, taskOptions) => (await start(goal, taskOptions)).result(),
    async resume(id, limits) {
      const { queue: its } = await client.inspect(id);
      const worker = isOwnQueue(its) ? await serve(its) : undefined;
      if (limits?.maxCost !== undefined) await worker?.assertPriced();
      await client.resume(id, limits);
      void follow(id);
      return result(id);
    },
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}
