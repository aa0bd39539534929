import { CancellationScope, uuid4 } from '@temporalio/workflow';
import type { ToolTurn } from '../activities/tool-calls.js';
import { keepsOrder, type NewCall, type PendingCall } from '../task/calls.js';
import { limitReached } from '../task/limits.js';
import { hasTheLog, isVoid, pendingCall, pendingCalls } from '../task/pending-calls.js';
import { progressOf } from '../task/steps.js';
import { fingerprint } from '../util/fingerprint.js';
import { inParts } from '../util/lists.js';
import { askApproval } from './approvals.js';
import { advanceBatch, closeBatch } from './batches.js';
import type { Run } from './run.js';
import { type CallEnding, carriedEnding, endingOf, recordStart, sendCall } from './send-call.js';
import { beginSubtasks, followSubtasks, stopSubtasks } from './subtasks.js';
import { beginWait, waitOut } from './waits.js';

/*
 * The one way to make a call:
 *
 *   prepare -> approve -> claim -> run -> record
 *
 * A call is a record in TaskMemory, and `driveCall` does whatever its state calls for. So a new run goes on with a call just as
 * the one that began it would. task/pending-calls.ts has the states, and activities/call-tool.ts the worker's half.
 */

/** So many of a turn's calls fit one write of the ledger. */
const CALLS_IN_AN_EVENT: number = 12;

const VOIDED: CallEnding = {
  outcome: 'not_run',
  result: 'This call was not run, because a person added to the goal first. Call it again if it is still needed.',
};

const VOIDED_WHEN_BEGUN: CallEnding = {
  outcome: 'error',
  result: 'This call gave no result before a person added to the goal. Call it again if it is still needed.',
};

/** A call that got a result, with a fingerprint of the two. */
export interface MadeCall {
  tool: string;
  print: string;
}

function toMade({ tool, args, argsArtifact }: PendingCall, { result, files = [] }: CallEnding): MadeCall {
  return { tool, print: fingerprint([tool, args, argsArtifact, result, ...files]) };
}

/**
 * Records a turn's calls and the reads that came back with it, which it gives, and opens all requests at once. `guidance`
 * is how much of that the model had seen.
 */
export function beginTurn(
  run: Run,
  step: number,
  { turn, calls: wanted, remark }: ToolTurn & { remark?: string },
  guidance: number,
): MadeCall[] {
  const calls = wanted.map(({ approval: _a, ran: _r, wait, kind, ...call }): NewCall => {
    const common = { ...call, seed: uuid4(), guidance };
    return wait ? { ...common, kind: 'wait', wait } : { ...common, kind: kind ?? 'tool' };
  });
  const [first = [], ...rest] = inParts(calls, CALLS_IN_AN_EVENT);
  run.record({ kind: 'turn', step, turn, calls: first, remark });
  for (const more of rest) run.record({ kind: 'turn', step, turn, calls: more, append: true });

  const isCurrent = guidance === run.memory.guidance.length && !limitReached(run.memory, Date.now());
  const made: MadeCall[] = [];
  for (const [index, call] of progressOf(run.memory, step).calls.entries()) {
    const { ran, approval } = wanted[index] ?? {};
    if (ran) {
      const ending = endingOf(run, ran);
      recordStart(run, step, call);
      recordCall(run, step, call, ending);
      made.push(toMade(call, ending));
    } else if (approval && isCurrent && !call.problem) askApproval(run, step, call, approval);
  }
  return made;
}

/** Takes a call to its end, and gives it as it then stands. It is not begun before the work that is `ahead` of it has ended. */
export async function driveCall(
  run: Run,
  step: number,
  id: string,
  ahead: Promise<unknown>[] = [],
): Promise<{ call: PendingCall; ending: CallEnding }> {
  const current = (): PendingCall => {
    const call = pendingCall(run.memory, step, id);
    if (!call) throw new Error(`Step ${step} has no pending call ${id}.`);
    return call;
  };
  // A void call needs no turn, and the one that has it may be waiting behind this one.
  const mayGo = (): boolean =>
    current().effect === 'read' || isVoid(current(), run.memory) || hasTheLog(run.memory, step, id);

  const advance = async (call: PendingCall): Promise<CallEnding | undefined> => {
    if (call.problem) return { outcome: call.isOneTooMany ? 'not_run' : 'error', result: call.problem, subject: '' };
    if (call.state === 'declined') return { outcome: call.outcome, result: call.result, old: call.old };
    if (call.state === 'asking') return void (await run.requests.closed(call.request));
    if (call.state === 'waiting') return waitOut(run, step, call);
    if (call.ordinal !== undefined && !(call.kind === 'batch' && call.batch.isThrough))
      return followSubtasks(run, step, call);

    await Promise.all(ahead);
    do {
      await run.waitFor(mayGo);
      await run.gate();
    } while (!mayGo());
    if (call.kind !== 'batch' && isVoid(call, run.memory)) return call.wasTried ? VOIDED_WHEN_BEGUN : VOIDED;
    run.handOverIfFull();
    if (call.kind === 'batch') return advanceBatch(run, step, call);
    if (call.kind === 'subtask') return beginSubtasks(run, step, call);
    return call.kind === 'wait' ? beginWait(run, step, call) : sendCall(run, step, call);
  };

  for (;;) {
    const ending = await advance(current());
    if (ending) return { call: current(), ending };
  }
}

