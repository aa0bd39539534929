import { UsageError } from '../util/errors.js';

import { newest } from '../util/lists.js';
import { clip, line, type Text } from '../util/text.js';
import { type CallRecord, EXECUTOR } from './calls.js';
import type { EventOf } from './events.js';
import { openError, resolveErrors } from './notes.js';
import { withChange, withDoneStep } from './record.js';
import { STEP_STATUSES, type StepProgress, type StepState, type TaskMemory } from './state.js';

/** The most steps that run together. */
const MAX_ROUND: number = 16;
/** The recent part of the steps and of the tool calls that memory keeps, by count and by characters. */
export const RECENT_COUNT: number = 100;
export const RECENT_CHARS: number = 64_000;

/** The executor starts its reply with this to have the plan made again. */
const REPLAN: RegExp = /^[\s*#]*REPLAN\b[*\s]*[:：]/;

export function isOpen(step: StepState): boolean {
  return step.status === 'planned' || step.status === 'running' || step.status === 'interrupted';
}

/** The action of the one step that stands for the whole goal. */
export function goalAsAction(goal: Text): string {
  return clip(goal.text, 1200);
}

export function stepOf(memory: TaskMemory, id: number): StepState {
  const step = memory.steps.find((candidate) => candidate.id === id);
  if (step) return step;
  const known = memory.steps.length > 0 ? `steps ${memory.steps[0]?.id} to ${memory.steps.at(-1)?.id}` : 'no steps';
  throw new UsageError(`Step ${id} does not exist: the task has ${known}.`, 'not_found');
}

export function progressOf(memory: TaskMemory, id: number): StepProgress {
  const { progress } = stepOf(memory, id);
  if (progress) return progress;
  throw new UsageError(`Step ${id} is not running.`, 'conflict');
}

/** Whether a person is being asked to let the step start, or has just decided. */
export function isAskedAbout({ requests }: TaskMemory, { id, decision }: StepState): boolean {
  return decision !== undefined || requests.some((request) => request.kind === 'step' && request.step === id);
}

/** The steps to run together next: any that were interrupted, or the first open one and the parallel ones after it. */
export function nextRound(memory: TaskMemory): StepState[] {
  const open = memory.steps.filter(isOpen);
  const interrupted = open.filter((step) => step.progress || step.id <= memory.lastStep || isAskedAbout(memory, step));
  if (interrupted.length > 0) return interrupted;
  // An answer needs the results of the steps before it, so it runs alone.
  const end = open.findIndex(
    (step, index) => index > 0 && (!step.parallel || step.then === 'answer' || open[0]?.then === 'answer'),
  );
  const room = Math.max(0, memory.config.maxSteps - memory.lastStep);
  return open.slice(0, Math.min(end < 0 ? open.length : end, MAX_ROUND, room));
}

/** Forgets the steps that have not begun. One that a later step of its round overtook keeps its number, as skipped. */
export function dropPlan(memory: TaskMemory): TaskMemory {
  const steps = memory.steps
    .filter((step) => step.id <= memory.lastStep)
    .map(
      (step): StepState =>
        isOpen(step) && !step.progress ? { ...step, status: 'skipped', decision: undefined } : step,
    );
  return { ...memory, steps };
}

export function applyPlan(memory: TaskMemory, event: EventOf<'plan' | 'replan'>): TaskMemory {
  const { steps } = event.append ? memory : dropPlan(memory);
  const first = Math.max(memory.lastStep, steps.at(-1)?.id ?? 0) + 1;
  const { answer, findingsTokens = memory.findingsTokens } = event;
  const planned = event.steps.map(
    (step, index): StepState => ({ ...step, id: first + index, status: 'planned', ...(answer && { reply: answer }) }),
  );
  return { ...memory, steps: [...steps, ...planned], milestone: 'plan', plannedAt: memory.lastStep, findingsTokens };
}

export function updateStep(memory: TaskMemory, id: number, change: (step: StepState) => StepState): TaskMemory {
  const target = stepOf(memory, id);
  return { ...memory, steps: memory.steps.map((step) => (step === target ? change(step) : step)) };
}

export function withProgress(
  memory: TaskMemory,
  id: number,
  change: (progress: StepProgress) => Partial<StepProgress>,
): TaskMemory {
  const progress = progressOf(memory, id);
  return updateStep(memory, id, (step) => ({ ...step, progress: { ...progress, ...change(progress) } }));
}

/** The plan's word on what follows the step no longer holds. */
function toBeReviewed({ reply: _, ...step }: StepState): StepState {
  return { ...step, then: 'review' };
}

export function applyStep(memory: TaskMemory, event: EventOf<'step'>): TaskMemory {
  const { step: id, status, action, result = '' } = event;
  if (status !== undefined && !STEP_STATUSES.includes(status)) {
    throw new UsageError(`Unknown step status "${status}": use one of ${STEP_STATUSES.join(', ')}.`);
  }
  const edited = updateStep(memory, id, (step) =>
    action === undefined || action === step.action ? step : { ...toBeReviewed(step), action },
  );
  switch (status) {
    case undefined:
      return edited;
    case 'planned':
    case 'interrupted':
      return updateStep(edited, id, (step) => ({ ...step, status }));
    case 'running': {
      const fresh: StepProgress = { attempt: 1, turns: [], calls: [], results: [], changes: [] };
      return {
        ...updateStep(edited, id, ({ decision: _, ...step }) => ({
          ...step,
          status,
          progress: step.progress ?? fresh,
        })),
        currentStep: id,
        lastStep: Math.max(memory.lastStep, id),
        stepCount: memory.stepCount + (stepOf(memory, id).progress ? 0 : 1),
      };
    }
    case 'done':
      return close(edited, id, { status, result }, result);
    case 'skipped':
      return close(edited, id, { status, result }, `Skipped, so not done: ${result}`);
    case 'failed':
      return close(failStep(edited, id, result, 'left for the planner'), id, { status, result }, `Failed: ${result}`);
  }
}

export function errorKeyOf(step: number): string {
  return `step ${step}`;
}

function failStep(memory: TaskMemory, id: number, why: string, handling: string): TaskMemory {
  return openError(memory, errorKeyOf(id), `Step ${id} failed: ${why}`, handling);
}

/** Ends a step, leaves its finding, and lets the oldest ended steps go. */
function close(memory: TaskMemory, id: number, ending: Partial<StepState>, finding: string): TaskMemory {
  const { action, progress } = stepOf(memory, id);
  const { artifact } = ending;
  const { steps } = updateStep(memory, id, ({ progress: _p, reply: _r, decision: _d, ...step }) => ({
    ...step,
    ...ending,
  }));
  const size = (step: StepState): number => step.action.length + (step.result?.length ?? 0);
  const ended = steps.filter((step) => !isOpen(step));
  const oldest = newest(ended, RECENT_COUNT, RECENT_CHARS, size)[0]?.id ?? 0;
  // The steps of one round stay together, so that the check can cite any of them.
  const kept = steps.filter((step) => isOpen(step) || step.id >= Math.min(oldest, id - MAX_ROUND + 1));
  return {
    ...memory,
    steps: kept,
    lastStep: Math.max(memory.lastStep, id),
    record: ending.status === 'done' ? withDoneStep(memory.record, id) : memory.record,
    findings: [
      ...memory.findings,
      { step: id, action: line(action, 200), text: finding, artifact, transcript: progress?.transcript },
    ],
  };
}

/** Whether a step's reply is to be checked as the answer. One that was begun for an older goal is not. */
function isAnswer({ steps, milestone, config }: TaskMemory, { id, then }: StepState): boolean {
  const isEarly = config.mode === 'fixed' && steps.some((other) => other.id !== id && isOpen(other));
  return then === 'answer' && milestone !== 'goal' && !isEarly;
}

export function applyExecute(before: TaskMemory, event: EventOf<'execute'>): TaskMemory {
  const { step: id, action, ok, result, artifact, transcript } = event;
  let memory = withProgress(before, id, () => ({ transcript }));
  if (event.changed) {
    const args = { action: line(action, 500) };
    const change: CallRecord = { step: id, tool: EXECUTOR, args, outcome: ok ? 'ok' : 'error', result, acted: true };
    memory = { ...memory, record: withChange(memory.record, change) };
  }
  if (!ok) {
    const failed = withProgress(memory, id, () => ({ failure: result, turns: [], calls: [], results: [] }));
    return failStep(failed, id, result, 'being verified');
  }
  if (REPLAN.test(result)) memory = updateStep(memory, id, toBeReviewed);
  const step = stepOf(memory, id);
  const done: TaskMemory = {
    ...close(memory, id, { status: 'done', result, artifact, changed: event.changed || step.changed }, result),
    ...(!event.parallel && { conversation: transcript }),
    ...(isAnswer(memory, step) && { draft: { step: id, text: result, artifact } }),
  };
  return resolveErrors(done, (error) => error.key === `step ${id}`, 'a retry succeeded');
}

export function applyVerify(memory: TaskMemory, { step: id, retry, advice }: EventOf<'verify'>): TaskMemory {
  if (!retry) return memory;
  const { failure = '', attempt } = progressOf(memory, id);
  return withProgress(failStep(memory, id, failure, 'retried'), id, () => ({
    attempt: attempt + 1,
    failure: undefined,
    retryOf: { failure: clip(failure, 2000), advice },
  }));
}
