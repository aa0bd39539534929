import type { RecordedRun } from '../history/recorded-run.js';
import { admit } from '../task/input.js';
import { UsageError } from '../util/errors.js';
import { line } from '../util/text.js';
import { type Backend, launch } from './launch.js';
import { assertFree } from './start.js';

export interface RevertOptions {
  /** The new task's id. */
  id?: string;
}

/** Starts the task that proposes the calls which make up for this one's. */
export async function revert(backend: Backend, source: RecordedRun, id: string, queue: string): Promise<void> {
  const { memory, origin, taskId } = source;
  if (!memory.reason)
    throw new UsageError(
      `Task ${taskId} has not ended, so it may make more calls. Let it end, or cancel it, and then revert it.`,
      'conflict',
    );
  const { tenant, metadata, name, effects } = memory;
  const { approvalTimeout, batchConcurrency, toolHeartbeat } = memory.config;
  const settings = { tenant, metadata, approvalTimeout, batchConcurrency, toolHeartbeat };
  const input = { ...settings, goal: `Revert the calls of task ${taskId}`, name: line(`Revert: ${name}`, 80) };
  const fresh = await admit(input, id, new Date().toISOString(), Boolean(backend.temporal.target.embedded));
  await assertFree(backend, fresh);
  await launch(backend, queue, {
    cause: 'start',
    origin,
    memory: { ...fresh, reverts: { taskId, seed: effects.seed } },
  });
}
