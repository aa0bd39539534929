import { ApplicationFailure, Context } from '@temporalio/activity';
import { optionalTsToMs } from '@temporalio/common/time';
import { addToArchive } from '../context/archive.js';
import { wholeWithin } from '../context/whole-texts.js';
import { correctionsOf, type Lineage } from '../effects/outcomes.js';
import { standingEffects } from '../effects/standing.js';
import { eventsOfRewind } from '../history/carried-events.js';
import { RecordedRun } from '../history/recorded-run.js';
import { offload } from '../store/artifacts.js';
import { indexedTenant } from '../store/tenants.js';
import { untilUnlocked } from '../system/lock.js';
import type { Standing } from '../task/calls.js';
import { admit } from '../task/input.js';
import { type Launch, type ResetNews, RUN_VERSION, type StoredSignal, versionInUpgrade } from '../task/protocol.js';
import type { EffectPosition, Finding, FindingsArchive, TaskMemory, WorkerFacts } from '../task/state.js';
import { queryOf } from '../temporal/query.js';
import { readReason } from '../temporal/reset-reason.js';
import { hasIndex } from '../temporal/search-index.js';
import { fitted } from '../upgrade/fitted.js';
import { upgradedLaunch } from '../upgrade/launch.js';
import { unlessAborted } from '../util/abort.js';
import { UsageError } from '../util/errors.js';
import type { Ran } from './call-runner.js';
import type { Dependencies } from './dependencies.js';
import { execution, noteOwner } from './execution.js';
import { isOpen } from './subtasks/gate.js';
import { cancelTask } from './subtasks/supervise.js';
import { describeWorker } from './worker-facts.js';

const STORE_PATIENCE_MS: number = 5000;
const UNLISTED: Standing = { calls: [], hasChanged: false, isUnlisted: true };
/** Past this, the archive has large findings as excerpts, each of which names its own artifact. */
const ARCHIVE_TOKENS: number = 1_000_000;

/** What a run starts from. With `launch.carried`, it is an upgrade, and a new run is to start from it. */
export interface Opened {
  launch: Launch;
  /** Absent when the namespace has no search attributes of ours. */
  index?: { tenant?: string };
  /** How many of the run's own signals the upgrade has seen. */
  signalsRead?: number;
}

type Arrival = Pick<StoredSignal, 'time' | 'isOld'>;

/** Quick local activities: what the workflow cannot do or know deterministically. */
export interface LifecycleActivities {
  /**
   * Checks a bare input, which keeps schemas out of the workflow's bundle, or upgrades an older run. Nothing when a newer
   * version is upgrading the task.
   */
  open(input: unknown, at: string, mayBeAnUpgrade: boolean): Promise<Opened | undefined>;
  isUpgradedPastUs(): Promise<boolean>;
  cancelThisRun(): Promise<void>;
  isOpen(taskId: string): Promise<boolean>;
  /** The run that the last reset made, and its news. */
  readReset(effects: EffectPosition, unsettled: Lineage['unsettled']): Promise<ResetNews & { runId: string }>;
  /** How these of the run's signals came, counted from 0. */
  arrivals(from: number, to: number): Promise<Arrival[]>;
  /** Keeps findings that a summary is about to replace. */
  archive(findings: Finding[], before: FindingsArchive | undefined): Promise<FindingsArchive>;
  /** Keeps that slice of a batch from beginning another call. */
  haltBatch(batch: string, slice: string): Promise<void>;
  /** For a run that has made no plan yet, and so has not been told. */
  whoExecutes(): Promise<WorkerFacts>;
}

/**
 * The most that any other run of the task has spent itself. A run that a worker has taken up knows what all before it spent,
 * so the newest such one is the last that is read.
 */
