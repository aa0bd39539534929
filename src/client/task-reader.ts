import { RecordedRun } from '../history/recorded-run.js';
import { parse, taskInputSchema } from '../task/config.js';
import { reaching, type Temporal, unknownTask, unlessGone } from '../temporal/connect.js';
import { UsageError } from '../util/errors.js';
import { newTaskId } from './launch.js';
import type { RecentRuns } from './recent-runs.js';
import { assertNotReserved } from './subtasks.js';
import { byEitherId, underFreeId } from './tenant-ids.js';

/** Every way from an id to a task leads through here, so another tenant's is just as if it did not exist. */
export class TaskReader {
  constructor(
    private readonly temporal: Temporal,
    private readonly tenant: string | undefined,
  ) {}

  /** By the id that its tenant knows it under. */
  async read(id: string, runId?: string, recent?: RecentRuns): Promise<RecordedRun> {
    if (runId !== undefined && !/^[0-9a-f-]{36}$/.test(runId))
      throw new UsageError('A run id looks like those that `task-agent history` lists.');
    return byEitherId(this.tenant, id, (one) => this.readOwn(one, runId, recent));
  }

  /** By its id in Temporal. */
  async readOwn(id: string, runId?: string, recent?: RecentRuns): Promise<RecordedRun> {
    const run = await reaching(this.temporal, recent?.read(id, runId) ?? RecordedRun.read(this.temporal, id, runId));
    if (this.tenant !== undefined && run.memory.tenant !== this.tenant)
      throw unknownTask(runId ? `${id}, run ${runId}` : id);
    return run;
  }

  /** Does something with the task's present run. */
  async withRun<T>(id: string, work: (run: RecordedRun) => Promise<T>): Promise<T> {
    return reaching(this.temporal, work(await this.read(id)));
  }

  /** The task's id in Temporal. */
  async locate(id: string): Promise<string> {
    return this.tenant === undefined ? id : (await this.read(id)).taskId;
  }

  /** Starts a task under the id that was chosen, or a new one. */
  withId<T>(chosen: string | undefined, start: (id: string) => Promise<T>): Promise<T> {
    if (chosen === undefined) return start(newTaskId());
    parse(taskInputSchema.pick({ id: true }), { id: chosen });
    assertNotReserved(chosen);
    const isOwn = async (id: string): Promise<boolean> => (await unlessGone(this.readOwn(id))) !== undefined;
    return underFreeId(this.tenant, chosen, isOwn, start);
  }
}
