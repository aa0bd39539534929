import type { JsonObject } from '../util/json.js';
import { clip, keptAs, line, type Text } from '../util/text.js';
import { applyBatch, applyBatchDecision, applyTotals } from './batch-events.js';
import type { Limits, TaskConfig } from './config.js';
import { allowance } from './decisions.js';
import type { Decision, EventOf, TaskEvent } from './events.js';
import { addProduced, applyNotes, openError, resolveErrors } from './notes.js';
import { applyDecision, applyTool, applyTurn, askerOf, inState, pendingCalls, withCall } from './pending-calls.js';
import { answerIn, applyAnswer } from './questions.js';
import { NO_WORK } from './record.js';
import type { StepState, TaskMemory, TaskRequest } from './state.js';
import type { TaskStatus } from './status.js';
import { applyExecute, applyPlan, applyStep, applyVerify, dropPlan, updateStep } from './steps.js';
import { applySubtasks, withForwarded } from './subtask-events.js';
import { addUnsettled, applyCorrections, showUnsettled } from './unsettled.js';
import { addUsage, NO_USAGE, roundCost } from './usage.js';
import { applyEvent, applyWait, waitsOf } from './waits.js';

/** They go with every turn, so the oldest are asked about again. */
const MAX_ALLOWED: number = 200;

export interface NewTask {
  id: string;
  name?: string;
  goal: Text;
  config: TaskConfig;
  metadata?: JsonObject;
  tenant?: string;
  outputKey?: string;
  at: string;
}

export function createMemory({ id, name, goal, config, metadata = {}, tenant, outputKey, at }: NewTask): TaskMemory {
  return {
    version: 2,
    id,
    name: name ?? line(goal.text, 80),
    goal,
    guidance: [],
    config,
    metadata,
    tenant,
    outputKey,
    seq: 0,
    updatedAt: at,
    createdAt: at,
    clockStart: at,
    status: 'pending',
    paused: false,
    milestone: 'goal',
    steps: [],
    currentStep: 0,
    lastStep: 0,
    stepCount: 0,
    record: NO_WORK,
    unsettled: [],
    toolCalls: [],
    errors: [],
    errorCount: 0,
    importantFiles: [],
    findings: [],
    findingsSummary: '',
    warnings: [],
    usage: { ...NO_USAGE },
    evidence: [],
    seen: [],
    idleRounds: 0,
    requests: [],
    unanswered: 0,
    decided: [],
    allowed: [],
    effects: { position: 0, seed: `${id} ${at}`, settled: [], sources: [] },
  };
}

export function hasEnded(status: TaskStatus): boolean {
  return status === 'completed' || status === 'failed' || status === 'cancelled';
}

/** The memory of an ended task, ready to be run again from where it stopped. */
export function reopen({ reason: _r, detail: _d, answer: _a, ...memory }: TaskMemory): TaskMemory {
  const steps = memory.steps.map(
    (step): StepState => (step.status === 'interrupted' ? { ...step, status: 'planned' } : step),
  );
  const open: TaskMemory = { ...memory, steps, status: 'pending', idleRounds: 0, unanswered: 0 };
  return resolveErrors(open, (error) => error.key === 'end');
}

/** The one way in which a TaskMemory changes. Pure: the workflow, clients and the console all fold with it. */
export function apply(memory: TaskMemory, event: TaskEvent): TaskMemory {
  if (event.kind === 'rewound' && event.state) return event.state;
  const next = { ...reduce(memory, event), seq: event.seq, updatedAt: event.at };
  if (next.reason) return next;
  return {
    ...next,
    status: next.paused ? 'paused' : next.requests.length > 0 || waitsOf(next).length > 0 ? 'waiting' : 'processing',
  };
}

