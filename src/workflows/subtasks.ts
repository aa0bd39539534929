import { condition } from '@temporalio/workflow';
import type { Course } from '../activities/subtasks/supervise.js';
import type { Tended, TendInput } from '../activities/subtasks/tend.js';
import { isShort, ordersOf } from '../task/batches.js';
import { type PendingCall, summarizeCall } from '../task/calls.js';
import { decided } from '../task/decisions.js';
import { MAX_FILES_AT_ONCE } from '../task/files.js';
import { deadlineAt } from '../task/limits.js';
import { pendingCall } from '../task/pending-calls.js';
import type { TaskMemory } from '../task/state.js';
import { SUBTASKS_AT_ONCE } from '../task/subtasks.js';
import { inside } from '../task/trace.js';
import { NO_USAGE, totalTokens } from '../task/usage.js';
import { inParts } from '../util/lists.js';
import { line } from '../util/text.js';
import { hostCalls, whyFailed } from './proxies.js';
import type { Run } from './run.js';
import type { CallEnding } from './send-call.js';

/*
 * A parent waits for its sub-tasks at no cost. They signal when they have news, and a worker then looks. It also looks at all of
 * them now and then, so a signal that is lost, or a sub-task that is terminated, only delays it.
 */

const LOOK_MS = { first: 5000, most: 600_000, whileEnding: 250 };

type Over = NonNullable<Tended['over']>;

function budgetOf({ parent, config, usage, spent = 0, subtasks }: TaskMemory): TendInput['budget'] {
  if (parent) return undefined;
  const { maxTokens, maxCost } = config;
  return {
    tokens: maxTokens && maxTokens - totalTokens(usage) + totalTokens(subtasks?.usage ?? NO_USAGE),
    cost: maxCost && maxCost - spent + (subtasks?.spent ?? 0),
  };
}

function inputFor(memory: TaskMemory, step: number, call: PendingCall, course: Course): TendInput {
  const {
    id: taskId,
    config,
    metadata,
    attached = [],
    produced = [],
    worker,
    effects,
    parent,
    requests,
    outbox = [],
    allowed,
  } = memory;
  const { seed, ordinal = 0, args, argsArtifact } = call;
  const batch = call.kind === 'batch' ? ordersOf(call.batch) : undefined;
  const deadline = deadlineAt(memory);
  return {
    course,
    allowed,
    heritage: {
      config,
      metadata,
      worker,
      ordinal,
      batch: batch?.id,
      unfinished: memory.batches?.flatMap((one) => (one.artifact && isShort(one) ? one.id : [])) ?? [],
      attached: [...attached, ...produced],
      parent: { line: [...(parent?.line ?? []), { taskId, step, call: seed }], trace: inside(memory, step) },
      others: [...(parent ? (effects.others ?? []) : effects.sources), { taskId, position: 2 ** 31 - 1 }],
      deadline: Number.isFinite(deadline) ? deadline : undefined,
    },
    work: batch ? { batch, concurrency: config.batchConcurrency ?? SUBTASKS_AT_ONCE } : { args, argsArtifact },
    shown: requests.flatMap(({ id, subtask }) => (subtask?.call === seed ? { id, via: subtask.via } : [])),
    decisions: outbox.filter((one) => one.call === seed),
    budget: budgetOf(memory),
  };
}

/** Has a worker look at the call's sub-tasks, and records what it finds. Nothing if it could not. */
async function tend(
  run: Run,
  step: number,
  id: string,
  course: Course,
  isThorough: boolean,
): Promise<Tended | undefined> {
  const call = pendingCall(run.memory, step, id);
  if (!call) throw new Error(`Step ${step} has no pending call ${id}.`);
  const news = run.requests.takeSubtaskNews(call.seed);
  const input = { ...inputFor(run.memory, step, call, course), changed: isThorough ? undefined : news };
  const tended = await run.send(hostCalls(run, 'Look after sub-tasks').tendSubtasks, input).catch(whyFailed);
  if (typeof tended === 'string') return void run.warn(`Its sub-tasks could not be reached. ${line(tended, 300)}`);

  const { sums, left, opened, closed, batch } = tended;
  const forwarded = input.decisions.map((one) => one.id);
  if (forwarded.length > 0 || JSON.stringify(sums) !== JSON.stringify(run.memory.subtasks))
    run.record({ kind: 'subtasks', phase: 'counted', sums, forwarded, left });
  const isOpen = (request: string): boolean => run.memory.requests.some((one) => one.id === request);
  for (const { id: request, ...decision } of closed) if (isOpen(request)) run.record(decided(request, decision));
  for (const request of opened)
    run.record({ kind: 'hitl', phase: 'opened', request: { ...request, expiresAt: run.requests.expiry } });
  const known = run.memory.batches?.find((one) => one.id === batch?.counts.id);
  if (batch && (tended.over || batch.counts.made + batch.counts.failed !== (known?.made ?? 0) + (known?.failed ?? 0)))
    run.record({ kind: 'batch', phase: 'applied', step, call: id, ...batch });
  return tended;
}

