import * as z from 'zod';
import type { StandardSchema } from '../schema/standard-schema.js';
import { UsageError } from '../util/errors.js';
import { isTooDeep, type JsonObject, jsonBytes, TOO_DEEP } from '../util/json.js';
import { grouped, INLINE_BYTES } from '../util/text.js';
import type { NewFile } from './files.js';
import type { Metadata } from './metadata.js';

export const MODES = ['replan', 'direct', 'fixed'] as const;

export const MAX_GOAL_BYTES: number = 1_000_000;
export const GOAL_TOO_LONG: string = 'must be at most 1 MB; put long material in a file that a tool can read';

const SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, h: 3600, d: 86_400 };
const MAX_SECONDS: number = 3650 * 86_400;

function toSeconds(value: string | number): number {
  if (typeof value === 'number') return value;
  const [, amount, unit = 's'] = /^(\d+(?:\.\d+)?)\s*(ms|s|m|h|d)?$/.exec(value.trim().toLowerCase()) ?? [];
  return Number(amount) * (SECONDS[unit] ?? Number.NaN);
}

const DURATION = 'must be a duration above zero and under ten years, such as 90s, 5m or 2d';
/** `90s`, `5m`, `2d` or a number of seconds; parsed to seconds. */
export const duration = z
  .union([z.string(), z.number()], DURATION)
  .transform(toSeconds)
  .refine((seconds) => seconds >= 0.001 && seconds <= MAX_SECONDS, DURATION);

export function count(min: number, max: number = 1_000_000): z.ZodInt {
  const error = `must be a whole number from ${min} to ${grouped(max)}`;
  return z.int(error).min(min, error).max(max, error);
}

function within<T extends z.ZodType>(schema: T, bytes: number): T {
  return schema.refine((value) => jsonBytes(value) <= bytes, `must be at most ${bytes / 1000} KB`);
}

const text = z.string('must be text').refine((value) => value.trim() !== '', 'must not be empty');
export const shortText = within(text, INLINE_BYTES);
export const label = text.max(200, 'must be at most 200 characters').regex(/^\P{Cc}*$/u, 'must be on one line');
export const jsonObject = z
  .record(z.string(), z.unknown(), 'must be a JSON object')
  .refine((value) => !isTooDeep(value), { error: TOO_DEEP, abort: true });
export const onOff = z.boolean('must be true or false');

export const taskId = z
  .string('must be text')
  .regex(
    /^[\p{L}\p{N}_][\p{L}\p{N}_.:@=+-]{0,127}$/u,
    'must be 1 to 128 letters, digits or _ . : @ = + -, and start with a letter or digit',
  );

const DOLLARS = 'must be an amount of US dollars above zero, such as 2.50';

const limits = {
  maxSteps: count(1).describe('the most steps that the task may take'),
  maxTokens: count(1, 1e12).describe('the most tokens that the whole task may use'),
  maxCost: z
    .number(DOLLARS)
    .positive(DOLLARS)
    .max(1e9, DOLLARS)
    .describe('the most US dollars that the task may spend on models'),
  deadline: duration.describe('how long the task may take'),
};

/** The limits that `resume`, `rewind` and `fork` can raise. */
export const limitsSchema = z.strictObject(limits).partial();
export type Limits = z.output<typeof limitsSchema>;
export type LimitOptions = z.input<typeof limitsSchema>;

/** Every setting of a task. Its type, its default, its flag and the API's check all come from here. */
export const configSchema = z.strictObject({
  mode: z
    .enum(MODES, 'must be replan, direct or fixed')
    .default('replan')
    .describe('plan and replan; start work at once and plan only if that fails; or run one fixed plan'),
  hitl: onOff.default(false).describe('ask a person before every step, and let the planner ask questions'),
  interactive: onOff.optional().describe('somebody is there, so the model may ask them questions'),
  maxSteps: limits.maxSteps.default(25),
  maxRetries: count(0).default(2).describe('retries of a failed step'),
  maxTurns: count(1).default(128).describe('the most model turns in one attempt at a step'),
  batchConcurrency: count(1, 256)
    .optional()
    .describe('calls of a batch that are made at once (default: 1, or 8 sub-tasks)'),
  findingsBudget: count(1).default(10).describe('findings kept whole; older ones are summarised'),
  llmTimeout: duration.default(600).describe('how long one model call may take'),
  llmHeartbeat: duration
    .optional()
    .describe(
      "how long a model call's worker may be silent before it counts as dead (default: 3s on the embedded server, else 30s)",
    ),
  llmMaxRetries: count(0).default(7).describe('retries of a failed model call'),
  maxTokens: limits.maxTokens.optional(),
  maxCost: limits.maxCost.optional(),
  deadline: limits.deadline.optional(),
  approvalTimeout: duration.optional().describe('skip a request that nobody decides in this time'),
  toolHeartbeat: duration.default(20).describe("how long a tool's worker may be silent before it counts as dead"),
  instructions: within(z.string('must be text'), 64_000).optional().describe('standing instructions, in every prompt'),
  session: label.optional().describe("share goals and answers with this session's other tasks"),
  memory: onOff.default(false).describe('recall from long-term memory, and store the conclusion'),
  memoryScope: label.optional().describe('keep long-term memory apart under this key'),
  outputSchema: within(jsonObject, 64_000).optional().describe('a JSON Schema that the answer must satisfy'),
});
/** Durations are in seconds. */
export type TaskConfig = z.output<typeof configSchema>;

export const taskInputSchema = configSchema.extend({
  goal: text
    .refine((goal) => new TextEncoder().encode(goal).length <= MAX_GOAL_BYTES, GOAL_TOO_LONG)
    .describe('what to achieve'),
  id: taskId.optional().describe("the task's id; one is made up if absent"),
  name: label.optional().describe("the task's name; the start of the goal if absent"),
  follows: taskId.optional().describe('an ended task, whose conversation this one continues'),
  tenant: label.optional().describe('whose task it is'),
  metadata: within(jsonObject, INLINE_BYTES).optional().describe('your own data, passed to tools'),
});
/** The input of `taskWorkflow`. */
export type TaskInput = z.input<typeof taskInputSchema>;

export type TaskOptions<Output = unknown> = Omit<TaskInput, 'goal' | 'outputSchema' | 'metadata'> & {
  /** What the answer must satisfy: a zod or any Standard Schema, or a JSON Schema. */
  outputSchema?: StandardSchema<Output> | JsonObject;
  metadata?: Metadata;
  /** Pictures, documents and any other files that go with the goal. */
  files?: NewFile[];
};

/** What can be set for many tasks at once. */
export type TaskDefaults<Output = unknown> = Omit<TaskOptions<Output>, 'id' | 'follows' | 'files'>;

/** The value as the schema reads it, or a `UsageError` of one line. `nameOf` spells a setting as the caller did. */
export function parse<S extends z.ZodType>(
  schema: S,
  value: unknown,
  nameOf: (key: string) => string = String,
): z.output<S> {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues.map((issue) => {
    if (issue.code === 'unrecognized_keys') return `unknown setting ${issue.keys.map(nameOf).join(', ')}`;
    if (issue.path.length > 0) return `${nameOf(issue.path.join('.'))} ${issue.message}`;
    return issue.code === 'invalid_type' ? 'the input must be a JSON object' : issue.message;
  });
  throw new UsageError([...new Set(problems)].join('; '));
}
