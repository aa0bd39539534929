import { ApplicationFailure, CancelledFailure } from '@temporalio/workflow';
import type { FinalInput } from '../activities/final.js';
import { fitForLaunch } from '../task/launch-size.js';
import type { TaskEnding } from '../task/limits.js';
import type { TaskMemory } from '../task/state.js';
import { type Task, viewOf } from '../task/view.js';
import type { JsonObject } from '../util/json.js';
import { type Text, wellFormed } from '../util/text.js';
import { shortfallNote } from '../wording/batches.js';
import { describeActs } from '../wording/calls.js';
import { assembleAnswer, underWay, unsettledNote } from '../wording/fallbacks.js';
import { callModel } from './call-model.js';
import { dropCalls } from './calls.js';
import { CheckReads } from './check-reads.js';
import { tellParent } from './parent.js';
import { remember } from './recall.js';
import { type Run, Stop } from './run.js';
import { reportTask } from './spans.js';

/** How a task ends, with the model's answer if it could write one. */
export interface Result extends TaskEnding {
  answer?: Text;
}

async function writeAnswer(run: Run, ending: TaskEnding, schema: JsonObject | undefined): Promise<Text> {
  const reads = new CheckReads(run, 'final');
  // Only a task that has met its goal goes back to work for a new one.
  const goal = ending.reason === 'done' ? run.goal : undefined;
  for (;;) {
    const input = (): FinalInput => ({ ...reads.input(0), ending, schema, outputKey: run.memory.outputKey });
    const written = await callModel(run, 'final', { summary: 'Write the answer' }, input);
    if (!('look' in written)) return written;
    goal?.assertCurrent();
    await reads.make(written.look);
    goal?.assertCurrent();
  }
}

/** Gives the answer that was checked, or has the model write one. Only a task that owes structured output fails for lack of it. */
export async function conclude(run: Run, ending: TaskEnding): Promise<Result> {
  run.beginAnswer(ending);
  await run.resets.notice();
  await dropCalls(run, 'failed');
  if (ending.reason === 'model_error' || run.memory.reverts) return ending;
  const { config, draft } = run.memory;
  const schema = ending.reason === 'done' ? config.outputSchema : undefined;
  const checked = ending.reason === 'done' ? (schema ? draft?.output : draft) : undefined;
  if (checked) {
    // A pause leaves time for a steer, which would void this answer. The deadline only ends the pause.
    await run
      .waitFor(() => !run.memory.paused)
      .catch((error: unknown) => error instanceof Stop || Promise.reject(error));
    return { ...ending, answer: checked };
  }
  try {
    return { ...ending, answer: await writeAnswer(run, ending, schema) };
  } catch (error) {
    if (schema || !(error instanceof Stop)) throw error;
    if (error.ending.reason !== ending.reason)
      run.record({
        kind: 'warning',
        message: `The model could not write the answer: ${error.ending.detail ?? error.ending.reason}`,
      });
    return ending;
  }
}

/** What batches did not make, and the unsettled calls, go below the model's answer or, where that is JSON or in the store, into the detail. */
function withUnsettled(memory: TaskMemory, result: Result): Result {
  const { reason, detail, answer } = result;
  const note = answer && [!memory.reverts && shortfallNote(memory), unsettledNote(memory)].filter(Boolean).join('\n\n');
  if (!note) return result;
  if (answer.artifact || (reason === 'done' && memory.config.outputSchema))
    return { ...result, detail: detail ? `${detail}\n${note}` : note };
  return { ...result, answer: { text: `${answer.text}\n\n${note}` } };
}

/** Ends the task, in the ledger and in Temporal alike. */
export async function deliver(run: Run, result: Result): Promise<Task> {
  run.beginClosing();
  const status = result.reason === 'done' ? 'completed' : result.reason === 'cancelled' ? 'cancelled' : 'failed';
  if (status === 'cancelled') await dropCalls(run, status);
  const { reason, detail, answer } = withUnsettled(run.memory, result);
  const { text, artifact } = answer ?? { text: assembleAnswer(run.memory, { reason, detail }) };
  const { goal, guidance, effects, createdAt } = run.memory;
  await remember(run, {
    goal,
    guidance,
    answer: { text, artifact },
    status,
    changed: effects.position > 0 || Boolean(run.memory.subtasks?.calls.length),
    acts: describeActs(run.memory.record, 10),
    at: createdAt,
  });
  const interrupted = status !== 'completed' ? underWay(run.memory) : undefined;
  run.close({ kind: 'final', status, reason, detail, answer: text, artifact, interrupted });
  reportTask(run.memory);
  if (run.memory.parent) await tellParent(run.memory);
  return closeAsEnded(run.memory);
}

/** Closes the workflow as the task has ended. */
export function closeAsEnded(memory: TaskMemory): Task {
  const { status, reason = 'unmet', detail } = memory;
  const task = viewOf(fitForLaunch(memory, () => undefined));
  if (status === 'completed') return task;
  const message = wellFormed(detail ?? reason);
  throw status === 'cancelled'
    ? new CancelledFailure(message, [task])
    : ApplicationFailure.nonRetryable(message, reason, task);
}
