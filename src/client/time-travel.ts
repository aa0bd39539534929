import { setTimeout as sleep } from 'node:timers/promises';
import type * as z from 'zod';
import { correctionsOf } from '../effects/outcomes.js';
import { type PastEffect, standingEffects } from '../effects/standing.js';
import { eventsAfter, eventsOfRewind, eventsOfRun, storeEvents } from '../history/carried-events.js';
import type { Entry } from '../history/folded-run.js';
import { chainOf, describe, RecordedRun } from '../history/recorded-run.js';
import { artifactsFor, inherit } from '../store/registry.js';
import { applyTotals } from '../task/batch-events.js';
import type { FileChange } from '../task/calls.js';
import { type CallRecord, EXECUTOR, inBrief } from '../task/calls.js';
import type { goBackSchema, Revision } from '../task/revision.js';
import type { CarriedEvent, TaskMemory } from '../task/state.js';
import { unlessGone } from '../temporal/connect.js';
import { readReason, resetTo, writeReason } from '../temporal/reset-reason.js';
import { UsageError } from '../util/errors.js';
import { jsonBytes } from '../util/json.js';
import { newest } from '../util/lists.js';
import { type Backend, launch, queueAfter, registryEntryOf } from './launch.js';
import { effectsAlong, rowsOf } from './past-effects.js';
import { assertFree } from './start.js';
import { assertNotDeleted, exclusively } from './still-there.js';
import { assertAwaited } from './subtasks.js';

type GoBack = z.output<typeof goBackSchema>;

/** The start of the round in which a step ran, and what going back there means. */
export interface Point {
  run: RecordedRun;
  entry: Entry;
  revision: Revision;
  /** What earlier rewinds to the step added to the goal. */
  guidance: string[];
  cannotUndo: PastEffect[];
  /** The same, read again: a restore shortens it. */
  standing(): Promise<PastEffect[]>;
  /** The task as it is now. */
  latest: TaskMemory;
  /** The runs from the point's to the current one. */
  chain: RecordedRun[];
}

function startsStep({ event }: Entry, step: number): boolean {
  return event.kind === 'round' && event.steps.includes(step);
}

/** What an earlier rewind to this point changed. */
function rewindAt(run: RecordedRun, entry: Entry): Partial<Revision> | undefined {
  const later = run.entries.slice(run.entries.indexOf(entry) + 1).map(({ event }) => event);
  const next = later.find(({ kind }) => kind === 'rewound' || kind === 'round');
  return next?.kind === 'rewound' ? next : undefined;
}

