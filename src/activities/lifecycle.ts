import { ApplicationFailure, Context } from '@temporalio/activity';
import { stow } from '../store/artifacts.js';
import { UsageError } from '../task/errors.js';
import { admit, type Revision, revisionSchema } from '../task/input.js';
import { fromResetReason } from '../task/protocol.js';
import type { Effect, TaskMemory } from '../task/state.js';
import { execution } from './alive.js';
import type { Dependencies } from './dependencies.js';

export interface RoundStart {
  /** The real run id. The workflow's own idea of it changes for the past too, so it cannot be used. */
  runId: string;
  /** The revision of the rewind that made this run, when it is not the run that the workflow knew. */
  revision?: Revision;
  /** The effect of the host's executor, if the worker has one. */
  executor?: Effect;
}

/** Quick local activities: what the workflow cannot do or know deterministically. */
export interface LifecycleActivities {
  /** Checks the input of a workflow that was started without `TaskClient`. Schemas stay out of the workflow bundle. */
  open(input: unknown, at: string): Promise<TaskMemory>;
  beginRound(knownRun: string): Promise<RoundStart>;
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

    async beginRound(knownRun) {
      const { runId } = execution();
      const reason = runId === knownRun ? '' : await lastResetReason();
      return {
        runId,
        revision: revisionSchema.safeParse(fromResetReason(reason)).data,
        executor: deps.executor && (deps.executor.effect ?? 'idempotent'),
      };
    },
  };
}
