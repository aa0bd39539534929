import { CancellationScope, CancelledFailure, isCancellation } from '@temporalio/workflow';
import type { TaskInput } from '../task/config.js';
import { fitForLaunch } from '../task/launch-size.js';
import { nextMove } from '../task/next.js';
import { RUN_VERSION } from '../task/protocol.js';
import { isOpen } from '../task/steps.js';
import type { Task } from '../task/view.js';
import { review } from './check.js';
import { compress } from './compress.js';
import { closeAsEnded, conclude, deliver, type Result } from './deliver.js';
import { unlessGoalChanged } from './goal.js';
import { launchRun } from './launch.js';
import { continueFrom } from './open.js';
import { plan, recordPlan } from './plan.js';
import { recall } from './recall.js';
import { Rounds } from './round.js';
import { Handover, type Run, Stop } from './run.js';

const ALREADY_SO: string = 'It was already so, and nothing had to change.';

/** One task, from its goal to its answer. `launch` is for `TaskClient` and for the workflow itself. */
export async function taskWorkflow(input: TaskInput, launch?: unknown): Promise<Task> {
  const run = await launchRun(input, launch);
  // An older worker may have ended it at the very moment of its upgrade.
  if (run.memory.reason) return closeAsEnded(run.memory);
  try {
    if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled');
    return await deliver(run, await pursueToTheEnd(run));
  } catch (error) {
    if (run.isClosing) throw error;
    if (error instanceof Handover) await run.requests.untilVetted();
    if (isCancellation(error) || CancellationScope.current().consideredCancelled) {
      return deliver(run, { reason: 'cancelled', detail: 'It was cancelled.' });
    }
    if (!(error instanceof Handover)) throw error;
    return handOver(run);
  }
}

function handOver(run: Run): Promise<never> {
  run.close();
  const { origin, indexedAs } = run;
  const memory = fitForLaunch(run.memory, (text) => run.references.find(text));
  const results = run.carried.left;
  const carried = results.length > 0 ? { results, events: [], signals: [], cancelled: false } : undefined;
  return continueFrom({ cause: 'continue', runVersion: RUN_VERSION, memory, origin, indexedAs, carried });
}

/** The loop. What comes next follows from TaskMemory alone, so a fork, a resumed task and a continued run all just enter it. */
async function pursue(run: Run): Promise<Result> {
  await recall(run);
  // A run may begin just after a round, before its findings were summarised.
  if (!run.memory.steps.some((step) => step.progress)) await compress(run);
  const rounds = new Rounds(run);
  for (;;) {
    const { goal } = run;
    const move = nextMove(run.memory);
    try {
      if (move === 'round') await rounds.runNext();
      else if (move === 'plan') await plan(run, goal);
      else if (move !== 'deliver') await review(run, goal, move === 'review');
      else {
        const result = await conclude(run, { reason: 'done', detail: run.memory.alreadySo ? ALREADY_SO : undefined });
        goal.assertCurrent();
        return result;
      }
    } catch (error) {
      // A plan, a check or an answer for the goal as it was is dropped, and the task goes back to work.
      unlessGoalChanged(error);
    }
  }
}

/** The same for a task that reverts another, whose account is its answer. */
async function revert(run: Run, taskId: string): Promise<Result> {
  const [rounds, before] = [new Rounds(run), run.memory.findings.at(-1)];
  while (run.memory.findings.at(-1) === before) {
    if (!run.memory.steps.some(isOpen))
      recordPlan(run, { steps: [{ action: `Revert the calls of task ${taskId}`, then: 'continue' }] });
    await rounds.runNext();
  }
  const { findings, batches = [], toolCalls } = run.memory;
  const { step, text = '', artifact } = findings.at(-1) ?? {};
  const isDone =
    toolCalls.at(-1)?.outcome === 'ok' &&
    !batches.some((batch) => batch.step === step && batch.made + batch.leftOut < batch.total);
  return {
    answer: { text, artifact },
    ...(isDone ? { reason: 'done' } : { reason: 'unmet', detail: 'Not every call was reverted.' }),
  };
}

async function pursueToTheEnd(run: Run): Promise<Result> {
  try {
    const { failing, memory } = run;
    return await (failing ? conclude(run, failing) : memory.reverts ? revert(run, memory.reverts.taskId) : pursue(run));
  } catch (error) {
    if (error instanceof Stop) return conclude(run, error.ending);
    throw error;
  }
}
