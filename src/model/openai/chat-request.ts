import { isObject, type JsonObject } from '../../util/json.js';
import { dataUrl, filesAfterResults, partsOf, pdfName, sightOf } from '../file-parts.js';
import { withoutForeign } from '../foreign-turns.js';
import { argumentsToEcho } from '../json-reply.js';
import { type Message, type ModelFile, type ModelRequest, takingTurns } from '../model.js';
import { isStrict } from '../portable-schema.js';
import { formatToSend, toolsToSend } from '../schema-quirks.js';
import { type ModelTarget, objects, type Quirks, without } from './wire.js';

/** Claude's reasoning is bound to all that came before it. Other models want theirs back in any case. */
function withoutSigned({ reasoning_details, ...thoughts }: JsonObject): JsonObject {
  const unbound = objects(reasoning_details).filter(
    ({ signature, format }) => !signature && !String(format).startsWith('anthropic'),
  );
  return unbound.length > 0 ? { ...thoughts, reasoning_details: unbound } : thoughts;
}

/** What Google documents for a call that no Gemini model has made. */
const NO_SIGNATURE: JsonObject = { google: { thought_signature: 'skip_thought_signature_validator' } };

function filePart(file: ModelFile): JsonObject {
  return sightOf(file) === 'pdf'
    ? { type: 'file', file: { filename: pdfName(file), file_data: dataUrl(file) } }
    : { type: 'image_url', image_url: { url: dataUrl(file) } };
}

function toWire(message: Message, { refused, needs }: Quirks): JsonObject {
  if (message.role === 'tool') return { role: 'tool', tool_call_id: message.toolCallId, content: message.content };
  if (message.role !== 'assistant')
    return {
      role: message.role,
      content: partsOf(message, (text) => ({ type: 'text', text }), filePart) ?? message.content,
    };

  const echo = (!refused.has('echo') && message.echo) || {};
  const extras: unknown[] = Array.isArray(echo.calls) ? echo.calls : [];
  const given = isObject(echo.message) ? echo.message : {};
  const thoughts = message.isRewritten ? withoutSigned(given) : given;
  const standIn = needs === 'reasoning_content' && !thoughts.reasoning_content && { reasoning_content: ' ' };
  const calls = message.toolCalls?.map((call, index) => ({
    id: call.id,
    type: 'function',
    function: { name: call.name, arguments: argumentsToEcho(call.arguments) },
    extra_content: extras[index] ?? (needs === 'thought_signature' && index === 0 ? NO_SIGNATURE : undefined),
  }));
  const said = calls?.length ? { content: message.content || null, tool_calls: calls } : { content: message.content };
  return { ...thoughts, ...standIn, role: 'assistant', ...said };
}

/** For a model with no system role. Its template wants the roles to take turns, so the two texts become one. */
function withoutSystemRole(messages: Message[]): Message[] {
  const [first, second, ...rest] = messages;
  if (first?.role !== 'system') return messages;
  return second?.role === 'user'
    ? [{ ...second, content: `${first.content}\n\n${second.content}` }, ...rest]
    : [{ role: 'user', content: first.content }, ...messages.slice(1)];
}

function responseFormat(request: ModelRequest, quirks: Quirks): JsonObject | undefined {
  const format = formatToSend(request, quirks);
  if (!format?.schema) return format && { type: 'json_object' };
  return { type: 'json_schema', json_schema: { name: request.call, ...format, strict: isStrict(format.schema) } };
}

export function toChatBody(request: ModelRequest, target: ModelTarget, quirks: Quirks): JsonObject {
  const { refused } = quirks;
  const tools = toolsToSend(request, quirks).map((tool) => ({ type: 'function', function: tool }));
  const own = filesAfterResults(withoutForeign(request.messages, target.source));
  const ordered = refused.has('user after tool') ? takingTurns(own) : own;
  const messages = refused.has('system') ? withoutSystemRole(ordered) : ordered;
  const body: JsonObject = {
    model: target.model,
    messages: messages.map((message) => toWire(message, quirks)),
    tools: tools.length > 0 ? tools : undefined,
    response_format: responseFormat(request, quirks),
    stream: true,
    stream_options: { include_usage: true },
    ...target.extraBody,
    ...(quirks.toolsWithoutReasoning && tools.length > 0 && { reasoning_effort: 'none' }),
  };
  if (refused.has('max_tokens')) body.max_completion_tokens ??= body.max_tokens;
  return without(body, [...refused, ...(body.stream && !refused.has('stream') ? [] : ['stream_options'])]);
}
