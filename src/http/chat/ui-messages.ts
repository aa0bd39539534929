import type { TaskClient } from '../../client.js';
import type { JsonObject } from '../../util/json.js';
import { type ChatMetadata, filePart, metadataOf, saidIn, type UiChunk, UiParts, withWholeAnswer } from './ui-parts.js';

/** A message as the AI SDK's chat client keeps it. */
export interface UiMessage {
  id: string;
  role: 'user' | 'assistant';
  parts: JsonObject[];
  metadata?: ChatMetadata;
}

/** The id of a person's message that was loaded from here: its task, and its event. */
export const LOADED_ID: RegExp = /^(.+):(\d{1,12}):said$/;

function add({ parts }: UiMessage, chunk: UiChunk): void {
  const own = ('toolCallId' in chunk && parts.find(({ toolCallId }) => toolCallId === chunk.toolCallId)) || undefined;
  if (chunk.type === 'text-delta') parts.push({ type: 'text', text: chunk.delta, state: 'done' });
  else if (chunk.type === 'file') parts.push(chunk);
  else if (chunk.type === 'tool-input-available' && !own)
    parts.push({
      type: `tool-${chunk.toolName}`,
      toolCallId: chunk.toolCallId,
      state: 'input-available',
      input: chunk.input,
    });
  else if (chunk.type === 'tool-output-available')
    Object.assign(own ?? {}, { state: 'output-available', output: chunk.output });
  else if (chunk.type === 'tool-output-error')
    Object.assign(own ?? {}, { state: 'output-error', errorText: chunk.errorText });
}

/** One task as messages. The message that an open task is writing is left to its stream. */
export async function messagesOf(client: TaskClient, id: string, api: string): Promise<UiMessage[]> {
  const messages: UiMessage[] = [];
  let parts: UiParts | undefined;
  let [hasEnded, attached] = [false, 0];
  for await (const item of client.conversations.updates(id)) {
    if (!('event' in item)) continue;
    const { event, memory } = item;
    const said = saidIn(item);
    if (said !== undefined) {
      const asking = messages.at(-1);
      if (asking) for (const chunk of parts?.askedFor(event) ?? []) add(asking, chunk);
      const { artifact } = memory.goal;
      const text = said === memory.goal.text && artifact ? await client.artifact(artifact) : said;
      const files = (memory.attached ?? [])
        .slice(attached)
        .map((file) => ({ ...filePart(api, id, file), filename: file.name }));
      attached += files.length;
      messages.push(
        { id: `${id}:${event.seq}:said`, role: 'user', parts: [...files, { type: 'text', text }] },
        { id: `${id}:${event.seq}`, role: 'assistant', parts: [] },
      );
      parts = new UiParts(memory, api);
    }
    const message = messages.at(-1);
    if (!message || !parts) continue;
    for (const chunk of parts.take(await withWholeAnswer(client, item))) add(message, chunk);
    message.metadata = metadataOf(memory);
    hasEnded = memory.reason !== undefined;
  }
  return messages.slice(0, hasEnded ? undefined : -1).filter((message) => message.parts.length > 0);
}
