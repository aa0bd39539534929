import { defaultPayloadConverter, type Payload } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import { forward } from '../task/abort.js';
import { configSchema } from '../task/config.js';
import type { TaskEvent } from '../task/events.js';
import { assembleAnswer } from '../task/fallbacks.js';
import { admit } from '../task/input.js';
import type { Ending } from '../task/limits.js';
import { apply, createMemory } from '../task/memory.js';
import { isLaunch, LEDGER_MEMO, WORKFLOW_TYPE } from '../task/protocol.js';
import type { TaskMemory } from '../task/state.js';
import { isObject, type JsonObject } from '../task/text.js';
import { isNotFound, type Temporal, unknownTask } from './temporal.js';
import { toMs } from './timestamp.js';

export type History = temporal.api.history.v1.IHistory;
type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

export interface Entry {
  event: TaskEvent;
  /** The memory once the event is applied. */
  memory: TaskMemory;
  /** The id of the `WorkflowTaskCompleted` event that wrote it: the point to reset to. */
  workflowTask: number;
}

export interface Reset {
  /** How many entries the reset kept. */
  kept: number;
  at: number;
  from: string;
}

export function decode(payload: Payload | null | undefined): unknown {
  try {
    return payload ? defaultPayloadConverter.fromPayload(payload) : undefined;
  } catch {
    return undefined;
  }
}

function bareMemory(id: string, input: unknown, at: string): TaskMemory {
  const goal = isObject(input) && typeof input.goal === 'string' ? input.goal : '';
  return createMemory({ id, goal: { text: goal }, config: configSchema.parse({}), at });
}

/** How Temporal says that a run ended. It has the last word when the ledger has no end of its own. */
function closing(event: HistoryEvent): (Ending & { status: 'failed' | 'cancelled' }) | undefined {
  const terminated = event.workflowExecutionTerminatedEventAttributes;
  const failure = event.workflowExecutionFailedEventAttributes?.failure;
  if (terminated) {
    const why = terminated.reason ? `: ${terminated.reason.slice(0, 200)}` : '.';
    return { status: 'cancelled', reason: 'terminated', detail: `It was terminated in Temporal${why}` };
  }
  if (event.workflowExecutionCanceledEventAttributes)
    return { status: 'cancelled', reason: 'cancelled', detail: 'It was cancelled.' };
  if (event.workflowExecutionTimedOutEventAttributes)
    return { status: 'failed', reason: 'deadline', detail: 'The workflow timed out.' };
  if (!failure) return undefined;
  const reason = failure.applicationFailureInfo?.type === 'invalid_input' ? 'invalid_input' : 'unmet';
  return { status: 'failed', reason, detail: failure.message ?? '' };
}

/** One run of a task, read from Temporal's history and folded with the workflow's own reducer. It needs no worker. */
export class RecordedRun {
  readonly entries: Entry[] = [];
  readonly resets: Reset[] = [];
  initial: TaskMemory;
  queue: string = '';
  origin: JsonObject | undefined;
  /** The run that this one continues or resumes. */
  previous: string | undefined;
  startedAt: number = 0;
  closed: boolean = false;
  cancelRequested: boolean = false;
  /** Why workers cannot advance the workflow, when they cannot. */
  problem: string | undefined;
  private lastEventId: number = 0;
  private token: Uint8Array | undefined;

  private constructor(
    private readonly temporal: Temporal,
    readonly taskId: string,
    readonly runId: string,
  ) {
    this.initial = bareMemory(taskId, undefined, '');
  }

  /** Reads a run as far as it has got; by default, the task's current one. */
  static async read(temporal: Temporal, taskId: string, runId?: string): Promise<RecordedRun> {
    const info = await describe(temporal, taskId, runId);
    const run = new RecordedRun(temporal, taskId, info.runId);
    while (!run.closed && run.lastEventId < info.length) await run.pull();
    return run;
  }

  get memory(): TaskMemory {
    return this.memoryAfter(this.entries.length);
  }

  memoryAfter(entries: number): TaskMemory {
    return this.entries[entries - 1]?.memory ?? this.initial;
  }

