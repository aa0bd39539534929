import { howToGetAWorker } from '../../client/launch.js';
import type { TaskSnapshot } from '../../client/options.js';
import type { TaskClient } from '../../client.js';
import { type Limits, limitsSchema, parse } from '../../task/config.js';
import type { TaskMemory } from '../../task/state.js';
import { UsageError } from '../../util/errors.js';
import { createWorker, type TaskWorker } from '../../worker.js';
import { withTask } from '../connect.js';
import { flagName, type OutputFlags, pickWorkerFlags, type WorkerFlags } from '../flags.js';
import { note } from '../render/terminal.js';
import { reportEnd, watchInTerminal } from '../watch-in-terminal.js';
import { announce, setUpAgain } from '../worker-setup.js';

export type ResumeFlags = OutputFlags & WorkerFlags & Limits & { by?: string };

export function readLimits({ maxSteps, maxTokens, maxCost, deadline }: ResumeFlags): Limits {
  return parse(limitsSchema, { maxSteps, maxTokens, maxCost, deadline }, flagName);
}

/**
 * Does something to a task and then waits for its end. A task that `run` started gets its worker back, before the
 * change, so that a missing key changes nothing. A shared queue is never served from here.
 */
export async function carryOn(
  client: TaskClient,
  snapshot: TaskSnapshot,
  queue: string,
  flags: ResumeFlags,
  change: () => Promise<TaskMemory>,
): Promise<number> {
  const { origin } = snapshot;
  const [workerFlag] = Object.keys(pickWorkerFlags(flags));
  if (!origin && workerFlag) {
    throw new UsageError(
      `${flagName(workerFlag)} has no effect, since other workers serve this task. ${howToGetAWorker(snapshot.task.id, snapshot)}`,
    );
  }
  const setup = origin && (await setUpAgain(origin, snapshot.task.reverts ? { ...flags, llm: 'none' } : flags));
  const worker: TaskWorker | undefined = setup && (await createWorker({ ...setup.options, queue }));
  try {
    if ((flags.maxCost ?? snapshot.task.config.maxCost) !== undefined) await worker?.assertPriced();
    const from = await change();
    note(`Task ${from.id}`, 'bold');
    if (setup && worker) announce(setup, worker);
    else if (!(await client.isAttended(from.id)))
      note(`Nobody is working on it, so this waits. ${howToGetAWorker(from.id, snapshot)}`, 'yellow');
    return await watchInTerminal(client, from, worker, flags);
  } finally {
    await worker?.close(0);
  }
}

export function resume(id: string, flags: ResumeFlags): Promise<number> {
  const limits = readLimits(flags);
  return withTask(id, flags, async (client, snapshot) => {
    const { task, memory, queue } = snapshot;
    if (task.status === 'completed') return reportEnd(client, task, flags);
    return carryOn(client, snapshot, queue, flags, async () => {
      // With its worker back, a task may end before the signal arrives, which is no failure of this command.
      await client.resume(id, { ...limits, by: flags.by }).catch(async (error: unknown) => {
        if (task.reason || !(await client.status(id)).reason) throw error;
      });
      return memory;
    });
  });
}
