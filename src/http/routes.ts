import type { Context } from 'hono';
import { z } from 'zod';
import type { Choice, Receipt } from '../client/signals.js';
import type { TaskClient } from '../client.js';
import { parse, type TaskInput } from '../task/config.js';
import { codeOf, UsageError } from '../task/errors.js';
import { isObject } from '../task/json.js';
import { rewindSchema, undoSchema } from '../task/revision.js';
import type { Task } from '../task/view.js';
import { streamEvents } from './events.js';
import {
  bareBody,
  confirmBody,
  deltasQuery,
  diffQuery,
  eventsQuery,
  forkBody,
  historyQuery,
  listQuery,
  resumeBody,
  runBody,
  sendBody,
  statusQuery,
  steerBody,
} from './schemas.js';

export const API: string = '/api/agent-tasks';

export interface RouteContext {
  c: Context;
  client: TaskClient;
  /** The `:id` of the path. */
  id: string;
  /** Who to record: the host's logged-in user, or else whom the request claims. */
  who(claimed: string | undefined): string;
  mayRead(taskId: string): Promise<boolean>;
}

/** What a request does, for the host's `authorize`. */
export type Action =
  | 'start'
  | 'list'
  | 'read'
  | 'decide'
  | 'steer'
  | 'send'
  | 'pause'
  | 'resume'
  | 'cancel'
  | 'rewind'
  | 'fork'
  | 'undo'
  | 'delete';

/** One route: the server and the OpenAPI document are both made from these. */
export interface Route {
  method: 'get' | 'post' | 'delete';
  path: string;
  action: Action;
  summary: string;
  /** The body of a POST, or else the query. */
  input: z.ZodObject;
  gives: Partial<Record<200 | 202 | 204, string>>;
  streams?: boolean;
  handle(call: RouteContext, input: unknown): Promise<Response>;
}

/** Without the schema's defaults, which would override the client's own. */
function given<T extends object>(parsed: T, raw: unknown): T {
  for (const key of Object.keys(parsed)) if (isObject(raw) && !(key in raw)) Reflect.deleteProperty(parsed, key);
  return parsed;
}

function route<S extends z.ZodObject>(
  line: `${'GET' | 'POST' | 'DELETE'} /${string}`,
  about: Pick<Route, 'action' | 'summary' | 'gives' | 'streams'>,
  input: S,
  handle: (call: RouteContext, input: z.output<S>) => Promise<Response>,
): Route {
  const [method, path = ''] = line.split(' ');
  return {
    ...about,
    method: method === 'GET' ? 'get' : method === 'POST' ? 'post' : 'delete',
    path: path === '/' ? '' : path,
    input,
    handle: (call, raw) => handle(call, given(parse(input, raw), raw)),
  };
}

/** A request that is sent again gets the task that the first one started. */
async function startOnce({ client, mayRead }: RouteContext, { goal, ...options }: TaskInput): Promise<Task> {
  try {
    return await client.start(goal, options);
  } catch (error) {
    const existing =
      codeOf(error) === 'conflict' && options.id && (await mayRead(options.id))
        ? await client.inspect(options.id).catch(() => undefined)
        : undefined;
    if (existing && existing.task.goal === [goal, ...existing.memory.guidance].join('\n\n')) return existing.task;
    throw error;
  }
}

function toChoice({ decision, action, args, text, always }: z.output<typeof confirmBody>): Choice {
  if (decision === 'edit') return { decision, action, args };
  // Approving the original while the sender believes in their change would be the worst reading.
  if (action !== undefined || args !== undefined)
    throw new UsageError('"action" and "args" go with the decision "edit" only.');
  if (decision === 'skip') return { decision, reason: text };
  return decision === 'answer' ? { decision, text: text ?? '' } : { decision: 'approve', always };
}

async function acknowledge(c: Context, sending: Promise<Receipt>): Promise<Response> {
  const receipt = await sending;
  return c.json(receipt, receipt.accepted ? 200 : 202);
}

const RECEIPT: Route['gives'] = { 200: '{accepted: true}', 202: '{accepted: false}: stored, but no worker is running' };
const WENT_BACK: Route['gives'] = { 200: '{id, cannotUndo, filesKept?, restored?}' };