async function spentByAnyRun(baseRunId: string | undefined): Promise<number | undefined> {
  const context = Context.current();
  const { taskId, runId: current } = execution();
  const runs: { runId: string; startTime: Date }[] = [];
  try {
    for await (const run of context.client.workflow.list({ query: queryOf({ WorkflowId: taskId }) })) runs.push(run);
  } catch {
    // Without a listing, the run that was reset still tells its own.
  }
  const read = (runId: string): Promise<RecordedRun | undefined> =>
    RecordedRun.read(context, taskId, runId).catch(() => undefined);
  const base = baseRunId === undefined ? undefined : await read(baseRunId);
  const found = [base];
  for (const { runId } of runs.sort((a, b) => b.startTime.getTime() - a.startTime.getTime())) {
    const run = runId === current ? undefined : runId === baseRunId ? base : await read(runId);
    found.push(run);
    if (run && !run.resetInTransit) break;
  }
  const amounts = found.flatMap((run) =>
    run?.memory.spent === undefined ? [] : run.memory.spent - (run.memory.subtasks?.spent ?? 0),
  );
  return amounts.length > 0 ? Math.max(...amounts) : undefined;
}

/** The resets in the current run's history, oldest first. */
async function resetsOfThisRun(): Promise<{ from?: string; reason: string }[]> {
  const { taskId, runId } = execution();
  const { events } = await Context.current().client.workflow.getHandle(taskId, runId).fetchHistory();
  return (events ?? []).flatMap(({ workflowTaskFailedEventAttributes: failed }) =>
    failed?.newRunId ? { from: failed.baseRunId ?? undefined, reason: failed.failure?.message ?? '' } : [],
  );
}

/** A reset puts the signals that it delivers again between its own mark and the next workflow task. */
async function arrivals(from: number, to: number): Promise<Arrival[]> {
  const { taskId, runId } = execution();
  const { events } = await Context.current().client.workflow.getHandle(taskId, runId).fetchHistory();
  const all: Arrival[] = [];
  let isOld: true | undefined;
  for (const event of events ?? []) {
    if (event.workflowTaskFailedEventAttributes?.newRunId) isOld = true;
    else if (event.workflowTaskScheduledEventAttributes) isOld = undefined;
    else if (event.workflowExecutionSignaledEventAttributes)
      all.push({ time: optionalTsToMs(event.eventTime) ?? 0, isOld });
  }
  return all.slice(from, to);
}

async function isUpgradedPastUs(): Promise<boolean> {
  return (await resetsOfThisRun()).some(({ reason }) => (versionInUpgrade(reason) ?? 0) > RUN_VERSION);
}

/** Ends the sub-tasks that were started after the place that the task has gone back to. Nothing if it has never had any. */
async function abandonSubtasks(
  { subtasks }: Dependencies['store'],
  { seed, subtaskCalls = 0 }: EffectPosition,
): Promise<ResetNews['subtasks']> {
  const { taskId } = execution();
  await Promise.all((await subtasks.abandon(taskId, subtaskCalls)).map(cancelTask));
  const [sums, left] = await Promise.all([subtasks.sums(taskId), subtasks.left(seed, taskId)]);
  return sums.usage.modelCalls > 0 || subtaskCalls > 0 ? { sums, left } : undefined;
}

async function newsOf(
  { store, workspaces }: Dependencies,
  { from, reason }: { from?: string; reason: string },
  { effects, unsettled }: Pick<TaskMemory, 'effects'> & Pick<Lineage, 'unsettled'>,
): Promise<ResetNews> {
  const { taskId } = execution();
  const revision = await readReason(Context.current().client, taskId, reason);
  const events = await eventsOfRewind(Context.current(), store.artifacts, taskId, revision);
  const patiently = <T>(work: Promise<T>): Promise<T> => unlessAborted(work, AbortSignal.timeout(STORE_PATIENCE_MS));
  const subtasks = await patiently(abandonSubtasks(store, effects)).catch(() => undefined);
  // A rewind that restores files holds the workspace until they are all back.
  for (const { checkpoints } of workspaces) await untilUnlocked(checkpoints.site.folder);
  const [standing, corrections] = await Promise.all([
    patiently(standingEffects(store, taskId, effects, revision?.hostSteps)).catch(() => UNLISTED),
    patiently(correctionsOf(store, { taskId, effects, unsettled })).catch(() => undefined),
    patiently(store.conversations.setChanged(taskId, true)).catch(() => undefined),
  ]);
  return { revision, standing, corrections, events, subtasks, spent: await spentByAnyRun(from) };
}

