import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { toArgument } from './migrations/older-workers.js';
import type { Store } from './store/ports/store.js';
import { artifactsFor } from './store/registry.js';
import { indexedTenant } from './store/tenants.js';
import { type Cause, indexOf, type Launch, RUN_VERSION, WORKFLOW_TYPE } from './task/protocol.js';
import type { TaskMemory } from './task/state.js';
import { memoOf } from './task/view.js';
import type { HasClient } from './temporal/connect.js';
import { hasIndex } from './temporal/search-index.js';
import { fitted } from './upgrade/fitted.js';

/** Temporal has the keys of a queue take turns. Without tenants, a task's sub-tasks take turns with all other tasks. */
function fairnessKeyOf({ tenant, parent }: TaskMemory): string | undefined {
  const owner = tenant ?? parent?.line[0]?.taskId;
  return owner && indexedTenant(owner).slice(0, 32);
}

/** Starts a run from a TaskMemory. False if its id is in use: only resuming may use one again, and only a failed task's. */
export async function startRun(
  { client }: HasClient,
  store: Store,
  queue: string,
  what: Cause & Pick<Launch, 'memory' | 'origin'>,
): Promise<boolean> {
  const artifacts = artifactsFor(store, () => what.memory.id);
  const [{ memory }, isIndexed] = await Promise.all([fitted(what, artifacts), hasIndex(client)]);
  const { id, tenant } = memory;
  const [shownId, fairnessKey] = [`\`${id}\``, fairnessKeyOf(memory)];
  try {
    await client.workflow.start(WORKFLOW_TYPE, {
      workflowId: id,
      taskQueue: queue,
      args: [
        { goal: memory.goal.text, ...memory.config, metadata: memory.metadata, tenant },
        toArgument({ ...what, memory, runVersion: RUN_VERSION, indexedAs: isIndexed ? 'working' : undefined }),
      ],
      workflowIdReusePolicy: what.cause === 'resume' ? 'ALLOW_DUPLICATE_FAILED_ONLY' : 'REJECT_DUPLICATE',
      priority: fairnessKey ? { fairnessKey } : undefined,
      memo: memoOf(memory),
      typedSearchAttributes: isIndexed ? indexOf(memory, tenant && indexedTenant(tenant)) : undefined,
      staticDetails: what.origin
        ? `Task ${shownId} has a queue of its own. If nobody is working on it, also after a Reset, run \`task-agent resume ${id}\`.`
        : `Task ${shownId} goes on whenever a worker serves its queue. \`task-agent status ${id}\` shows it.`,
    });
    return true;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
    throw error;
  }
}
