import * as z from 'zod';
import { keyOf, replySchema } from '../../client/conversations/reply.js';
import { fileId } from '../../store/files.js';
import { count, parse, type TaskOptions, taskId } from '../../task/config.js';
import { type NewFile, ONLY_FILES } from '../../task/files.js';
import type { TaskMemory } from '../../task/state.js';
import { unlessGone } from '../../temporal/connect.js';
import { codeOf, UsageError } from '../../util/errors.js';
import { line } from '../../util/text.js';
import { base64, filesField } from '../files.js';
import { apiPathOf, type Route, type RouteContext, route } from '../route.js';
import { heldTo } from '../tightening.js';
import { LOADED_ID, messagesOf, type UiMessage } from './ui-messages.js';
import { type StreamStart, startOfPresent, streamMessage } from './ui-stream.js';

/* The server's record is the truth. Of what a client sends, only the last message is read. */

const part = z.looseObject({
  type: z.string('must be text'),
  text: z.string('must be text').optional(),
  url: z.string('must be text').optional(),
  filename: z.string('must be text').nullish(),
  mediaType: z.string('must be text').optional(),
  toolCallId: z.string('must be text').optional(),
  state: z.string('must be text').optional(),
  approval: z
    .looseObject({
      id: z.string('must be text'),
      approved: z.boolean('must be true or false').optional(),
      reason: z.string('must be text').nullish(),
    })
    .optional(),
});
const message = z.looseObject(
  {
    id: z.string('must be text').optional(),
    role: z.enum(['user', 'assistant'], 'must be user or assistant'),
    parts: z.array(part, 'must be a list'),
    metadata: z.unknown().optional(),
  },
  'must be a message with a role and parts',
);
type Message = z.output<typeof message>;

const chatBody = z.object({
  id: taskId.describe("the chat's id. A new one starts a conversation, whose first task has it"),
  messages: z
    .array(z.looseObject({}, 'must be a message'), 'must be a list of messages')
    .min(1, 'must have a message')
    .describe('as useChat sends them. The last is enough'),
  trigger: z.string('must be text').optional(),
});
const turnsQuery = z.object({
  limit: z.coerce.number('must be a number').pipe(count(1, 1000)).optional().describe('the newest turns (default: 50)'),
});
const TURNS: number = 50;
const WROTE_INSTEAD: string = 'They wrote a message instead. Read it, and make the call again if it is still wanted.';

function noSuchChat(id: string): UsageError {
  return new UsageError(`There is no conversation "${line(id, 140)}". Start one with a new id.`, 'not_found');
}

async function taskOf({ client }: RouteContext, chat: string): Promise<string> {
  return (await client.conversations.ofChat(chat)) ?? Promise.reject(noSuchChat(chat));
}

/** Somebody else was quicker. The stream shows what has come of that. */
function unlessOvertaken(error: unknown): undefined {
  if (codeOf(error) !== 'conflict') throw error;
}

/** The server fetches no URL for a client. */
async function fileOf({ url = '', filename, mediaType }: Message['parts'][number], index: number): Promise<NewFile> {
  const [head] = /^data:[^,]{0,200};base64,/i.exec(url) ?? [];
  if (!head)
    throw new UsageError(`File ${index + 1} of the message must be a base64 data URL, as useChat makes of a File.`);
  const name = filename || (await import('../../documents/kinds.js')).nameFor(`file-${index + 1}`, mediaType);
  return {
    name,
    mediaType,
    ...parse(z.object({ data: base64 }), { data: url.slice(head.length) }, () => `File ${index + 1}`),
  };
}

async function contentOf({ parts }: Message): Promise<{ text: string; files: NewFile[] }> {
  const files = await Promise.all(parts.filter(({ type }) => type === 'file').map(fileOf));
  const said = parts.flatMap((one) => (one.type === 'text' ? (one.text ?? []) : [])).join('\n\n');
  const text = files.length > 0 && said.trim() === '' ? ONLY_FILES : said;
  return { files, ...parse(replySchema, { text }, () => 'The message') };
}

/** To write in place of deciding is to decline. Otherwise the model would not get to read the message. */
async function declineOpen(
  { client, may, who }: RouteContext,
  before: TaskMemory,
  { id, after }: StreamStart,
): Promise<string[]> {
  const isNew = id === before.id && after >= before.seq && before.requests.every(({ kind }) => kind !== 'question');
  const open = isNew ? before.requests.filter(({ kind }) => kind !== 'step') : [];
  if (open.length === 0 || !(await may('decide', id))) return [];
  for (const { id: request } of open)
    await client.skip(id, { request, reason: WROTE_INSTEAD, by: who(undefined) }).catch(unlessOvertaken);
  return open.map((request) => request.id);
}

async function say(call: RouteContext, chat: string, last: Message, mayBeNew: boolean): Promise<StreamStart> {
  const { client, permit, who } = call;
  const { text, files } = await contentOf(last);
  const ids = await Promise.all(files.map(({ data }) => fileId(data)));
  // A message that was edited keeps its id.
  const name = last.id === undefined ? undefined : keyOf([last.id, text, ...ids].join(' '));
  const known = await client.conversations.ofChat(chat);
  if (known === undefined) {
    if (!mayBeNew) throw noSuchChat(chat);
    await permit('start', undefined);
    const settings: TaskOptions = { id: chat, files, interactive: true, mode: client.defaults.mode ?? 'direct' };
    const started = await client
      .begin(text, settings, { queue: client.queue, message: name && keyOf(name) })
      .catch(unlessOvertaken);
    if (started) return { id: started.id, after: 0 };
  }
  const id = known ?? chat;
  await permit('read', id);
  const before = await client.conversations.presentOf(id);
  const settings = (config: TaskOptions): TaskOptions => ({ ...heldTo(client.defaults, config), interactive: true });
  const place = await client.deliver(id, text, { id: name, files, by: who(undefined) }, { permit, settings });
  await client.conversations.noteChat(chat, place.id);
  return { ...place, decided: await declineOpen(call, before, place) };
}

