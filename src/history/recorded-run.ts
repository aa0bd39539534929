import { setTimeout as sleep } from 'node:timers/promises';
import proto, { type temporal } from '@temporalio/proto';
import { WORKFLOW_TYPE } from '../task/protocol.js';
import { type HasClient, isNotFound, unknownTask, unlessGone } from '../temporal/connect.js';
import { Payloads } from '../temporal/payloads.js';
import { forward } from '../util/abort.js';
import { codeOf } from '../util/errors.js';
import { FoldedRun } from './folded-run.js';

/** The server holds the request until it has something to give, or for about 20 s. */
function pollHistory(
  { client: { connection, options } }: HasClient,
  request: temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryRequest,
  signal: AbortSignal | undefined,
): Promise<temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryResponse> {
  signal?.throwIfAborted();
  // The SDK never takes its listener off a signal, so each request gets a signal of its own.
  const own = new AbortController();
  const unlink = signal && forward(signal, own);
  const poll = { ...request, namespace: options.namespace, waitNewEvent: true };
  return connection
    .withAbortSignal(own.signal, () => connection.workflowService.getWorkflowExecutionHistory(poll))
    .finally(unlink);
}

/** A run's last event. While the run is open, it waits as `pollHistory` does. */
export async function lastEvent(
  temporal: HasClient,
  execution: { workflowId: string; runId: string },
  signal?: AbortSignal,
): Promise<temporal.api.history.v1.IHistoryEvent | undefined> {
  const historyEventFilterType =
    proto.temporal.api.enums.v1.HistoryEventFilterType.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT;
  return (await pollHistory(temporal, { execution, historyEventFilterType }, signal)).history?.events?.[0];
}

/** Reads a task's current run. One that a reset has closed in that very moment is not the task's end, so it reads again. */
export async function pastResets(read: () => Promise<RecordedRun>): Promise<RecordedRun> {
  let run = await read();
  for (let pauseMs = 10; run.wasReset && pauseMs < 2000; pauseMs *= 2) run = await sleep(pauseMs).then(read);
  return run;
}

/** One run of a task, read from Temporal's history. It needs no worker. */
export class RecordedRun extends FoldedRun {
  /** What the worker keeps starting, since no try of it reports back. */
  retrying: Retrying | undefined;
  private token: Uint8Array | undefined;
  private readonly payloads: Payloads;

  private constructor(
    private readonly temporal: HasClient,
    taskId: string,
    runId: string,
  ) {
    super(taskId, runId, (other) => unlessGone(RecordedRun.read(temporal, taskId, other)));
    this.payloads = new Payloads(temporal.client, taskId);
  }

  /** Reads a run as far as it has got; by default, the task's current one. */
  static async read(temporal: HasClient, taskId: string, runId?: string): Promise<RecordedRun> {
    const read = async (): Promise<RecordedRun> => {
      const info = await describe(temporal, taskId, runId);
      const run = await new RecordedRun(temporal, taskId, info.runId).readUpTo(info.length);
      return Object.assign(run, { retrying: info.retrying });
    };
    return runId === undefined ? pastResets(read) : read();
  }

  async readUpTo(historyLength: number): Promise<this> {
    while (!this.closed && this.lastEventId < historyLength) await this.pull();
    return this;
  }

  /** Waits for the next events, and takes them in. */
  async pull(signal?: AbortSignal): Promise<void> {
    const execution = { workflowId: this.taskId, runId: this.runId };
    const { history, nextPageToken } = await pollHistory(
      this.temporal,
      { execution, nextPageToken: this.token },
      signal,
    );
    for (const event of history?.events ?? []) await this.take(await this.payloads.open(event));
    this.token = nextPageToken ?? undefined;
    if (!nextPageToken?.length) this.closed = true;
  }
}

export interface Retrying {
  activity: string;
  tries: number;
  why: string;
}

export interface Described {
  runId: string;
  length: number;
  isOpen: boolean;
  isCancelled: boolean;
  retrying?: Retrying;
  memo: temporal.api.common.v1.IMemo['fields'];
}

export async function describe(
  { client: { connection, options } }: HasClient,
  taskId: string,
  runId?: string,
): Promise<Described> {
  if (taskId === '' || taskId.length > 1000) throw unknownTask(taskId);
  const {
    workflowExecutionInfo: info,
    workflowExtendedInfo,
    pendingActivities,
  } = await connection.workflowService
    .describeWorkflowExecution({ namespace: options.namespace, execution: { workflowId: taskId, runId } })
    .catch((error: unknown) => {
      throw isNotFound(error) ? unknownTask(runId ? `${taskId}, run ${runId}` : taskId) : error;
    });
  if (info?.type?.name !== WORKFLOW_TYPE) throw unknownTask(taskId);
  const [retrying] = pendingActivities.flatMap(({ activityType, attempt, lastFailure }) =>
    attempt && attempt > 2
      ? { activity: activityType?.name ?? '', tries: attempt, why: lastFailure?.message ?? '' }
      : [],
  );
  return {
    runId: info.execution?.runId ?? '',
    length: Number(info.historyLength),
    isOpen: !info.closeTime,
    isCancelled: workflowExtendedInfo?.cancelRequested === true,
    retrying,
    memo: info.memo?.fields,
  };
}

/** The run and those before it, oldest first, going back until `enough` or until Temporal has no more. */
export async function chainOf(
  temporal: HasClient,
  last: RecordedRun,
  enough: (oldest: RecordedRun) => boolean = () => false,
): Promise<RecordedRun[]> {
  const chain = [last];
  for (let oldest = last; oldest.previous && !enough(oldest); ) {
    try {
      oldest = await RecordedRun.read(temporal, last.taskId, oldest.previous);
    } catch (error) {
      if (codeOf(error) === 'not_found') break;
      throw error;
    }
    chain.unshift(oldest);
  }
  return chain;
}
