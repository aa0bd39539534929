import { Context } from '@temporalio/activity';
import { offloadResult } from '../context/whole-texts.js';
import {
  type AlreadyMade,
  assess,
  type ClaimContext,
  type ClaimScope,
  claim,
  interrupted,
  type Repeat,
} from '../effects/claim.js';
import { tellAskers, toCorrection } from '../effects/outcomes.js';
import { belongsTo, isEqual } from '../effects/rules.js';
import { hash } from '../store/artifacts.js';
import type { EffectRow, RowOutcome } from '../store/ports.js';
import { type Correction, type Effect, summarizeCall } from '../task/calls.js';
import type { FileNotes } from '../task/events.js';
import type { TraceKeys } from '../task/trace.js';
import { NotMade, ToolInterrupted } from '../tools/tool.js';
import { unlessAborted } from '../util/abort.js';
import { messageOf } from '../util/errors.js';
import { canonicalJson, type JsonObject } from '../util/json.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './execution.js';
import { withTimeout } from './heartbeat.js';
import type { Approval } from './inspect.js';
import { type Reconciler, reconciled } from './reconcile.js';
import type { RunResult } from './results.js';
import { toolSpan } from './spans.js';
import { keepResult } from './task-files.js';

/*
 * The worker's half of a call: prepare, claim, run, record. The workflow's half, which asks people, is
 * workflows/calls.ts. What differs between a tool and a host's executor is in runners.ts.
 */

const DEFAULT_TIMEOUT_MS: number = 3_600_000;
/** How long an aborted call gets to wind down, or to finish after all. */
const ABORT_GRACE_MS: number = 2000;
/** Tries of a call that is safe to repeat and keeps being interrupted. */
export const MAX_TRIES: number = 3;

const MAY_HAVE_ACTED: string =
  'Its outcome is unknown: it may have taken effect all the same. Find out by reading before you call it again.';

/** With `unknown`, it was started, and nobody knows whether it took effect. */
type RunOutcome = RowOutcome & FileNotes & { unknown?: boolean };

export interface Ran extends RunOutcome {
  kind: 'ran';
  /** It has a row in the effect log. */
  logged: boolean;
  /** How often it was started, when that is more than once. */
  tries?: number;
  /** What it was about, for telling when its error is resolved. */
  subject?: string;
}

/** What a request shows of a call, beside its arguments. */
export type Shown = Pick<Approval, 'schema' | 'preview' | 'previewArtifact'>;

/** `corrections` are what was found out about earlier calls on the way. */
export type CallResponse = CallReply & { corrections?: Correction[] };

type CallReply =
  | Ran
  | (Repeat & Shown)
  /** Not made: an earlier call has turned out to have done it. That `isTheSame` if it is an equal one of this family. */
  | { kind: 'already made'; text: string; isTheSame: boolean }
  /** Not made: things are not as they were when the call was last looked at. */
  | { kind: 'reconsider'; effect: Effect; approval?: Approval }
  /** Not made: this is the worker's store, and the task has recorded another or none. `resumes` is as in `ClaimContext`. */
  | { kind: 'store'; store: string; resumes?: string };

/** A call that has passed its guards. */
export interface Prepared {
  kind: 'prepared';
  /** Its arguments as the tool reads them, and as people are shown them. */
  parsed?: unknown;
  shownArgs: JsonObject;
  businessKey?: string;
  subject?: string;
  subjectHash?: string;
  isRepeatable?: boolean;
  reconciler?: Reconciler;
  schema?: JsonObject;
  timeoutMs?: number;
  hasTool(name: string): boolean;
  /** What it would change, for a person who is asked whether to repeat it. */
  preview?(): Promise<string | undefined>;
  run(signal: AbortSignal, row: Pick<EffectRow, 'id' | 'key'>): Promise<RunResult & FileNotes>;
}

export interface Refused {
  kind: 'refused';
  problem: string;
}

export interface SentClaim extends ClaimContext {
  /** The store that the task has recorded, if any. */
  store?: string;
  /** An earlier run has sent this very call, and never heard back. */
  wasSent?: true;
}

export interface InBatch extends Pick<EffectRow, 'id' | 'reverts'> {
  attempt: number;
  scope: ClaimScope;
}

/** One kind of call. */
export interface CallRunner extends Pick<EffectRow, 'by' | 'edited' | 'argsArtifact'> {
  /** A call of a batch shares its activity with others, so it has an id and a count of tries of its own. */
  inBatch?: InBatch;
  step: number;
  name: string;
  effect: Effect;
  /** Makes the idempotency key unique to this call. */
  seed: string;
  claimContext: SentClaim;
  /** Its arguments, whole. */
  args(): Promise<JsonObject>;
  trace: TraceKeys;
  /** A call that has `begun` must not be judged anew: the world may already show its own effect. */
  prepare(begun: boolean): Promise<Prepared | (CallResponse & { kind: 'reconsider' }) | Refused>;
}

