import type { EventOf } from '../../task/events.js';
import type { StepStatus, TaskMemory } from '../../task/state.js';
import type { BriefEvent } from '../../wording/brief.js';

export type Brief<K extends BriefEvent['kind']> = BriefEvent & { kind: K };
export type Decided = EventOf<'hitl'> & { phase: 'decided' };

/** A call that never began has no `start`, and one that is running, or was cut off, has no `end`. */
export interface CallEntry {
  type: 'call';
  seq: number;
  start?: EventOf<'call'>;
  end?: Brief<'tool'>;
  /** When its script proposed a batch. It has its `end` when that has. */
  proposedAt?: string;
}

export interface RequestEntry {
  type: 'request';
  seq: number;
  opened: Brief<'hitl'> & { phase: 'opened' };
  decided?: Decided;
  /** Why the last decision about it was turned down, when that left it open. */
  refusal?: string;
  /** What became of the call that it was about. */
  ending?: Brief<'tool'>;
}

export interface NoteEntry {
  type: 'note';
  seq: number;
  event: BriefEvent;
}

export type Entry = CallEntry | RequestEntry | NoteEntry;

export interface StepRecord {
  type: 'step';
  id: number;
  action: string;
  status: StepStatus;
  entries: Entry[];
  /** The event with its result. */
  ending?: Brief<'execute' | 'step'>;
  /** The result of a step whose events are another task's. */
  inherited?: string;
  /** One can go back to it. */
  isPoint: boolean;
}

/** A ledger as a person reads it. */
export interface TaskRecord {
  /** The steps, and between them what happened to the task as a whole. */
  rows: (StepRecord | Entry)[];
  requests: Map<string, RequestEntry>;
  /** The calls that are running, and the model calls that are being tried again. */
  running: CallEntry[];
  retries: EventOf<'retry'>[];
  /** Of a fork: the first step that it still knows of its source's. */
  firstInherited?: number;
}

function isWorthANote(event: BriefEvent): boolean {
  switch (event.kind) {
    case 'check':
      return event.done || Boolean(event.missing);
    case 'turn':
    case 'model':
      return Boolean(event.remark);
    case 'execute':
      return !event.ok;
    case 'step':
      return !event.status;
    case 'hitl':
      return event.phase === 'refused';
    default:
      return [
        'forked',
        'rewound',
        'resumed',
        'resume',
        'pause',
        'steer',
        'files',
        'event',
        'retry',
        'verify',
        'look',
        'warning',
        'corrected',
        'revoked',
      ].includes(event.kind);
  }
}

class Recorder implements TaskRecord {
  readonly rows: TaskRecord['rows'] = [];
  readonly requests: TaskRecord['requests'] = new Map();
  readonly steps: Map<number, StepRecord> = new Map();
  readonly points: Set<number> = new Set();
  /** By step and call, the last request about it. */
  private readonly asked: Map<string, RequestEntry> = new Map();
  running: CallEntry[] = [];
  retries: EventOf<'retry'>[] = [];

  take(event: BriefEvent): void {
    if (isWorthANote(event))
      this.add({ type: 'note', seq: event.seq, event }, 'step' in event ? event.step : undefined);
    this.followSteps(event);
    this.followCalls(event);
    this.followRetries(event);
    if (event.kind === 'hitl') this.followRequests(event);
  }

  step(id: number): StepRecord {
    const step = this.steps.get(id) ?? { type: 'step', id, action: '', status: 'planned', entries: [], isPoint: false };
    if (!this.steps.has(id)) this.rows.push(step);
    this.steps.set(id, step);
    return step;
  }

  /** What is said of a step that has not begun stands by itself. */
  private add(entry: Entry, step: number | undefined): void {
    (this.steps.get(step ?? 0)?.entries ?? this.rows).push(entry);
  }

  private followSteps(event: BriefEvent): void {
    if (event.kind === 'round') for (const id of event.steps) this.points.add(id);
    if (event.kind === 'execute') {
      Object.assign(this.step(event.step), { action: event.action }, event.ok && { status: 'done', ending: event });
    } else if (event.kind === 'step' && event.status) {
      const step = this.step(event.step);
      const { action = step.action, status, result } = event;
      Object.assign(step, { action, status, ending: result === undefined ? undefined : event });
    }
  }