export const ROUTES: Route[] = [
  route(
    'POST /run',
    { action: 'start', summary: 'Start a task', gives: { 202: 'The task', 200: 'With "wait", the ended task' } },
    runBody,
    async (call, { wait, ...input }) => {
      const { c, client } = call;
      const task = await startOnce(call, input);
      return wait ? c.json(await client.result(task.id, { signal: c.req.raw.signal })) : c.json(task, 202);
    },
  ),
  route(
    'POST /run/stream',
    {
      action: 'start',
      summary: 'Start a task and stream its events; ?deltas=1 adds live text',
      gives: { 200: 'Events' },
      streams: true,
    },
    runBody,
    async (call, { wait: _, ...input }) => {
      const { c, client } = call;
      const options = { ...parse(deltasQuery, c.req.query()), after: c.req.header('Last-Event-ID') || undefined };
      return streamEvents(c, client, (await startOnce(call, input)).id, options);
    },
  ),
  route(
    'GET /history',
    {
      action: 'read',
      summary: 'The steps to go back to, and earlier branches',
      gives: { 200: '{id, steps, branches, abandonedEffects}' },
    },
    historyQuery,
    async ({ c, client }, { id }) => c.json(await client.history(id)),
  ),
  route(
    'POST /confirm',
    { action: 'decide', summary: 'Decide an open request', gives: RECEIPT },
    confirmBody,
    ({ c, client, who }, body) =>
      acknowledge(c, client.decide(body.taskId, { ...toChoice(body), request: body.requestId, by: who(body.by) })),
  ),
  route(
    'GET /',
    { action: 'list', summary: 'List tasks, newest first', gives: { 200: 'A list of summaries' } },
    listQuery,
    async ({ c, client }, query) => c.json(await client.list(query)),
  ),
  route(
    'GET /:id',
    { action: 'read', summary: 'Read a task', gives: { 200: 'The task' } },
    statusQuery,
    async ({ c, client, id }, query) => c.json(await client.status(id, query)),
  ),
  route(
    'GET /:id/memory',
    {
      action: 'read',
      summary: "The task's TaskMemory, for folding later events",
      gives: { 200: '{memory, cursor, link}' },
    },
    z.object({}),
    async ({ c, client, id }) => {
      const { memory, cursor } = await client.inspect(id);
      return c.json({ memory, cursor, link: client.tenant === undefined ? client.link(id) : undefined });
    },
  ),
  route(
    'GET /:id/events',
    {
      action: 'read',
      summary: "Stream a task's events to its end",
      gives: { 200: 'Events', 204: 'It has ended, and nothing is left' },
      streams: true,
    },
    eventsQuery,
    ({ c, client, id }, { after, deltas }) =>
      streamEvents(c, client, id, { after: c.req.header('Last-Event-ID') || after, deltas }),
  ),
  route(
    'GET /:id/diff',
    {
      action: 'read',
      summary: 'What a task has changed in its workspace',
      gives: { 200: '{id, files, patch, warnings}' },
    },
    diffQuery,
    async ({ c, client, id }, query) => c.json(await client.diff(id, query)),
  ),
  route(
    'POST /:id/undo',
    {
      action: 'undo',
      summary: "Put the workspace's files back",
      gives: { 200: '{id, restored, warnings, cannotUndo}' },
    },
    undoSchema,
    async ({ c, client, id }, body) => c.json(await client.undo(id, body)),
  ),
  route(
    'POST /:id/steer',
    { action: 'steer', summary: 'Add to the goal', gives: RECEIPT },
    steerBody,
    ({ c, client, id, who }, { text, by }) => acknowledge(c, client.steer(id, text, { by: who(by) })),
  ),
  route(
    'POST /:id/send',
    { action: 'send', summary: 'Send an outside event', gives: RECEIPT },
    sendBody,
    ({ c, client, id, who }, { name, data, ...event }) =>
      acknowledge(c, client.send(id, name, data, { id: event.id, by: who(event.by) })),
  ),
  route(
    'DELETE /:id',
    { action: 'delete', summary: 'Delete an ended task, for good', gives: { 200: '{tasks, schedules}' } },
    z.object({}),
    async ({ c, client, id }) => c.json(await client.delete(id)),
  ),
  route(
    'POST /:id/pause',
    { action: 'pause', summary: 'Stop before the next call', gives: RECEIPT },
    bareBody,
    ({ c, client, id, who }, { by }) => acknowledge(c, client.pause(id, { by: who(by) })),
  ),
  route(
    'POST /:id/resume',
    { action: 'resume', summary: 'Lift a pause, or continue a failed task', gives: RECEIPT },
    resumeBody,
    ({ c, client, id, who }, body) => acknowledge(c, client.resume(id, { ...body, by: who(body.by) })),
  ),
  route(
    'POST /:id/cancel',
    { action: 'cancel', summary: 'End a task', gives: RECEIPT },
    bareBody,
    ({ c, client, id }) => acknowledge(c, client.cancel(id)),
  ),
  route(
    'POST /:id/rewind',
    { action: 'rewind', summary: 'Go back to just before a step', gives: WENT_BACK },
    rewindSchema,
    async ({ c, client, id, who }, body) => c.json(await client.rewind(id, { ...body, by: who(body.by) })),
  ),
  route(
    'POST /:id/fork',
    { action: 'fork', summary: 'Start a new task from the state before a step', gives: WENT_BACK },
    forkBody,
    async ({ c, client, id, who }, body) => c.json(await client.fork(id, { ...body, by: who(body.by) })),
  ),
];
