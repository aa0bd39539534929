import { isObject, type JsonObject } from '../../util/json.js';
import { readFinish } from '../finish-reason.js';
import { ModelError, type ModelReply, type ReplyUsage } from '../model.js';
import { splitCommentary } from '../thinking.js';

function count(value: unknown): number | undefined {
  return typeof value === 'number' ? value : undefined;
}

/** Version 2 of the provider interface has plain numbers, and leaves it to each provider what they include. */
function breakdown(usage: JsonObject, { anthropic, bedrock }: JsonObject): Record<'input' | 'output', JsonObject> {
  const { inputTokens, outputTokens } = usage;
  if (isObject(inputTokens) && isObject(outputTokens)) return { input: inputTokens, output: outputTokens };
  const [given = 0, written = 0, all = 0, cacheRead] = [
    inputTokens,
    outputTokens,
    usage.totalTokens,
    usage.cachedInputTokens,
  ].map(count);
  const cacheWrite = count(
    isObject(anthropic)
      ? anthropic.cacheCreationInputTokens
      : isObject(bedrock) && isObject(bedrock.usage) && bedrock.usage.cacheWriteInputTokens,
  );
  const total = given + (anthropic || bedrock ? (cacheRead ?? 0) + (cacheWrite ?? 0) : 0);
  return {
    input: { total, cacheRead, cacheWrite },
    output: { total: Math.max(written, all - total), reasoning: usage.reasoningTokens },
  };
}

/** Each provider's own fields, of a request's options or of what it says of a reply. */
function fieldsOf(byProvider: unknown): JsonObject[] {
  return isObject(byProvider) ? Object.values(byProvider).filter(isObject) : [];
}

export function tierIn(byProvider: unknown): string | undefined {
  const tiers = fieldsOf(byProvider)
    .flatMap((fields) => [fields, ...(isObject(fields.usage) ? [fields.usage] : [])])
    .flatMap(({ speed, serviceTier, service_tier }) => [speed === 'fast' && speed, serviceTier, service_tier]);
  return tiers.find((tier) => typeof tier === 'string');
}

function isCommentary({ providerOptions }: JsonObject): boolean {
  return fieldsOf(providerOptions).some(({ phase }) => phase === 'commentary');
}

function readUsage({ usage, providerMetadata }: JsonObject): ReplyUsage | undefined {
  if (!isObject(usage)) return undefined;
  const metadata = isObject(providerMetadata) ? providerMetadata : {};
  const { input, output } = breakdown(usage, metadata);
  const total = count(input.total);
  if (!total) return undefined;
  const { gateway } = metadata;
  return {
    inputTokens: total,
    outputTokens: count(output.total) ?? 0,
    cachedInputTokens: count(input.cacheRead),
    cacheWriteTokens: count(input.cacheWrite),
    reasoningTokens: count(output.reasoning),
    tier: tierIn(metadata),
    cost: (isObject(gateway) && Number(gateway.cost)) || undefined,
  };
}

/** What a provider says of a part, such as a signature, may come with any of its pieces, and must go back with it. */
function addMetadata(part: JsonObject, metadata: unknown): void {
  for (const [provider, fields] of Object.entries(isObject(metadata) ? metadata : {})) {
    const all = isObject(part.providerOptions) ? part.providerOptions : {};
    part.providerOptions = { ...all, [provider]: Object.assign({}, all[provider], fields) };
  }
}

/** Some providers leave out a file that they cannot send, and only warn. The model would answer as if it had seen it. */
function assertFilesWereSent(warnings: unknown): void {
  const dropped = /[^"]*(part type: file|file part|media type)[^"]*/i.exec(JSON.stringify(warnings ?? []));
  if (dropped) throw new ModelError(`The provider does not support this file: ${dropped[0]}.`, 'final');
}

/** Reads the stream of an AI SDK model. What it throws for an error in the stream is that error itself. */
export async function readStream(
  stream: AsyncIterable<unknown>,
  onText?: (piece: string) => void,
): Promise<ModelReply> {
  const parts: JsonObject[] = [];
  const open = new Map<string, JsonObject>();
  const toolCalls: NonNullable<ModelReply['toolCalls']> = [];
  let model: string | undefined;
  let finish: JsonObject | undefined;

  for await (const piece of stream) {
    if (!isObject(piece)) continue;
    const [, type, phase] = /^(text|reasoning)-(start|delta|end)$/.exec(String(piece.type)) ?? [];
    if (type) {
      const key = `${type} ${piece.id}`;
      const part = (phase !== 'start' && open.get(key)) || { type, text: '' };
      if (open.get(key) !== part) parts.push(part);
      open.set(key, part);
      const delta = typeof piece.delta === 'string' ? piece.delta : '';
      part.text = String(part.text) + delta;
      addMetadata(part, piece.providerMetadata);
      if (type === 'text' && delta !== '' && !isCommentary(part)) onText?.(delta);
    } else if (piece.type === 'tool-call' && !piece.providerExecuted) {
      const place: JsonObject = { type: 'tool-call' };
      addMetadata(place, piece.providerMetadata);
      parts.push(place);
      toolCalls.push({ id: String(piece.toolCallId), name: String(piece.toolName), arguments: piece.input });
    } else if (piece.type === 'response-metadata' && typeof piece.modelId === 'string') model = piece.modelId;
    else if (piece.type === 'stream-start') assertFilesWereSent(piece.warnings);
    else if (piece.type === 'finish') finish = piece;
    else if (piece.type === 'error') throw piece.error;
  }

  const given = finish?.finishReason;
  const { unified, raw } = isObject(given) ? given : { unified: given, raw: given };
  const isBlocked = fieldsOf(finish?.providerMetadata).some(
    ({ promptFeedback }) => isObject(promptFeedback) && promptFeedback.blockReason,
  );
  const finishReason = isBlocked ? 'content_filter' : readFinish(unified, raw ?? null);
  const texts = parts
    .filter(({ type }) => type === 'text')
    .map((part) => ({ text: String(part.text), isCommentary: isCommentary(part) }));
  return {
    ...splitCommentary(texts, toolCalls.length > 0, texts.some((one) => one.isCommentary) ? '\n\n' : ''),
    toolCalls,
    model,
    usage: finish && readUsage(finish),
    finishReason,
    echo: { parts: parts.filter((part) => part.type !== 'text' || part.text !== '') },
  };
}
