import { setImmediate } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { BatchScope } from '../../effects/batch-scope.js';
import { countsOf, isOfBatch, loggedId } from '../../effects/batches.js';
import { offloadArguments } from '../../store/artifacts.js';
import type { BatchChange, BatchRow } from '../../store/ports/batches.js';
import type { EffectLog } from '../../store/ports/effects.js';
import { persist } from '../../system/persist.js';
import {
  type BatchAdvance,
  type BatchCounts,
  type BatchOrders,
  MAX_FAILURES_IN_A_ROW,
  UNASKED,
} from '../../task/batches.js';
import type { CallHistory, NamedCall } from '../../task/calls.js';
import { findTool } from '../../tools/toolbox.js';
import { line } from '../../util/text.js';
import type { CallResponse, CallRunner } from '../call-runner.js';
import { lookAhead, makeCall } from '../call-tool.js';
import { checkpointed } from '../checkpointed.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';
import { MAX_TRIES } from '../run-call.js';
import { type ToolInput, toolRunner } from '../runners.js';
import { asRepeat, reviewOf, storeDecision } from './review.js';
import { unsettledOf } from './unsettled.js';

const PAGE: number = 200;
/** How long the outcome of a call that was made waits for a store that is down. */
const OUTAGE_MS: number = 600_000;

/** Some of a batch's calls, for one activity. `claimContext.position` is that of call `batch.next`. */
export interface SliceInput extends Pick<ToolInput, 'step' | 'metadata' | 'claimContext' | 'trace'> {
  batch: BatchOrders;
  /** Names the slice, for halting it. */
  slice: string;
  /** How many numbers it may go through, for how long, and not past what time. */
  places: number;
  ms: number;
  deadline?: number;
  concurrency: number;
}

export interface Applied {
  counts: BatchCounts;
  progress: BatchAdvance;
  unsettled?: NamedCall[];
  warning?: string;
}

/** History has no copy of a batch's results, so the log must get each. */
function patiently(log: EffectLog): EffectLog {
  return {
    ...log,
    finish: (...args) => persist(OUTAGE_MS, () => log.finish(...args)),
    noteThrown: (...args) => persist(OUTAGE_MS, () => log.noteThrown(...args)),
  };
}

/** Makes approved calls, each by the same claim, run and record as any call. */
class Slice {
  private readonly scope: BatchScope;
  failures: number;
  lastFailure: string = '';

  constructor(
    private readonly deps: Dependencies,
    private readonly input: SliceInput,
    private readonly signal: AbortSignal,
    private readonly isWatched: boolean,
  ) {
    this.scope = new BatchScope(deps.store, input.batch.id);
    this.failures = input.batch.failures;
  }

  async make(row: BatchRow): Promise<void> {
    const { store } = this.deps;
    if (row.status === 'repeat') return this.askIfNoRepeat(row);
    const reverts = row.status === 'approved' ? row.reverts : undefined;
    const original = reverts && (await store.effects.get(reverts.taskId, reverts.id));
    const change: BatchChange | undefined = original?.isReverted
      ? { state: 'left_out', row: { ...row, isRepeat: true, note: 'Another task has reverted that call meanwhile.' } }
      : this.changeFor(row, await this.callAgainIfMeant(row));
    if (change) await store.batches.update(this.input.batch.id, [change]);
  }

  /** A person who names a repeat has agreed to that as they were shown it, and not to one that has come or succeeded since. */
  private async callAgainIfMeant(row: BatchRow): Promise<CallResponse> {
    const response = await this.call(row);
    if (response.kind !== 'repeat' || response.isOwn || !row.isRepeat || !row.earlier) return response;
    const { id, result } = response.earlier;
    const isShown = row.earlier.id === id || (row.earlier.isMade && isOfBatch(id, this.input.batch.id));
    const isAsShown = isShown && (row.earlier.isMade || result === undefined);
    return isAsShown ? this.call(row, { repeatApproved: response.covers }) : response;
  }

