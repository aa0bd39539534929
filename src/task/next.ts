import type { Milestone, TaskMemory } from './state.js';
import { isOpen } from './steps.js';

/** `review` is a check with the next plan being made beside it. */
export type Move = 'plan' | 'round' | 'review' | 'check' | 'deliver';

/** A memory from 0.1.0 has only `due`. */
const MILESTONE_OF: Record<TaskMemory['due'], Milestone> = {
  plan: 'goal',
  round: 'plan',
  check: 'round',
  deliver: 'met',
};

export function milestoneOf({ milestone, due }: TaskMemory): Milestone {
  return milestone ?? MILESTONE_OF[due];
}

/** The most steps that run between two reviews. */
const MAX_UNREVIEWED: number = 8;

/** Whether every step since the plan was made has gone as it said, and no limit calls for a look at the goal. */
function mayContinue({ steps, plannedAt = 0, lastStep, idleRounds, config }: TaskMemory): boolean {
  const since = steps.filter(({ id }) => id > plannedAt && id <= lastStep);
  const wentAsPlanned = since.length > 0 && since.every(({ status, then }) => status === 'done' && then === 'continue');
  return wentAsPlanned && lastStep - plannedAt < MAX_UNREVIEWED && lastStep < config.maxSteps && idleRounds === 0;
}

/** What the loop does next. */
export function nextMove(memory: TaskMemory): Move {
  const { steps, config } = memory;
  if (steps.some((step) => step.progress)) return 'round';
  const planGoesOn = steps.some(isOpen);
  switch (milestoneOf(memory)) {
    case 'goal':
    case 'unmet':
      return 'plan';
    case 'plan':
      return planGoesOn ? 'round' : 'check';
    case 'round':
      if (memory.draft) return 'check';
      if (config.mode === 'fixed') return planGoesOn ? 'round' : 'check';
      return planGoesOn && mayContinue(memory) ? 'round' : 'review';
    case 'met':
      return 'deliver';
  }
}

/** The public field `due`, which says the same more coarsely. */
export function dueOf(memory: TaskMemory): TaskMemory['due'] {
  const afterARound =
    memory.config.mode === 'fixed' || (memory.milestone === 'round' && mayContinue(memory)) ? 'round' : 'check';
  return ({ goal: 'plan', unmet: 'plan', plan: 'round', round: afterARound, met: 'deliver' } as const)[
    milestoneOf(memory)
  ];
}
