import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import { keepsOrder } from '../task/calls.js';
import { namedIn } from '../task/files.js';
import { unlessAborted } from '../util/abort.js';
import type { Answered, Try } from './call-model.js';
import { makeCall } from './call-tool.js';
import type { Dependencies } from './dependencies.js';
import { type ExecuteInput, execute, type TurnResult } from './execute.js';
import { activityKey, execution } from './execution.js';
import { withTimeout } from './heartbeat.js';
import { QUICK_MS } from './quick-tools.js';
import { type ToolInput, toolRunner } from './runners.js';
import { stateAfterReply } from './still-wanted.js';
import type { WantedCall } from './tool-calls.js';

/*
 * A round trip to Temporal takes many times longer than most reads. So the activity that gets a reply also makes the reads
 * that the reply begins with. The reply goes into the store first, so that a crash during them costs no model call. They
 * do not start while the reply streams: one that is then cut off or refused would leave reads that no turn accounts for.
 */

const TOO_SLOW: Error = new Error('The read goes on in an activity of its own.');

function inTime<T>(signal: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  return withTimeout(signal, QUICK_MS, TOO_SLOW, (signal) => unlessAborted(work(signal), signal));
}

/** The reads that no earlier call of the turn can change, and that nobody has to be asked about. */
function quickAmong({ quickTools }: Dependencies, calls: WantedCall[]): WantedCall[] {
  const end = calls.findIndex((call) => keepsOrder({ ...call, kind: call.wait ? 'wait' : (call.kind ?? 'tool') }));
  return calls
    .slice(0, end < 0 ? undefined : end)
    .filter(({ tool, kind, problem, approval }) => !kind && !problem && !approval && quickTools.has(tool));
}

/** The call with its result. One that gets none in time is left to the workflow. */
async function read(
  deps: Dependencies,
  { step, metadata, attached = [], earlierTurns }: ExecuteInput,
  { trace }: Try,
  call: WantedCall,
  signal: AbortSignal,
): Promise<WantedCall> {
  const { id, tool, args, argsArtifact } = call;
  const input: ToolInput = {
    step: step.id,
    tool,
    args,
    argsArtifact,
    metadata,
    trace,
    effect: 'read',
    seed: `${activityKey()} ${id}`,
    // A person may have taken back an "always" while the model wrote, and only the workflow knows.
    allowed: [],
    named: namedIn(args, attached),
    earlier: earlierTurns,
    claimContext: { seed: execution().family, position: 0, settled: [], sources: [] },
  };
  try {
    const response = await inTime(signal, (signal) => makeCall(deps, toolRunner(deps, input), signal));
    return response.kind === 'ran' ? { ...call, ran: response } : call;
  } catch {
    if (!signal.aborted) deps.quickTools.noteSlow(tool);
    return { ...call, wasTried: true };
  }
}

/** One turn of the default executor, with its quick reads made. */
export async function executeAndRead(
  deps: Dependencies,
  input: ExecuteInput,
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<TurnResult>> {
  const { replies } = deps.store;
  const key = { taskId: execution().taskId, step: input.step.id, activity: activityKey() };
  const isRetry = Context.current().info.attempt > 1;
  const kept = isRetry ? await replies.find(key).catch(() => undefined) : undefined;
  if (kept) return JSON.parse(kept);

  const answered = await execute(deps, input, attempt, signal);
  const turn = answered.value;
  // Only the workflow has the list of the files that calls have returned, which a read may name.
  if ('outcome' in turn || isRetry || input.hasProduced) return answered;
  const quick = quickAmong(deps, turn.calls);
  if (quick.length === 0 || (await stateAfterReply()) !== 'working') return answered;

  setMaxListeners(0, signal);
  const withCalls = (calls: WantedCall[]): Answered<TurnResult> => ({ ...answered, value: { ...turn, calls } });
  const tried = turn.calls.map((call): WantedCall => (quick.includes(call) ? { ...call, wasTried: true } : call));
  try {
    await inTime(signal, () => replies.keep(key, JSON.stringify(withCalls(tried))));
  } catch {
    return answered;
  }
  return withCalls(
    await Promise.all(
      turn.calls.map((call) => (quick.includes(call) ? read(deps, input, attempt, call, signal) : call)),
    ),
  );
}
