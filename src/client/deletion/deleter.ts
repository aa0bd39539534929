import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { eraseCheckpoints } from '../../checkpoints/erase.js';
import { describe, RecordedRun } from '../../history/recorded-run.js';
import { homeOf } from '../../settings/env.js';
import type { LongTermMemory } from '../../store/ports/memory.js';
import type { Store } from '../../store/ports/store.js';
import type { TaskRecord, TaskRegistry } from '../../store/ports/tasks.js';
import { tenantKey } from '../../store/tenants.js';
import type { TaskMemory } from '../../task/state.js';
import { isSubtaskId } from '../../task/subtasks.js';
import { ignoreNotFound, unknownTask, unlessGone } from '../../temporal/connect.js';
import { UsageError } from '../../util/errors.js';
import { line, plural, someOf } from '../../util/text.js';
import { type Backend, registryEntryOf } from '../launch.js';
import { findTasks, listRuns } from '../listing.js';
import { listSchedules, removeSchedule } from '../schedules/schedules.js';
import { exclusively } from '../still-there.js';
import { assertOnTop } from '../subtasks.js';

/** Temporal deletes in the background, and a stock server only a minute or so after a run's end. */
const PATIENCE_MS: number = 180_000;
const BATCH: number = 200;

export type DeleteTarget =
  /** One task. */
  | string
  /** All that a tenant has. */
  | { tenant: string }
  /** Every task that ended before a time. */
  | { endedBefore: Date };

export interface Deleted {
  tasks: string[];
  schedules: string[];
}

/** A deletion, once it is known what it takes and that nothing stands in its way. */
export interface Deletion extends Deleted {
  carryOut(): Promise<Deleted>;
}

function stillRunning(ids: string[]): UsageError {
  const what = ids.length === 1 ? `Task ${ids[0]} has` : `${plural(ids.length, 'task')} (${someOf(ids, 10)}) have`;
  return new UsageError(`${what} not ended. Cancel first, which needs a worker, or wait for the end.`, 'conflict');
}

function namesOf(records: TaskRecord[]): Deleted {
  return { tasks: records.map(({ taskId }) => taskId).sort(), schedules: [] };
}

async function scopesOf({ memories, scopes }: Store, tenant: string): Promise<string[]> {
  const scope = tenantKey(tenant, '');
  const unnamed = (await memories.list({ scope, limit: 1 })).length > 0 ? [scope] : [];
  return [...new Set([...unnamed, ...(await scopes.of(tenant))])];
}

async function forgetAll(memories: LongTermMemory, scope: string): Promise<void> {
  for (let some = await memories.list({ scope }); some.length > 0; some = await memories.list({ scope }))
    for (const { id } of some) await memories.forget(id);
}

/**
 * Removes ended tasks from Temporal and from the store. The runs go first, since a task that could still be rewound must have
 * its effect log. The task's record goes last, so that a delete which is killed finds its task again.
 */
export class Deleter {
  private readonly registry: TaskRegistry;
  private readonly limit: ReturnType<typeof pLimit> = pLimit(8);
  /** The runs that Temporal has been asked to delete. */
  private readonly asked: Set<string> = new Set();

  /** With a `tenant`, there are no tasks but that tenant's. */
  constructor(
    private readonly backend: Backend,
    private readonly tenant: string | undefined,
  ) {
    this.registry = backend.store.tasks;
  }

  async plan(target: DeleteTarget): Promise<Deletion> {
    if (typeof target === 'string') {
      const task = await this.find(target);
      if (!task) throw unknownTask(target, this.tenant);
      if (task.isOpen) throw stillRunning([target]);
      if (await this.isPartOfAnother(target)) assertOnTop(task.memory ?? { id: target }, 'Delete');
      return this.deletionOf(await this.withSubtasks([task.record]));
    }
    return 'tenant' in target ? this.planTenant(target.tenant) : this.planPrune(target.endedBefore);
  }