/** Retries of one activity share the id. The same activity on another branch does not. */
function tryOf({ inBatch }: CallRunner): { id: string; attempt: number } {
  const { activityId, attempt } = Context.current().info;
  return inBatch ?? { id: `${execution().runId}/${activityId}`, attempt };
}

/** What the effect log says against a call, without claiming it. */
export async function lookAhead(
  deps: Dependencies,
  runner: CallRunner,
  call: Prepared,
  signal: AbortSignal,
): Promise<{ row: EffectRow; obstacle?: Repeat | AlreadyMade }> {
  const argsHash = hash(canonicalJson(await runner.args()));
  const row = toRow(runner, call, { taskId: execution().taskId, id: tryOf(runner).id, argsHash, key: '' });
  if (runner.effect === 'read') return { row };
  const { effect, claimContext, inBatch } = runner;
  const { hasTool, isRepeatable } = call;
  const reconcile = (earlier: EffectRow): Promise<RowOutcome | undefined> =>
    reconcileAnother(deps, call, earlier, signal);
  const found = await assess(deps.store, {
    row,
    effect,
    claimContext,
    hasTool,
    isRepeatable,
    reconcile,
    scope: inBatch?.scope,
  });
  return { row, obstacle: 'kind' in found ? found : undefined };
}

/** Makes a call by the rules of its effect. One that is not `read` has its row in the effect log first, or is not made. */
export async function makeCall(deps: Dependencies, runner: CallRunner, signal: AbortSignal): Promise<CallResponse> {
  const { effect } = runner;
  const log = deps.store.effects;
  const { taskId } = execution();
  const { id, attempt } = tryOf(runner);
  const logged = effect !== 'read';

  // Another store's log lacks the task's earlier calls, so it would let one be repeated.
  const store = logged ? await deps.store.identity() : undefined;
  if (store && store !== runner.claimContext.store)
    return { kind: 'store', store, resumes: attempt > 1 ? id : undefined };

  // What an earlier try left comes first, whatever has become of the tool since.
  const argsHash = hash(canonicalJson(await runner.args()));
  const key = hash(`${runner.claimContext.seed} ${runner.seed} ${argsHash}`);
  const sent = logged && runner.claimContext.wasSent ? await log.at(taskId, runner.claimContext.position) : undefined;
  const claimContext = sent?.key === key ? { ...runner.claimContext, resumes: sent.id } : runner.claimContext;
  const own = logged ? await log.get(taskId, id) : undefined;
  const begun = own ?? (logged && claimContext.resumes ? await log.get(taskId, claimContext.resumes) : undefined);
  if (begun?.outcome) return { kind: 'ran', logged, ...begun.outcome };
  const mayRepeat = effect !== 'once' || (!own && claimContext.repeatApproved !== undefined);
  const call = await runner.prepare(begun !== undefined && (own !== undefined || !mayRepeat || effect !== 'once'));
  const prepared = call.kind === 'prepared' ? call : undefined;
  if (begun?.thrown) return { kind: 'ran', logged, ...(await afterThrow(deps, prepared, begun, signal)) };
  if (begun && !mayRepeat) {
    const found = await reconciled(deps, prepared?.reconciler, begun, signal);
    if (prepared && found?.ok === false && attempt <= MAX_TRIES) {
      const outcome = await run(deps, runner, prepared, begun, signal);
      return { kind: 'ran', logged, subject: prepared.subject, tries: attempt > 1 ? attempt : undefined, ...outcome };
    }
    if (found) await record(deps, begun, found);
    const unsure = found ? undefined : await interrupted(deps.store, begun, claimContext, runner.inBatch?.scope);
    if (!unsure || unsure.earlier.result !== undefined) return makeCall(deps, runner, signal);
    return { ...unsure, ...(prepared && (await show(deps, prepared))) };
  }
  if (call.kind === 'reconsider') return call;
  if (call.kind === 'refused') {
    const text = begun
      ? `An earlier try was interrupted, so its outcome is unknown. It cannot be tried again: ${call.problem}`
      : call.problem;
    return { kind: 'ran', ok: false, text, logged: false, unknown: begun && true, subject: '' };
  }

  signal.throwIfAborted();
  const fresh = toRow(runner, call, { taskId, id, argsHash, key });
  const { hasTool, isRepeatable } = call;
  const corrections: Correction[] = [];
  const reconcile = async (earlier: EffectRow): Promise<RowOutcome | undefined> => {
    const outcome = await reconcileAnother(deps, call, earlier, signal);
    if (outcome && belongsTo(earlier, claimContext.seed)) corrections.push(toCorrection(earlier, outcome));
    return outcome;
  };
  const wanted = { row: fresh, effect, claimContext, hasTool, isRepeatable, reconcile, scope: runner.inBatch?.scope };
  const row = logged ? await claim(deps.store, wanted) : fresh;
  const news = corrections.length > 0 ? { corrections } : undefined;
  if ('kind' in row)
    return { ...news, ...(row.kind === 'repeat' ? { ...row, ...(await show(deps, call)) } : alreadyMade(row, fresh)) };
  const outcome = row.outcome ?? (await run(deps, runner, call, row, signal));
  return { kind: 'ran', logged, subject: call.subject, tries: attempt > 1 ? attempt : undefined, ...outcome, ...news };
}

