import { effectsBeyond, type PastEffect } from '../effects/standing.js';
import { cursorOf, formatCursor } from '../history/follow.js';
import { chainOf, type RecordedRun } from '../history/recorded-run.js';
import { readArtifact } from '../store/artifacts.js';
import { resultsFileOf } from '../task/batches.js';
import type { FileChange, NamedCall } from '../task/calls.js';
import type { Limits } from '../task/config.js';
import type { EventBody, TaskEvent } from '../task/events.js';
import type { TaskFile } from '../task/files.js';
import type { TaskMemory } from '../task/state.js';
import { reaching } from '../temporal/connect.js';
import { readReason } from '../temporal/reset-reason.js';
import { UsageError } from '../util/errors.js';
import { line } from '../util/text.js';
import { type BriefEvent, briefOf } from '../wording/brief.js';
import { type BatchPage, type BatchPageOptions, readBatch } from './batches.js';
import { readBranches } from './history.js';
import { type Backend, howToGetAWorker } from './launch.js';
import type { RecentRuns } from './recent-runs.js';
import { describeRetrying } from './resolve-artifacts.js';
import { withSettlements } from './settle.js';
import { filesSince, findPoint } from './time-travel.js';

/** The events of one of the runs that a long task goes through. */
export interface LedgerPart {
  run: string;
  /** Pass it as `run` for the part before this one. */
  previous?: string;
  events: BriefEvent[];
}

/** What the ledger cannot say, since only a worker writes it. */
export interface Pending {
  /** Of the newest event. */
  cursor: string;
  /** Whether a worker serves the task. Absent once it has ended, and for the seconds that it takes to find out. */
  attended?: boolean;
  /** What to run, when no worker does. */
  remedy?: string;
  /** Why workers cannot advance it. */
  problem?: string;
  /** What a worker will record of the decisions and other signals that are stored. */
  stored: EventBody[];
  cancelling: boolean;
  /** The unsettled calls, without those that the effect log has settled since. */
  unsettled: NamedCall[];
  /** What a worker keeps trying. */
  retrying?: string;
  /** A rewind that no worker has taken up yet. */
  rewind?: { at: string; to?: number; by?: string };
}

/** What going back to a step would mean, as things stand. */
export interface RewindPreview {
  /** The first step of its round, which is where the task would go on. */
  round: number;
  /** What this branch has done since. */
  cannotUndo: PastEffect[];
  /** What earlier branches did, which still stands. */
  abandonedEffects: PastEffect[];
  /** For a fork: what its sources have done since it left them. */
  sourceEffects: PastEffect[];
  /** The files that were changed since. Absent without checkpoints. */
  files?: FileChange[];
  /** The limits that held there, and would hold again. */
  limits: Limits;
  /** What an earlier rewind to that point gave there, which holds again unless it is replaced. */
  action?: string;
  guidance: string[];
}

function artifactsIn(event: TaskEvent): (string | undefined)[] {
  const holder = event.kind === 'hitl' && event.phase === 'opened' ? event.request : event;
  return [
    'artifact' in holder ? holder.artifact : undefined,
    'argsArtifact' in holder ? holder.argsArtifact : undefined,
    'previewArtifact' in holder ? holder.previewArtifact : undefined,
  ];
}

/** Reads a task's record piece by piece, as a page shows it. */
export class RecordReader {
  constructor(
    private readonly backend: Backend,
    private readonly recent: RecentRuns,
    private readonly read: (id: string, run?: string) => Promise<RecordedRun>,
  ) {}

  async memory(id: string, run?: string): Promise<{ memory: TaskMemory; cursor: string }> {
    const { memory } = await this.read(id, run);
    return { memory, cursor: formatCursor(cursorOf(memory)) };
  }

  async ledger(id: string, run?: string): Promise<LedgerPart> {
    const { runId, previous, entries } = await this.read(id, run);
    return { run: runId, previous, events: entries.map(({ event }) => briefOf(event)) };
  }

