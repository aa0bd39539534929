import { isBeyond, type PastEffect } from '../effects/standing.js';
import type { Entry } from '../history/folded-run.js';
import { chainOf, RecordedRun } from '../history/recorded-run.js';
import type { Reason, StepStatus, TaskMemory } from '../task/state.js';
import type { TaskStatus } from '../task/status.js';
import type { Temporal } from '../temporal/connect.js';
import { clip, line } from '../util/text.js';
import type { Backend } from './launch.js';
import { listRuns } from './listing.js';
import { effectsAlong, type PastRow, rowsOf, stillStanding, unlogged } from './past-effects.js';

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
  /** All that the current branch did, and that no restore has wholly taken back. */
  effects: PastEffect[];
  /** Branches that rewinds left behind. */
  branches: Branch[];
  /** What those branches did, which still stands. */
  abandonedEffects: PastEffect[];
}

async function abandonedRuns(temporal: Temporal, chain: RecordedRun[], taskId: string): Promise<RecordedRun[]> {
  // The listing lags, but the run that was just rewound is named by the reset itself.
  const ids = new Set(chain.flatMap(({ resets }) => resets.map(({ from }) => from)));
  for await (const { runId, continued } of listRuns(temporal, { WorkflowId: taskId })) {
    if (continued) ids.delete(runId);
    else ids.add(runId);
  }
  for (const { runId } of chain) ids.delete(runId);
  const runs: RecordedRun[] = [];
  for (const id of ids) {
    const run = await RecordedRun.read(temporal, taskId, id).catch(() => undefined);
    if (run && !run.wasUpgraded) runs.push(run);
  }
  return runs.sort((a, b) => a.memory.updatedAt.localeCompare(b.memory.updatedAt));
}

function toBranch({ runId, memory: { status, reason, stepCount, updatedAt } }: RecordedRun): Branch {
  const ending =
    reason === undefined || reason === 'terminated' ? { status: 'abandoned' as const } : { status, reason };
  return { run: runId, ...ending, stepCount, updatedAt };
}

/** The entries that each of the runs has beyond the current branch and the runs before it. */
function ownEntries(runs: RecordedRun[], current: Entry[]): Entry[][] {
  const seen = new Set(current.map(({ event }) => `${event.seq} ${event.at}`));
  return runs.map(({ entries }) =>
    entries.filter(({ event }) => seen.size < seen.add(`${event.seq} ${event.at}`).size),
  );
}

/** The current branch with its effects from any point on, and the branches that were left with theirs. */
export async function readBranches(
  { temporal, store }: Backend,
  current: RecordedRun,
): Promise<
  Pick<TaskHistory, 'branches' | 'abandonedEffects'> & { entries: Entry[]; since(point: TaskMemory): PastEffect[] }
> {
  const chain = await chainOf(temporal, current);
  const entries = chain.flatMap((run) => run.entries);
  const rows = await rowsOf(store, current.memory);
  const lastReset = Math.max(0, ...chain.flatMap(({ resets }) => resets.map(({ at }) => at)));
  // A row is marked as abandoned only at the new branch's first call.
  const isLeftBehind = (row: PastRow): boolean =>
    isBeyond(row, current.memory.effects) && Date.parse(row.at) < lastReset;
  const left = rows.filter((row) => isLeftBehind(row) || (row.abandoned && Date.parse(row.at) < lastReset));
  const abandoned = await abandonedRuns(temporal, chain, current.taskId);
  const alsoLeft = ownEntries(abandoned, entries).flatMap((own) => unlogged(own, rows));
  return {
    entries,
    since: effectsAlong(
      entries,
      rows.filter((row) => !left.includes(row)),
    ),
    branches: abandoned.map(toBranch),
    abandonedEffects: [...stillStanding(left), ...alsoLeft.map(({ effect }) => effect)],
  };
}

export async function readHistory(backend: Backend, current: RecordedRun): Promise<TaskHistory> {
  const { entries, since, ...left } = await readBranches(backend, current);
  const steps = new Map<number, PastStep>();
  for (const { event, memory } of entries) {
    if (event.kind === 'round') {
      const later = since(memory);
      const effects = { cannotUndo: later.slice(0, 20), cannotUndoCount: later.length };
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
  const effects = entries[0] ? since(entries[0].memory) : [];
  return { id: current.taskId, steps: [...steps.values()], effects, ...left };
}
