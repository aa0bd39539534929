import * as z from 'zod';
import { listSchema } from '../client/listing.js';
import { count, jsonObject, label, limitsSchema, onOff, shortText, taskId, taskInputSchema } from '../task/config.js';
import { goBackSchema } from '../task/revision.js';
import { filesField } from './files.js';

const by = label.optional().describe('who does it, for the record');
const inQuery = z.coerce.number('must be a number');
const stepNumber = inQuery.pipe(count(1));
const callNumbers = z.array(z.int("must be a call's number"), 'must be a list of numbers').optional();

export const runBody = taskInputSchema.extend({
  files: filesField,
  wait: z.boolean('must be true or false').optional().describe("answer at the task's end"),
});

export const confirmBody = z.strictObject({
  taskId: z.string('must be text'),
  requestId: z.string('must be text').describe("the open request's id"),
  decision: z.enum(['approve', 'proceed', 'edit', 'skip', 'answer'], 'must be approve, proceed, edit, skip or answer'),
  action: shortText.optional().describe('to edit a step: its new action'),
  args: jsonObject.optional().describe('to edit a call: its new arguments, whole'),
  text: z.string('must be text').optional().describe('the answer, or the reason for a skip'),
  always: z
    .literal([true, false, 'subject'], 'must be true, false or "subject"')
    .optional()
    .describe('to approve: also allow the tool, or with "subject" just this command or path, for the rest of the task'),
  leave: z
    .array(label, 'must be a list of ids')
    .max(1000)
    .optional()
    .describe('with "always": open requests that it must not approve'),
  except: callNumbers.describe('to approve a batch: the calls to leave out'),
  again: callNumbers.describe('to approve a batch: the calls to make though they may have been made before'),
  by,
});

export const sendBody = z.strictObject({
  name: z.string('must be text').describe("the event's name"),
  data: z.unknown().optional().describe('any JSON, of up to 256 KB'),
  id: z.string('must be text').optional().describe("the sender's own name for this event; sent again, it counts once"),
  by,
});

export const settleBody = z.strictObject({
  made: onOff.describe('whether the call took effect'),
  call: z
    .union(
      [z.string(), z.object({ step: count(1), tool: z.string(), args: jsonObject })],
      'must be an entry of "unsettled"',
    )
    .optional()
    .describe('an entry of "unsettled"; needed only when there are several'),
  note: shortText.optional().describe('what was found'),
  by,
});

export const revokeBody = z.strictObject({
  allowed: shortText.optional().describe('an entry of "allowed", or a tool; without it, all are taken back'),
  by,
});

export const bareBody = z.strictObject({ by });
export const steerBody = z.strictObject({ text: shortText, by });
export const resumeBody = limitsSchema.extend({ by });
export const forkBody = goBackSchema.extend({ id: taskId.optional().describe("the new task's id") });

export const revertBody = z.strictObject({ id: taskId.optional().describe("the new task's id"), by });

export const batchQuery = z.object({
  review: inQuery.pipe(count(1)).optional().describe("a request's review: only the calls that it asks about"),
  after: inQuery.pipe(count(0)).optional().describe('"next" of the page before'),
  limit: inQuery
    .pipe(count(0, 10_000))
    .optional()
    .describe('so many numbers (default: 1,000); 0 gives only the counts'),
});
export const listQuery = listSchema.extend({
  inbox: z.stringbool('must be 1 or 0').optional().describe('1 gives only tasks that wait for a person'),
  subtasks: z.stringbool('must be 1 or 0').optional().describe('1 gives sub-tasks too'),
  conversations: z.stringbool('must be 1 or 0').optional().describe('1 gives one row for each conversation'),
  limit: inQuery.pipe(count(1, 10_000)).optional(),
});
export const historyQuery = z.object({ id: z.string("must be a task's id") });
export const runQuery = z.object({
  run: z.string().optional().describe('an earlier branch, or an earlier part of the ledger'),
});
export const rewindQuery = z.object({ to: stepNumber.describe('the step to go back to') });
export const diffQuery = z.object({
  step: stepNumber.optional().describe('only what this step changed'),
});
export const deltasQuery = z.object({
  deltas: z.stringbool('must be 1 or 0').optional().describe("1 adds the models' text as it is written"),
});
export const eventsQuery = deltasQuery.extend({
  after: z.string().optional().describe("an event's seq or cursor; Last-Event-ID wins"),
  follow: z.stringbool('must be 1 or 0').optional().describe('0 ends the stream at the newest event'),
});