function reduce(memory: TaskMemory, event: TaskEvent): TaskMemory {
  switch (event.kind) {
    case 'started':
    case 'round':
    case 'look':
    case 'retry':
      return memory;
    case 'resumed':
    case 'forked':
    case 'rewound': {
      const spent = event.kind === 'rewound' ? event.spent : undefined;
      const news = event.kind === 'resumed' ? undefined : event.standing;
      const open = withSpent(withLimits(reopen(memory), event.limits), spent);
      return addUnsettled({ ...open, standing: news ?? memory.standing, clockStart: event.at }, news?.unsettled ?? []);
    }
    case 'recall':
      return { ...memory, background: event.background };
    case 'plan':
    case 'replan':
      return applyNotes(applyPlan(memory, event), event);
    case 'round_end':
      return endRound(memory, event.fingerprints);
    case 'step':
      return applyStep(memory, event);
    case 'model': {
      const { cost } = event.usage;
      const spent = cost === undefined ? memory.spent : roundCost((memory.spent ?? 0) + cost);
      return withSpent({ ...memory, usage: addUsage(memory.usage, event.usage) }, spent);
    }
    case 'worker':
      return { ...memory, worker: { executor: event.executor, store: event.store, workspace: event.workspace } };
    case 'turn':
      return applyTurn(memory, event);
    case 'call':
      return withCall(memory, event.step, event.call, (call) => inState(call, { state: 'running' }));
    case 'returned': {
      const { step, call: id, effect, resumes } = event;
      return withCall(memory, step, id, (call) => ({
        ...inState(call, {
          state: 'ready',
          resumes: resumes ?? call.resumes,
          repeatApproved: effect === call.effect ? call.repeatApproved : undefined,
        }),
        effect,
      }));
    }
    case 'tool':
      return applyTool(memory, event);
    case 'batch':
      return applyBatch(memory, event);
    case 'subtasks':
      return applySubtasks(memory, event);
    case 'totals':
      return applyTotals(memory, event.totals);
    case 'unsettled':
      return addUnsettled(memory, event.calls);
    case 'corrected':
      return applyCorrections(memory, event.calls);
    case 'revoked':
      return withoutAllowed(memory, event.allowed);
    case 'effect':
      return { ...memory, effects: { ...memory.effects, position: memory.effects.position + 1 } };
    case 'execute':
      return applyExecute(memory, event);
    case 'verify':
      return applyVerify(memory, event);
    case 'compress': {
      const { dropped, summary, archive = memory.archive } = event;
      return { ...memory, findings: memory.findings.slice(dropped), findingsSummary: summary, archive };
    }
    case 'check':
      return applyNotes(applyCheck(memory, event), event);
    case 'hitl':
      return applyRequest(memory, event);
    case 'wait':
      return applyWait(memory, event);
    case 'event':
      return applyEvent(memory, event);
    case 'files':
      return event.from === 'person'
        ? { ...memory, attached: [...(memory.attached ?? []), ...event.files] }
        : addProduced(memory, event.files);
    case 'steer':
      return amend(memory, event.text);
    case 'pause':
      return { ...memory, paused: true };
    case 'resume':
      return { ...withLimits(memory, event.limits), paused: false };
    case 'warning':
      return { ...memory, warnings: [...new Set([...memory.warnings, event.message])].slice(-10) };
    case 'final':
      return end(memory, event);
  }
}

export function withoutAllowed(memory: TaskMemory, revoked: string[]): TaskMemory {
  const stays = (entry: string): boolean => !revoked.includes(entry);
  const { allowed, lasting } = memory;
  return { ...memory, allowed: allowed.filter(stays), ...(lasting && { lasting: lasting.filter(stays) }) };
}

function withLimits(memory: TaskMemory, limits: Limits = {}): TaskMemory {
  return { ...memory, config: { ...memory.config, ...limits } };
}

/** Money that is spent stays spent, so the figure only ever rises. */
function withSpent(memory: TaskMemory, spent: number | undefined): TaskMemory {
  return spent === undefined ? memory : { ...memory, spent: Math.max(spent, memory.spent ?? 0) };
}

function withoutVerdict({ missing: _m, missingArtifact: _a, alreadySo: _s, ...memory }: TaskMemory): TaskMemory {
  return memory;
}

function amend(memory: TaskMemory, text: string): TaskMemory {
  const { draft: _, ...rest } = withoutVerdict(dropPlan(memory));
  return { ...rest, guidance: [...memory.guidance, text], milestone: 'goal', evidence: [], idleRounds: 0 };
}

function endRound(memory: TaskMemory, fingerprints: string[]): TaskMemory {
  const fresh = fingerprints.filter((print) => !memory.seen.includes(print));
  // A round that a change of the goal has overtaken is no progress of any plan.
  const ofThePlan = ['plan', 'round'].includes(memory.milestone);
  const replanning = memory.config.mode !== 'fixed' && ofThePlan;
  return {
    ...withoutVerdict(memory),
    milestone: ofThePlan ? 'round' : memory.milestone,
    seen: [...memory.seen, ...fresh].slice(-64),
    idleRounds: replanning && fresh.length === 0 ? memory.idleRounds + 1 : 0,
  };
}

