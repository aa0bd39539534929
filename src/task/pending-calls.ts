import { fingerprint } from '../util/fingerprint.js';
import { newest } from '../util/lists.js';
import { line } from '../util/text.js';
import {
  type CallHistory,
  type CallRecord,
  type CallState,
  EXECUTOR,
  inBrief,
  isAChange,
  nameOf,
  type PendingCall,
  type RepeatTerms,
  summarizeCall,
} from './calls.js';
import type { Decision, EventOf } from './events.js';
import { producedIn } from './files.js';
import { addFiles, addProduced, openError, resolveErrors } from './notes.js';
import { withChange, withCount } from './record.js';
import type { EarlierCall, StepState, TaskMemory, TaskRequest } from './state.js';
import { RECENT_CHARS, RECENT_COUNT, updateStep, withProgress } from './steps.js';
import { addUnsettled, supersede } from './unsettled.js';

/*
 * A call's life, as the reducer sees it:
 *
 *   turn -> ready <-> asking -> declined -> tool
 *             |-> running -> tool, or back to ready or asking
 *             '-> waiting -> tool
 */

const MAX_CHANGES_OF_A_STEP: number = 40;

/** The call that a step by the host's executor is. It follows from the step, so no event has to bring it. */
function executorCall({ worker }: TaskMemory, { id, action }: StepState): PendingCall {
  const effect = worker?.executor === 'once' ? 'once' : 'read';
  // The same action at the same step has the same idempotency key, on every attempt and branch.
  return {
    kind: 'executor',
    id: EXECUTOR,
    tool: EXECUTOR,
    args: { action },
    effect,
    seed: `step ${id}`,
    state: 'ready',
  };
}

export function pendingCall(memory: TaskMemory, stepId: number, id: string): PendingCall | undefined {
  const step = memory.steps.find((one) => one.id === stepId);
  if (!step?.progress) return undefined;
  return (
    step.progress.calls.find((call) => call.id === id) ?? (id === EXECUTOR ? executorCall(memory, step) : undefined)
  );
}

/** The call that waits for a request, if one does. */
export function askerOf(request: TaskRequest): { step: number; call: string } | undefined {
  if (request.subtask) return undefined;
  return request.kind === 'question' ? request.asker : request.kind === 'step' ? undefined : request;
}

export function pendingCalls({ steps }: Pick<TaskMemory, 'steps'>): { step: number; call: PendingCall }[] {
  return steps.flatMap(({ id: step, progress }) => progress?.calls.map((call) => ({ step, call })) ?? []);
}

/** The ids of the batches that have not ended. */
export function batchesUnderWay(memory: Pick<TaskMemory, 'steps'>): string[] {
  return pendingCalls(memory).flatMap(({ call }) => (call.kind === 'batch' ? call.batch.id : []));
}

/**
 * Calls that change the world run one at a time, which gives the effect log its order. One keeps its turn while a person
 * is asked about a repeat, and until it is sent again, since the answer holds only for the log as it is.
 */
export function hasTheLog(memory: TaskMemory, step: number, id: string): boolean {
  const changing = pendingCalls(memory).filter(({ call }) => call.effect !== 'read');
  const holder =
    changing.find(({ call }) => call.state === 'running' || (call.state === 'asking' && call.terms.repeat)) ??
    changing.find(({ call }) => call.state === 'ready' && (call.resumes ?? call.repeatApproved));
  return !holder || (holder.step === step && holder.call.id === id);
}

/** A steer voids a call that has not begun. One that may have begun must get its result, whatever has become of the goal. */
export function isVoid({ state, guidance, resumes }: PendingCall, memory: TaskMemory): boolean {
  return state === 'ready' && !resumes && guidance !== undefined && guidance !== memory.guidance.length;
}

/** The call in another state, without the fields of the one that it leaves. */
export function inState(call: PendingCall, next: CallState & CallHistory): PendingCall {
  const left = { request: undefined, terms: undefined, since: undefined, until: undefined };
  return { ...call, ...left, ...next };
}

export function withCall(
  memory: TaskMemory,
  step: number,
  id: string,
  change: (call: PendingCall) => PendingCall,
): TaskMemory {
  const call = pendingCall(memory, step, id);
  if (!call) return memory;
  return withProgress(memory, step, ({ calls }) => ({
    calls: calls.includes(call) ? calls.map((one) => (one === call ? change(one) : one)) : [...calls, change(call)],
  }));
}

export function applyTurn(memory: TaskMemory, { step, turn, calls, append }: EventOf<'turn'>): TaskMemory {
  const added = calls.map((call): PendingCall => ({ ...call, state: 'ready' }));
  return withProgress(memory, step, (progress) =>
    append ? { calls: [...progress.calls, ...added] } : { turns: [...progress.turns, turn], results: [], calls: added },
  );
}

/** What the model is told of a request that was not approved. */
export function whyDeclined({ verdict, by, text }: Pick<Decision, 'verdict' | 'by' | 'text'>): string {
  if (verdict === 'timeout') return 'Nobody approved this in time, so the request timed out.';
  return `A person${by ? ` (${by})` : ''} declined this${text ? `: ${text}` : '.'}`;
}

