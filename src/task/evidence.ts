import type { TaskMemory } from './state.js';

/** What the check said. */
export interface CheckClaim {
  done: boolean;
  missing?: string;
  evidence?: number[];
  /** The goal asks for something to be changed, not only found out. */
  needsChange?: boolean;
}

/** Holds a claim of "done" against what the steps really did. One that cites nothing rests on every done step. */
export function weighEvidence({ steps }: TaskMemory, claim: CheckClaim): Omit<CheckClaim, 'needsChange'> {
  if (!claim.done) return { done: false, missing: claim.missing };
  const cited = claim.evidence ?? [];
  const good = steps.filter((step) => step.status === 'done' && (cited.length === 0 || cited.includes(step.id)));
  if (good.length === 0 && cited.length > 0) {
    const missing = `The check cited step ${cited.join(', ')}, but no such step succeeded, so there is no evidence yet.`;
    return { done: false, missing };
  }
  if (good.length === 0 && steps.some((step) => step.status !== 'planned')) {
    return { done: false, missing: 'No step has succeeded, so there is no evidence that the goal is met.' };
  }
  if (claim.needsChange && !good.some((step) => step.changed)) {
    return { done: false, missing: 'The goal asks for a change, but the steps cited as evidence changed nothing.' };
  }
  return { done: true, evidence: good.map((step) => step.id) };
}
