import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { awaitEnd } from '../../history/await-end.js';
import { follow } from '../../history/follow.js';
import { RecordedRun } from '../../history/recorded-run.js';
import { hash } from '../../store/artifacts.js';
import type { TurnRow } from '../../store/ports/tasks.js';
import { label, parse, type TaskOptions, taskInputSchema } from '../../task/config.js';
import type { EventBody } from '../../task/events.js';
import type { NewFile } from '../../task/files.js';
import type { TaskMemory } from '../../task/state.js';
import { unlessGone } from '../../temporal/connect.js';
import { codeOf } from '../../util/errors.js';
import type { JsonObject } from '../../util/json.js';
import { type Attachment, readAttachments, withStored } from '../attachments.js';
import { type Backend, isOwnQueue } from '../launch.js';
import { type Sender, send, TaskIsEnding } from '../signals.js';
import type { Beginning } from '../start.js';
import { exclusively } from '../still-there.js';
import type { Conversations } from './conversations.js';

/** A reply is sent anew each time that the task ends, or somebody else acts, in the same moment. */
const MAX_TRIES: number = 8;

export interface ReplyOptions extends Sender {
  /** The sender's own name for this message. Sent again with the same one, it counts once. */
  id?: string;
  files?: NewFile[];
}

/** What the CLI and the API add to a reply. */
export interface ReplyTerms {
  /** Makes a follow-up's settings of the last turn's. */
  settings?(last: TaskOptions): TaskOptions;
  home?: { queue: string; origin?: JsonObject };
  /** Throws if the reply may not do this to that task. */
  permit?(action: 'decide' | 'steer' | 'start' | 'read', taskId: string): Promise<void>;
}

/** The task that has the text, and the last of its events from before that. */
export interface Delivered {
  id: string;
  after: number;
}

/** What a reply needs of its client. */
export interface Replier extends Backend {
  conversations: Conversations;
  /** The queue that the client's own worker serves, if it has one. */
  servedQueue?: string;
  closed: AbortSignal;
  start(goal: string, options: TaskOptions, beginning: Beginning): Promise<{ id: string }>;
}

export const replySchema = z.object({ text: taskInputSchema.shape.goal, id: label.optional() });

/** How a ledger and the store name a message. */
export function keyOf(id: string | undefined): string {
  return id === undefined ? randomUUID() : `message ${hash(id)}`;
}

/** Where a task has the message, if it has. A signal that is only stored counts. */
async function findIn({ temporal }: Backend, run: RecordedRun, key: string): Promise<Delivered | undefined> {
  const { taskId: id, memory } = run;
  const isIt = (event: EventBody): boolean =>
    'decisionId' in event && event.decisionId === key && !(event.kind === 'hitl' && event.phase === 'refused');
  if (memory.message === key) return { id, after: 0 };
  for await (const { event } of follow(temporal, run, { after: { seq: 0 }, live: false }))
    if (isIt(event)) return { id, after: event.seq - 1 };
  return !memory.reason && run.foreseen.events.some(isIt) ? { id, after: memory.seq } : undefined;
}

async function findEarlier(
  host: Replier,
  named: TurnRow,
  run: RecordedRun,
  key: string,
): Promise<Delivered | undefined> {
  // A conversation's first message has no row until it is known that there is a conversation.
  if (run.memory.message === key) return { id: run.taskId, after: 0 };
  const id = await host.store.conversations.addresseeOf(named.conversation, key);
  const its = id === run.taskId ? run : id && (await unlessGone(RecordedRun.read(host.temporal, id)));
  return its ? findIn(host, its, key) : undefined;
}

/** The workers of the last turn have its tools and its model. A queue that has ended with its program has none. */
function homeOf({ servedQueue }: Replier, { queue, origin }: RecordedRun): NonNullable<ReplyTerms['home']> {
  return isOwnQueue(queue) && !origin && servedQueue ? { queue: servedQueue } : { queue, origin };
}

function lastingOf({ allowed, lasting = [] }: TaskMemory, { revoked }: TurnRow): string[] {
  return lasting.filter((entry) => allowed.includes(entry) && !revoked.includes(entry));
}

async function deliver(
  host: Replier,
  named: TurnRow,
  { text, attachments }: { text: string; attachments: Attachment[] },
  { id, by }: ReplyOptions,
  { settings, home, permit }: ReplyTerms,
): Promise<Delivered> {
  const { temporal, store } = host;
  const key = keyOf(id);
  for (let tries = 1; ; tries++) {
    const { run, turn, place } = await host.conversations.present(named);
    const { taskId, memory } = run;
    const earlier = id === undefined ? undefined : await findEarlier(host, named, run, key);
    if (earlier) {
      await permit?.('read', earlier.id);
      return earlier;
    }
    const question = run.foreseen.memory.requests.find(({ kind }) => kind === 'question');
    await permit?.(memory.reason ? 'start' : question ? 'decide' : 'steer', taskId);
    if (memory.message && turn.place === 1)
      await store.conversations.noteMessage(named.conversation, memory.message, taskId);
    try {
      if (memory.reason) {
        const { outputSchema: _, ...config } = memory.config;
        const turnOf = { source: memory, place, allowed: lastingOf(memory, turn) };
        const message = id === undefined ? undefined : key;
        const started = await host.start(text, settings?.(config) ?? config, {
          ...(home ?? homeOf(host, run)),
          turnOf,
          message,
          attachments,
        });
        // They are the new turn's now. If it takes one back and is then deleted, that must not come back from here.
        if (turnOf.allowed.length > 0)
          await store.conversations.setRevoked(taskId, [...turn.revoked, ...turnOf.allowed]);
        return { id: started.id, after: 0 };
      }
      if (id !== undefined) await store.conversations.noteMessage(named.conversation, key, taskId);
      const said = {
        text,
        by,
        decisionId: key,
        files: attachments.length > 0 ? attachments.map(({ file }) => file) : undefined,
      };
      await withStored(host, taskId, attachments, () =>
        question ? send(temporal, run, 'answer', { ...said, id: question.id }) : send(temporal, run, 'steer', said),
      );
      return { id: taskId, after: memory.seq };
    } catch (error) {
      if (codeOf(error) !== 'conflict' || tries === MAX_TRIES) throw error;
      if (error instanceof TaskIsEnding) await awaitEnd(temporal, taskId, host.closed);
    }
  }
}

/** Answers the open question, steers the running task, or follows up the ended one. One reply at a time has a conversation. */
export async function reply(
  host: Replier,
  id: string,
  text: string,
  options: ReplyOptions,
  terms: ReplyTerms,
): Promise<Delivered> {
  parse(replySchema, { text, id: options.id });
  const found = await host.conversations.find(id);
  const said = { text, attachments: await readAttachments(options.files) };
  const named = found.conversation ? found : await host.store.conversations.open(found);
  return exclusively(host, `conversation ${named.conversation}`, () => deliver(host, named, said, options, terms));
}
