import type { ModelCall } from '../../task/events.js';
import { addUsage, NO_USAGE, type Usage } from '../../task/usage.js';
import type { BriefEvent } from '../../wording/brief.js';
import type { TaskRecord } from './record.js';

export const SPAN_KINDS = ['model', 'tool', 'person', 'wait'] as const;
export type SpanKind = (typeof SPAN_KINDS)[number];

export interface Interval {
  from: number;
  to: number;
}

export interface Span extends Interval {
  kind: SpanKind;
  title: string;
}

/** One line of the timeline: a step, or one kind of the work between steps. */
export interface Lane {
  name: string;
  step?: number;
  spans: Span[];
  usage: Usage;
}

const LANES: Record<ModelCall, string> = {
  plan: 'Planning',
  check: 'Checking',
  compress: 'Summarising',
  final: 'Writing the answer',
  execute: 'Calls cut off',
  verify: 'Calls cut off',
  judge: 'Judging',
};

/** Where a task's time and money went. What is still under way lasts until `end`. */
export function lanesOf(events: BriefEvent[], record: TaskRecord, end: number): Lane[] {
  const lanes = new Map<string | number, Lane>();
  const laneOf = (key: string | number): Lane => {
    const step = typeof key === 'number' ? key : undefined;
    const lane = lanes.get(key) ?? { name: step ? `Step ${step}` : String(key), step, spans: [], usage: NO_USAGE };
    lanes.set(key, lane);
    return lane;
  };
  const add = (key: string | number, kind: SpanKind, title: string, from: number, to: number): void =>
    void laneOf(key).spans.push({ kind, title, from, to: Math.max(from, Math.min(to, end)) });
  const waits = new Set<string>();
  /** The time of the last event of each step, and under 0 of the task. */
  const marks = new Map<number, number>();
  let pausedAt: number | undefined;

  for (const event of events) {
    const at = Date.parse(event.at);
    const step = 'step' in event ? event.step : undefined;
    const last = marks.get(step ?? 0) ?? at;
    if (event.kind === 'model') {
      const key = step ?? LANES[event.call];
      // A call that never reported back has no time of its own.
      add(key, 'model', `Model call: ${event.call}`, event.ms === undefined ? last : at - event.ms, at);
      laneOf(key).usage = addUsage(laneOf(key).usage, event.usage);
    } else if (event.kind === 'retry') {
      add(step ?? LANES[event.call], 'wait', 'Before a retry', at, at + event.waitMs);
    } else if (event.kind === 'execute' && at > last && event.transcript === undefined && event.changed !== undefined) {
      add(event.step, 'tool', 'The executor', last, at);
    } else if (event.kind === 'batch' && event.phase === 'applied') {
      add(event.step, 'tool', 'The calls of a batch', last, at);
    } else if (event.kind === 'wait' && event.phase === 'began') {
      waits.add(event.wait.tool);
    } else if (event.kind === 'pause') {
      pausedAt ??= at;
    } else if (pausedAt !== undefined && (event.kind === 'resume' || event.kind === 'final')) {
      add('Paused', 'person', 'Paused', pausedAt, at);
      pausedAt = undefined;
    }
    marks.set(step ?? 0, at).set(0, at);
  }
  if (pausedAt !== undefined) add('Paused', 'person', 'Paused', pausedAt, end);

  for (const row of record.rows) {
    const key = row.type === 'step' ? row.id : LANES.plan;
    for (const entry of row.type === 'step' ? row.entries : [row]) {
      if (entry.type === 'request') {
        const { opened, decided } = entry;
        add(key, 'person', opened.request.summary, Date.parse(opened.at), decided ? Date.parse(decided.at) : end);
      } else if (entry.type === 'call' && entry.start) {
        const { tool, summary, at } = entry.start;
        const until = entry.proposedAt ?? entry.end?.at;
        if (until || record.running.includes(entry))
          add(key, waits.has(tool) ? 'wait' : 'tool', summary, Date.parse(at), until ? Date.parse(until) : end);
      }
    }
  }
  return [...lanes.values()].sort((a, b) => (a.step ?? 0) - (b.step ?? 0));
}

/** The stretches that any of the intervals covers, in order. */
function merged(intervals: Interval[]): Interval[] {
  const all: Interval[] = [];
  for (const { from, to } of intervals.toSorted((a, b) => a.from - b.from)) {
    const last = all.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else all.push({ from, to });
  }
  return all;
}

/** Time that is spent side by side counts once. */
export function timeIn(intervals: Interval[]): number {
  return merged(intervals).reduce((sum, { from, to }) => sum + to - from, 0);
}

export interface Scale {
  /** Where a time lies, from 0 to 1. */
  place(time: number): number;
  /** The stretches that are drawn shorter than they were. */
  shortened: Interval[];
}

/** An hour's wait for a person would leave the work a sliver, so long stretches with no work are shortened. */
export function scaleOf(spans: Span[], whole: Interval): Scale {
  const work = merged(spans.filter(({ kind }) => kind === 'model' || kind === 'tool'));
  const edges = [whole.from, ...work.map(({ to }) => to)];
  const idle = edges
    .map((from, index) => ({ from, to: work[index]?.from ?? whole.to }))
    .filter(({ from, to }) => to - from > 1000);
  const most = Math.max(1000, timeIn(work) / Math.max(10, idle.length));
  const shortened = idle.filter(({ from, to }) => to - from > 2 * most);
  const drawn = (time: number): number =>
    shortened.reduce(
      (sum, { from, to }) => sum - Math.max(0, Math.min(time, to) - from) * (1 - most / (to - from)),
      time - whole.from,
    );
  const length = Math.max(1, drawn(whole.to));
  return { place: (time) => Math.max(0, drawn(time) / length), shortened };
}
