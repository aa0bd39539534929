import { offloadResult } from '../context/whole-texts.js';
import { assess, claim, interrupted } from '../effects/claim.js';
import type { AlreadyMade, Repeat } from '../effects/claim-terms.js';
import { toCorrection } from '../effects/outcomes.js';
import { belongsTo, isEqual } from '../effects/rules.js';
import { hash } from '../store/artifacts.js';
import type { EffectRow, RowOutcome } from '../store/ports/effects.js';
import { type Correction, summarizeCall } from '../task/calls.js';
import { canonicalJson } from '../util/json.js';
import type { CallReply, CallResponse, CallRunner, Prepared, Shown } from './call-runner.js';
import { tryOf } from './call-runner.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './execution.js';
import { reconciled } from './reconcile.js';
import { afterThrow, MAX_TRIES, reconcileAnother, recordOutcome, runCall } from './run-call.js';

/*
 * The worker's half of a call: prepare, claim, run, record. The workflow's half, which asks people, is
 * workflows/calls.ts. What differs between a tool and a host's executor is in runners.ts.
 */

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
      const outcome = await runCall(deps, runner, prepared, begun, signal);
      return { kind: 'ran', logged, subject: prepared.subject, tries: attempt > 1 ? attempt : undefined, ...outcome };
    }
    if (found) await recordOutcome(deps, begun, found);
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
  const outcome = row.outcome ?? (await runCall(deps, runner, call, row, signal));
  return { kind: 'ran', logged, subject: call.subject, tries: attempt > 1 ? attempt : undefined, ...outcome, ...news };
}

function alreadyMade({ earlier }: AlreadyMade, call: EffectRow): CallReply {
  const whose = earlier.taskId === call.taskId ? '' : ` by task ${earlier.taskId}`;
  const text = `This call was not made. The earlier call ${summarizeCall(earlier.tool, earlier.args)}${whose}, whose outcome was unknown, did take effect. It gave:\n${earlier.outcome.text}`;
  return { kind: 'already made', text, isTheSame: isEqual(earlier, call) && earlier.family === call.family };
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
