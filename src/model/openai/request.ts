import { isObject, type JsonObject } from '../../task/text.js';
import { readArguments } from '../json-reply.js';
import type { Message, ModelRequest } from '../model.js';

/** Ways to ask for JSON, best first. */
const FORMATS = ['json_schema', 'json_object', 'none'] as const;

/** What one endpoint has turned out not to accept. */
export interface Quirks {
  /** An index into `FORMATS`. */
  format: number;
  /** Body fields to leave out. `reasoning` and `system` stand for parts of messages. */
  refused: ReadonlySet<string>;
}

export interface Target {
  model: string;
  /** Identifies the endpoint and model, so that reasoning goes back only to where it came from. */
  source: string;
  extraBody: JsonObject;
}

const SUBSCHEMA_MAPS: string[] = ['properties', '$defs', 'definitions'];

/** Without the keywords on which llama.cpp answers 500. Replies are validated against the whole schema anyway. */
function portable(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(portable);
  if (!isObject(schema)) return schema;
  const entries = Object.entries(schema).flatMap(([key, value]): [string, unknown][] => {
    if (key === 'pattern' || key === '$schema' || (key === 'maxLength' && Number(value) >= 2000)) return [];
    if (key === 'const' || key === 'enum' || key === 'default') return [[key, value]];
    if (!SUBSCHEMA_MAPS.includes(key) || !isObject(value)) return [[key, portable(value)]];
    return [[key, Object.fromEntries(Object.entries(value).map(([name, child]) => [name, portable(child)]))]];
  });
  return Object.fromEntries(entries);
}

/** Whether OpenAI's strict mode can take the schema: every object closed, and every field required. */
function isStrict(schema: unknown): boolean {
  if (Array.isArray(schema)) return schema.every(isStrict);
  if (!isObject(schema)) return true;
  const { properties, required } = schema;
  const names = isObject(properties) ? Object.keys(properties) : [];
  const closed =
    schema.additionalProperties === false && names.every((name) => Array.isArray(required) && required.includes(name));
  return (schema.type !== 'object' || closed) && Object.values(schema).every(isStrict);
}

function toWire(message: Message, { source }: Target, { refused }: Quirks): JsonObject {
  if (message.role === 'tool') return { role: 'tool', tool_call_id: message.toolCallId, content: message.content };
  if (message.role !== 'assistant') {
    return { role: refused.has('system') ? 'user' : message.role, content: message.content };
  }
  if (!message.toolCalls?.length) return { role: 'assistant', content: message.content };

  const echo = message.echo?.source === source && !refused.has('reasoning') ? message.echo : {};
  const extras: unknown[] = Array.isArray(echo.calls) ? echo.calls : [];
  return {
    ...(isObject(echo.message) && echo.message),
    role: 'assistant',
    content: message.content || null,
    tool_calls: message.toolCalls.map((call, index) => ({
      id: call.id,
      type: 'function',
      // llama.cpp refuses a history whose arguments are not JSON.
      function: { name: call.name, arguments: JSON.stringify(readArguments(call.arguments) ?? {}) },
      extra_content: extras[index] ?? undefined,
    })),
  };
}

function responseFormat({ call, schema, tools }: ModelRequest, quirks: Quirks): JsonObject | undefined {
  const type = FORMATS[quirks.format];
  // Given both tools and a format, llama.cpp never calls a tool.
  if (!schema || tools?.length || type === 'none') return undefined;
  if (type === 'json_object') return schema.type === 'object' ? { type } : undefined;
  return { type, json_schema: { name: call, schema: portable(schema), strict: isStrict(schema) } };
}

export function toBody(request: ModelRequest, target: Target, quirks: Quirks): JsonObject {
  const { refused } = quirks;
  const tools = request.tools?.map((tool) => ({
    type: 'function',
    function: { ...tool, parameters: portable(tool.parameters) },
  }));
  const body: JsonObject = {
    model: target.model,
    messages: request.messages.map((message) => toWire(message, target, quirks)),
    tools: tools?.length ? tools : undefined,
    response_format: responseFormat(request, quirks),
    stream: true,
    stream_options: { include_usage: true },
    ...target.extraBody,
  };
  if (refused.has('max_tokens')) body.max_completion_tokens ??= body.max_tokens;
  for (const field of refused) delete body[field];
  if (!body.stream) delete body.stream_options;
  return body;
}

const ESSENTIAL: string[] = ['model', 'messages', 'tools', 'response_format'];

/** The quirks to try next, when an error names something in the body that can be done without. */
export function adapt(quirks: Quirks, body: JsonObject, complaint: string): Quirks | undefined {
  const refuse = (field: string): Quirks | undefined =>
    quirks.refused.has(field) ? undefined : { ...quirks, refused: new Set([...quirks.refused, field]) };

  if (
    body.response_format &&
    /response.?format|json.?schema|json.?object|json mode|structured output|grammar/i.test(complaint)
  ) {
    return { ...quirks, format: quirks.format + 1 };
  }
  if (
    /reasoning_content|reasoning_details|extra_content/.test(complaint) &&
    !/missing|must be passed/i.test(complaint)
  ) {
    return refuse('reasoning');
  }
  if (/support\W+(system|developer)\b|system (role|message)s? (is |are )?not/i.test(complaint)) return refuse('system');
  const words = new Set(complaint.split(/[^\w]+/));
  const optional = Object.keys(body).filter((field) => body[field] !== undefined && !ESSENTIAL.includes(field));
  const named = optional.sort((a, b) => b.length - a.length).find((field) => words.has(field));
  return named === undefined ? undefined : refuse(named);
}
