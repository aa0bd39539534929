import { CancellationScope, condition, uuid4 } from '@temporalio/workflow';
import type { Closed } from '../activities/batches/close.js';
import { asEnded, ordersOf, SLICE_CALLS } from '../task/batches.js';
import type { PendingCall } from '../task/calls.js';
import { deadlineAt } from '../task/limits.js';
import { isVoid } from '../task/pending-calls.js';
import { inside } from '../task/trace.js';
import { line } from '../util/text.js';
import { describeBatch, summarizeReview } from '../wording/batches.js';
import { hostCalls, local, whyFailed } from './proxies.js';
import type { Run } from './run.js';
import type { CallEnding } from './send-call.js';
import { beginSubtasks } from './subtasks.js';

/*
 * A batch is one pending call. Workers go through it in slices, and history has the counts of each.
 * A pause halts a slice through the store, since cancelling its activity would abort the call under way.
 */

type BatchCall = PendingCall & { kind: 'batch' };

/** A slice takes a fifth of the time so far, so progress shows early, and a long batch adds little to history. */
const SLICE_MS = { least: 1000, most: 300_000 };
const RETRY_MS: number = 10_000;
const STEERED: string =
  'It was stopped, because a person added to the goal. Read that, and propose any rest again if it is still wanted.';

/** The call's result by the task's own counts, where no worker gives one. */
function endingByCounts({ memory }: Run, { batch }: BatchCall, why?: string): CallEnding {
  const counts = memory.batches?.find(({ id }) => id === batch.id);
  const result = [counts && describeBatch(asEnded(counts)), why].filter(Boolean).join(' ');
  const hasActed = counts !== undefined && counts.made > 0;
  return {
    outcome: hasActed || batch.isThrough ? 'ok' : 'not_run',
    effect: hasActed && !batch.ofSubtasks ? 'once' : 'read',
    result,
    subject: '',
  };
}

/** Ends a batch, however far it has come. */
export async function closeBatch(run: Run, step: number, call: BatchCall, why?: string): Promise<CallEnding> {
  const { batch } = call;
  const closed: Closed | string = await run
    .send(hostCalls(run, `Account for batch ${batch.id}`).closeBatch, {
      step,
      batch,
      why,
      reverts: run.memory.reverts,
      doubted: run.memory.unsettled.map(({ name }) => name),
    })
    .catch(whyFailed);
  if (typeof closed === 'string') {
    run.warn(
      `Batch ${batch.id} could not be counted at its end, so it may have made more calls than its task says. ${line(closed, 300)}`,
    );
    return endingByCounts(run, call, why);
  }
  const { counts, totals, unsettled, corrections, result } = closed;
  run.correct(corrections);
  run.record({ kind: 'batch', phase: 'closed', step, call: call.id, counts });
  run.record({ kind: 'totals', totals });
  run.recordUnsettled(unsettled);
  const isDeclined = batch.declined !== undefined && batch.decision.review === 1;
  if (isDeclined)
    return { outcome: 'skipped', effect: 'read', result: `No call of batch ${batch.id} was made. ${batch.declined}` };
  return {
    outcome: 'ok',
    effect: counts.made > 0 && !batch.ofSubtasks ? 'once' : 'read',
    result: result.text,
    artifact: result.artifact,
    subject: '',
  };
}

async function applySlice(run: Run, step: number, { id: call, batch, guidance }: BatchCall): Promise<void> {
  const { effects, worker, config, metadata } = run.memory;
  const [slice, places, deadline] = [
    uuid4(),
    Math.min(SLICE_CALLS, batch.total - batch.next + 1),
    deadlineAt(run.memory),
  ];
  const sofar = Date.now() - Date.parse(batch.decision.at);
  run.record({ kind: 'batch', phase: 'sent', step, call, places });

  let isOver = false;
  const mustStop = (): boolean =>
    run.memory.paused || run.memory.guidance.length !== guidance || run.failing !== undefined;
  const halting = condition(() => isOver || mustStop())
    .catch(() => undefined)
    .then(() => (isOver ? undefined : CancellationScope.nonCancellable(() => local.haltBatch(batch.id, slice))));
  try {
    const {
      warning,
      unsettled = [],
      ...applied
    } = await run.send(hostCalls(run, `Batch ${batch.id}, from call ${batch.next}`).applyBatch, {
      step,
      batch: ordersOf(batch),
      slice,
      places,
      ms: Math.min(SLICE_MS.most, Math.max(SLICE_MS.least, sofar / 5)),
      deadline: Number.isFinite(deadline) ? deadline : undefined,
      concurrency: config.batchConcurrency ?? 1,
      metadata,
      claimContext: { ...effects, settled: [], store: worker?.store },
      trace: inside(run.memory, step),
    });
    if (warning) run.warn(warning);
    run.recordUnsettled(unsettled);
    run.record({ kind: 'batch', phase: 'applied', step, call, ...applied });
  } catch (error) {
    run.warn(`Batch ${batch.id} is held up, and is tried again. ${line(whyFailed(error), 300)}`);
    run.record({ kind: 'batch', phase: 'applied', step, call });
    await run.waitFor(() => false, Date.now() + RETRY_MS);
  } finally {
    isOver = true;
    await halting;
  }
}

/** Does what a batch's state calls for. Gives its call's ending once it is over. */
export async function advanceBatch(run: Run, step: number, call: BatchCall): Promise<CallEnding | undefined> {
  const { id, total, toAsk, declined, isThrough } = call.batch;
  if (!declined && isVoid(call, run.memory)) return closeBatch(run, step, call, STEERED);
  if (declined || (isThrough && !toAsk)) return closeBatch(run, step, call);
  if (!toAsk && call.batch.ofSubtasks) return beginSubtasks(run, step, call);
  if (!toAsk) return void (await applySlice(run, step, call));
  run.requests.open({
    kind: 'batch',
    step,
    call: call.id,
    batch: id,
    total,
    ...toAsk,
    summary: summarizeReview(toAsk),
  });
  return undefined;
}