  private async planTenant(tenant: string): Promise<Deletion> {
    const { temporal, store } = this.backend;
    const unknown = new UsageError(
      `There is no tenant "${line(tenant, 200)}": no task, schedule or memory has it.`,
      'not_found',
    );
    if (this.tenant !== undefined && tenant !== this.tenant) throw unknown;
    const tasks = await this.endedTasksOf(tenant);
    const schedules = (await listSchedules(temporal, tenant)).map(({ id }) => id);
    const scopes = await scopesOf(store, tenant);
    const holdsKeys = await store.families.holdsKeys(tenant);
    if (tasks.length + schedules.length + scopes.length === 0 && !holdsKeys) throw unknown;

    const carryOut = async (): Promise<Deleted> => {
      for (const id of schedules)
        for (const runId of (await unlessGone(removeSchedule(temporal, id, tenant))) ?? []) this.asked.add(runId);
      // A schedule may have started a task while somebody was being asked.
      const deleted = await this.eraseAll(await this.endedTasksOf(tenant));
      for (const scope of scopes) {
        await forgetAll(store.memories, scope);
        await store.scopes.forget(scope);
      }
      await store.families.releaseKeys(tenant);
      await this.scrub();
      return { ...deleted, schedules };
    };
    return { ...this.deletionOf(tasks), schedules, carryOut };
  }

  /** Throws if one has not ended. */
  private async endedTasksOf(tenant: string): Promise<TaskRecord[]> {
    const ids = new Set((await this.registry.find({ tenant })).map(({ taskId }) => taskId));
    for await (const { id } of findTasks(this.backend.temporal, { tenant, subtasks: true })) ids.add(id);
    const tasks = (await this.findAll(ids)).filter(({ record }) => record.tenant === tenant);
    const open = tasks.filter(({ isOpen }) => isOpen).map(({ record }) => record.taskId);
    if (open.length > 0) throw stillRunning(open);
    return tasks.map(({ record }) => record);
  }

  private async planPrune(before: Date): Promise<Deletion> {
    const { temporal } = this.backend;
    if (!(before instanceof Date) || Number.isNaN(before.getTime()))
      throw new UsageError('endedBefore must be a Date.');
    const time = before.toISOString();
    // The store also knows of tasks whose histories have expired, and of deletions that were cut short.
    const known = (await this.registry.find({ before: time })).filter(
      ({ namespace }) => namespace === temporal.target.namespace,
    );
    const ids = new Set(known.map(({ taskId }) => taskId));
    for await (const { summary } of listRuns(temporal, {}, `CloseTime < '${time}'`)) ids.add(summary.id);
    for (const id of ids) if (await this.isPartOfAnother(id)) ids.delete(id);
    const tasks = (await this.findAll(ids)).filter(({ isOpen, record }) => !isOpen && record.at < time);
    return this.deletionOf(await this.withSubtasks(tasks.map(({ record }) => record)));
  }

  /** A sub-task goes with the task at the top, whose record counts on it. */
  private async isPartOfAnother(id: string): Promise<boolean> {
    return isSubtaskId(id) && (await this.backend.store.subtasks.get(id)) !== undefined;
  }

  /** They come first, so that a deletion which is cut short still finds them by their parent. */
  private async withSubtasks(records: TaskRecord[]): Promise<TaskRecord[]> {
    const rows = await this.limit.map(records, ({ taskId }) => this.backend.store.subtasks.under(taskId));
    const theirs = await this.findAll(new Set(rows.flat().map(({ id }) => id)));
    return [...theirs.map(({ record }) => record), ...records];
  }

  private async findAll(ids: Set<string>): Promise<{ record: TaskRecord; isOpen: boolean }[]> {
    return (await this.limit.map([...ids], (id) => this.find(id))).filter((task) => task !== undefined);
  }

  /** By Temporal's word, or else by the store's. `at` is when it ended. */
  private async find(
    taskId: string,
  ): Promise<{ record: TaskRecord; isOpen: boolean; memory?: TaskMemory } | undefined> {
    const { temporal, store } = this.backend;
    const { namespace } = temporal.target;
    const run = await unlessGone(RecordedRun.read(temporal, taskId));
    const [known] = run ? [registryEntryOf(temporal, run.memory)] : await this.registry.find({ taskId });
    // A task that was never registered, and whose history has expired, is known only by its rows.
    const [row] = known ? [] : await store.effects.list(taskId);
    const record = known ?? (row && { taskId, family: row.family ?? '', namespace, at: row.at });
    if (record?.namespace !== namespace || (this.tenant !== undefined && record.tenant !== this.tenant))
      return undefined;
    return { record, memory: run?.memory, isOpen: run !== undefined && !(run.closed && run.memory.reason) };
  }

