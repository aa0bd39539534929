import { createHash } from 'node:crypto';
import type { Message, ToolOffer } from '../model/model.js';
import type { CallFile } from '../task/files.js';

/** A message of a prompt that is being built. The model's own names the hash of the prompt that it replied to, and another the files that go with it. */
export type DraftMessage = Message & { prompt?: string; attached?: CallFile[] };

/**
 * Some providers sign their reasoning against all that came before it, and refuse it after any change. This marks each of
 * the model's messages whose prompt has been rewritten since, and gives the hash by which the next reply will be judged.
 */
export function markRewritten(
  drafts: DraftMessage[],
  tools: ToolOffer[] | undefined,
): { messages: DraftMessage[]; hash: string } {
  const sofar = createHash('sha1').update(JSON.stringify(tools ?? []));
  const hashSoFar = (): string => sofar.copy().digest('hex').slice(0, 16);
  const messages = drafts.map(({ prompt, ...message }): DraftMessage => {
    const isRewritten = message.role === 'assistant' && message.echo !== undefined && prompt !== hashSoFar();
    const marked = isRewritten ? { ...message, isRewritten } : message;
    sofar.update(JSON.stringify(marked));
    return marked;
  });
  return { messages, hash: hashSoFar() };
}
