import type { Payload } from '@temporalio/common';
import { optionalTsToMs } from '@temporalio/common/time';
import type { temporal } from '@temporalio/proto';
import { OlderRun } from '../migrations/older-run.js';
import { configSchema } from '../task/config.js';
import { readSignal, refusedPayload } from '../task/decisions.js';
import type { EventBody, TaskEvent } from '../task/events.js';
import { admit } from '../task/input.js';
import {
  type Cause,
  isAnyLaunch,
  isRewindReason,
  LEDGER_FIELD,
  launchIn,
  NEWER_RUN,
  RUN_VERSION,
  type StoredSignal,
  versionInMark,
  versionInUpgrade,
} from '../task/protocol.js';
import { apply, createMemory } from '../task/reducer.js';
import { textsIn, unpack } from '../task/references.js';
import type { TaskMemory } from '../task/state.js';
import { decode, localActivityIn, patchIn } from '../temporal/payloads.js';
import { UsageError } from '../util/errors.js';
import { isObject, type JsonObject, parseJson } from '../util/json.js';
import { assembleAnswer, underWay } from '../wording/fallbacks.js';
import { endingIn } from './endings.js';
import { SignalLog } from './signal-log.js';

export type History = temporal.api.history.v1.IHistory;
type HistoryEvent = temporal.api.history.v1.IHistoryEvent;

/** Who terminates the run that a reset replaces. */
const RESETTER: string = 'history-resetter';

export interface Entry {
  event: TaskEvent;
  /** The memory once the event is applied. */
  memory: TaskMemory;
  /** The run and the `WorkflowTaskCompleted` event that wrote it: the point to reset to. */
  runId: string;
  workflowTask: number;
  /** When the last activity before that ended. Unlike the event's own time, it is the same on every branch from there. */
  since: number;
}

export interface Reset {
  /** How many entries the reset kept. */
  kept: number;
  at: number;
  /** The run and the workflow task that it went back to. */
  from: string;
  workflowTask: number;
  reason: string;
}

/** What a worker will make of the signals that are stored: the events, and the memory after them. */
export interface Forecast {
  readonly events: readonly EventBody[];
  readonly memory: TaskMemory;
}

function bareMemory(id: string, input: unknown, at: string): TaskMemory {
  const goal = isObject(input) && typeof input.goal === 'string' ? input.goal : '';
  return createMemory({ id, goal: { text: goal }, config: configSchema.parse({}), at });
}

/**
 * One run's history, folded with the workflow's own reducer. An older version's is upgraded as it is read. A run in which
 * an upgrade takes place has nothing of its own, and reads as the one that it upgrades.
 */
export class FoldedRun {
  entries: Entry[] = [];
  resets: Reset[] = [];
  initial: TaskMemory;
  /** `initial` is what the workflow began with, and not our reading of a bare input that no worker has checked. */
  hasBegun: boolean = false;
  cause: Cause = { cause: 'start' };
  queue: string = '';
  origin: JsonObject | undefined;
  /** The run that this one continues or resumes. */
  previous: string | undefined;
  /** The run that it continued as. */
  next: string | undefined;
  startedAt: number = 0;
  closed: boolean = false;
  cancelRequested: boolean = false;
  /** Why workers cannot advance the workflow, when they cannot. */
  problem: string | undefined;
  lastEventId: number = 0;
  readonly signals: SignalLog = new SignalLog();

  /** Reads the payloads of an older version. */
  older: OlderRun | undefined;
  /** The first workflow task that was completed, and whether this version's code did that. */
  firstTask: number | undefined;
  isOurs: boolean = false;
  /** The run that this one was reset from, to upgrade it, and whether Temporal still has that. */
  upgrades: { runId: string; isFound: boolean } | undefined;
  /** It was closed for an upgrade, so the task goes on in the next run. */
  wasUpgraded: boolean = false;
  /** It was closed by a reset, and not by a person who meant to end the task. */
  wasReset: boolean = false;

  /** The large texts of the run's history, which its ledger names by key. */
  private readonly texts: Map<string, string> = new Map();
  private lastEnd: number = 0;
  private forecast: Forecast | undefined;

  /** `load` reads another run of the task. */
  constructor(
    readonly taskId: string,
    readonly runId: string = '',
    private readonly load: (runId: string) => Promise<FoldedRun | undefined> = async () => undefined,
  ) {
    this.initial = bareMemory(taskId, undefined, '');
  }

  /** All that it does is upgrade the task, and go on in a new run. */
  get isAnUpgrade(): boolean {
    return this.upgrades !== undefined || (this.older !== undefined && (this.isOurs || this.firstTask === undefined));
  }

  /** The signals whose effect is not in the ledger. */
  get unread(): StoredSignal[] {
    if (this.isAnUpgrade) return this.signals.all;
    return [...(this.older?.heldSignals(this.signals.read, this.entries, this.memory) ?? []), ...this.signals.unread];
  }

