import { listOf } from '../../schema/schema-tree.js';
import { isObject, type JsonObject } from '../../util/json.js';
import { base64Of, filesAfterResults, partsOf, pdfName, sightOf } from '../file-parts.js';
import { withoutForeign } from '../foreign-turns.js';
import { argumentsToEcho } from '../json-reply.js';
import { type Message, type ModelFile, type ModelRequest, type ToolCall, takingTurns } from '../model.js';

function textPart(text: string): JsonObject {
  return { type: 'text', text };
}

function callPart({ id, name, arguments: args }: ToolCall): JsonObject {
  return { type: 'tool-call', toolCallId: id, toolName: name, input: JSON.parse(argumentsToEcho(args)) };
}

/** Reasoning that is bound to all that came before it. Gemini's signatures are not, and it wants them back in any case. */
function isSigned({ type, providerOptions }: JsonObject): boolean {
  const options = isObject(providerOptions) ? Object.values(providerOptions).filter(isObject) : [];
  return (
    type === 'reasoning' && options.some(({ signature, redactedData }) => (signature ?? redactedData) !== undefined)
  );
}

/** The turn as the model wrote it, with its signed reasoning, if it was this model's. Otherwise its text and calls. */
function assistantParts(message: Message & { role: 'assistant' }): JsonObject[] {
  const calls = (message.toolCalls ?? []).map(callPart);
  const parts = listOf(message.echo?.parts).filter(isObject);
  const echoed = message.isRewritten ? parts.filter((part) => !isSigned(part)) : parts;
  const places = echoed.filter(({ type }) => type === 'tool-call');
  if (places.length === calls.length && echoed.some(({ type }) => type !== 'reasoning')) {
    return echoed.map((part) => ({ ...part, ...calls[places.indexOf(part)] }));
  }
  return [...(message.content ? [textPart(message.content)] : []), ...calls];
}

/**
 * Where a prompt's cached start should end: after the system message and, in a step, which the next turn will extend,
 * after this turn's last message and the one before's. Writing to a cache costs extra, so other prompts stop there.
 */
function breakpoints({ call, messages, tools }: ModelRequest): number[] {
  const turnEnds = messages.flatMap(({ role }, index) => (role === 'assistant' ? [index - 1] : []));
  const grows = call === 'execute' && tools !== undefined;
  return [
    messages.findIndex(({ role }) => role === 'system'),
    ...(grows ? [...turnEnds.slice(-1), messages.length - 1] : []),
  ];
}

/** Version 4 of the interface says of a file's data what it is. */
function filePart(file: ModelFile, version: string): JsonObject {
  const data = base64Of(file);
  const filename = sightOf(file) === 'pdf' ? pdfName(file) : undefined;
  return {
    type: 'file',
    mediaType: file.mediaType,
    filename,
    data: /^v[23]$/.test(version) ? data : { type: 'data', data },
  };
}

/** Whom a prompt is for. `cacheMark` is the provider's way to ask for caching, if it needs asking. */
interface Reader {
  source: string;
  version: string;
  cacheMark?: JsonObject;
}

/** A request's messages in the AI SDK's form. */
export function toPrompt(given: ModelRequest, { source, version, cacheMark }: Reader): JsonObject[] {
  // Several providers would send a file in a tool's result as text, which costs a token for every few bytes.
  const own = filesAfterResults(withoutForeign(given.messages, source));
  const messages = /mistral/i.test(source) ? takingTurns(own) : own;
  const calls = messages.flatMap((message) => (message.role === 'assistant' && message.toolCalls) || []);
  const names = new Map(calls.map(({ id, name }) => [id, name]));
  const marked = cacheMark ? breakpoints({ ...given, messages }) : [];
  const contentOf = (message: Message): unknown => {
    if (message.role === 'assistant') return assistantParts(message);
    if (message.role === 'system') return message.content;
    if (message.role !== 'tool')
      return partsOf(message, textPart, (file) => filePart(file, version)) ?? [textPart(message.content)];
    const { toolCallId, content: value } = message;
    return [{ type: 'tool-result', toolCallId, toolName: names.get(toolCallId), output: { type: 'text', value } }];
  };

  const prompt: JsonObject[] = [];
  for (const [index, message] of messages.entries()) {
    // Gemini wants all the results of one turn in one message.
    const earlier = message.role === 'tool' && prompt.at(-1)?.role === 'tool' ? prompt.pop() : undefined;
    const content = earlier ? [earlier.content, contentOf(message)].flat() : contentOf(message);
    prompt.push({ role: message.role, content, ...(marked.includes(index) && { providerOptions: cacheMark }) });
  }
  return prompt;
}