/** `regenerate()` sends the last message again. What it led to may have had effects, so that is shown again, and not done again. */
async function startOfLoaded({ client, permit }: RouteContext, { id = '' }: Message): Promise<StreamStart | undefined> {
  const [, task, seq] = LOADED_ID.exec(id) ?? [];
  if (task === undefined) return undefined;
  await permit('read', task);
  await client.records.memory(task);
  return { id: task, after: Number(seq) - 1 };
}

async function decide(call: RouteContext, chat: string, last: Message): Promise<StreamStart> {
  const { client, permit, who } = call;
  const id = await taskOf(call, chat);
  await permit('read', id);
  const memory = await client.conversations.presentOf(id);
  await permit('read', memory.id);
  await permit('decide', memory.id);
  const answers = last.parts.flatMap(({ state, approval }) =>
    state === 'approval-responded' && approval?.approved !== undefined ? approval : [],
  );
  const known = [...memory.requests, ...memory.decided].map((request) => request.id);
  const decided = answers.flatMap((answer) => (known.includes(answer.id) ? answer.id : []));
  if (decided.length === 0)
    throw new UsageError(
      "The last message is neither the user's, nor an answer to a request of this conversation. Nothing was approved.",
      'conflict',
    );
  for (const { id: request, approved, reason } of answers) {
    if (!memory.requests.some((open) => open.id === request && open.kind !== 'question')) continue;
    const choice = approved
      ? ({ decision: 'approve' } as const)
      : ({ decision: 'skip', reason: reason ?? undefined } as const);
    await client.decide(memory.id, { ...choice, request, by: who(undefined) }).catch(unlessOvertaken);
  }
  const { data: seen } = z.object({ taskId: z.literal(memory.id), seq: count(1, 1e12) }).safeParse(last.metadata);
  const asked = last.parts.flatMap(({ toolCallId, approval }) => (approval && toolCallId) || []);
  return { id: memory.id, after: Math.min(memory.seq, seen?.seq ?? memory.seq), continues: { asked }, decided };
}

export const CHAT_ROUTES: Route[] = [
  route(
    'POST /chat',
    {
      summary: "Take a message or approvals from the AI SDK's useChat, and stream the agent's message",
      gives: 'ChatChunk',
    },
    chatBody,
    async (call, { id, messages, trigger }) => {
      const last = parse(z.object({ message }), { message: messages.at(-1) }, (key) => `the last ${key}`).message;
      const again = trigger === 'regenerate-message' && (await startOfLoaded(call, last));
      if (again) return streamMessage(call.c, call.client, again);
      const mayBeNew = messages.every(({ role }) => role !== 'assistant');
      return streamMessage(
        call.c,
        call.client,
        await (last.role === 'user' ? say(call, id, last, mayBeNew) : decide(call, id, last)),
      );
    },
  ),
  route(
    'GET /chat/:id/stream',
    {
      summary: 'Stream the message that the agent is writing, from its start',
      gives: 'ChatChunk',
      statuses: { 200: 'The message', 204: 'It is writing none' },
    },
    z.object({}),
    async ({ c, client, id, permit }) => {
      // useChat asks this of a chat that is new, too.
      const known = await client.conversations.ofChat(id);
      const memory = known === undefined ? undefined : await unlessGone(client.conversations.presentOf(known));
      if (memory) await permit('read', memory.id);
      return !memory || memory.reason
        ? c.body(null, 204)
        : streamMessage(c, client, await startOfPresent(client, memory.id));
    },
  ),
  route(
    'GET /chat/:id/messages',
    { action: 'read', summary: "A conversation as useChat's messages", gives: 'ChatMessages' },
    turnsQuery,
    async (call, { limit = TURNS }) => {
      const { c, client, may } = call;
      const id = await taskOf(call, call.id);
      const messages: UiMessage[] = [];
      for (const turn of (await client.conversations.thread(id, limit)).turns)
        if (await may('read', turn.id))
          messages.push(...((await unlessGone(messagesOf(client, turn.id, apiPathOf(c)))) ?? []));
      return c.json(messages);
    },
  ),
  route(
    'GET /:id/conversation',
    { action: 'read', summary: "The tasks of a task's conversation, oldest first", gives: 'Thread' },
    turnsQuery,
    async ({ c, client, id, may }, { limit = TURNS }) => {
      const { turns, earlier } = await client.conversations.thread(id, limit);
      const readable = await Promise.all(turns.map(async (turn) => ((await may('read', turn.id)) ? [turn] : [])));
      return c.json({ turns: readable.flat(), earlier });
    },
  ),
  route(
    'POST /:id/reply',
    {
      action: 'read',
      summary: 'Answer the open question, steer the running task, or follow up the ended one',
      gives: 'Replied',
    },
    z.strictObject({
      text: replySchema.shape.text.describe('what to say'),
      id: replySchema.shape.id.describe("the sender's own name for this message; sent again, it counts once"),
      files: filesField,
      by: replySchema.shape.id.describe('who says it, for the record'),
    }),
    async ({ c, client, id, who, permit }, { text, ...options }) => {
      const settings = (config: TaskOptions): TaskOptions => heldTo(client.defaults, config);
      return c.json({
        id: (await client.deliver(id, text, { ...options, by: who(options.by) }, { permit, settings })).id,
      });
    },
  ),
];