function recordCall(run: Run, step: number, call: PendingCall, ending: CallEnding): void {
  const { id, tool, args, argsArtifact, effect, by, edited, proposed } = call;
  if (ending.logged) run.record({ kind: 'effect', step });
  const isAnswer = (call.kind === 'wait' && call.wait.kind === 'question' && ending.outcome === 'ok') || undefined;
  const made = { step, call: id, tool, args, argsArtifact, effect, by, edited, proposed, isAnswer };
  const tries = call.wasTried && call.state === 'running' ? (ending.tries ?? 1) + 1 : ending.tries;
  run.record({ kind: 'tool', ...made, ...ending, tries });
}

/** The calls that the model wants made in a step. */
export function toolCallsOf({ memory }: Run, step: number): PendingCall[] {
  return progressOf(memory, step).calls.filter(({ kind }) => kind !== 'executor');
}

/** Makes a step's pending calls in the model's order, except that reads next to each other run together. */
export async function makeCalls(run: Run, step: number): Promise<MadeCall[]> {
  const made: Promise<MadeCall[]>[] = [];
  let lastChange: Promise<unknown>[] = [];
  for (const pending of toolCallsOf(run, step)) {
    const ahead = keepsOrder(pending) ? [...made] : lastChange;
    const done = driveCall(run, step, pending.id, ahead).then(async ({ call, ending }) => {
      recordCall(run, step, call, ending);
      // A call that was declined ends early, and those behind it must still wait for those ahead of it.
      await Promise.all(ahead);
      return ending === VOIDED ? [] : [toMade(call, ending)];
    });
    made.push(done);
    if (keepsOrder(pending)) lastChange = [done];
  }
  return (await run.together(made)).flat();
}

/** Only the store knows how far a batch or a sub-task has come. */
async function endWithWorker(
  run: Run,
  step: number,
  call: PendingCall,
  why: string,
  isCancelled: () => boolean,
): Promise<void> {
  const stopped = call.ordinal === undefined ? undefined : await stopSubtasks(run, step, call, isCancelled);
  const now = pendingCall(run.memory, step, call.id);
  const ending = now?.kind === 'batch' ? await closeBatch(run, step, now, `The task ${why} first.`) : stopped;
  if (ending) recordCall(run, step, call, ending);
}

/** Puts on record what becomes of the calls that a task's end leaves pending. A failed task keeps its waits, for `resume`. */
export async function dropCalls(run: Run, end: 'cancelled' | 'failed'): Promise<void> {
  run.requests.withdrawAll();
  const why = end === 'cancelled' ? 'was cancelled' : 'stopped';
  const scope = CancellationScope.current();
  const held = pendingCalls(run.memory).filter(({ call }) => call.kind === 'batch' || call.ordinal !== undefined);
  if (held.length > 0)
    await CancellationScope.nonCancellable(() =>
      Promise.all(held.map(({ step, call }) => endWithWorker(run, step, call, why, () => scope.consideredCancelled))),
    );
  for (const { step, call } of pendingCalls(run.memory)) {
    if (call.kind === 'executor' || (call.state === 'waiting' && end === 'failed')) continue;
    if (call.state === 'waiting') run.record({ kind: 'wait', phase: 'ended', step, call: call.id, by: 'cancel' });
    const mayHaveBegun =
      call.state === 'running' || call.state === 'waiting' || call.resumes !== undefined || call.wasTried;
    const ending: CallEnding =
      call.state === 'declined'
        ? { outcome: call.outcome, result: call.result, old: call.old }
        : mayHaveBegun
          ? { outcome: call.effect === 'read' ? 'error' : 'unknown', result: `The task ${why} during this call.` }
          : {
              outcome: 'not_run',
              result: `This call was not run, because the task ${why} first. Call it again if it is still needed.`,
            };
    recordCall(run, step, call, carriedEnding(run, step, call) ?? ending);
  }
}
