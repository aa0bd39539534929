import { Context } from '@temporalio/activity';
import { tellAskers } from '../effects/outcomes.js';
import type { EffectRow, RowOutcome } from '../store/ports/effects.js';
import { NotMade, ToolInterrupted } from '../tools/tool.js';
import { unlessAborted } from '../util/abort.js';
import { messageOf } from '../util/errors.js';
import type { CallRunner, Prepared, RunOutcome } from './call-runner.js';
import { tryOf } from './call-runner.js';
import type { Dependencies } from './dependencies.js';
import { withTimeout } from './heartbeat.js';
import { reconciled } from './reconcile.js';
import type { RunResult } from './results.js';
import { toolSpan } from './spans.js';
import { keepResult } from './task-files.js';

/* Running a call that has its row, and finding out and logging what became of one. */

const DEFAULT_TIMEOUT_MS: number = 3_600_000;

/** How long an aborted call gets to wind down, or to finish after all. */
const ABORT_GRACE_MS: number = 2000;

/** Tries of a call that is safe to repeat and keeps being interrupted. */
export const MAX_TRIES: number = 3;

const MAY_HAVE_ACTED: string =
  'Its outcome is unknown: it may have taken effect all the same. Find out by reading before you call it again.';

/** Another activity's call may still be running, and then a "not made" may not stay true. */
export async function reconcileAnother(
  deps: Dependencies,
  { reconciler, timeoutMs = DEFAULT_TIMEOUT_MS }: Prepared,
  earlier: EffectRow,
  signal: AbortSignal,
): Promise<RowOutcome | undefined> {
  const isLogged = reconciler && (await deps.store.effects.get(earlier.taskId, earlier.id));
  const outcome = isLogged && (await reconciled(deps, reconciler, earlier, signal));
  const hasEnded = earlier.thrown !== undefined || Date.now() > Date.parse(earlier.at) + timeoutMs;
  if (!outcome || !(outcome.ok || hasEnded)) return undefined;
  await recordOutcome(deps, earlier, outcome);
  return outcome;
}

/**
 * What a call that threw comes to. The other side may yet act on a request that timed out, so a "not made" this early is
 * told to the model and kept out of the log: the tool is asked again before the call is repeated.
 */
export async function afterThrow(
  deps: Dependencies,
  call: Prepared | undefined,
  row: EffectRow,
  signal: AbortSignal,
): Promise<RunOutcome> {
  const found = await reconciled(deps, call?.reconciler, row, signal);
  if (found?.ok) await recordOutcome(deps, { ...row, thrown: undefined }, found).catch(() => undefined);
  return found ?? { ...row.thrown, ok: false, unknown: true, text: `${row.thrown?.text}\n${MAY_HAVE_ACTED}` };
}

export async function runCall(
  deps: Dependencies,
  runner: CallRunner,
  call: Prepared,
  row: EffectRow,
  signal: AbortSignal,
): Promise<RunOutcome> {
  const { name, effect, trace } = runner;
  const { timeoutMs = DEFAULT_TIMEOUT_MS } = call;
  // This goes on when the activity has been given up on, so that a call which finishes late is still recorded.
  const runAndRecord = async (signal: AbortSignal): Promise<RunOutcome> => {
    const { text, files, shown, threw, ...notes } = await call.run(signal, row).catch((error: unknown): RunResult => {
      if (!(error instanceof NotMade)) throw error;
      return { ok: false, text: `Error: ${error.message}` };
    });
    const outcome = { ...notes, ...(await keepResult(deps, { text, files, shown })) };
    if (effect === 'read') return outcome;
    // History is about to hold the outcome too, so a failure here only makes later calls more cautious.
    const written = threw
      ? deps.store.effects.noteThrown(row.taskId, row.id, outcome)
      : recordOutcome(deps, row, outcome);
    await written.catch(() => undefined);
    return { ...outcome, unknown: threw };
  };
  const made = { start: Date.now(), taskId: row.taskId, tool: name, key: row.key, args: call.shownArgs };
  try {
    const late = new ToolInterrupted(`It did not finish within ${timeoutMs / 1000} s.`);
    const outcome = await withTimeout(signal, timeoutMs, late, (signal) =>
      unlessAborted(runAndRecord(signal), signal, ABORT_GRACE_MS),
    );
    deps.tracer.report(toolSpan(trace, { ...made, outcome }));
    return outcome.unknown ? await afterThrow(deps, call, { ...row, thrown: outcome }, signal) : outcome;
  } catch (error) {
    deps.tracer.report(toolSpan(trace, made));
    if (signal.aborted) throw error;
    const message = deps.redact(messageOf(error));
    // The activity's retry calls again, or, for a `once` call, finds the unfinished row.
    if (effect === 'once' || tryOf(runner).attempt < MAX_TRIES) throw new Error(message);
    return {
      ok: false,
      unknown: effect !== 'read',
      text: `Error: interrupted ${MAX_TRIES} times, with no result. ${message.slice(0, 2000)}`,
    };
  }
}

/** Writes the outcome into the log, and tells the tasks that have asked a person about this call meanwhile. */
export async function recordOutcome({ store }: Dependencies, row: EffectRow, outcome: RowOutcome): Promise<void> {
  await store.effects.finish(row.taskId, row.id, outcome);
  void tellAskers(store.effects, Context.current().client, row, outcome).catch(() => undefined);
}