function applyCheck(before: TaskMemory, event: EventOf<'check'>): TaskMemory {
  const { draft, ...memory } = withoutVerdict(before);
  const { missing = '', evidence = [], alreadySo, artifact, output } = event;
  const checked: TaskMemory = event.done
    ? { ...dropPlan(memory), milestone: 'met', evidence, alreadySo, draft: draft && { ...draft, output } }
    : { ...memory, milestone: 'unmet', missing, missingArtifact: artifact };
  if (event.command === 'failed') {
    const message = artifact ? `${clip(missing, 600)}\n[Its output is ${keptAs(artifact)}]` : missing;
    return openError(checked, 'check', message, 'given to the planner');
  }
  return event.command ? resolveErrors(checked, (error) => error.key === 'check', 'the check passed later') : checked;
}

function withAllowance(memory: TaskMemory, request: TaskRequest, { always, lasts }: Decision): TaskMemory {
  if (!always || request.kind !== 'tool') return memory;
  const entry = always === 'subject' ? allowance(request.tool, request.subject ?? '') : request.tool;
  const withIt = (entries: string[] = []): string[] => [...new Set([...entries, entry])].slice(-MAX_ALLOWED);
  return { ...memory, allowed: withIt(memory.allowed), ...(lasts && { lasting: withIt(memory.lasting) }) };
}

function applyRequest(memory: TaskMemory, event: EventOf<'hitl'>): TaskMemory {
  if (event.phase === 'refused') return memory;
  if (event.phase === 'opened') {
    const { request, terms = {}, at } = event;
    const opened = { ...memory, requests: [...memory.requests, showUnsettled(memory, { ...request, openedAt: at })] };
    const asker = askerOf(request);
    if (!asker) return opened;
    const doubted = request.kind === 'repeat' && terms.repeat?.isOwn ? [request] : [];
    return withCall(addUnsettled(opened, doubted), asker.step, asker.call, (call) =>
      inState(call, { state: 'asking', request: request.id, terms }),
    );
  }

  const request = memory.requests.find(({ id }) => id === event.id);
  const { id, verdict, by, action, text } = event;
  const without: TaskMemory = {
    ...memory,
    requests: memory.requests.filter((open) => open !== request),
    decided: [...memory.decided, { id, verdict, by }].slice(-50),
  };
  if (request?.subtask) return withAllowance(withForwarded(without, request, event), request, event);
  const closed =
    request?.kind === 'tool' || request?.kind === 'repeat' ? applyDecision(without, request, event) : without;
  if (request?.kind === 'question' && request.asker) return applyAnswer(closed, request, request.asker, event);
  if (request?.kind === 'batch') return applyBatchDecision(closed, request, event);
  if (!request || verdict === 'withdrawn') return closed;

  switch (request.kind) {
    case 'step':
      return updateStep(closed, request.step, (step) => ({ ...step, decision: { verdict, by, action, text } }));
    case 'question': {
      const unanswered = event.verdict === 'answer' ? 0 : memory.unanswered + 1;
      return amend({ ...closed, unanswered }, `Question: ${request.question}\nAnswer: ${answerIn(event)}`);
    }
    case 'tool':
      return withAllowance(closed, request, event);
    case 'repeat': {
      // Nobody ruled on a request that timed out, so the next such call must ask again.
      if (event.verdict === 'timeout') return closed;
      const { earlier, callHash } = request;
      const approved = event.verdict === 'approve';
      const ruling = { id: earlier.id, same: approved && earlier.same, declined: approved ? undefined : callHash };
      // The latest word on a call is the one that counts.
      const others = closed.effects.settled.filter(({ declined }) => !approved || !declined || declined !== callHash);
      return { ...closed, effects: { ...closed.effects, settled: [...others, ruling].slice(-500) } };
    }
  }
}

/** An ended task has no open request. If it is resumed, a call that was being asked about is asked about anew. */
function withoutRequests(memory: TaskMemory): TaskMemory {
  return pendingCalls(memory)
    .filter(({ call }) => call.state === 'asking')
    .reduce<TaskMemory>(
      (state, { step, call }) => withCall(state, step, call.id, () => inState(call, { state: 'ready' })),
      { ...memory, requests: [] },
    );
}

function end(before: TaskMemory, event: EventOf<'final'>): TaskMemory {
  const memory = withoutRequests(before);
  const { status, reason, detail, answer, artifact, interrupted = [] } = event;
  const interrupt = (step: StepState): StepState => {
    if (interrupted.includes(step.id)) return { ...step, status: 'interrupted' };
    return step.status === 'running' ? { ...step, status: 'planned' } : step;
  };
  return {
    ...(reason === 'model_error' ? openError(memory, 'end', detail ?? reason, 'ended the task') : memory),
    status,
    reason,
    detail,
    answer: { text: answer, artifact },
    steps: memory.steps.map(interrupt),
    paused: false,
  };
}