  /** Takes in the next events. The server holds the request until there are some, or for about 20 s. */
  async pull(signal?: AbortSignal): Promise<void> {
    const { connection, target } = this.temporal;
    const request = (): Promise<temporal.api.workflowservice.v1.IGetWorkflowExecutionHistoryResponse> =>
      connection.workflowService.getWorkflowExecutionHistory({
        namespace: target.namespace,
        execution: { workflowId: this.taskId, runId: this.runId },
        waitNewEvent: true,
        nextPageToken: this.token,
      });
    signal?.throwIfAborted();
    // The SDK never takes its listener off a signal, so each request gets a signal of its own.
    const own = new AbortController();
    const unlink = signal && forward(signal, own);
    const { history, nextPageToken } = await connection.withAbortSignal(own.signal, request).finally(unlink);
    for (const event of history?.events ?? []) await this.take(event);
    this.token = nextPageToken ?? undefined;
    if (!nextPageToken?.length) this.closed = true;
  }

  private async take(event: HistoryEvent): Promise<void> {
    this.lastEventId = Math.max(this.lastEventId, Number(event.eventId));
    const time = toMs(event.eventTime) ?? 0;
    const at = new Date(time).toISOString();
    const started = event.workflowExecutionStartedEventAttributes;
    const memo = event.workflowPropertiesModifiedEventAttributes;
    const failed = event.workflowTaskFailedEventAttributes;

    if (started) {
      const [input, second] = (started.input?.payloads ?? []).map(decode);
      const launch = isLaunch(second) && second.memory.id === this.taskId ? second : undefined;
      this.initial =
        launch?.memory ?? (await admit(input, this.taskId, at).catch(() => bareMemory(this.taskId, input, at)));
      this.origin = launch?.origin;
      this.previous = started.continuedExecutionRunId || (launch?.cause === 'resume' ? launch.previousRun : undefined);
      this.queue = started.taskQueue?.name ?? '';
      this.startedAt = time;
    } else if (memo) {
      const events = decode(memo.upsertedMemo?.fields?.[LEDGER_MEMO]);
      for (const item of Array.isArray(events) ? events : []) this.add(item, Number(memo.workflowTaskCompletedEventId));
    } else if (failed?.newRunId) {
      this.resets.push({ kept: this.entries.length, at: time, from: failed.baseRunId ?? '' });
    } else if (failed?.failure?.message && failed.failure.source !== 'Server') {
      this.problem = failed.failure.message;
    } else if (event.workflowTaskCompletedEventAttributes) {
      this.problem = undefined;
    } else if (event.workflowExecutionCancelRequestedEventAttributes) {
      this.cancelRequested = true;
    }

    const ending = closing(event);
    if (
      ending ||
      event.workflowExecutionCompletedEventAttributes ||
      event.workflowExecutionContinuedAsNewEventAttributes
    ) {
      this.closed = true;
    }
    if (ending && !this.memory.reason) {
      this.add(
        { seq: this.memory.seq + 1, at, kind: 'final', ...ending, answer: assembleAnswer(this.memory, ending) },
        0,
      );
    }
  }

  private add(event: TaskEvent, workflowTask: number): void {
    if (event.seq > this.memory.seq) this.entries.push({ event, memory: apply(this.memory, event), workflowTask });
  }
}

export async function describe(
  { connection, target }: Temporal,
  taskId: string,
  runId?: string,
): Promise<{ runId: string; length: number }> {
  if (taskId === '' || taskId.length > 1000) throw unknownTask(taskId);
  const { workflowExecutionInfo: info } = await connection.workflowService
    .describeWorkflowExecution({ namespace: target.namespace, execution: { workflowId: taskId, runId } })
    .catch((error: unknown) => {
      throw isNotFound(error) ? unknownTask(runId ? `${taskId}, run ${runId}` : taskId) : error;
    });
  if (info?.type?.name !== WORKFLOW_TYPE) throw unknownTask(taskId);
  return { runId: info.execution?.runId ?? '', length: Number(info.historyLength) };
}

/** The run and those before it, oldest first, going back until `enough` or until Temporal has no more. */
export async function chainOf(
  temporal: Temporal,
  last: RecordedRun,
  enough: (oldest: RecordedRun) => boolean = () => false,
): Promise<RecordedRun[]> {
  const chain = [last];
  for (let oldest = last; oldest.previous && !enough(oldest); ) {
    try {
      oldest = await RecordedRun.read(temporal, last.taskId, oldest.previous);
    } catch (error) {
      if (error instanceof Error && 'code' in error && error.code === 'not_found') break;
      throw error;
    }
    chain.unshift(oldest);
  }
  return chain;
}
