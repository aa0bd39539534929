import { randomBytes } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { toArgument } from '../migrations/older-workers.js';
import type { Env } from '../settings/env.js';
import type { Store, TaskRecord } from '../store/ports.js';
import { artifactsFor } from '../store/registry.js';
import { indexedTenant } from '../store/tenants.js';
import {
  type Cause,
  indexOf,
  type Launch,
  OWN_QUEUE_PREFIX,
  RUN_VERSION,
  SHARED_QUEUE,
  WORKFLOW_TYPE,
} from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import { memoOf } from '../task/view.js';
import type { Temporal } from '../temporal/connect.js';
import { hasIndex } from '../temporal/search-index.js';
import { fitted } from '../upgrade/fitted.js';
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

/** Starts a run from a TaskMemory. Only resuming may use an id again, and only that of a failed task. */
export async function launch(
  { temporal: { client }, store }: Backend,
  queue: string,
  what: Cause & Pick<Launch, 'memory' | 'origin'>,
): Promise<void> {
  const artifacts = artifactsFor(store, () => what.memory.id);
  const [{ memory }, isIndexed] = await Promise.all([fitted(what, artifacts), hasIndex(client)]);
  const { id, tenant } = memory;
  const shownId = `\`${id}\``;
  try {
    await client.workflow.start(WORKFLOW_TYPE, {
      workflowId: id,
      taskQueue: queue,
      args: [
        { goal: memory.goal.text, ...memory.config, metadata: memory.metadata, tenant },
        toArgument({ ...what, memory, runVersion: RUN_VERSION, indexedAs: isIndexed ? 'working' : undefined }),
      ],
      workflowIdReusePolicy: what.cause === 'resume' ? 'ALLOW_DUPLICATE_FAILED_ONLY' : 'REJECT_DUPLICATE',
      memo: memoOf(memory),
      typedSearchAttributes: isIndexed ? indexOf(memory, tenant && indexedTenant(tenant)) : undefined,
      staticDetails: what.origin
        ? `Task ${shownId} has a queue of its own. If nobody is working on it, also after a Reset, run \`task-agent resume ${id}\`.`
        : `Task ${shownId} goes on whenever a worker serves its queue. \`task-agent status ${id}\` shows it.`,
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    throw idInUse(id);
  }
}