  private followCalls(event: BriefEvent): void {
    const take = (step: number, id: string): CallEntry | undefined => {
      const call = this.running.find(({ start }) => start?.step === step && start.call === id);
      this.running = this.running.filter((other) => other !== call);
      return call;
    };
    const begin = (step: number): CallEntry => {
      const call: CallEntry = { type: 'call', seq: event.seq };
      this.step(step).entries.push(call);
      return call;
    };
    if (event.kind === 'call' && !event.isExecutor) {
      // A call that a worker turned back is sent again.
      const call = take(event.step, event.call) ?? begin(event.step);
      this.running.push(Object.assign(call, { start: event }));
    } else if (event.kind === 'batch' && event.phase === 'proposed') {
      Object.assign(take(event.step, event.call) ?? {}, { proposedAt: event.at });
    } else if (event.kind === 'tool') {
      const isItsBatch = (entry: Entry): entry is CallEntry =>
        entry.type === 'call' && entry.proposedAt !== undefined && !entry.end && entry.start?.call === event.call;
      (take(event.step, event.call) ?? this.step(event.step).entries.find(isItsBatch) ?? begin(event.step)).end = event;
      const asked = this.asked.get(`${event.step} ${event.call}`);
      if (asked) asked.ending ??= event;
    } else if (event.kind === 'hitl' && event.phase === 'opened' && 'tool' in event.request && !event.request.subtask) {
      // The worker asked instead of making it.
      const call = take(event.request.step, event.request.call);
      const step = this.step(event.request.step);
      step.entries = step.entries.filter((entry) => entry !== call);
    } else if (event.kind === 'turn' || event.kind === 'execute' || event.kind === 'final') {
      this.running = this.running.filter(({ start }) => event.kind !== 'final' && start?.step !== event.step);
    }
  }

  private followRetries(event: BriefEvent): void {
    if (event.kind === 'retry' || event.kind === 'model') {
      const others = this.retries.filter(({ call, step }) => call !== event.call || step !== event.step);
      this.retries = event.kind === 'retry' ? [...others, event] : others;
    } else if (event.kind === 'round' || event.kind === 'final' || (event.kind === 'check' && event.done)) {
      this.retries = [];
    }
  }

  private followRequests(event: Brief<'hitl'>): void {
    if (event.phase === 'opened') {
      const { request } = event;
      const entry: RequestEntry = { type: 'request', seq: event.seq, opened: event };
      if (request.kind === 'step' && !request.subtask)
        Object.assign(this.step(request.step), { action: request.action, status: 'planned' });
      if ('call' in request && !request.subtask) this.asked.set(`${request.step} ${request.call}`, entry);
      this.requests.set(request.id, entry);
      this.add(entry, 'step' in request ? request.step : undefined);
      return;
    }
    const entry = this.requests.get(event.id ?? '');
    if (!entry) return;
    if (event.phase === 'refused') entry.refusal = event.stillOpen ? event.why : entry.refusal;
    else entry.decided = event;
    const { request } = entry.opened;
    if (request.kind === 'step' && !request.subtask && entry.decided?.verdict === 'withdrawn')
      this.step(request.step).status = 'skipped';
  }
}

/** `memory` is the state after the events. It adds the plan, and has the last word on the steps that it still holds. */
export function toTaskRecord(events: BriefEvent[], memory: TaskMemory): TaskRecord {
  const recorder = new Recorder();
  for (const event of events) recorder.take(event);
  const { rows, steps, points, requests, running, retries } = recorder;
  const isFork = events[0]?.kind === 'forked';
  const firstOwn = Math.min(...points);
  const inherited: StepRecord[] = [];
  for (const { id, action, status, result } of memory.steps) {
    if (steps.has(id) || id > memory.lastStep || id > firstOwn) Object.assign(recorder.step(id), { action, status });
    else if (isFork)
      inherited.push({ type: 'step', id, action, status, entries: [], inherited: result, isPoint: false });
  }
  for (const step of steps.values()) step.isPoint = points.has(step.id) && step.status !== 'planned';
  return { rows: [...inherited, ...rows], requests, running, retries, firstInherited: inherited[0]?.id };
}
