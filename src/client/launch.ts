import { randomBytes } from 'node:crypto';
import type { Env } from '../settings/env.js';
import { startRun } from '../start-run.js';
import type { Store } from '../store/ports/store.js';
import type { TaskRecord } from '../store/ports/tasks.js';
import { OWN_QUEUE_PREFIX, SHARED_QUEUE } from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import type { Temporal } from '../temporal/connect.js';
import { UsageError } from '../util/errors.js';
import type { JsonObject } from '../util/json.js';

/** Where tasks are kept. */
export interface Backend {
  temporal: Temporal;
  store: Store;
  env: Env;
}

export function newTaskId(): string {
  return `task-${randomBytes(5).toString('hex')}`;
}

/** Two commands or agents with different tools or keys must never take each other's work. */
export function newOwnQueue(): string {
  return OWN_QUEUE_PREFIX + randomBytes(8).toString('hex');
}

export function isOwnQueue(queue: string): boolean {
  return queue.startsWith(OWN_QUEUE_PREFIX);
}

/** The queue on which a task that goes on from another has the same tools. `served` is this process's own. */
export function queueAfter({ queue, origin }: { queue: string; origin?: JsonObject }, served?: string): string {
  if (!isOwnQueue(queue)) return queue;
  return origin ? newOwnQueue() : (served ?? queue);
}

/** What to run so that somebody works on the task. */
export function howToGetAWorker(id: string, { queue, origin }: { queue: string; origin?: JsonObject }): string {
  if (origin) return `Run: task-agent resume ${id}`;
  if (isOwnQueue(queue)) return `The program that started it can go on with agent.resume('${id}').`;
  return queue === SHARED_QUEUE
    ? 'Run: task-agent worker'
    : `Start a worker of the queue "${queue}", such as: task-agent worker --queue ${queue}`;
}

export function idInUse(id: string): UsageError {
  return new UsageError(
    `The id "${id}" is in use. Choose another, or see that task with \`task-agent status ${id}\`.`,
    'conflict',
  );
}

export function registryEntryOf(
  { target: { namespace } }: Temporal,
  { id, tenant, effects, updatedAt }: TaskMemory,
): TaskRecord {
  return { taskId: id, family: effects.seed, tenant, namespace, at: updatedAt };
}

export async function launch(
  { temporal, store }: Backend,
  queue: string,
  what: Parameters<typeof startRun>[3],
): Promise<void> {
  if (!(await startRun(temporal, store, queue, what))) throw idInUse(what.memory.id);
}
