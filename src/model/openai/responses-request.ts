import { isObject, type JsonObject } from '../../util/json.js';
import { dataUrl, partsOf, pdfName, sightOf } from '../file-parts.js';
import { withoutForeign } from '../foreign-turns.js';
import { argumentsToEcho } from '../json-reply.js';
import type { Message, ModelFile, ModelRequest, ToolCall } from '../model.js';
import { isStrict } from '../portable-schema.js';
import { formatToSend, toolsToSend } from '../schema-quirks.js';
import { type ModelTarget, objects, type Quirks, without } from './wire.js';

function callItem({ id, name, arguments: args }: ToolCall): JsonObject {
  return { type: 'function_call', call_id: id, name, arguments: argumentsToEcho(args) };
}

function filePart(file: ModelFile): JsonObject {
  return sightOf(file) === 'pdf'
    ? { type: 'input_file', filename: pdfName(file), file_data: dataUrl(file) }
    : { type: 'input_image', image_url: dataUrl(file), detail: 'auto' };
}

function toItems(message: Message, { refused }: Quirks): JsonObject[] {
  const { role, content } = message;
  if (role !== 'assistant') {
    const parts = partsOf(message, (text) => ({ type: 'input_text', text }), filePart) ?? content;
    if (role === 'tool') return [{ type: 'function_call_output', call_id: message.toolCallId, output: parts }];
    return [{ role: role === 'system' && refused.has('system') ? 'user' : role, content: parts }];
  }

  const calls = (message.toolCalls ?? []).map(callItem);
  // Its reasoning is encrypted, but not bound to what came before, so it stays when that is rewritten.
  const echoed = refused.has('echo') ? [] : objects(message.echo?.items);
  const places = echoed.filter(({ type }) => type === 'function_call');
  // Reasoning is valid only in its own place, before the very items that followed it.
  if (places.length === calls.length && echoed.some(({ type }) => type !== 'reasoning')) {
    return echoed.map((item) => ({ ...item, ...calls[places.indexOf(item)] }));
  }
  return [...(content ? [{ type: 'message', role, content }] : []), ...calls];
}

function textFormat(request: ModelRequest, quirks: Quirks): JsonObject | undefined {
  const format = formatToSend(request, quirks);
  if (!format?.schema) return format && { type: 'json_object' };
  return { type: 'json_schema', name: request.call, ...format, strict: isStrict(format.schema) };
}

function joined(...parts: unknown[]): JsonObject | undefined {
  const whole = without(Object.assign({}, ...parts.filter(isObject)), []);
  return Object.keys(whole).length > 0 ? whole : undefined;
}

/** No state stays with the provider, so that a rewind, or another worker, needs nothing but the messages. */
export function toResponsesBody(request: ModelRequest, target: ModelTarget, quirks: Quirks): JsonObject {
  // An extra body may have been written for Chat Completions, which has other names for these.
  const { max_tokens, max_completion_tokens, reasoning_effort: effort, verbosity, ...extra } = target.extraBody;
  // Tools are strict by default here, which few real schemas can meet.
  const tools = toolsToSend(request, quirks).map((tool) => ({ type: 'function', ...tool, strict: false }));
  const body = {
    model: target.model,
    input: withoutForeign(request.messages, target.source).flatMap((message) => toItems(message, quirks)),
    tools: tools.length > 0 ? tools : undefined,
    stream: true,
    store: false,
    include: ['reasoning.encrypted_content'],
    max_output_tokens: max_completion_tokens ?? max_tokens,
    ...without(extra, ['stream_options']),
    reasoning: joined({ effort }, extra.reasoning),
    text: joined({ verbosity, format: textFormat(request, quirks) }, extra.text),
  };
  return without(body, quirks.refused);
}
