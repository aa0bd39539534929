import type { Context } from 'hono';
import * as z from 'zod';
import type { Choice, Receipt } from '../client/signals.js';
import { fileId } from '../store/files.js';
import { count, parse, type TaskOptions } from '../task/config.js';
import { rewindSchema, undoSchema } from '../task/revision.js';
import type { Task } from '../task/view.js';
import { codeOf, UsageError } from '../util/errors.js';
import { CHAT_ROUTES } from './chat/routes.js';
import { streamEvents } from './events.js';
import { sendArtifact } from './files.js';
import { type Route, type RouteContext, route } from './route.js';
import {
  bareBody,
  batchQuery,
  confirmBody,
  deltasQuery,
  diffQuery,
  eventsQuery,
  forkBody,
  historyQuery,
  listQuery,
  resumeBody,
  revertBody,
  revokeBody,
  rewindQuery,
  runBody,
  runQuery,
  sendBody,
  settleBody,
  steerBody,
} from './schemas.js';
import { tightened } from './tightening.js';

/** A request that is sent again gets the task that the first one started. */
async function startOnce(
  { client, may }: RouteContext,
  { goal, ...options }: TaskOptions & { goal: string },
): Promise<Task> {
  try {
    return await client.start(goal, tightened(client.defaults, options));
  } catch (error) {
    const existing =
      codeOf(error) === 'conflict' && options.id && (await may('read', options.id))
        ? await client.inspect(options.id).catch(() => undefined)
        : undefined;
    const ids = await Promise.all(options.files?.map(({ data }) => fileId(data)) ?? []);
    const hasTheFiles = ids.every((id, index) => existing?.memory.attached?.[index]?.artifact === id);
    if (existing && hasTheFiles && existing.task.goal === [goal, ...existing.memory.guidance].join('\n\n'))
      return existing.task;
    throw error;
  }
}

function toChoice({
  decision,
  action,
  args,
  text,
  always,
  leave,
  except,
  again,
}: z.output<typeof confirmBody>): Choice {
  if ((except ?? again) && decision !== 'approve' && decision !== 'proceed')
    throw new UsageError('"except" and "again" go with the decision "approve" only.');
  if (decision === 'edit') return { decision, action, args };
  // Approving the original while the sender believes in their change would be the worst reading.
  if (action !== undefined || args !== undefined)
    throw new UsageError('"action" and "args" go with the decision "edit" only.');
  if (decision === 'skip') return { decision, reason: text };
  return decision === 'answer' ? { decision, text: text ?? '' } : { decision: 'approve', always, leave, except, again };
}

async function acknowledge(c: Context, sending: Promise<Receipt>): Promise<Response> {
  const receipt = await sending;
  return c.json(receipt, receipt.accepted ? 200 : 202);
}

const RECEIPT: Pick<Route, 'gives' | 'statuses'> = {
  gives: 'Receipt',
  statuses: { 200: 'Accepted', 202: 'Stored, but no worker is running' },
};
const STREAM: Pick<Route, 'gives' | 'statuses'> = {
  gives: 'StreamedEvent',
  statuses: { 200: 'Events', 204: 'It has ended, and nothing is left' },
};

