import { randomUUID } from 'node:crypto';
import proto from '@temporalio/proto';
import type { z } from 'zod';
import type { EffectLog, EffectRow } from '../store/ports.js';
import { UsageError } from '../task/errors.js';
import type { JsonObject } from '../task/json.js';
import { toResetReason } from '../task/protocol.js';
import type { goBackSchema, Revision } from '../task/revision.js';
import type { Reason, StepStatus, TaskMemory, TaskStatus } from '../task/state.js';
import { clip, line } from '../task/text.js';
import type { Entry } from './folded-run.js';
import { listRuns } from './listing.js';
import { chainOf, RecordedRun } from './recorded-run.js';
import type { Temporal } from './temporal.js';

/** A call that changed something, or may have. */
export interface PastEffect {
  step: number;
  tool: string;
  args: JsonObject;
  at: string;
  outcome: 'ok' | 'error' | 'unknown';
  /** The workspace file that it changed. */
  file?: string;
}

export interface PastStep {
  step: number;
  action: string;
  at: string;
  status: StepStatus;
  result?: string;
  /** The first step of its round. Going back to any step of a round runs the whole round again. */
  round: number;
  /** The first 20 of the effects from its round on, which going back to it would not undo. */
  cannotUndo: PastEffect[];
  cannotUndoCount: number;
}

export interface Branch {
  /** Pass it as `run` to `status` or `events`. */
  run: string;
  status: TaskStatus | 'abandoned';
  reason?: Reason;
  stepCount: number;
  updatedAt: string;
}

export interface TaskHistory {
  id: string;
  /** The steps that one can go back to. */
  steps: PastStep[];
  /** Branches that rewinds left behind. */
  branches: Branch[];
  /** What those branches did, which still stands. */
  abandonedEffects: PastEffect[];
}

export interface Point {
  run: RecordedRun;
  entry: Entry;
}

function toPast({ step, tool, args, at, outcome }: EffectRow): PastEffect {
  return {
    step,
    tool,
    args,
    at,
    outcome: outcome ? (outcome.ok ? 'ok' : 'error') : 'unknown',
    file: outcome?.ok ? outcome.file : undefined,
  };
}

function startsStep({ event }: Entry, step: number): boolean {
  return event.kind === 'round' && event.steps.includes(step);
}

/** The start of the round in which the step ran, on the current branch. */
export async function findPoint(temporal: Temporal, current: RecordedRun, step: number): Promise<Point> {
  const [run = current] = await chainOf(temporal, current, ({ entries }) =>
    entries.some((entry) => startsStep(entry, step)),
  );
  const entry = run.entries.findLast((candidate) => startsStep(candidate, step));
  if (entry) return { run, entry };
  throw new UsageError(
    `Task ${current.taskId} has no step ${step} to go back to. \`task-agent history ${current.taskId}\` lists those that it has.`,
  );
}

/** An earlier rewind's changes come just after the point, so going back there again has to bring them along. */
export function revisionAt(
  { run, entry }: Point,
  { to, action, steer, by, ...limits }: z.output<typeof goBackSchema>,
): Revision {
  const later = run.entries.slice(run.entries.indexOf(entry) + 1).map(({ event }) => event);
  const next = later.find(({ kind }) => kind === 'rewound' || kind === 'round');
  const earlier = next?.kind === 'rewound' ? next : undefined;
  return {
    to,
    by,
    actions: { ...earlier?.actions, ...(action && { [to]: action }) },
    guidance: [...(earlier?.guidance ?? []), ...(steer ? [steer] : [])],
    replan: !action && (steer !== undefined || earlier?.replan === true),
    unpause: entry.memory.paused,
    limits: { ...earlier?.limits, ...limits },
  };
}

/** The effects of the current branch from a point on. */
export async function effectsSince(log: EffectLog, { id, effects }: TaskMemory): Promise<PastEffect[]> {
  return (await log.list(id)).filter((row) => row.position >= effects.position).map(toPast);
}