  /** What it was left out for may not stand: that call was reverted meanwhile, or is of this batch and was not made. */
  private async askIfNoRepeat(row: BatchRow): Promise<void> {
    const { deps, input, signal } = this;
    const runner = await this.runnerFor(row);
    const call = await runner.prepare(true);
    if (call.kind !== 'prepared' || (await lookAhead(deps, runner, call, signal)).obstacle) return;
    const note = 'It was left out as a repeat, but the call that it would have repeated does not stand.';
    const change = { ...row, isRepeat: false, earlier: undefined, note };
    await deps.store.batches.update(input.batch.id, [
      { state: 'proposed', review: input.batch.decision.review + 1, row: change },
    ]);
  }

  /** A single call that is interrupted is tried again by Temporal. */
  private async call(row: BatchRow, history?: CallHistory): Promise<CallResponse> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await makeCall(this.deps, await this.runnerFor(row, history, attempt), this.signal);
      } catch (error) {
        if (this.signal.aborted || attempt > MAX_TRIES) throw error;
      }
    }
  }

  private async runnerFor(
    { number, tool, args, basis, tries, reverts }: BatchRow,
    history?: CallHistory,
    attempt: number = 1,
  ): Promise<CallRunner> {
    const { deps, input, scope } = this;
    const { batch, step, metadata, trace } = input;
    const { by, token } = batch.decision;
    const call: ToolInput = {
      ...(await offloadArguments(deps.store.artifacts, args)),
      step,
      tool,
      metadata,
      trace,
      by,
      effect: findTool(await deps.toolbox.list(), tool)?.effect ?? 'once',
      seed: `${batch.id}/${number}`,
      allowed: [],
      isWatched: this.isWatched,
      approved: token === UNASKED ? undefined : { basis },
      claimContext: { ...input.claimContext, ...history, position: input.claimContext.position + number - batch.next },
    };
    return {
      ...toolRunner(deps, call, args),
      inBatch: { id: loggedId(batch.id, number, tries), attempt, scope, reverts },
    };
  }

  /** What must be stored beside the effect log. A call that cannot simply be made is held for the next review. */
  private changeFor(row: BatchRow, response: CallResponse): BatchChange | undefined {
    const { id, decision } = this.input.batch;
    const held = (news: Partial<BatchRow>): BatchChange => ({
      state: 'proposed',
      review: decision.review + 1,
      row: { ...row, ...news },
    });
    const unknown = (why: string): BatchChange => {
      this.noteFailure(why);
      const earlier = { id: loggedId(id, row.number, row.tries), isMade: false };
      return held({ isRepeat: true, earlier, note: 'It may or may not have taken effect.' });
    };
    switch (response.kind) {
      case 'ran':
        if (response.unknown) return unknown(response.text);
        if (response.ok) this.failures = 0;
        else this.noteFailure(response.text);
        // The log has none of a read or a refusal, and keeps a call open that has only been inferred to have failed.
        if (response.logged && (response.ok || !response.isInferred)) return undefined;
        return { state: response.ok ? 'made' : 'failed', row: { ...row, result: response.text } };
      case 'repeat':
        return response.isOwn ? unknown('It was interrupted.') : held(asRepeat(response));
      case 'already made':
        return { state: 'left_out', row: { ...row, isRepeat: true, note: line(response.text, 500) } };
      case 'reconsider': {
        const { why = 'It needs an approval now.', preview, basis } = response.approval ?? {};
        return held({ note: why, preview, basis });
      }
      case 'store':
        throw new Error("This worker has another store than the task's.");
    }
  }

  private noteFailure(why: string): void {
    this.failures++;
    this.lastFailure = why;
  }
}

/** The calls of a range that are approved, or left out as repeats, for several takers at once. */
async function* dueIn(
  { store }: Dependencies,
  { id, next, decision }: SliceInput['batch'],
  last: number,
): AsyncGenerator<BatchRow> {
  for (let from = next; from <= last; from += PAGE) {
    const rows = await store.batches.rows(id, { from, to: Math.min(last, from + PAGE - 1), review: decision.review });
    yield* rows.filter(({ status }) => status === 'approved' || status === 'running' || status === 'repeat');
    await setImmediate();
  }
}