/** What the model is told in place of a result, when a person did not have a call made again. */
function notRepeated(
  tool: string,
  earlier: EarlierCall,
  { satisfied, result, isOwn, standsIn }: RepeatTerms,
  decision: Decision,
): Pick<CallRecord, 'outcome' | 'result' | 'old'> {
  const head = `This call was not made, as it may repeat an earlier one. ${whyDeclined(decision)}`;
  const before = `The earlier call, ${summarizeCall(tool, earlier.args)},`;
  if (result === undefined) {
    const why = earlier.error === undefined ? 'was interrupted' : 'ended in an error';
    const outcome = isOwn || standsIn ? 'unknown' : 'skipped';
    return { outcome, result: `${head}\n${before} ${why}, and its outcome is unknown.` };
  }
  const restored = earlier.filesRestored
    ? `, and its changes to files were put back${earlier.notRestored ? `, but for any in ${earlier.notRestored}` : ''}`
    : '';
  const age = `was made ${earlier.made}, at ${earlier.at}${restored}. Its result is OLD: it is no evidence about files or anything else that has changed since.`;
  return { outcome: satisfied ? 'ok' : 'skipped', old: true, result: `${head}\n${before} ${age} It gave:\n${result}` };
}

/** What a decision on a request about a call makes of that call. */
export function applyDecision(
  memory: TaskMemory,
  request: TaskRequest & { kind: 'tool' | 'repeat' },
  decision: Decision,
): TaskMemory {
  return withCall(memory, request.step, request.call, (call) => {
    if (call.state !== 'asking') return call;
    const { basis, repeat } = call.terms;
    const { verdict, args, argsArtifact, by } = decision;
    const resumes = request.kind === 'repeat' && repeat?.isOwn ? request.earlier.id : call.resumes;
    // A repeat is withdrawn when the earlier call reports back. The next claim then finds that result.
    const awaited = request.kind === 'repeat' ? request.earlier.id : undefined;
    if (verdict === 'withdrawn') return inState(call, { state: 'ready', resumes, awaited, repeatApproved: undefined });
    if (verdict !== 'approve' && verdict !== 'edit') {
      const ending =
        request.kind === 'repeat' && repeat
          ? notRepeated(call.tool, request.earlier, repeat, decision)
          : { outcome: 'skipped' as const, result: `This call was not made. ${whyDeclined(decision)}` };
      return inState(call, { state: 'declined', by, ...ending });
    }

    // What is approved is what runs: the worker compares the basis with what the call would do when it is due.
    const seen = repeat ? call.approved : { basis };
    const approved = inState(call, {
      state: 'ready',
      by,
      approved: args ? { ...seen, edited: true } : { ...seen },
      repeatApproved: repeat?.covers,
      resumes: repeat && args ? undefined : resumes,
    });
    const current = { ...approved, guidance: call.guidance === undefined ? undefined : memory.guidance.length };
    const proposed = call.proposed ?? line(JSON.stringify(call.args), 200);
    return args ? { ...current, args, argsArtifact, edited: true, proposed } : current;
  });
}

/** The errors that a call's outcome opens or resolves. */
function withErrors(memory: TaskMemory, event: EventOf<'tool'>): TaskMemory {
  const { tool, args, subject, outcome, result, old, logged } = event;
  const key = `tool ${tool} ${fingerprint(subject ?? args)}`;
  // A call that was turned away has the empty subject: any good call of the tool makes up for it.
  const anyCall = `tool ${tool} ${fingerprint('')}`;
  if (outcome === 'error' || (outcome === 'unknown' && logged)) {
    const what = subject ? `${tool} (${line(subject, 120)})` : tool;
    return openError(
      memory,
      key,
      `${what}: ${result}`,
      'shown to the model',
      outcome === 'unknown' ? nameOf(event) : undefined,
    );
  }
  if (outcome !== 'ok' || old) return memory;
  return resolveErrors(memory, (error) => error.key === key || error.key === anyCall, 'a later call succeeded');
}

/** A call has its result: it is pending no more, and on record. */
export function applyTool(memory: TaskMemory, event: EventOf<'tool'>): TaskMemory {
  const { step, call, tool, args, argsArtifact, effect, outcome, result, artifact, old, file, changedFiles } = event;
  const { by, edited, proposed, ruledBy, files } = event;
  const acted = (effect !== 'read' && (event.logged || outcome === 'ok' || outcome === 'unknown')) || undefined;
  const record: CallRecord = {
    step,
    call,
    tool,
    args,
    argsArtifact,
    outcome,
    result,
    artifact,
    old,
    by,
    edited,
    proposed,
    ruledBy,
    acted,
    file,
    files,
    changedFiles,
  };
  const size = (one: CallRecord): number => one.result.length + JSON.stringify([one.args, one.files]).length;
  const isNote = event.isAnswer || ((outcome === 'not_run' || outcome === 'skipped') && !old) || undefined;
  const text = edited ? `A person changed the arguments to ${JSON.stringify(args)}. Result:\n${result}` : result;

  let next = withProgress(memory, step, ({ calls, results, changes }) => ({
    calls: calls.filter(({ id }) => id !== call),
    results: [...results, { call, text, file, files, artifact: edited ? undefined : artifact, acted, isNote }],
    changes: acted ? [...changes, inBrief(record, 200)].slice(-MAX_CHANGES_OF_A_STEP) : changes,
  }));
  // A call that was answered with an earlier one's result was not made a second time.
  const counted = withCount(next.record, tool, old && outcome === 'ok' ? 'not_run' : outcome);
  next = {
    ...next,
    record: acted ? withChange(counted, record) : counted,
    toolCalls: newest([...next.toolCalls, { ...record, effect }], RECENT_COUNT, RECENT_CHARS, size),
  };
  if (acted && isAChange(record)) next = updateStep(next, step, (one) => ({ ...one, changed: true }));
  if (acted && outcome === 'ok') next = supersede(next, record);
  if (acted && outcome === 'unknown') next = addUnsettled(next, [record]);
  return addFiles(withErrors(addProduced(next, producedIn(files)), event), file && outcome === 'ok' ? [file] : []);
}