  async event(id: string, seq: number, run?: string): Promise<TaskEvent> {
    const { temporal } = this.backend;
    const last = await this.read(id, run);
    const [first] = await reaching(
      temporal,
      chainOf(temporal, last, ({ initial }) => initial.seq < seq),
    );
    const entry = first?.entries.find(({ event }) => event.seq === seq);
    if (entry) return entry.event;
    throw new UsageError(`Task ${id} has no event ${seq}.`, 'not_found');
  }

  async batch(id: string, batch: string, options: BatchPageOptions): Promise<BatchPage> {
    return readBatch(this.backend.store, (await this.read(id)).memory, batch, options);
  }

  /** One of the task's artifacts, and the `file` that it is, where the run says so. */
  async artifact(id: string, artifact: string, run?: string): Promise<{ content: string | Buffer; file?: TaskFile }> {
    const last = await this.read(id, run);
    await this.assertHasArtifact(id, last, artifact);
    const { attached = [], produced = [] } = last.memory;
    const inEvents = last.entries.flatMap(({ event }) => (event.kind === 'tool' && event.files) || []);
    const file = [...inEvents, ...attached, ...produced].findLast((one) => one.artifact === artifact);
    const content = await readArtifact(this.backend.store, artifact);
    const batch = last.memory.batches?.find((one) => one.artifact === artifact);
    return { content, file: batch ? { ...resultsFileOf(batch), bytes: content.length, artifact } : file };
  }

  /** Where the store does not know whose it is, the task's events may name it. */
  private async assertHasArtifact(id: string, last: RecordedRun, artifact: string): Promise<void> {
    const { temporal, store } = this.backend;
    const names = ({ initial, entries }: RecordedRun): boolean =>
      initial.goal.artifact === artifact || entries.some(({ event }) => artifactsIn(event).includes(artifact));
    if (names(last) || (/^\P{Cc}+$/u.test(artifact) && (await store.tasks.isUsedBy(artifact, { taskId: last.taskId }))))
      return;
    if ((await reaching(temporal, chainOf(temporal, last, names))).some(names)) return;
    throw new UsageError(`Task ${id} has no artifact "${line(artifact, 80)}".`, 'not_found');
  }

  async pending(id: string): Promise<Pending> {
    const run = await this.read(id);
    const { memory, problem, cancelRequested, resetInTransit: reset } = run;
    const cursor = formatCursor(cursorOf(memory));
    const { unsettled } = await withSettlements(this.backend.store, memory).catch(() => memory);
    if (memory.reason) return { cursor, unsettled, stored: [], cancelling: false };
    const stored = run.foreseen.events.filter((event) => event.kind !== 'hitl' || event.phase !== 'refused');
    const revision = reset && (await readReason(this.backend.temporal.client, run.taskId, reset.reason));
    const attended = await this.recent.isAttended(run, stored.length > 0 || cancelRequested);
    return {
      cursor,
      unsettled,
      retrying: describeRetrying(run),
      attended,
      problem,
      stored,
      cancelling: cancelRequested,
      remedy: attended === false ? howToGetAWorker(id, run) : undefined,
      rewind: reset && { at: new Date(reset.at).toISOString(), to: revision?.to, by: revision?.by },
    };
  }

  async previewRewind(id: string, to: number): Promise<RewindPreview> {
    const { backend } = this;
    const run = await this.read(id);
    const point = await reaching(backend.temporal, findPoint(backend, run, { to }));
    const { since, abandonedEffects } = await reaching(backend.temporal, readBranches(backend, run));
    const { event, memory } = point.entry;
    const { maxSteps, maxTokens, maxCost, deadline } = memory.config;
    return {
      round: (event.kind === 'round' && event.steps[0]) || to,
      cannotUndo: since(memory),
      abandonedEffects,
      sourceEffects: await effectsBeyond(backend.store, memory.effects.seed, memory.effects.sources),
      files: await filesSince(backend, point),
      limits: { maxSteps, maxTokens, maxCost, deadline, ...point.revision.limits },
      action: point.revision.actions[to],
      guidance: point.guidance,
    };
  }
}
