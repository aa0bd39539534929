import { setTimeout as sleep } from 'node:timers/promises';
import { Client, type ConnectionLike } from '@temporalio/client';
import pLimit, { type LimitFunction } from 'p-limit';
import { describe, RecordedRun } from '../history/recorded-run.js';
import type { Store } from '../store/ports/store.js';
import { RUN_VERSION, resetLeaseOf, UPGRADE_REASON, VERSION_MEMO, WORKFLOW_TYPE } from '../task/protocol.js';
import { ignoreNotFound, isOutage, unlessGone } from '../temporal/connect.js';
import { clientInterceptorsOf, converterOf, type TemporalOptions } from '../temporal/options.js';
import { Payloads } from '../temporal/payloads.js';
import { queryOf } from '../temporal/query.js';
import { resetTo } from '../temporal/reset-reason.js';
import { codeOf, messageOf } from '../util/errors.js';
import { upgradedLaunch } from './launch.js';

/*
 * A worker replays only runs of its own version, and upgrades older ones by their state:
 *
 * 1. It notices one, when it starts or when it is handed one, and resets it to its first workflow task. That is this file.
 * 2. The run that the reset makes has none of the old commands. It reads the closed run (history/folded-run.ts), whose
 *    events and TaskMemory become today's as they are read (migrations/).
 * 3. It continues as new from there (launch.ts, and workflows/open.ts).
 *
 * Each step leaves the task in Temporal, whole, so an upgrade that is killed is taken up by the next worker.
 */

const RETRY_MS: number = 2000;
/** Temporal's `PENDING_ACTIVITY_STATE_STARTED`. */
const STARTED: number = 2;

interface UpgraderOptions {
  connection: ConnectionLike;
  namespace: string;
  temporal: TemporalOptions;
  store: Pick<Store, 'leases'>;
  onNotice?(message: string): void;
}

export class Upgrader {
  private readonly client: Client;
  private readonly inTurn: LimitFunction = pLimit(4);
  /** By task, whether it was noticed again while it was being looked at. */
  private readonly busy: Map<string, boolean> = new Map();
  private readonly told: Set<string> = new Set();
  private readonly closed: AbortController = new AbortController();

  constructor(private readonly options: UpgraderOptions) {
    const { connection, namespace, temporal } = options;
    const [dataConverter, interceptors] = [converterOf(temporal), clientInterceptorsOf(temporal)];
    this.client = new Client({ connection, namespace, identity: temporal.identity, dataConverter, interceptors });
  }

  /** Upgrades the queue's open tasks in the background. One that waits for days would otherwise not be seen until then. */
  upgradeAll(queue: string): void {
    void this.persist(`The open tasks of the queue "${queue}" cannot be listed`, async () => {
      const { namespace } = this.options;
      const query = queryOf({ WorkflowType: WORKFLOW_TYPE, TaskQueue: queue, ExecutionStatus: 'Running' });
      let nextPageToken: Uint8Array | undefined;
      do {
        const page = await this.client.workflowService.listWorkflowExecutions({ namespace, query, nextPageToken });
        for (const { execution, memo } of page.executions) {
          const taskId = execution?.workflowId ?? '';
          const version = await new Payloads(this.client, taskId)
            .read(memo?.fields?.[VERSION_MEMO])
            .catch(() => undefined);
          if (Number(version ?? 0) < RUN_VERSION) this.upgrade(taskId);
        }
        nextPageToken = page.nextPageToken;
      } while (nextPageToken.length > 0);
    });
  }

  /** Upgrades the task in the background, if its current run is open and older. */
  upgrade(taskId: string): void {
    const isBusy = this.busy.has(taskId);
    this.busy.set(taskId, isBusy);
    if (isBusy) return;
    const work = async (): Promise<void> => {
      while ((await this.inTurn(() => this.reset(taskId))) === 'later') {
        do await sleep(RETRY_MS, undefined, { signal: this.closed.signal });
        while (await this.isBeingWorkedOn(taskId));
      }
    };
    void this.persist(`Task ${taskId} cannot be upgraded`, work).then(() => {
      const again = this.busy.get(taskId);
      this.busy.delete(taskId);
      if (again) this.upgrade(taskId);
    });
  }

  close(): void {
    this.closed.abort();
  }

  /** A worker that was told to stop finishes its calls, which a reset would cut off. Temporal gives a dead one's up by itself. */
  private async isBeingWorkedOn(workflowId: string): Promise<boolean> {
    const { namespace } = this.options;
    const description = await this.client.workflowService
      .describeWorkflowExecution({ namespace, execution: { workflowId } })
      .catch(ignoreNotFound);
    return description?.pendingActivities.some(({ state }) => state === STARTED) ?? false;
  }

  private async reset(taskId: string): Promise<'later' | undefined> {
    const { client } = this;
    const run = await unlessGone(RecordedRun.read({ client }, taskId));
    // With no workflow task behind it, a run has no old commands to be rid of.
    if (!run || run.closed || run.isOurs || run.firstTask === undefined) return undefined;
    // What cannot be upgraded is left as it is, for a worker of its own version.
    upgradedLaunch(run, run.memory);
    if (await this.isBeingWorkedOn(taskId)) return 'later';
    const point = { taskId, runId: run.runId, workflowTask: run.firstTask };
    // A second reset would end the run that the first has led to.
    await this.options.store.leases.hold(resetLeaseOf(taskId), async (deadline) => {
      const current = await describe({ client }, taskId);
      if (current.isOpen && current.runId === run.runId) await resetTo(client, point, UPGRADE_REASON, deadline);
    });
    return undefined;
  }

  /** Outlasts outages of Temporal and of the store. Any other failure is told once. */
  private async persist(what: string, work: () => Promise<void>): Promise<void> {
    const { signal } = this.closed;
    while (!signal.aborted) {
      try {
        return await work();
      } catch (error) {
        if (isOutage(error) || codeOf(error) === 'unavailable')
          await sleep(RETRY_MS, undefined, { signal }).catch(() => undefined);
        else return this.tell(`${what}: ${messageOf(error)}`);
      }
    }
  }

  private tell(message: string): void {
    if (!this.closed.signal.aborted && !this.told.has(message)) this.options.onNotice?.(message);
    this.told.add(message);
  }
}
