import { ApplicationFailure, CancelledFailure } from '@temporalio/workflow';
import { cardOf } from '../task/card.js';
import { assembleAnswer } from '../task/fallbacks.js';
import { fitForLaunch } from '../task/launch-size.js';
import type { TaskEnding } from '../task/limits.js';
import { type Text, wellFormed } from '../task/text.js';
import { type Task, viewOf } from '../task/view.js';
import { callModel, ifModelCan } from './call-model.js';
import { remember } from './memories.js';
import { type Run, Stop } from './run.js';
import { reportTask } from './spans.js';

/** How a task ends, with the model's answer if it could write one. */
export interface Result extends TaskEnding {
  answer?: Text;
}

/** Has the model write the answer. Only a task that owes structured output fails for lack of it. */
export async function conclude(run: Run, ending: TaskEnding): Promise<Result> {
  run.beginAnswer();
  if (ending.reason === 'model_error') return ending;
  const schema = ending.reason === 'done' ? run.memory.config.outputSchema : undefined;
  const call = callModel(run, 'final', { summary: 'Write the answer' }, () => ({
    card: cardOf(run.memory),
    ending,
    schema,
  }));
  try {
    return { ...ending, answer: await (schema ? call : ifModelCan(run, 'write the answer', call)) };
  } catch (error) {
    if (schema || !(error instanceof Stop)) throw error;
    return ending;
  }
}

/** Ends the task, in the ledger and in Temporal alike. */
export async function deliver(run: Run, { reason, detail, answer }: Result): Promise<Task> {
  run.beginClosing();
  const status = reason === 'done' ? 'completed' : reason === 'cancelled' ? 'cancelled' : 'failed';
  const { text, artifact } = answer ?? { text: assembleAnswer(run.memory, { reason, detail }) };
  const { goal, guidance, effects, createdAt } = run.memory;
  await remember(run, {
    goal,
    guidance,
    answer: { text, artifact },
    status,
    changed: effects.position > 0,
    at: createdAt,
  });
  run.close({ kind: 'final', status, reason, detail, answer: text, artifact });
  reportTask(run.memory);

  const task = viewOf(fitForLaunch(run.memory, () => undefined));
  if (status === 'completed') return task;
  const message = wellFormed(detail ?? reason);
  throw status === 'cancelled'
    ? new CancelledFailure(message, [task])
    : ApplicationFailure.nonRetryable(message, reason, task);
}