  private deletionOf(records: TaskRecord[]): Deletion {
    const carryOut = async (): Promise<Deleted> => {
      const deleted = await this.eraseAll(records);
      if (records.length > 0) await this.scrub();
      return deleted;
    };
    return { ...namesOf(records), carryOut };
  }

  private async eraseAll(records: TaskRecord[]): Promise<Deleted> {
    await this.mark(records);
    for (let start = 0; start < records.length; start += BATCH) await this.erase(records.slice(start, start + BATCH));
    return namesOf(records);
  }

  private async scrub(): Promise<void> {
    const { store, temporal } = this.backend;
    await store.scrub();
    await temporal.target.embedded?.scrub([...this.asked]);
  }

  /** Keeps all of the tasks from being resumed, rewound or forked, before anything of any is removed. Or else none. */
  private async mark(records: TaskRecord[]): Promise<void> {
    const open = await this.limit.map(records, (record) =>
      exclusively(this.backend, record.taskId, async () => {
        if ((await unlessGone(describe(this.backend.temporal, record.taskId)))?.isOpen) return [record.taskId];
        await this.registry.register(record);
        await this.registry.setDeleting(record.taskId, true);
        return [];
      }),
    );
    if (open.flat().length === 0) return;
    for (const { taskId } of records) await this.registry.setDeleting(taskId, false);
    throw stillRunning(open.flat());
  }

  /**
   * Temporal comes first: a task that could still be rewound must not have lost its effect log. The task's record goes last,
   * so a deletion that is killed at any point is found again.
   */
  private async erase(records: TaskRecord[]): Promise<void> {
    const { temporal, store, env } = this.backend;
    const giveUp = Date.now() + PATIENCE_MS;
    for (let [left, pauseMs] = [records, 50]; ; pauseMs = Math.min(2000, pauseMs * 1.5)) {
      const areGone = await this.limit.map(left, ({ taskId }) => this.deleteRuns(taskId));
      left = left.filter((_, index) => !areGone[index]);
      if (left.length === 0) break;
      if (Date.now() > giveUp)
        throw new UsageError(
          `Temporal has not yet deleted ${plural(left.length, 'task')}. Run this again later.`,
          'unavailable',
        );
      await sleep(pauseMs);
    }
    for (const { taskId } of records) {
      // Its id has been free since its runs went. A new task's rows must not go with the old one's.
      if (await unlessGone(describe(temporal, taskId)))
        throw new UsageError(
          `A new task has taken the id ${taskId}. What the store has of the old one goes when that is deleted.`,
          'conflict',
        );
    }
    const owners = records.map(({ taskId, family }) => ({ taskId, seed: family }));
    await eraseCheckpoints(store.journals, homeOf(env), owners);
    for (const record of records) {
      const { taskId, family } = record;
      await Promise.all([
        store.sessions.withdraw(taskId),
        store.memories.withdraw(taskId),
        store.drafts.remove(taskId),
        store.replies.erase(taskId),
        store.batches.erase(taskId),
        store.subtasks.erase(taskId),
        store.conversations.remove(taskId),
      ]);
      await store.families.erase(record, (await this.registry.find({ family })).length === 1);
      await this.registry.remove(taskId);
    }
  }

  /** Asks Temporal to delete the task's runs. True once none is left. */
  private async deleteRuns(workflowId: string): Promise<boolean> {
    const { asked } = this;
    const { temporal } = this.backend;
    const current = await unlessGone(describe(temporal, workflowId));
    // Somebody has reset it in Temporal itself meanwhile.
    if (current?.isOpen) {
      await this.registry.setDeleting(workflowId, false);
      throw stillRunning([workflowId]);
    }
    const listed: string[] = [];
    for await (const { runId } of listRuns(temporal, { WorkflowId: workflowId })) listed.push(runId);
    // The listing lags. Once it has the newest run, it has the older ones, and those go first so that none becomes the newest.
    if (current && !asked.has(current.runId) && !listed.includes(current.runId)) return false;
    for (const runId of [...listed.filter((one) => one !== current?.runId), ...(current ? [current.runId] : [])]) {
      if (asked.size === asked.add(runId).size) continue;
      const request = { namespace: temporal.target.namespace, workflowExecution: { workflowId, runId } };
      await temporal.connection.workflowService.deleteWorkflowExecution(request).catch(ignoreNotFound);
    }
    return !current && listed.length === 0;
  }
}