export async function reset(
  { connection, target }: Temporal,
  { run, entry }: Point,
  revision: Revision,
): Promise<void> {
  const request = proto.temporal.api.workflowservice.v1.ResetWorkflowExecutionRequest.fromObject({
    namespace: target.namespace,
    workflowExecution: { workflowId: run.taskId, runId: run.runId },
    workflowTaskFinishEventId: entry.workflowTask,
    reason: toResetReason(revision),
    requestId: randomUUID(),
    resetReapplyExcludeTypes: ['RESET_REAPPLY_EXCLUDE_TYPE_SIGNAL', 'RESET_REAPPLY_EXCLUDE_TYPE_UPDATE'],
  });
  await connection.workflowService.resetWorkflowExecution(request);
}

/** The memory that a fork starts with: the source's at the point, under a new id and with a ledger of its own. */
export function forkedMemory({ memory }: Entry, id: string): TaskMemory {
  const at = new Date().toISOString();
  const { position, sources } = memory.effects;
  return {
    ...memory,
    ...{ id, seq: 0, createdAt: at, updatedAt: at, status: 'pending', paused: false },
    // What the source spent on branches that it abandoned is not the fork's.
    spent: memory.usage.cost,
    effects: { ...memory.effects, sources: [...sources, { taskId: memory.id, position }] },
  };
}

async function otherBranches(temporal: Temporal, chain: RecordedRun[], taskId: string): Promise<Branch[]> {
  // The listing lags, but the run that was just rewound is named by the reset itself.
  const ids = new Set(chain.flatMap(({ resets }) => resets.map(({ from }) => from)));
  for await (const { runId, continued } of listRuns(temporal, { WorkflowId: taskId })) {
    if (continued) ids.delete(runId);
    else ids.add(runId);
  }
  for (const { runId } of chain) ids.delete(runId);
  const branches: Branch[] = [];
  for (const id of ids) {
    const run = await RecordedRun.read(temporal, taskId, id).catch(() => undefined);
    if (!run) continue;
    const { status, reason, stepCount, updatedAt } = run.memory;
    const ending =
      reason === undefined || reason === 'terminated' ? { status: 'abandoned' as const } : { status, reason };
    branches.push({ run: id, ...ending, stepCount, updatedAt });
  }
  return branches.sort((a, b) => a.updatedAt.localeCompare(b.updatedAt));
}

export async function readHistory(temporal: Temporal, log: EffectLog, current: RecordedRun): Promise<TaskHistory> {
  const { taskId: id } = current;
  const chain = await chainOf(temporal, current);
  const rows = await log.list(id);
  const lastReset = Math.max(0, ...chain.flatMap(({ resets }) => resets.map(({ at }) => at)));
  // A row is marked as abandoned only at the new branch's first call.
  const isLeftBehind = (row: (typeof rows)[number]): boolean =>
    row.position >= current.memory.effects.position && Date.parse(row.at) < lastReset;
  const left = rows.filter((row) => isLeftBehind(row) || (row.abandoned && Date.parse(row.at) < lastReset));
  const standing = rows.filter((row) => !left.includes(row));

  const steps = new Map<number, PastStep>();
  for (const { event, memory } of chain.flatMap((run) => run.entries)) {
    if (event.kind === 'round') {
      const later = standing.filter((row) => row.position >= memory.effects.position);
      const effects = { cannotUndo: later.slice(0, 20).map(toPast), cannotUndoCount: later.length };
      for (const step of event.steps) {
        steps.set(step, {
          step,
          action: '',
          at: event.at,
          status: 'planned',
          round: event.steps[0] ?? step,
          ...effects,
        });
      }
    }
    if (event.kind !== 'round' && event.kind !== 'step' && event.kind !== 'execute' && event.kind !== 'final') continue;
    for (const { id: number, action, status, result } of memory.steps) {
      const past = steps.get(number);
      if (past) Object.assign(past, { action: line(action, 500), status, result: result && clip(result, 500) });
    }
  }
  return {
    id,
    steps: [...steps.values()],
    branches: await otherBranches(temporal, chain, id),
    abandonedEffects: left.map(toPast),
  };
}