/** An earlier rewind's changes come just after the point, so going back there again has to bring them along. */
function revisionAt(run: RecordedRun, entry: Entry, { to, action, steer, afresh, by, ...limits }: GoBack): Revision {
  const given = rewindAt(run, entry);
  const earlier = afresh && given ? { limits: given.limits, actions: { ...given.actions, [to]: '' } } : given;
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

/** The steps of a host's executor that this or an earlier rewind leaves standing, unless the effect log has them. */
function stepsByHost({ worker, standing }: TaskMemory, effects: PastEffect[]): CallRecord[] | undefined {
  if (worker?.executor !== 'idempotent') return undefined;
  const steps = [...(standing?.calls ?? []), ...effects]
    .filter(({ tool }) => tool === EXECUTOR)
    .map(({ step, tool, args, outcome }) =>
      inBrief({ step, tool, args, outcome, result: 'it may have changed things' }, 100),
    );
  // They ride in the reason of a reset.
  return newest(steps, steps.length, 4000, jsonBytes);
}

/** The events of a rewind that no worker has taken up yet. */
async function eventsInTransit(
  { temporal, store }: Backend,
  { resetInTransit: reset, taskId }: RecordedRun,
): Promise<CarriedEvent[]> {
  if (!reset) return [];
  return eventsOfRewind(temporal, store.artifacts, taskId, await readReason(temporal.client, taskId, reset.reason));
}

/** How long a worker is given to take up one rewind, before the next is refused. */
const TAKE_UP_MS: number = 3000;

export async function findPoint(
  backend: Backend,
  current: RecordedRun,
  goBack: GoBack,
  until: number = Date.now() + TAKE_UP_MS,
): Promise<Point> {
  const { temporal, store } = backend;
  const isThePoint = (entry: Entry): boolean => startsStep(entry, goBack.to);
  const chain = await chainOf(temporal, current, ({ entries }) => entries.some(isThePoint));
  const [run = current] = chain;
  const last = run.entries.findLast(isThePoint);
  if (!last && current.resetInTransit) {
    if (Date.now() < until) {
      await sleep(100);
      return findPoint(backend, await RecordedRun.read(temporal, current.taskId), goBack, until);
    }
    throw new UsageError(
      `Task ${current.taskId} has just been rewound, and no worker has come to step ${goBack.to} since. Try again once one has.`,
      'conflict',
    );
  }
  if (!last) {
    throw new UsageError(
      `Task ${current.taskId} has no step ${goBack.to} to go back to. \`task-agent history ${current.taskId}\` lists those that it has.`,
    );
  }
  // A rewind with guidance has the step planned anew, so it starts once more, with that guidance in its goal.
  const first = run.entries.find((one) => isThePoint(one) && rewindAt(run, one)) ?? last;
  const entry = goBack.afresh ? first : last;
  const revision = revisionAt(run, entry, goBack);
  const entries = chain.flatMap((one) => one.entries);
  const standing = async (): Promise<PastEffect[]> =>
    effectsAlong(entries, await rowsOf(store, entry.memory))(entry.memory);
  const cannotUndo = await standing();
  return {
    run,
    entry,
    revision: { ...revision, hostSteps: stepsByHost(current.memory, cannotUndo) },
    guidance: [...entry.memory.guidance.slice(first.memory.guidance.length), ...revision.guidance],
    cannotUndo,
    standing,
    latest: current.memory,
    chain,
  };
}

export async function filesSince(backend: Backend, { entry, latest }: Point): Promise<FileChange[] | undefined> {
  if (!latest.worker?.workspace) return undefined;
  const { TaskFiles } = await import('./files/task-files.js');
  return new TaskFiles(backend, latest).list(entry.since);
}

export async function rewind(backend: Backend, { run, entry, revision, chain }: Point): Promise<void> {
  const { temporal, store } = backend;
  const { taskId } = run;
  const current = chain.at(-1) ?? run;
  await assertAwaited(store, current.memory);
  const events = [...eventsAfter(chain, entry), ...(await eventsInTransit(backend, current))];
  const reason = await writeReason(temporal.client, taskId, {
    ...revision,
    events: await storeEvents(
      artifactsFor(store, () => taskId),
      events,
    ),
    left: { runId: current.runId, events: eventsOfRun(current).length },
  });
  await exclusively(backend, taskId, async (deadline) => {
    await assertNotDeleted(backend, taskId);
    // The task may have gone on in new runs. But after another reset or a resume, what was read of it no longer holds.
    const { runId } = await describe(temporal, taskId);
    for (let known: string | undefined = current.runId; known !== runId; ) {
      known = (await RecordedRun.read(temporal, taskId, known)).next;
      if (known === undefined)
        throw new UsageError(
          `Somebody else has just rewound or resumed task ${taskId}. Look at it again first.`,
          'conflict',
        );
    }
    // A batch would go on until its worker's next heartbeat. If the reset fails, its next slice takes it up again.
    await store.batches.haltAll(taskId);
    await resetTo(temporal.client, { ...entry, taskId }, reason, deadline);
  });
  await store.conversations.setChanged(taskId, true).catch(() => undefined);
}

/** The memory that a fork starts with: the source's at the point, under a new id and with a ledger of its own. */
function forkedMemory({ memory }: Entry, id: string): TaskMemory {
  const at = new Date().toISOString();
  const { position, subtaskCalls, sources } = memory.effects;
  return {
    ...memory,
    id,
    seq: 0,
    createdAt: at,
    updatedAt: at,
    status: 'pending',
    paused: false,
    // People allowed those calls in the source, and nowhere else.
    allowed: [],
    lasting: undefined,
    message: undefined,
    parent: undefined,
    subtasks: undefined,
    record: applyTotals(
      memory,
      memory.subtasks?.calls.map((total) => ({ ...total, tool: `${total.tool}, in a sub-task` })) ?? [],
    ).record,
    outbox: undefined,
    // What the source spent on branches that it abandoned is not the fork's.
    spent: memory.usage.cost,
    effects: {
      ...memory.effects,
      sources: [...sources, { taskId: memory.id, position, subtaskCalls, at: memory.updatedAt }],
    },
  };
}

export async function fork(
  backend: Backend,
  { run, entry, revision, latest }: Point,
  id: string,
  queue?: string,
): Promise<void> {
  const { origin, taskId: from } = run;
  const memory = forkedMemory(entry, id);
  const { temporal, store } = backend;
  await assertFree(backend, memory);
  // Deleting the source must find the fork, and leave it what it needs.
  for (const one of [latest, memory]) await store.tasks.register(registryEntryOf(temporal, one));
  const own = { ...store, artifacts: artifactsFor(store, () => id) };
  const standing = await standingEffects(own, id, memory.effects, revision.hostSteps);
  await inherit(store, from, id, [memory, standing?.files]);
  const corrections = await correctionsOf(store, { ...memory, taskId: id });
  // A deletion that begins after this finds the fork. One that began before may have missed it.
  await assertNotDeleted(backend, from).catch(async (error: unknown) => {
    for (const taskId of [id, from])
      if (!(await unlessGone(describe(temporal, taskId))) && !(await store.tasks.isDeleting(taskId)))
        await store.tasks.remove(taskId);
    throw error;
  });
  return launch(backend, queue ?? queueAfter(run), {
    cause: 'fork',
    memory,
    origin,
    from,
    revision,
    standing,
    corrections,
  });
}
