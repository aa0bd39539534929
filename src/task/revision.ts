import { z } from 'zod';
import { count, label, limitsSchema, shortText } from './config.js';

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
  /** What still stands of the work that is left behind, a line a call. A reset adds what the effect log has. */
  standing: z.string().optional(),
});

export type Revision = z.output<typeof revisionSchema>;