async function fromBareInput(deps: Dependencies, input: unknown, at: string): Promise<TaskMemory> {
  const memory = await admit(input, execution().taskId, at, deps.isEmbedded).catch((error: unknown) => {
    throw error instanceof UsageError ? ApplicationFailure.nonRetryable(error.message, 'invalid_input') : error;
  });
  return { ...memory, goal: await offload(deps.store.artifacts, memory.goal.text) };
}

/** A call that ended after the store was migrated has its result in history alone, since its worker could not log it. */
async function logCarriedResult({ store }: Dependencies, { memory, carried }: Launch): Promise<void> {
  const ran = carried?.results.flatMap(({ activity, value }) => (activity === 'call' ? [value as Ran] : []));
  const result = ran?.find(({ logged, unknown }) => logged && !unknown);
  const row = result && (await store.effects.at(memory.id, memory.effects.position).catch(() => undefined));
  if (!row || row.outcome) return;
  const { ok, text, artifact, file, changedFiles } = result;
  await store.effects.finish(memory.id, row.id, { ok, text, artifact, file, changedFiles });
}

async function open(
  deps: Dependencies,
  input: unknown,
  at: string,
  mayBeAnUpgrade: boolean,
): Promise<Opened | undefined> {
  const { taskId, runId } = execution();
  const { client } = Context.current();
  if (mayBeAnUpgrade && (await isUpgradedPastUs())) return undefined;
  const read = mayBeAnUpgrade ? await RecordedRun.read({ client }, taskId, runId) : undefined;
  const run = read?.isAnUpgrade ? read : undefined;
  const memory = run?.hasBegun || run?.upgrades?.isFound === false ? run.memory : await fromBareInput(deps, input, at);
  const { tenant, effects } = memory;
  noteOwner({ tenant, family: effects.seed });
  deps.ownership.enrol();
  const index = (await hasIndex(client)) ? { tenant: tenant && indexedTenant(tenant) } : undefined;
  const indexedAs = index && 'working';
  if (!run) return { index, launch: { cause: 'start', runVersion: RUN_VERSION, memory, indexedAs } };

  const reset = run.resetInTransit && (await newsOf(deps, run.resetInTransit, memory));
  const launch = upgradedLaunch(run, memory, reset);
  await logCarriedResult(deps, launch);
  return {
    index,
    signalsRead: run.signals.count,
    launch: await fitted({ ...launch, indexedAs }, deps.store.artifacts),
  };
}

export function lifecycleActivities(deps: Dependencies): LifecycleActivities {
  return {
    open: (input, at, mayBeAnUpgrade) => open(deps, input, at, mayBeAnUpgrade),
    isUpgradedPastUs,
    async cancelThisRun() {
      const { taskId, runId } = execution();
      await Context.current().client.workflow.getHandle(taskId, runId).cancel();
    },
    isOpen,
    arrivals,
    async readReset(effects, unsettled) {
      const reset = (await resetsOfThisRun()).at(-1) ?? { reason: '' };
      return { ...(await newsOf(deps, reset, { effects, unsettled })), runId: execution().runId };
    },
    async archive(findings, before) {
      const texts = await wholeWithin(deps, findings, ARCHIVE_TOKENS);
      const whole = findings.map((finding, index) => ({ ...finding, text: texts[index] ?? finding.text }));
      return addToArchive(deps.cache, whole, before);
    },
    // A store that is down lets no call begin either, and the slice ends by its time.
    haltBatch: (batch, slice) => deps.store.batches.halt(batch, slice).catch(() => undefined),
    whoExecutes: () => describeWorker(deps),
  };
}
