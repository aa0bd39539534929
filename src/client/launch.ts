import { randomBytes } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { UsageError } from '../task/errors.js';
import { type Launch, OWN_QUEUE_PREFIX, SUMMARY_MEMO, WORKFLOW_TYPE } from '../task/protocol.js';
import { summaryOf } from '../task/view.js';
import type { Temporal } from './temporal.js';

export function newTaskId(): string {
  return `task-${randomBytes(5).toString('hex')}`;
}

export function newOwnQueue(): string {
  return OWN_QUEUE_PREFIX + randomBytes(8).toString('hex');
}

export function isOwnQueue(queue: string): boolean {
  return queue.startsWith(OWN_QUEUE_PREFIX);
}

/** Starts a run from a TaskMemory. Only resuming may use an id again, and only that of a failed task. */
export async function launch({ client }: Temporal, queue: string, what: Launch): Promise<void> {
  const { memory } = what;
  const { id } = memory;
  const shownId = `\`${id}\``;
  try {
    await client.workflow.start(WORKFLOW_TYPE, {
      workflowId: id,
      taskQueue: queue,
      args: [{ goal: memory.goal.text, ...memory.config, metadata: memory.metadata }, what],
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
