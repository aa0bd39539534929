import { UsageError } from './errors.js';
import type { EventOf } from './events.js';
import { fingerprint } from './fingerprint.js';
import { newest } from './lists.js';
import { openError, resolveErrors } from './notes.js';
import { STEP_STATUSES, type StepProgress, type StepState, type TaskMemory, type ToolCallRecord } from './state.js';
import { clip, line } from './text.js';

/** The most steps that run together. */
export const MAX_ROUND: number = 16;
/** The recent part of the steps and of the tool calls that memory keeps, by count and by characters. */
const RECENT_COUNT: number = 100;
const RECENT_CHARS: number = 64_000;

export function isOpen(step: StepState): boolean {
  return step.status === 'planned' || step.status === 'running';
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

/** The steps to run together next: any that were interrupted, or the first open one and the parallel ones after it. */
export function nextRound(memory: TaskMemory): StepState[] {
  const open = memory.steps.filter(isOpen);
  const interrupted = open.filter((step) => step.progress || step.id <= memory.lastStep);
  if (interrupted.length > 0) return interrupted;
  const end = open.findIndex((step, index) => index > 0 && !step.parallel);
  const room = Math.max(0, memory.config.maxSteps - memory.lastStep);
  return open.slice(0, Math.min(end < 0 ? open.length : end, MAX_ROUND, room));
}

/** Forgets the steps that have not begun. One that a later step of its round overtook keeps its number, as skipped. */
export function dropPlan(memory: TaskMemory): TaskMemory {
  const steps = memory.steps
    .filter((step) => step.id <= memory.lastStep)
    .map((step): StepState => (isOpen(step) && !step.progress ? { ...step, status: 'skipped' } : step));
  return { ...memory, steps };
}

export function applyPlan(memory: TaskMemory, event: EventOf<'plan' | 'replan'>): TaskMemory {
  const { steps } = event.append ? memory : dropPlan(memory);
  const first = Math.max(memory.lastStep, steps.at(-1)?.id ?? 0) + 1;
  const planned = event.steps.map((step, index): StepState => ({ ...step, id: first + index, status: 'planned' }));
  return { ...memory, steps: [...steps, ...planned], milestone: 'plan' };
}

function update(memory: TaskMemory, id: number, change: (step: StepState) => StepState): TaskMemory {
  const target = stepOf(memory, id);
  return { ...memory, steps: memory.steps.map((step) => (step === target ? change(step) : step)) };
}

export function withProgress(
  memory: TaskMemory,
  id: number,
  change: (progress: StepProgress) => Partial<StepProgress>,
): TaskMemory {
  const progress = progressOf(memory, id);
  return update(memory, id, (step) => ({ ...step, progress: { ...progress, ...change(progress) } }));
}

export function applyStep(memory: TaskMemory, event: EventOf<'step'>): TaskMemory {
  const { step: id, status, action, result = '' } = event;
  if (status !== undefined && !STEP_STATUSES.includes(status)) {
    throw new UsageError(`Unknown step status "${status}": use one of ${STEP_STATUSES.join(', ')}.`);
  }
  const edited = update(memory, id, (step) => ({ ...step, action: action ?? step.action }));
  switch (status) {
    case undefined:
      return edited;
    case 'planned':
      return update(edited, id, (step) => ({ ...step, status }));
    case 'running': {
      const fresh: StepProgress = { attempt: 1, turns: [], results: [], effects: [] };
      return {
        ...update(edited, id, (step) => ({ ...step, status, progress: step.progress ?? fresh })),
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

function failStep(memory: TaskMemory, id: number, why: string, handling: string): TaskMemory {
  return openError(memory, `step ${id}`, `Step ${id} failed: ${why}`, handling);
}

/** Ends a step, leaves its finding, and lets the oldest ended steps go. */
function close(memory: TaskMemory, id: number, ending: Partial<StepState>, finding: string): TaskMemory {
  const { steps } = update(memory, id, ({ progress: _, ...step }) => ({ ...step, ...ending }));
  const size = (step: StepState): number => step.action.length + (step.result?.length ?? 0);
  const ended = steps.filter((step) => !isOpen(step));
  const oldest = newest(ended, RECENT_COUNT, RECENT_CHARS, size)[0]?.id ?? 0;
  // The steps of one round stay together, so that the check can cite any of them.
  const kept = steps.filter((step) => isOpen(step) || step.id >= Math.min(oldest, id - MAX_ROUND + 1));
  return {
    ...memory,
    steps: kept,
    lastStep: Math.max(memory.lastStep, id),
    findings: [...memory.findings, { step: id, action: line(stepOf(memory, id).action, 200), text: finding }],
  };
}

export function applyExecute(memory: TaskMemory, event: EventOf<'execute'>): TaskMemory {
  const { step: id, result, artifact } = event;
  if (!event.ok) {
    const failed = withProgress(memory, id, () => ({ failure: result, turns: [], results: [] }));
    return failStep(failed, id, result, 'being verified');
  }
  const changed = event.changed || stepOf(memory, id).changed;
  const done = close(memory, id, { status: 'done', result, artifact, changed }, result);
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

/** A call and what came of it, on one line. */
export function describeCall({ tool, args, outcome, result, old }: ToolCallRecord, max: number): string {
  const gist = clip(result, max).replace(/\s+/g, ' ');
  return `${tool} ${line(JSON.stringify(args), max)} -> ${old ? `not made; an OLD result (${outcome})` : outcome}: ${gist}`;
}

export function applyTool(memory: TaskMemory, event: EventOf<'tool'>): TaskMemory {
  const { step: id, tool, args, result, artifact, effect, outcome, edited, old, file } = event;
  const record: ToolCallRecord = { step: id, tool, args, result, artifact, effect, outcome, edited, old };
  const size = (call: ToolCallRecord): number => call.result.length + JSON.stringify(call.args).length;
  const text = edited ? `A person changed the arguments to ${JSON.stringify(args)}. Result:\n${result}` : result;
  const acted = effect !== 'read' && (event.logged || outcome === 'ok' || outcome === 'unknown');

  let next = withProgress(memory, id, ({ results, effects }) => ({
    results: [...results, { call: event.call, text, file }],
    effects: acted ? [...effects, describeCall(record, 200)].slice(-40) : effects,
  }));
  next = { ...next, toolCalls: newest([...next.toolCalls, record], RECENT_COUNT, RECENT_CHARS, size) };
  if (effect !== 'read' && outcome === 'ok') next = update(next, id, (step) => ({ ...step, changed: true }));

  const key = `tool ${tool} ${fingerprint(event.subject ?? args)}`;
  // A call that was turned away has the empty subject: any good call of the tool makes up for it.
  const anyCall = `tool ${tool} ${fingerprint('')}`;
  if (outcome === 'error') {
    const what = event.subject ? `${tool} (${line(event.subject, 120)})` : tool;
    return openError(next, key, `${what}: ${result}`, 'shown to the model');
  }
  if (outcome !== 'ok' || old) return next;
  return resolveErrors(next, (error) => error.key === key || error.key === anyCall, 'a later call succeeded');
}
