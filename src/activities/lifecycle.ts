import { ApplicationFailure, Context } from '@temporalio/activity';
import { stow } from '../store/artifacts.js';
import { UsageError } from '../task/errors.js';
import { admit, type Revision, revisionSchema } from '../task/input.js';
import { fromResetReason } from '../task/protocol.js';
import type { Executing, TaskMemory } from '../task/state.js';
import { execution } from './alive.js';
import type { Dependencies } from './dependencies.js';

export function whoExecutes({ executor }: Dependencies): Executing {
  return executor ? (executor.effect ?? 'idempotent') : 'model';
}

/** Quick local activities: what the workflow cannot do or know deterministically. */
export interface LifecycleActivities {
  /** Checks the input of a workflow that was started without `TaskClient`. Schemas stay out of the workflow bundle. */
  open(input: unknown, at: string): Promise<TaskMemory>;
  /** The run that the last reset made, and what it asks for; a reset from the Web UI asks for nothing. */
  readReset(): Promise<{ runId: string; revision?: Revision }>;
  whoExecutes(): Promise<Executing>;
}

async function lastResetReason(): Promise<string> {
  const { taskId, runId } = execution();
  const { events } = await Context.current().client.workflow.getHandle(taskId, runId).fetchHistory();
  const reset = events?.findLast((event) => event.workflowTaskFailedEventAttributes?.newRunId);
  return reset?.workflowTaskFailedEventAttributes?.failure?.message ?? '';
}

export function lifecycleActivities(deps: Dependencies): LifecycleActivities {
  return {
    async open(input, at) {
      const { taskId } = execution();
      const memory = await admit(input, taskId, at).catch((error: unknown) => {
        throw error instanceof UsageError ? ApplicationFailure.nonRetryable(error.message, 'invalid_input') : error;
      });
      return { ...memory, goal: await stow(deps.store.artifacts, memory.goal.text) };
    },

    readReset: async () => ({
      runId: execution().runId,
      revision: revisionSchema.safeParse(fromResetReason(await lastResetReason())).data,
    }),
    whoExecutes: async () => whoExecutes(deps),
  };
}
