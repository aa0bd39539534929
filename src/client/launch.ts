import { randomBytes } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Env } from '../settings/env.js';
import type { Store } from '../store/ports.js';
import { UsageError } from '../task/errors.js';
import { fitForLaunch, fitsALaunch, textsInProgress } from '../task/launch-size.js';
import { type Launch, OWN_QUEUE_PREFIX, RUN_VERSION, SUMMARY_MEMO, WORKFLOW_TYPE } from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import { summaryOf } from '../task/view.js';
import type { Temporal } from './temporal.js';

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

async function fitted({ artifacts }: Store, memory: TaskMemory): Promise<TaskMemory> {
  if (fitsALaunch(memory)) return memory;
  const keys = new Map<string, string>();
  for (const text of textsInProgress(memory)) keys.set(text, await artifacts.put(text));
  return fitForLaunch(memory, (text) => keys.get(text));
}

/** Starts a run from a TaskMemory. Only resuming may use an id again, and only that of a failed task. */
export async function launch({ temporal: { client }, store }: Backend, queue: string, what: Launch): Promise<void> {
  const memory = await fitted(store, what.memory);
  const { id } = memory;
  const shownId = `\`${id}\``;
  try {
    await client.workflow.start(WORKFLOW_TYPE, {
      workflowId: id,
      taskQueue: queue,
      args: [
        { goal: memory.goal.text, ...memory.config, metadata: memory.metadata },
        { ...what, memory, runVersion: RUN_VERSION },
      ],
      workflowIdReusePolicy: what.cause === 'resume' ? 'ALLOW_DUPLICATE_FAILED_ONLY' : 'REJECT_DUPLICATE',
      memo: { [SUMMARY_MEMO]: summaryOf(memory) },
      staticDetails: what.origin
        ? `Task ${shownId} has a queue of its own. If nobody is working on it, also after a Reset, run \`task-agent resume ${id}\`.`
        : `Task ${shownId} goes on whenever a worker serves its queue. \`task-agent status ${id}\` shows it.`,
    });
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    throw new UsageError(
      `The id "${id}" is in use. Choose another, or see that task with \`task-agent status ${id}\`.`,
      'conflict',
    );
  }
}
