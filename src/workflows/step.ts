import { cardOf } from '../task/card.js';
import { whyDeclined } from '../task/pending-calls.js';
import { progressOf, stepOf } from '../task/steps.js';
import { fingerprint } from '../util/fingerprint.js';
import { line } from '../util/text.js';
import { type AttemptEnding, attemptByHost, attemptByModel } from './attempts.js';
import { callModel, ifModelCan } from './call-model.js';
import { toolCallsOf } from './calls.js';
import { unlessGoalChanged } from './goal.js';
import { attemptToRevert } from './revert.js';
import type { Run } from './run.js';
import { reportStep } from './spans.js';

/** Starts the step, once a person agrees if one must. A change of the goal meanwhile drops it. */
async function begin(run: Run, id: number): Promise<void> {
  const { goal } = run;
  const { action, progress, decision: earlier } = stepOf(run.memory, id);
  if (run.memory.config.hitl && !progress && !earlier) {
    const { requests } = run;
    const open = run.memory.requests.find((request) => request.kind === 'step' && request.step === id);
    await requests.closed(
      open?.id ?? requests.open({ kind: 'step', step: id, action, summary: `Step ${id}: ${line(action, 200)}` }),
    );
    goal.assertCurrent();
    // Its request is withdrawn when another step ends the task.
    if (!stepOf(run.memory, id).decision) return run.gate();
  }
  const { decision } = stepOf(run.memory, id);
  if (decision?.verdict === 'skip' || decision?.verdict === 'timeout') {
    run.record({ kind: 'step', step: id, status: 'skipped', result: whyDeclined(decision) });
  } else {
    run.record({ kind: 'step', step: id, status: 'running', action: decision?.action ?? action });
  }
}

function endAttempt(run: Run, step: number, ending: AttemptEnding): void {
  const { outcome, result, artifact, logged, transcript, parallel } = ending;
  const { action, source, reply } = stepOf(run.memory, step);
  const { attempt } = progressOf(run.memory, step);
  const ok = outcome === 'ok';
  // The model's own changes are known from its calls.
  const changed =
    run.executor !== 'model' && !reply && !run.memory.reverts && (ok || logged !== undefined)
      ? run.executor !== 'read'
      : undefined;
  if (ok || outcome === 'error')
    run.record({ kind: 'execute', ok, result, artifact, changed, step, action, source, attempt, transcript, parallel });
  else run.record({ kind: 'step', step, status: 'skipped', result });
}

/** Rules on a failed attempt: the step is retried, or it has failed. */
async function verify(run: Run, id: number, failure: string): Promise<void> {
  const { attempt, changes } = progressOf(run.memory, id);
  if (attempt <= run.memory.config.maxRetries) {
    const step = { id, action: stepOf(run.memory, id).action };
    const ruling = await ifModelCan(
      run,
      'review a failed step',
      callModel(run, 'verify', { summary: `Review the failure of step ${id}`, step: id }, () => ({
        card: cardOf(run.memory),
        step,
        failure,
        changes,
      })),
    );
    // With no ruling, a retry is safe only if the attempt changed nothing.
    const { retry, advice } = ruling ?? { retry: changes.length === 0 };
    run.record({ kind: 'verify', step: id, retry, advice });
    if (retry) return;
  }
  run.record({ kind: 'step', step: id, status: 'failed', result: failure });
}

/** Takes one of a round's `width` steps to its end. Gives a fingerprint of what it did and found, for noticing a stall. */
export async function runStep(run: Run, id: number, width: number): Promise<string[]> {
  const start = Date.now();
  try {
    await begin(run, id);
  } catch (error) {
    unlessGoalChanged(error);
    return [];
  }
  const calls = new Set<string>();
  try {
    for (let step = stepOf(run.memory, id); step.progress; step = stepOf(run.memory, id)) {
      const { failure } = step.progress;
      if (failure !== undefined) await verify(run, id, failure);
      else if (step.reply)
        endAttempt(run, id, { outcome: 'ok', result: step.reply.text, artifact: step.reply.artifact });
      else if (run.memory.reverts) endAttempt(run, id, await attemptToRevert(run, id));
      else if (run.executor === 'model' || toolCallsOf(run, id).length > 0)
        endAttempt(run, id, await attemptByModel(run, id, calls, width));
      else endAttempt(run, id, await attemptByHost(run, id));
    }
  } finally {
    reportStep(run.memory, stepOf(run.memory, id), start);
  }
  const { action, status, result } = stepOf(run.memory, id);
  // What the tools returned says more about novelty than the words that the model wraps it in.
  const found = status !== 'done' ? status : calls.size > 0 ? [...calls].sort() : result;
  return [fingerprint([action.toLowerCase().replace(/\s+/g, ' '), found])];
}