/** Makes the slice's calls until its time is up or it is halted. Gives the number to go on from. */
async function makeCalls(
  deps: Dependencies,
  input: SliceInput,
  slice: Slice,
  holder: string,
  signal: AbortSignal,
): Promise<number> {
  const { batch, places, concurrency, deadline = Number.POSITIVE_INFINITY } = input;
  const [until, last] = [Math.min(Date.now() + input.ms, deadline), batch.next + places - 1];
  const due = dueIn(deps, batch, last);
  let [next, isBroken] = [last + 1, false];
  const mayGo = async (): Promise<boolean> =>
    !isBroken &&
    Date.now() < until &&
    slice.failures < MAX_FAILURES_IN_A_ROW &&
    (await deps.store.batches.holds(batch.id, holder)) &&
    !signal.aborted;
  const work = async (): Promise<void> => {
    for (let item = await due.next(); !item.done; item = await due.next()) {
      if (!(await mayGo())) {
        next = Math.min(next, item.value.number);
        return;
      }
      await slice.make(item.value);
      // SQLite answers at once, and would leave no turn for heartbeats.
      await setImmediate();
    }
  };
  const breaking = (error: unknown): never => {
    isBroken = true;
    throw error;
  };
  const ends = await Promise.allSettled(Array.from({ length: concurrency }, () => work().catch(breaking)));
  for (const end of ends) if (end.status === 'rejected') throw end.reason;
  signal.throwIfAborted();
  return next;
}

/** A checkpoint of a whole workspace takes far longer than most calls, so a slice has one pair, unless its calls are the workspace's own. */
async function sharesCheckpoints({ workspaces, toolbox, store }: Dependencies, id: string): Promise<boolean> {
  if (workspaces.length === 0) return false;
  const tools = await toolbox.list();
  return !(await store.batches.counts(id)).some(({ tool }) => findTool(tools, tool)?.tool.workspace);
}

/** Goes on with a batch until its slice is over. Run again, it finds in the effect log what it has done. */
export async function applyBatch(given: Dependencies, input: SliceInput, signal: AbortSignal): Promise<Applied> {
  const { batch, slice: name, step, claimContext } = input;
  const { id, total, decision } = batch;
  const { batches, effects } = given.store;
  const identity = await given.store.identity();
  const deps = { ...given, store: { ...given.store, effects: patiently(effects), identity: async () => identity } };
  const { taskId } = execution();
  if ((await batches.find(id))?.taskId !== taskId) throw new Error(`Batch ${id} is not in this worker's store.`);
  await storeDecision(deps, batch);
  // A worker that was given up on may still be at it. It sees this before its next call.
  const holder = `${name} ${Context.current().info.attempt}`;
  if (await batches.take(id, name, holder)) await effects.abandon(taskId, claimContext.position, id);

  const isWatched = await sharesCheckpoints(deps, id);
  const slice = new Slice(deps, input, signal, isWatched);
  const work = async (): Promise<{ next: number; warning?: string }> => ({
    next: await makeCalls(deps, input, slice, holder, signal),
  });
  const { next, warning } = await (isWatched
    ? checkpointed(deps, { seed: claimContext.seed, step }, signal, work)
    : work());

  const { failures, lastFailure } = slice;
  const hasStopped = failures >= MAX_FAILURES_IN_A_ROW;
  if (hasStopped) await batches.holdRest(id, decision.review + 1);
  const isThrough = hasStopped || next > total || undefined;
  const notes = hasStopped
    ? [`The batch has stopped, since ${failures} calls in a row failed. The last gave: ${line(lastFailure, 300)}`]
    : [];
  const toAsk = isThrough && (await reviewOf(batches, batch, decision.review + 1, notes));
  const counts = countsOf(id, await batches.counts(id), false);
  const unsettled = isThrough && counts.unknown > 0 ? await unsettledOf(deps, batch, step) : undefined;
  return { counts, progress: { next, failures, toAsk, isThrough }, unsettled, warning };
}