  get memory(): TaskMemory {
    return this.memoryAfter(this.entries.length);
  }

  get foreseen(): Forecast {
    this.forecast ??= this.foresee();
    return this.forecast;
  }

  /** The last reset, while no worker has taken it up. */
  get resetInTransit(): Reset | undefined {
    const reset = this.resets.at(-1);
    return reset && !this.entries.slice(reset.kept).some(({ event }) => event.kind === 'rewound') ? reset : undefined;
  }

  memoryAfter(entries: number): TaskMemory {
    return this.entries[entries - 1]?.memory ?? this.initial;
  }

  async take(event: HistoryEvent): Promise<void> {
    this.lastEventId = Math.max(this.lastEventId, Number(event.eventId));
    const time = optionalTsToMs(event.eventTime) ?? 0;
    const eventId = Number(event.eventId);
    const started = event.workflowExecutionStartedEventAttributes;
    const memo = event.workflowPropertiesModifiedEventAttributes;
    const scheduled = event.activityTaskScheduledEventAttributes;
    const failed = event.workflowTaskFailedEventAttributes;
    const signal = event.workflowExecutionSignaledEventAttributes;
    for (const [key, text] of textsIn(event)) this.texts.set(key, text);
    this.followActivities(event, time);

    if (started) {
      await this.begin(started, time);
    } else if (memo) {
      this.addWritten(decode(this.taskId, memo.upsertedMemo?.fields?.[LEDGER_FIELD]), memo);
    } else if (scheduled) {
      const sent = this.older ? undefined : decode(this.taskId, scheduled.input?.payloads?.[0]);
      if (isObject(sent)) this.addWritten(sent[LEDGER_FIELD], scheduled);
    } else if (event.markerRecordedEventAttributes) {
      this.followMarkers(event);
    } else if (failed?.newRunId) {
      const [from, reason] = [failed.baseRunId ?? '', failed.failure?.message ?? ''];
      if (this.isUpgrade(reason)) await this.adopt(from);
      else this.resets.push({ kept: this.entries.length, at: time, from, workflowTask: eventId, reason });
    } else if (failed?.failure?.message && failed.failure.source !== 'Server') {
      this.problem = failed.failure.message;
    } else if (event.workflowTaskCompletedEventAttributes) {
      this.problem = undefined;
      this.firstTask ??= eventId;
      this.signals.taskCompleted();
    } else if (event.workflowTaskStartedEventAttributes) {
      if (this.isOurs && !this.isAnUpgrade) this.signals.forgetRead();
      this.signals.taskStarted(eventId);
    } else if (signal) {
      const json = new TextDecoder().decode(signal.input?.payloads?.[0]?.data ?? undefined);
      const payload = refusedPayload(json) ?? parseJson(json);
      this.signals.add({ name: signal.signalName ?? '', time, payload }, eventId);
    } else if (event.workflowExecutionCancelRequestedEventAttributes) {
      this.cancelRequested = true;
    }
    this.followEnd(event, time);
    this.forecast = undefined;
  }

  private addWritten(written: unknown, by: { workflowTaskCompletedEventId?: unknown }): void {
    const events = this.upgrades ? [] : unpack(written, (key) => this.texts.get(key));
    for (const item of Array.isArray(events) ? events : [])
      this.add(this.older?.event(item, this.memory) ?? item, Number(by.workflowTaskCompletedEventId));
  }

  private read(payload: Payload | null | undefined): unknown {
    return unpack(decode(this.taskId, payload), (key) => this.texts.get(key));
  }

  /** True for a version that this code knows. */
  private assertKnown(version: number | undefined): boolean {
    if (version !== undefined && version > RUN_VERSION)
      throw new UsageError(`Task ${this.taskId} cannot be read. ${NEWER_RUN}`, 'conflict');
    return version !== undefined;
  }

  private isUpgrade(reason: string): boolean {
    return this.assertKnown(versionInUpgrade(reason));
  }

  private async begin(
    started: temporal.api.history.v1.IWorkflowExecutionStartedEventAttributes,
    time: number,
  ): Promise<void> {
    const [input, second] = (started.input?.payloads ?? []).map((payload) => decode(this.taskId, payload));
    const at = new Date(time).toISOString();
    this.queue = started.taskQueue?.name ?? '';
    this.startedAt = time;
    this.lastEnd = time;

    const current = launchIn(second, this.taskId);
    if (isAnyLaunch(second, this.taskId)) {
      this.assertKnown(second.runVersion);
      this.isOurs = current !== undefined;
      this.older = this.isOurs ? undefined : new OlderRun();
    }
    const launch = current ?? this.older?.launch(second);
    this.initial =
      launch?.memory ?? (await admit(input, this.taskId, at).catch(() => bareMemory(this.taskId, input, at)));
    this.hasBegun = launch !== undefined;
    this.cause = launch ?? this.cause;
    this.origin = launch?.origin;
    this.previous = started.continuedExecutionRunId || (launch?.cause === 'resume' ? launch.previousRun : undefined);
    this.signals.inherit(current?.carried?.signals ?? []);
    this.cancelRequested = current?.carried?.cancelled ?? false;
  }

