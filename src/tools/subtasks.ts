import * as z from 'zod';
import { compileSchema } from '../schema/json-schema.js';
import { configSchema } from '../task/config.js';
import { messageOf } from '../util/errors.js';
import { type AnyTool, defineTool } from './tool.js';

const MAX_GOAL_CHARS: number = 200_000;

const DESCRIPTION: string = `Has another agent do one piece of work, with your tools and a check of its own, and gives { task, status, answer } or, with outputSchema, { task, status, output }.
Use it where each of many items needs reading and judgement, or to keep a long search out of your own context. It costs at least two model calls, so do small things yourself.
It sees nothing but its goal: give it the item or its id, the rules, and what to return. It gets the attached files that its goal names.
Calls in one turn run at the same time. For more than about ten items, propose('run_task', { goal, outputSchema }) for each in a script that proposes nothing else, and read each row's result.answer or result.output with a second script. Those run several at once, and only their own risky calls need an approval.`;

const schema = z
  .object({
    goal: z.string().trim().min(1).max(MAX_GOAL_CHARS),
    outputSchema: configSchema.shape.outputSchema.nullish().describe('A JSON Schema for its result'),
  })
  .superRefine(async ({ outputSchema }, context) => {
    if (outputSchema)
      await compileSchema(outputSchema, 'It').catch((error: unknown) =>
        context.addIssue({ code: 'custom', path: ['outputSchema'], message: messageOf(error) }),
      );
  });

export type SubtaskArguments = z.output<typeof schema>;

/** `run_task`. A sub-task is a task of its own on the same queue, under its parent's limits, approvals and undo. */
export function subtaskTools(): AnyTool[] {
  return [
    defineTool({
      name: 'run_task',
      description: DESCRIPTION,
      schema,
      effect: 'read',
      startsATask: true,
      run: () => Promise.reject(new Error('Only a step of a task can start a sub-task.')),
    }),
  ];
}
