import { setMaxListeners } from 'node:events';
import { isOwnQueue, newOwnQueue } from './client/launch.js';
import type { Sender } from './client/signals.js';
import { typed } from './client/start.js';
import { TaskClient } from './client.js';
import { type AgentHandlers, Followers } from './followers.js';
import { loadEnv } from './settings/env.js';
import type { LimitOptions, TaskDefaults, TaskOptions } from './task/config.js';
import type { Task } from './task/view.js';
import { schemasOf } from './tools/output-schemas.js';
import { isProvider } from './tools/toolbox.js';
import { messageOf } from './util/errors.js';
import { createWorker, type TaskWorker, type WorkerOptions } from './worker.js';

export interface AgentOptions<Output = unknown> extends WorkerOptions, AgentHandlers {
  /** Settings for every task that does not give its own. */
  defaults?: TaskDefaults<Output>;
  /** Name one to pick up its open tasks after a restart. Default: a new queue, which nothing else serves. */
  queue?: string;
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
  const { queue = newOwnQueue(), env = loadEnv(), onNotice, defaults } = options;
  const outputSchemas = schemasOf(options);
  const workers = new Map<string, Promise<TaskWorker>>();
  const client: TaskClient = await TaskClient.connect({
    ...options,
    queue,
    env,
    worker: () => workers.get(queue),
    onStart: (id) => followers.follow(id, true),
  });
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  const onError = (error: unknown): void => {
    if (!closed.signal.aborted) (onNotice ?? console.error)(`task-agent: ${messageOf(error)}`);
  };

  const followers: Followers = new Followers(client, options, closed.signal, onError);

  // Only the agent's own worker closes the providers of tools, which all of its workers use.
  const shared = options.tools?.map((entry) =>
    isProvider(entry) ? { list: entry.list.bind(entry), secrets: entry.secrets, close: async () => undefined } : entry,
  );
  const ending = new Map<string, Promise<void>>();
  const serve = (name: string): Promise<TaskWorker> => {
    const worker =
      workers.get(name) ??
      Promise.resolve(ending.get(name)).then(() =>
        createWorker({
          ...options,
          tools: name === queue ? options.tools : shared,
          env,
          outputSchemas,
          queue: name,
          onTask: (id) => followers.follow(id),
        }),
      );
    workers.set(name, worker);
    return worker;
  };
  /** By queue, how many of its tasks are being resumed here. The queue's worker ends with the last of them. */
  const borrowers = new Map<string, number>();
  const giveBack = async (name: string): Promise<void> => {
    const [left, worker] = [(borrowers.get(name) ?? 1) - 1, workers.get(name)];
    if (left > 0) return void borrowers.set(name, left);
    borrowers.delete(name);
    const closing = worker?.then((one) => one.close()).catch(onError);
    if (closing) ending.set(name, closing);
    workers.delete(name);
    await closing;
    ending.delete(name);
  };
  const close = async (graceMs?: number): Promise<void> => {
    if (closed.signal.aborted) return;
    closed.abort();
    await Promise.allSettled([...workers.values()].map(async (worker) => (await worker).close(graceMs)));
    await Promise.all(ending.values());
    await client.close();
  };
  try {
    (await serve(queue)).done.catch(onError);
    if (options.queue && followers.isWanted) for (const id of await client.open()) followers.follow(id);
  } catch (error) {
    await close(0);
    throw error;
  }

  const result = async (id: string): Promise<Task> => {
    const task = await client.result(id);
    // The host has seen the last event by the time that it has the result.
    await followers.caughtUp(id);
    return task;
  };
  const start = async <Output>(goal: string, taskOptions?: TaskOptions<Output>): Promise<TaskHandle<Output>> => {
    const { id } = await client.start(goal, taskOptions);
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
      const isBorrowed = isOwnQueue(its) && its !== queue;
      if (isBorrowed) borrowers.set(its, (borrowers.get(its) ?? 0) + 1);
      try {
        const worker = isOwnQueue(its) ? await serve(its) : undefined;
        if (limits?.maxCost !== undefined) await worker?.assertPriced();
        await client.resume(id, limits);
        followers.follow(id);
        return await result(id);
      } finally {
        if (isBorrowed) await giveBack(its);
      }
    },
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}
