import { z } from 'zod';
import { count, label, limitsSchema, parse, shortText, taskInputSchema } from './config.js';
import { compileSchema } from './json-schema.js';
import { createMemory } from './memory.js';
import type { TaskMemory } from './state.js';

/** Checks a task's input, and gives the memory that the task starts with. Its goal is still whole. */
export async function admit(input: unknown, id: string, at: string): Promise<TaskMemory> {
  const { goal, id: _, name, metadata, ...config } = parse(taskInputSchema, input);
  if (config.outputSchema) await compileSchema(config.outputSchema, 'The output schema');
  // Naming a scope is a request for memory.
  const memory = config.memory || config.memoryScope !== undefined;
  return createMemory({ id, name, goal: { text: goal }, config: { ...config, memory }, metadata, at });
}

/** What a person asks of a rewind or a fork. */
export const goBackSchema = limitsSchema.extend({
  to: count(1).describe('go back to just before this step ran'),
  action: shortText.optional().describe("replace the step's action"),
  steer: shortText.optional().describe('add guidance'),
  by: label.optional().describe('who does it'),
});

/** All that changes at the point gone back to, with what earlier rewinds to the same point changed. */
export const revisionSchema = z.object({
  to: z.number(),
  by: z.string().optional(),
  /** New actions, by step. */
  actions: z.record(z.string(), z.string()),
  guidance: z.array(z.string()),
  /** Drop the plan, and make one for the new guidance. */
  replan: z.boolean(),
  /** The task was paused at the point. */
  unpause: z.boolean(),
  limits: limitsSchema,
});
export type Revision = z.output<typeof revisionSchema>;