export const ROUTES: Route[] = [
  ...CHAT_ROUTES,
  route(
    'POST /run',
    {
      action: 'start',
      summary: 'Start a task',
      gives: 'Task',
      statuses: { 202: 'The task', 200: 'With "wait", the ended task' },
    },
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
      ...STREAM,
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
      gives: 'TaskHistory',
    },
    historyQuery,
    async ({ c, client }, { id }) => c.json(await client.history(id)),
  ),
  route(
    'POST /confirm',
    { action: 'decide', summary: 'Decide an open request', ...RECEIPT },
    confirmBody,
    ({ c, client, who }, body) =>
      acknowledge(c, client.decide(body.taskId, { ...toChoice(body), request: body.requestId, by: who(body.by) })),
  ),
  route(
    'POST /:id/settle',
    { action: 'decide', summary: 'Say whether an unsettled call took effect', gives: 'UnsettledCall' },
    settleBody,
    async ({ c, client, id, who }, body) => c.json(await client.settle(id, { ...body, by: who(body.by) })),
  ),
  route(
    'POST /:id/revoke',
    { action: 'decide', summary: 'Take back what was always allowed', ...RECEIPT },
    revokeBody,
    ({ c, client, id, who }, { allowed, by }) => acknowledge(c, client.revoke(id, { allowed, by: who(by) })),
  ),
  route(
    'GET /',
    { action: 'list', summary: 'List tasks, newest first', gives: 'TaskList' },
    listQuery,
    async ({ c, client }, query) => c.json(await client.list(query)),
  ),
  route(
    'GET /:id',
    { action: 'read', summary: 'Read a task', gives: 'Task' },
    runQuery,
    async ({ c, client, id }, query) => c.json(await client.status(id, query)),
  ),
  route(
    'GET /:id/memory',
    {
      action: 'read',
      summary: "The task's TaskMemory, for folding later events",
      gives: 'MemorySnapshot',
    },
    runQuery,
    async ({ c, client, id }, { run }) =>
      c.json({
        ...(await client.records.memory(id, run)),
        link: client.link(id),
      }),
  ),
  route(
    'GET /:id/ledger',
    { action: 'read', summary: 'The newest part of the ledger, with long texts cut', gives: 'LedgerPart' },
    runQuery,
    async ({ c, client, id }, { run }) => c.json(await client.records.ledger(id, run)),
  ),
  route(
    'GET /:id/ledger/:seq',
    { action: 'read', summary: 'One event, whole', gives: 'TaskEvent' },
    runQuery,
    async ({ c, client, id }, { run }) => {
      const { seq } = parse(z.object({ seq: count(1, 1e12) }), { seq: Number(c.req.param('seq')) });
      return c.json(await client.records.event(id, seq, run));
    },
  ),
  route(
    'GET /:id/artifacts/:artifact',
    { action: 'read', summary: "One of a task's files or large texts", gives: 'Artifact' },
    runQuery,
    async ({ c, client, id }, { run }) =>
      sendArtifact(c, await client.records.artifact(id, c.req.param('artifact') ?? '', run)),
  ),
  route(
    'GET /:id/batches/:batch',
    { action: 'read', summary: "A batch's counts, and a page of its calls", gives: 'BatchPage' },
    batchQuery,
    async ({ c, client, id }, query) => c.json(await client.records.batch(id, c.req.param('batch') ?? '', query)),
  ),
  route(
    'GET /:id/subtasks',
    { action: 'read', summary: "A task's sub-tasks, each with its own", gives: 'Subtasks' },
    z.object({}),
    async ({ c, client, id }) => c.json(await client.subtasks(id)),
  ),
  route(
    'GET /:id/pending',
    { action: 'read', summary: 'Whether a worker is there, and what waits for one', gives: 'Pending' },
    z.object({}),
    async ({ c, client, id }) => c.json(await client.records.pending(id)),
  ),
  route(
    'GET /:id/rewind',
    { action: 'read', summary: 'What going back to a step would mean', gives: 'RewindPreview' },
    rewindQuery,
    async ({ c, client, id }, { to }) => c.json(await client.records.previewRewind(id, to)),
  ),
  route(
    'GET /:id/events',
    {
      action: 'read',
      summary: "Stream a task's events to its end",
      ...STREAM,
    },
    eventsQuery,
    ({ c, client, id }, { after, ...query }) =>
      streamEvents(c, client, id, { ...query, after: c.req.header('Last-Event-ID') || after }),
  ),
  route(
    'GET /:id/diff',
    {
      action: 'read',
      summary: 'What a task has changed in its workspace',
      gives: 'TaskDiff',
    },
    diffQuery,
    async ({ c, client, id }, query) => c.json(await client.diff(id, query)),
  ),
  route(
    'POST /:id/undo',
    {
      action: 'undo',
      summary: "Put the workspace's files back",
      gives: 'Undone',
    },
    undoSchema,
    async ({ c, client, id }, body) => c.json(await client.undo(id, body)),
  ),
  route(
    'POST /:id/revert',
    {
      action: 'revert',
      summary: "Start a task that proposes the calls which make up for this one's",
      gives: 'Replied',
    },
    revertBody,
    async ({ c, client, id }, body) => c.json(await client.revert(id, { id: body.id })),
  ),
  route(
    'POST /:id/steer',
    { action: 'steer', summary: 'Add to the goal', ...RECEIPT },
    steerBody,
    ({ c, client, id, who }, { text, by }) => acknowledge(c, client.steer(id, text, { by: who(by) })),
  ),
  route(
    'POST /:id/send',
    { action: 'send', summary: 'Send an outside event', ...RECEIPT },
    sendBody,
    ({ c, client, id, who }, { name, data, ...event }) =>
      acknowledge(c, client.send(id, name, data, { id: event.id, by: who(event.by) })),
  ),
  route(
    'DELETE /:id',
    { action: 'delete', summary: 'Delete an ended task, for good', gives: 'Deleted' },
    z.object({}),
    async ({ c, client, id }) => c.json(await client.delete(id)),
  ),
  route(
    'POST /:id/pause',
    { action: 'pause', summary: 'Stop before the next call', ...RECEIPT },
    bareBody,
    ({ c, client, id, who }, { by }) => acknowledge(c, client.pause(id, { by: who(by) })),
  ),
  route(
    'POST /:id/resume',
    { action: 'resume', summary: 'Lift a pause, or continue a failed task', ...RECEIPT },
    resumeBody,
    ({ c, client, id, who }, body) =>
      acknowledge(c, client.resume(id, { ...tightened(client.defaults, body), by: who(body.by) })),
  ),
  route('POST /:id/cancel', { action: 'cancel', summary: 'End a task', ...RECEIPT }, bareBody, ({ c, client, id }) =>
    acknowledge(c, client.cancel(id)),
  ),
  route(
    'POST /:id/rewind',
    { action: 'rewind', summary: 'Go back to just before a step', gives: 'Rewound' },
    rewindSchema,
    async ({ c, client, id, who }, body) =>
      c.json(await client.rewind(id, { ...tightened(client.defaults, body), by: who(body.by) })),
  ),
  route(
    'POST /:id/fork',
    { action: 'fork', summary: 'Start a new task from the state before a step', gives: 'Rewound' },
    forkBody,
    async ({ c, client, id, who }, body) =>
      c.json(await client.fork(id, { ...tightened(client.defaults, body), by: who(body.by) })),
  ),
];
