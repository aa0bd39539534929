import { uuid4 } from '@temporalio/workflow';
import { progressOf } from '../task/steps.js';
import type { AttemptEnding } from './attempts.js';
import { makeCalls } from './calls.js';
import type { Run } from './run.js';

/** The one step of a task that reverts another: one call, which proposes the batch. No model has a part in it. */
export async function attemptToRevert(run: Run, step: number): Promise<AttemptEnding> {
  const { calls, results } = progressOf(run.memory, step);
  if (calls.length + results.length === 0) {
    const args = { task: run.memory.reverts?.taskId };
    const call = { kind: 'revert', id: 'revert', tool: 'revert', args, effect: 'read', seed: uuid4() } as const;
    run.record({
      kind: 'turn',
      step,
      turn: '',
      append: true,
      calls: [{ ...call, guidance: run.memory.guidance.length }],
    });
  }
  await makeCalls(run, step);
  const [result] = progressOf(run.memory, step).results;
  return { outcome: 'ok', result: result?.text ?? '', artifact: result?.artifact };
}
