import type { TaskMemory } from './state.js';
import type { Usage } from './usage.js';

/**
 * Where a span belongs. Ids are derived from these keys, so workers on different machines, and spans that end days
 * apart, agree on them without sharing anything.
 */
export interface TraceKeys {
  trace: string;
  parent?: string;
  /** Every span has it, since receivers add up a session's cost span by span. */
  session?: string;
}

/** A task's or a step's span, which the workflow reports once it is over. */
export interface FinishedSpan extends TraceKeys {
  own: string;
  name: string;
  start: number;
  end: number;
  attributes: Record<string, string | number | undefined>;
  error?: string;
  /** Recorded only on opt-in. */
  content: Record<string, string | undefined>;
}

/** The keys for a span inside the task, or inside one of its steps. Each rewind or resume has a root of its own. A sub-task is in its parent's trace. */
export function inside(
  { id, createdAt, clockStart, config, parent }: TaskMemory,
  step?: number,
): TraceKeys & { parent: string } {
  if (parent) return { ...parent.trace, parent: `${id} ${clockStart} ${step ?? 'task'}` };
  return { trace: `${id} ${createdAt}`, parent: `${clockStart} ${step ?? 'task'}`, session: config.session };
}

/** A task's totals go under our own prefix, since a receiver adds up whatever it finds under `gen_ai`. */
export function usageAttributes(usage: Usage, prefix: 'gen_ai' | 'task_agent'): FinishedSpan['attributes'] {
  return {
    [`${prefix}.usage.input_tokens`]: usage.inputTokens,
    [`${prefix}.usage.output_tokens`]: usage.outputTokens,
    [`${prefix}.usage.cache_read.input_tokens`]: usage.cachedInputTokens,
    [`${prefix}.usage.reasoning.output_tokens`]: usage.reasoningTokens,
    [`${prefix}.usage.cost`]: usage.cost,
  };
}