  /** A run from a bare input gives its version, and the memory that it begins with, in markers. */
  private followMarkers(event: HistoryEvent): void {
    if (this.assertKnown(versionInMark(patchIn(event) ?? ''))) this.isOurs = true;
    const marker = localActivityIn(event);
    const opened =
      marker?.name === 'open' && !this.hasBegun && !this.upgrades && decode(this.taskId, marker.result?.payloads?.[0]);
    if (!isObject(opened)) return;
    if (!this.isOurs) this.older = new OlderRun();
    this.initial = launchIn(opened, this.taskId)?.memory ?? this.older?.opened(opened) ?? this.initial;
    this.hasBegun = true;
  }

  private followActivities(event: HistoryEvent, time: number): void {
    const scheduled = event.activityTaskScheduledEventAttributes;
    const completed = event.activityTaskCompletedEventAttributes;
    const ended = completed ?? event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;
    if (ended) this.lastEnd = time;

    const older = this.upgrades ? undefined : this.older;
    const over = ended ?? event.activityTaskCanceledEventAttributes;
    const eventId = Number(event.eventId);
    if (scheduled) {
      const input = (): unknown => this.read(scheduled.input?.payloads?.[0]);
      older?.scheduled(
        eventId,
        scheduled.activityType?.name ?? '',
        Number(scheduled.workflowTaskCompletedEventId),
        input,
      );
    } else if (over) {
      older?.ended(
        Number(over.scheduledEventId),
        eventId,
        completed ? () => this.read(completed.result?.payloads?.[0]) : undefined,
      );
    }
  }

  private followEnd(event: HistoryEvent, time: number): void {
    const ending = endingIn(event);
    this.closed ||= Boolean(
      ending ?? event.workflowExecutionCompletedEventAttributes ?? event.workflowExecutionContinuedAsNewEventAttributes,
    );
    this.next ??= event.workflowExecutionContinuedAsNewEventAttributes?.newExecutionRunId ?? undefined;
    this.wasReset ||= event.workflowExecutionTerminatedEventAttributes?.identity === RESETTER;
    this.wasUpgraded ||= versionInUpgrade(event.workflowExecutionTerminatedEventAttributes?.reason ?? '') !== undefined;
    const { memory } = this;
    if (!ending || memory.reason || this.wasUpgraded) return;
    const answer = assembleAnswer(memory, ending);
    const at = new Date(time).toISOString();
    this.add({ seq: memory.seq + 1, at, kind: 'final', ...ending, answer, interrupted: underWay(memory) }, 0);
  }

  /**
   * Takes over the ledger of the run that this one upgrades. If that was a rewind which no worker had taken up, it lacks
   * the events from the last activity to the point, so the ledger is that of the run it went back into, up to the point.
   */
  private async adopt(runId: string): Promise<void> {
    const base = await this.load(runId);
    this.upgrades = { runId, isFound: base !== undefined && base.upgrades?.isFound !== false };
    if (!base) return;
    const reset = base.resetInTransit;
    const source = reset && !base.upgrades && isRewindReason(reset.reason) ? await this.load(reset.from) : undefined;
    const point =
      source?.entries.findLastIndex(
        ({ event, workflowTask }) =>
          workflowTask === reset?.workflowTask && event.kind === 'round' && event.steps.length > 0,
      ) ?? -1;

    const isCut = source && reset && point >= 0;
    const { initial, hasBegun } = isCut ? source : base;
    Object.assign(this, { initial, hasBegun, cancelRequested: base.cancelRequested });
    this.entries = isCut ? source.entries.slice(0, point + 1) : [...base.entries];
    this.resets = isCut ? base.resets.with(-1, { ...reset, kept: point + 1 }) : [...base.resets];
    this.older = isCut ? undefined : base.older;
    this.signals.inherit(isCut ? base.signals.after(reset.workflowTask) : base.unread);
  }

  private foresee(): Forecast {
    let { memory } = this;
    const events: EventBody[] = [];
    for (const signal of memory.reason && !this.wasReset ? [] : this.unread) {
      for (const body of readSignal(memory, signal)) {
        events.push(body);
        memory = apply(memory, { ...body, seq: memory.seq, at: memory.updatedAt });
      }
    }
    return { events, memory };
  }

  private add(event: TaskEvent, workflowTask: number): void {
    if (event.seq > this.memory.seq)
      this.entries.push({
        event,
        memory: apply(this.memory, event),
        runId: this.runId,
        workflowTask,
        since: this.lastEnd,
      });
  }
}
