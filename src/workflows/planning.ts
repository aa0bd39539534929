import { CancellationScope } from '@temporalio/workflow';
import type { Plan } from '../context/replies.js';
import { cardOf } from '../task/card.js';
import { limitReached } from '../task/limits.js';
import { inBatches, line } from '../task/text.js';
import { callModel } from './model-calls.js';
import { type Run, Stop } from './run.js';

/** A plan that is being made while the check runs. */
export interface PlanAhead {
  adopt(): Promise<void>;
  discard(): void;
}

function askPlanner(run: Run): Promise<Plan> {
  const summary = run.memory.lastStep === 0 ? 'Plan' : `Plan after step ${run.memory.lastStep}`;
  return callModel(run, 'plan', { summary, planning: true }, () => {
    const { config, lastStep, missing, idleRounds } = run.memory;
    return {
      card: cardOf(run.memory),
      fixed: config.mode === 'fixed',
      mayAsk: config.hitl,
      stepsLeft: config.maxSteps - lastStep,
      missing,
      stalled: idleRounds > 0,
    };
  });
}

export function recordPlan(run: Run, { steps, files, resolved }: Plan): void {
  const kind = run.memory.lastStep === 0 && run.memory.steps.length === 0 ? 'plan' : 'replan';
  const [first = [], ...rest] = inBatches(steps, 20_000);
  run.record({ kind, steps: first, files, resolved });
  for (const more of rest) run.record({ kind, steps: more, append: true });
}

async function adopt(run: Run, plan: Plan): Promise<void> {
  const { question } = plan;
  if (!question || plan.steps.length > 0) return recordPlan(run, plan);
  // A planner that asks into the void for ever must come to an end like any other loop.
  const unanswered = run.memory.decided.slice(-3).filter(({ verdict }) => verdict === 'timeout' || verdict === 'skip');
  if (
    unanswered.length === 3 &&
    run.memory.guidance.slice(-3).filter((text) => text.startsWith('Question:')).length === 3
  ) {
    throw new Stop({ reason: 'unmet', detail: `The planner cannot go on without an answer to: ${question}` });
  }
  await run.gate();
  await run.ask({ kind: 'question', question, summary: line(question, 200) });
}

export async function plan(run: Run): Promise<void> {
  const { goalVersion } = run;
  const made = await askPlanner(run);
  if (run.goalVersion !== goalVersion) return;
  const { missing } = run.memory;
  if (made.steps.length === 0 && !made.question && missing !== undefined) {
    throw new Stop({
      reason: 'unmet',
      detail: `The goal is not met, and the planner found no way on. ${missing}`.trim(),
    });
  }
  await adopt(run, made);
}

/** Starts the next plan without waiting for the check, which saves a model wait on every step but the last. */
export function planAhead(run: Run): PlanAhead {
  const { goalVersion, memory } = run;
  const wanted = memory.config.mode === 'replan' && memory.due === 'check' && !limitReached(memory, Date.now(), true);
  const scope = new CancellationScope();
  const pending = wanted ? scope.run(() => askPlanner(run)) : undefined;
  // Its failure matters only if it is adopted.
  pending?.catch(() => undefined);
  return {
    async adopt(): Promise<void> {
      const made = await pending;
      // An empty plan is made again by the loop, this time knowing what the check found missing.
      if (made && run.goalVersion === goalVersion && (made.steps.length > 0 || made.question)) await adopt(run, made);
    },
    discard: () => scope.cancel(),
  };
}
