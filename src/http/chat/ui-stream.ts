import type { Context } from 'hono';
import type { TaskClient } from '../../client.js';
import type { TaskMemory } from '../../task/state.js';
import { isAskedAbout } from '../../task/steps.js';
import { messageOf, UsageError } from '../../util/errors.js';
import { keptAlive } from '../events.js';
import { apiPathOf } from '../route.js';
import { metadataOf, saidIn, type UiChunk, UiParts, withWholeAnswer } from './ui-parts.js';

/** Where in a task's ledger a response begins. */
export interface StreamStart {
  id: string;
  after: number;
  /** It goes on with the client's last message, which has asked about these tool parts. */
  continues?: { asked: string[] };
  /** These requests have just been decided, though a worker may not have recorded that yet. */
  decided?: string[];
}

/** Whether nothing more can happen before a person acts. */
function isUpToThePerson(memory: TaskMemory, decided: string[] = []): boolean {
  const { requests, steps } = memory;
  const isStuck = steps.every(
    (step) => !step.progress || step.progress.calls[0]?.state === 'asking' || isAskedAbout(memory, step),
  );
  if (memory.paused) return true;
  return requests.length > 0 && isStuck && !requests.some(({ id }) => decided.includes(id));
}

/** One message of the agent's: to the task's end, or to where it waits for a person. */
async function* chunksOf(
  client: TaskClient,
  { id, after, continues, decided }: StreamStart,
  api: string,
  signal: AbortSignal,
): AsyncGenerator<UiChunk> {
  let parts: UiParts | undefined;
  for await (const item of client.conversations.updates(id, signal)) {
    if (!('event' in item)) {
      yield* parts?.take(item) ?? [];
      continue;
    }
    const { event, memory } = item;
    const isFirst = continues ? event.seq >= after : event.seq > after && saidIn(item) !== undefined;
    // A rewind may have taken the place away.
    const isLost = memory.reason !== undefined || (event.kind === 'rewound' && event.state !== undefined);
    if (!parts && (isFirst || isLost)) {
      parts = new UiParts(memory, api, continues?.asked);
      yield {
        type: 'start',
        messageId: continues ? undefined : `${id}:${event.seq}`,
        messageMetadata: metadataOf(memory),
      };
      if (!continues) yield { type: 'start-step' };
    }
    if (!parts) continue;
    yield* parts.take(await withWholeAnswer(client, item));
    const waits = isUpToThePerson(memory, decided) && (await client.records.memory(id)).memory.seq === memory.seq;
    if (!waits && !memory.reason) continue;
    // A reply answers the first question, so nothing else is asked beside that.
    const question = memory.requests.find(({ kind }) => kind === 'question');
    const open = question ? [question] : memory.requests.filter((request) => !decided?.includes(request.id));
    yield* parts.ask(await Promise.all(open.map((request) => client.resolveRequest(request))));
    yield { type: 'finish-step' };
    // The client sends itself again for as long as its last step has an approval with no result.
    if (continues && !memory.reason && (question || open.length === 0))
      yield* [{ type: 'start-step' }, { type: 'finish-step' }] as const;
    yield { type: 'finish', messageMetadata: metadataOf(memory) };
    return;
  }
}

/** The AI SDK's UI message stream. A client that leaves stops only its own stream. */
export function streamMessage(c: Context, client: TaskClient, place: StreamStart): Response {
  c.header('x-vercel-ai-ui-message-stream', 'v1');
  return keptAlive(c, async (stream, signal) => {
    const write = (chunk: UiChunk): Promise<void> => stream.writeSSE({ data: JSON.stringify(chunk) });
    try {
      for await (const chunk of chunksOf(client, place, apiPathOf(c), signal)) await write(chunk);
    } catch (error) {
      const why = error instanceof UsageError ? `${messageOf(error)} ` : '';
      await write({ type: 'error', errorText: `${why}The stream broke off. The task is unharmed: resume the stream.` });
    }
    await stream.writeSSE({ data: '[DONE]' });
  });
}

/** Where the message that an open task is writing began. */
export async function startOfPresent(client: TaskClient, id: string): Promise<StreamStart> {
  let after = 0;
  for await (const item of client.conversations.updates(id))
    if ('event' in item && saidIn(item) !== undefined) after = item.event.seq - 1;
  return { id, after };
}
