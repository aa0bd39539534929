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
      return config.mode === 'replan' ? 'review' : planGoesOn ? 'round' : 'check';
    case 'met':
      return 'deliver';
  }
}

/** The public field `due`, which says the same more coarsely. */
export function dueOf(memory: TaskMemory): TaskMemory['due'] {
  const afterARound = memory.config.mode === 'replan' ? 'check' : 'round';
  return ({ goal: 'plan', unmet: 'plan', plan: 'round', round: afterARound, met: 'deliver' } as const)[
    milestoneOf(memory)
  ];
}