/** Records what they leave to their parent. Gives the ending of a single call. */
function takeOver(run: Run, { unsettled, files, result }: Over): CallEnding | undefined {
  run.recordUnsettled(unsettled);
  for (const some of inParts(files, MAX_FILES_AT_ONCE)) run.record({ kind: 'files', from: 'subtasks', files: some });
  return (
    result && { outcome: result.ok ? 'ok' : 'error', result: result.text, artifact: result.artifact, old: result.isOld }
  );
}

/** Under a limit, the parent's own model calls and its sub-tasks never run together, so each knows all that has been spent. */
export async function beginSubtasks(
  run: Run,
  step: number,
  { id: call, kind, tool, args }: PendingCall,
): Promise<undefined> {
  const { maxTokens, maxCost } = run.memory.config;
  if ((maxTokens ?? maxCost) !== undefined && !run.models.isIdle)
    return void (await run.waitFor(() => run.models.isIdle));
  if (kind !== 'batch') run.record({ kind: 'call', step, call, tool, summary: summarizeCall(tool, args) });
  return void run.record({ kind: 'subtasks', phase: 'began', step, call });
}

/** Goes on until the call's sub-tasks have all ended. After a steer, a batch starts no more. */
export async function followSubtasks(
  run: Run,
  step: number,
  { id, kind, seed, guidance }: PendingCall,
): Promise<CallEnding | undefined> {
  const courseNow = (): Course =>
    run.memory.paused ? 'pause' : kind === 'batch' && guidance !== run.memory.guidance.length ? 'finish' : 'go';
  const expiries = (): Map<string, number> =>
    new Map(
      run.memory.requests.flatMap(({ id, subtask, expiresAt }) =>
        subtask?.call === seed && expiresAt ? [[id, Date.parse(expiresAt)]] : [],
      ),
    );
  let [pauseMs, lookAt, isThorough] = [LOOK_MS.first, 0, true];
  for (;;) {
    await run.resets.notice();
    run.stopAtLimit();
    run.handOverIfFull();
    const [course, { config, allowed }] = [courseNow(), run.memory];
    if (isThorough) lookAt = Date.now() + pauseMs;
    const tended = await tend(run, step, id, course, isThorough);
    if (tended?.over) return takeOver(run, tended.over);
    run.stopAtLimit();

    const hasNewOrders = (): boolean =>
      courseNow() !== course || run.memory.config !== config || run.memory.allowed !== allowed;
    const hasNews = (): boolean =>
      run.requests.hasSubtaskNews(seed) || run.memory.outbox?.some(({ call }) => call === seed) === true;
    if (!tended) lookAt = Date.now() + LOOK_MS.first;
    if (!tended?.hasMore)
      await run.idleUntil(
        () => hasNewOrders() || (tended !== undefined && hasNews()),
        Math.min(lookAt, ...expiries().values()),
      );
    for (const [request, at] of expiries()) if (at <= Date.now()) await run.requests.closed(request);
    if (Date.now() >= lookAt) pauseMs = Math.min(LOOK_MS.most, pauseMs * 2);
    isThorough = !tended || hasNewOrders() || Date.now() >= lookAt;
  }
}

/** Ends the call's sub-tasks, and waits until they have. Where no worker can, they end by themselves when their parent has. */
export async function stopSubtasks(
  run: Run,
  step: number,
  { id, seed }: PendingCall,
  isCancelled: () => boolean,
): Promise<CallEnding | undefined> {
  for (let pauseMs = LOOK_MS.whileEnding; ; pauseMs = Math.min(30_000, pauseMs * 2)) {
    const wasCancelled = isCancelled();
    const tended = await tend(run, step, id, wasCancelled ? 'cancel' : 'stop', true);
    if (!tended || tended.over) return tended?.over && takeOver(run, tended.over);
    await condition(() => run.requests.hasSubtaskNews(seed) || isCancelled() !== wasCancelled, pauseMs);
  }
}
