import { randomInt } from 'node:crypto';
import * as z from 'zod';
import { calculate, FUNCTION_NAMES } from './calculator.js';
import { type AnyTool, defineTool } from './tool.js';

/** `calculator`, `current_time` and `random_number`: what `--tools` turns on. */
export function builtinTools(): AnyTool[] {
  return [
    defineTool({
      name: 'calculator',
      description: `Evaluates arithmetic to 15 digits: + - * / // (floor) % ^, brackets, pi, e, and ${FUNCTION_NAMES}.`,
      schema: z.object({ expression: z.string().max(2000).describe('For example (17 + 4) * 2.5') }),
      effect: 'read',
      isBuiltIn: true,
      run: ({ expression }) => calculate(expression),
      subject: () => '',
    }),
    defineTool({
      name: 'current_time',
      description: 'Gives the date and time now.',
      schema: z.object({ timeZone: z.string().nullish().describe('An IANA name, such as Asia/Shanghai') }),
      effect: 'read',
      isBuiltIn: true,
      run({ timeZone }) {
        const now = new Date();
        const format = new Intl.DateTimeFormat('en-GB', {
          dateStyle: 'full',
          timeStyle: 'long',
          timeZone: timeZone || undefined,
        });
        return { utc: now.toISOString(), local: format.format(now), timeZone: format.resolvedOptions().timeZone };
      },
      subject: () => '',
    }),
    defineTool({
      name: 'random_number',
      description: 'Gives a random whole number from min to max, both included.',
      schema: z
        .object({ min: z.int().default(1), max: z.int().default(100) })
        .refine(({ min, max }) => min <= max, 'min must not be above max'),
      effect: 'read',
      isBuiltIn: true,
      run: ({ min, max }) => randomInt(min, max + 1),
    }),
  ];
}
