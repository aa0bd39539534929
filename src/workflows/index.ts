import { CancellationScope, continueAsNew, isCancellation } from '@temporalio/workflow';
import type { TaskInput } from '../task/config.js';
import type { Launch } from '../task/protocol.js';
import { isOpen } from '../task/steps.js';
import type { Task } from '../task/view.js';
import { check } from './check.js';
import { conclude, deliver, type Result } from './deliver.js';
import { launchRun } from './launch.js';
import { recall } from './memories.js';
import { plan, planAhead } from './plan.js';
import { runRound } from './round.js';
import { Handover, type Run, Stop } from './run.js';

/** One task, from its goal to its answer. `launch` is for `TaskClient` and for the workflow itself. */
export async function taskWorkflow(input: TaskInput, launch?: Launch): Promise<Task> {
  const run = await launchRun(input, launch);
  try {
    return await deliver(run, await pursueToTheEnd(run));
  } catch (error) {
    if (run.closing) throw error;
    if (isCancellation(error) || CancellationScope.current().consideredCancelled) {
      return deliver(run, { reason: 'cancelled', detail: 'It was cancelled.' });
    }
    if (!(error instanceof Handover)) throw error;
    run.close();
    const next: Launch = { cause: 'continue', memory: run.memory, origin: run.origin };
    return continueAsNew<typeof taskWorkflow>({ goal: run.memory.name }, next);
  }
}

/** The loop. What is due lives in TaskMemory, so a fork, a resumed task and a continued run all just enter it. */
async function pursue(run: Run): Promise<Result> {
  await recall(run);
  for (;;) {
    const { due, steps } = run.memory;
    if (steps.some((step) => step.progress || (due === 'round' && isOpen(step)))) {
      await runRound(run);
    } else if (due === 'plan') {
      await plan(run);
    } else if (due === 'deliver') {
      const result = await conclude(run, { reason: 'done' });
      // A steer while the answer was being written sends the task back to work.
      if (run.memory.due === 'deliver') return result;
    } else {
      const next = planAhead(run);
      const planStands = await check(run).catch((error: unknown) => {
        next.discard();
        throw error;
      });
      if (planStands) await next.adopt();
      else next.discard();
    }
  }
}

async function pursueToTheEnd(run: Run): Promise<Result> {
  try {
    return await pursue(run);
  } catch (error) {
    if (error instanceof Stop) return conclude(run, error.ending);
    throw error;
  }
}
