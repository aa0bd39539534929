import { Context } from '@temporalio/activity';
import { hash } from '../store/artifacts.js';
import type { EffectLog, EffectRow } from '../store/ports.js';
import { messageOf } from '../task/errors.js';
import { canonicalJson, type JsonObject } from '../task/json.js';
import type { EarlierCall, Effect, EffectPosition } from '../task/state.js';
import type { TraceKeys } from '../task/trace.js';
import { ToolInterrupted } from '../tools/tool.js';
import type { Dependencies } from './dependencies.js';
import { execution, unlessAborted, withTimeout } from './heartbeat.js';
import { offloadResult } from './offload.js';
import { toolSpan } from './spans.js';

const DEFAULT_TIMEOUT_MS: number = 3_600_000;
/** How long an aborted call gets to wind down, or to finish after all. */
const ABORT_GRACE_MS: number = 2000;
/** Tries of a call that is safe to repeat and keeps being interrupted. */
const MAX_TRIES: number = 3;

/** What the workflow knows that decides whether a call may run. */
export interface Clearance extends EffectPosition {
  /** A person approved a repeat when the log held this many calls that it might repeat. One more voids that. */
  repeatApproved?: number;
}

export type CallOutcome = NonNullable<EffectRow['outcome']>;

export interface Ran extends CallOutcome {
  kind: 'ran';
  logged: boolean;
}

/** The call was not made, because it may repeat an earlier one. */
export interface Repeat {
  kind: 'repeat';
  earlier: EarlierCall;
  /** The earlier call succeeded with the very same arguments. */
  satisfied: boolean;
  known: number;
}

export interface Call {
  step: number;
  tool: string;
  effect: Effect;
  /** Whole, and as people are shown them. */
  args: JsonObject;
  shownArgs: JsonObject;
  /** Makes the idempotency key unique to this call. */
  seed: string;
  timeoutMs?: number;
  trace: TraceKeys;
  run(signal: AbortSignal, idempotencyKey: string): Promise<{ ok: boolean; text: string; file?: string }>;
}

/** Retries of one activity share this id. The same activity on another branch does not. */
export function rowId(): string {
  return `${execution().runId}/${Context.current().info.activityId}`;
}

async function candidates(log: EffectLog, row: EffectRow, { sources }: Clearance): Promise<EffectRow[]> {
  const branches = [...sources, { taskId: row.taskId, position: row.position }];
  return (await Promise.all(branches.map(({ taskId, position }) => log.beyond(taskId, position, row.tool)))).flat();
}

function toRepeat(row: EffectRow, earlier: EffectRow, known: number): Repeat {
  const { id, args, at, outcome } = earlier;
  const same = earlier.argsHash === row.argsHash;
  return {
    kind: 'repeat',
    earlier: { id, args, at, same, result: outcome?.text },
    satisfied: same && outcome?.ok === true,
    known,
  };
}

/** Gets the call its row in the log, or says which earlier call it may be repeating. */
async function claim(
  log: EffectLog,
  row: EffectRow,
  effect: Effect,
  clearance: Clearance,
): Promise<EffectRow | Repeat> {
  for (;;) {
    const own = await log.get(row.taskId, row.id);
    if (own && (own.outcome || effect !== 'once')) return own;
    if (own) return toRepeat(row, own, (await candidates(log, row, clearance)).length);

    await log.abandon(row.taskId, row.position);
    const all = await candidates(log, row, clearance);
    // Having seen an earlier call beside a different one is no leave to make that very call again.
    const isSettled = ({ id, argsHash }: EffectRow): boolean =>
      clearance.settled.some((ruling) => ruling.id === id && (ruling.same || argsHash !== row.argsHash));
    const open = all.filter((earlier) => !isSettled(earlier));
    const equal = open.findLast(({ argsHash }) => argsHash === row.argsHash);
    const earlier = equal ?? open[0];
    if (effect === 'once' && earlier && all.length > (clearance.repeatApproved ?? 0)) {
      return toRepeat(row, earlier, all.length);
    }
    const claimed = effect === 'idempotent' && equal ? { ...row, key: await inheritedKey(log, row, open) } : row;
    // This fails only when a call of another branch took the position meanwhile; the next pass sees that call.
    if (await log.insert(claimed)) return claimed;
  }
}

/** The key of an equal abandoned call, unless a call of this branch has it: two calls on one branch are two calls. */
async function inheritedKey(log: EffectLog, row: EffectRow, abandoned: EffectRow[]): Promise<string> {
  const live = new Set((await log.list(row.taskId)).flatMap((other) => (other.abandoned ? [] : [other.key])));
  return abandoned.find(({ argsHash, key }) => argsHash === row.argsHash && !live.has(key))?.key ?? row.key;
}

/** Makes a call by the rules of its effect. One that is not `read` has its row in the effect log first, or is not made. */
export async function perform(
  deps: Dependencies,
  call: Call,
  clearance: Clearance,
  signal: AbortSignal,
): Promise<Ran | Repeat> {
  const { taskId } = execution();
  const { step, tool, effect, timeoutMs = DEFAULT_TIMEOUT_MS } = call;
  const log = deps.store.effects;
  const argsHash = hash(canonicalJson(call.args));
  const fresh: EffectRow = {
    taskId,
    id: rowId(),
    position: clearance.position,
    step,
    tool,
    args: call.shownArgs,
    argsHash,
    key: hash(`${clearance.seed} ${call.seed} ${argsHash}`),
    at: new Date().toISOString(),
  };
  const logged = effect !== 'read';
  signal.throwIfAborted();
  const row = logged ? await claim(log, fresh, effect, clearance) : fresh;
  if ('kind' in row) return row;
  if (row.outcome) return { kind: 'ran', logged, ...row.outcome };

  const finish = async (signal: AbortSignal): Promise<CallOutcome> => {
    const { text, ...notes } = await call.run(signal, row.key).catch((error: unknown) => {
      if (signal.aborted || error instanceof ToolInterrupted) throw error;
      return { ok: false, text: `Error: ${messageOf(error)}` };
    });
    const outcome = { ...notes, ...(await offloadResult(deps, text)) };
    // History is about to hold the outcome too, so a failure here only makes a later rewind more cautious.
    if (logged) await log.finish(taskId, row.id, outcome).catch(() => undefined);
    return outcome;
  };
  const made = { start: Date.now(), taskId, tool, key: row.key, args: call.shownArgs };
  try {
    const late = new ToolInterrupted(`It did not finish within ${timeoutMs / 1000} s.`);
    const outcome = await withTimeout(signal, timeoutMs, late, (signal) =>
      unlessAborted(finish(signal), signal, ABORT_GRACE_MS),
    );
    deps.tracer.report(toolSpan(call.trace, { ...made, outcome }));
    return { kind: 'ran', logged, ...outcome };
  } catch (error) {
    deps.tracer.report(toolSpan(call.trace, made));
    if (signal.aborted) throw error;
    const message = deps.redact(messageOf(error));
    // The activity's retry calls again, or, for a `once` call, finds the unfinished row.
    if (effect === 'once' || Context.current().info.attempt < MAX_TRIES) throw new Error(message);
    return {
      kind: 'ran',
      logged,
      ok: false,
      text: `Error: interrupted ${MAX_TRIES} times, with no result. ${message}`,
    };
  }
}