function alreadyMade({ earlier }: AlreadyMade, call: EffectRow): CallReply {
  const whose = earlier.taskId === call.taskId ? '' : ` by task ${earlier.taskId}`;
  const text = `This call was not made. The earlier call ${summarizeCall(earlier.tool, earlier.args)}${whose}, whose outcome was unknown, did take effect. It gave:\n${earlier.outcome.text}`;
  return { kind: 'already made', text, isTheSame: isEqual(earlier, call) && earlier.family === call.family };
}

/** Another activity's call may still be running, and then a "not made" may not stay true. */
async function reconcileAnother(
  deps: Dependencies,
  { reconciler, timeoutMs = DEFAULT_TIMEOUT_MS }: Prepared,
  earlier: EffectRow,
  signal: AbortSignal,
): Promise<RowOutcome | undefined> {
  const isLogged = reconciler && (await deps.store.effects.get(earlier.taskId, earlier.id));
  const outcome = isLogged && (await reconciled(deps, reconciler, earlier, signal));
  const hasEnded = earlier.thrown !== undefined || Date.now() > Date.parse(earlier.at) + timeoutMs;
  if (!outcome || !(outcome.ok || hasEnded)) return undefined;
  await record(deps, earlier, outcome);
  return outcome;
}

/**
 * What a call that threw comes to. The other side may yet act on a request that timed out, so a "not made" this early is
 * told to the model and kept out of the log: the tool is asked again before the call is repeated.
 */
async function afterThrow(
  deps: Dependencies,
  call: Prepared | undefined,
  row: EffectRow,
  signal: AbortSignal,
): Promise<RunOutcome> {
  const found = await reconciled(deps, call?.reconciler, row, signal);
  if (found?.ok) await record(deps, { ...row, thrown: undefined }, found).catch(() => undefined);
  return found ?? { ...row.thrown, ok: false, unknown: true, text: `${row.thrown?.text}\n${MAY_HAVE_ACTED}` };
}

async function show(deps: Dependencies, { schema, preview }: Prepared): Promise<Shown> {
  // The earlier call may be the very reason that there can be no preview.
  const text = await preview?.().catch(() => undefined);
  const shown = text ? await offloadResult(deps, text) : undefined;
  return { schema, preview: shown?.text, previewArtifact: shown?.artifact };
}

function hashOfParsed(parsed: unknown): string | undefined {
  const isPlain = (value: unknown): boolean =>
    typeof value === 'object' && value !== null
      ? [Object.prototype, Array.prototype].includes(Object.getPrototypeOf(value)) &&
        Object.values(value).every(isPlain)
      : typeof value !== 'bigint' && typeof value !== 'function';
  // JSON would make two different maps or class instances look alike.
  return parsed !== undefined && isPlain(parsed) ? hash(canonicalJson(parsed)) : undefined;
}

function toRow(
  { step, name, by, edited, argsArtifact, claimContext, inBatch }: CallRunner,
  call: Prepared,
  own: Pick<EffectRow, 'taskId' | 'id' | 'argsHash' | 'key'>,
): EffectRow {
  return {
    ...own,
    step,
    by,
    edited,
    position: claimContext.position,
    family: claimContext.seed,
    root: execution().line?.[0]?.taskId,
    tenant: execution().tenant,
    tool: name,
    args: call.shownArgs,
    argsArtifact,
    reverts: inBatch?.reverts,
    parsedHash: hashOfParsed(call.parsed),
    businessKey: call.businessKey,
    subjectHash: call.subjectHash,
    metadata: call.reconciler?.metadata,
    at: new Date().toISOString(),
  };
}

async function run(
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
    const written = threw ? deps.store.effects.noteThrown(row.taskId, row.id, outcome) : record(deps, row, outcome);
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
async function record({ store }: Dependencies, row: EffectRow, outcome: RowOutcome): Promise<void> {
  await store.effects.finish(row.taskId, row.id, outcome);
  void tellAskers(store.effects, Context.current().client, row, outcome).catch(() => undefined);
}
