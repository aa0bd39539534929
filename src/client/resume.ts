import { correctionsOf } from '../effects/outcomes.js';
import type { RecordedRun } from '../history/recorded-run.js';
import type { Limits } from '../task/config.js';
import { limitReached, spentBudget } from '../task/limits.js';
import { reopen } from '../task/reducer.js';
import { codeOf, UsageError } from '../util/errors.js';
import { withRevocations } from './conversations/allowances.js';
import { type Backend, launch } from './launch.js';
import { type Receipt, send } from './signals.js';
import { assertNotDeleted, exclusively } from './still-there.js';
import { assertAwaited } from './subtasks.js';

/** Lifts a pause, raises limits, or gives a failed task a new run that starts where the last one stopped. */
export async function resume(backend: Backend, run: RecordedRun, limits: Limits, by: string): Promise<Receipt> {
  const { id, status, reason } = run.memory;
  if (!reason) return send(backend.temporal, run, 'resume', { limits, by });
  if (status !== 'failed' || reason === 'invalid_input') {
    throw new UsageError(
      `Task ${id} has ended (${status}, ${reason}), so there is nothing to resume. To go back to a step, use rewind or fork.`,
      'conflict',
    );
  }

  await assertAwaited(backend.store, run.memory);
  const memory = reopen(await withRevocations(backend.store, run.memory));
  const raised = { ...memory, config: { ...memory.config, ...limits }, clockStart: new Date().toISOString() };
  const stillOver = limitReached(raised, Date.now(), reason === 'max_steps');
  if (stillOver) {
    const flags = { maxTokens: '--max-tokens', maxCost: '--max-cost', maxSteps: '--max-steps' };
    const flag = flags[spentBudget(raised)?.limit ?? 'maxSteps'];
    throw new UsageError(`${stillOver.detail} Resume it with a higher ${flag}.`, 'conflict');
  }
  const corrections = await correctionsOf(backend.store, { ...memory, taskId: id });
  const again = {
    cause: 'resume',
    memory,
    origin: run.origin,
    previousRun: run.runId,
    limits,
    by,
    corrections,
  } as const;
  await exclusively(backend, id, async (deadline) => {
    await assertNotDeleted(backend, id);
    const launching = backend.temporal.connection.withDeadline(deadline, () => launch(backend, run.queue, again));
    // Somebody else resumed it in the same moment, which serves as well.
    await launching.catch((error: unknown) => codeOf(error) === 'conflict' || Promise.reject(error));
  });
  await backend.store.conversations.setChanged(id, true);
  return { accepted: true };
}
