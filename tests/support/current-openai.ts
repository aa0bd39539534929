import { endpoint } from './cli.js';
import { sendEvents } from './endpoint.js';

export const MODEL = 'gpt-5.6-terra';

/** Why OpenAI, or Gemini behind a gateway, would refuse a tool's schema. */
export function schemaFault(schema, isRoot = true) {
  if (typeof schema !== 'object' || schema === null) return `${schema} is not of type 'object'`;
  if (isRoot && (schema.type !== 'object' || ['anyOf', 'oneOf', 'allOf', 'enum', 'not'].some((key) => key in schema)))
    return "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level";
  if (Array.isArray(schema.type)) return 'type must not be a list';
  if (schema.type === 'array' && (schema.items === undefined || Array.isArray(schema.items)))
    return 'array schema missing items';
  if (schema.type === 'object' && !schema.properties) return 'object schema missing properties';
  const children = [
    Object.values(schema.properties ?? {}),
    Object.values(schema.$defs ?? {}),
    schema.anyOf ?? [],
    schema.items ?? [],
  ];
  return children
    .flat()
    .map((child) => schemaFault(child, false))
    .find(Boolean);
}

function refusal({ path, body }) {
  const { model, tools = [], input = [] } = body;
  if (model !== MODEL && model !== 'gpt-5.6-luna') return `The requested model '${model}' does not exist.`;
  if (path.endsWith('/chat/completions')) {
    return (
      tools.length > 0 &&
      `Function tools with reasoning_effort are not supported for ${model} in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.`
    );
  }
  if (tools.length > 128)
    return `Invalid 'tools': array too long. Expected an array with maximum length 128, but got an array with length ${tools.length} instead.`;
  for (const { name, parameters, strict } of tools) {
    const fault = strict === false ? schemaFault(parameters) : "'additionalProperties' is required to be false";
    if (fault) return `Invalid schema for function '${name}': ${fault}.`;
  }
  const orphan = input.findIndex(
    (item, index) => item.type === 'function_call' && !/reasoning|function_call$/.test(input[index - 1].type),
  );
  if (orphan >= 0 || input.some((item) => item.type === 'reasoning' && !item.encrypted_content))
    return 'The thread of thought is lost.';
  return body.store !== false && 'This mock keeps no state.';
}

/** A reply of the Responses API as a stream: reasoning, and then text or calls. */
export function streamResponse(response, model, reply) {
  const text = typeof reply === 'string' ? reply : JSON.stringify(reply);
  const said = reply.tool_calls?.map(({ function: call }, index) => ({
    type: 'function_call',
    id: `fc_${index}`,
    call_id: `call_${Math.random()}`,
    ...call,
  }));
  const output = [
    { type: 'reasoning', id: 'rs_1', summary: [], encrypted_content: 'sealed' },
    ...(said ?? [{ type: 'message', id: 'msg_1', role: 'assistant', content: [{ type: 'output_text', text }] }]),
  ];
  const usage = {
    input_tokens: 10_000,
    input_tokens_details: { cached_tokens: 4000 },
    output_tokens: 100,
    output_tokens_details: { reasoning_tokens: 60 },
  };
  const deltas = said
    ? []
    : text.match(/.{1,8}/gs).map((delta) => ({ type: 'response.output_text.delta', item_id: 'msg_1', delta }));
  sendEvents(response, { type: 'response.created', response: {} }, ...deltas, {
    type: 'response.completed',
    response: { model, output, usage },
  });
  response.end();
}

/** An endpoint that refuses what current OpenAI models refuse. `refused` gathers its complaints. */
export async function currentOpenAI(handler) {
  const refused = [];
  const server = await endpoint(
    (request, { send, response }) => {
      const message = refusal(request);
      if (message) return refused.push(message) && send(400, { error: { message, type: 'invalid_request_error' } });
      const reply = handler(request);
      return request.path.endsWith('/responses') ? streamResponse(response, request.body.model, reply) : reply;
    },
    { models: ['whisper-1', 'gpt-5.6-luna', MODEL] },
  );
  return {
    ...server,
    refused,
    env: { TASK_AGENT_OPENAI_BASE_URL: server.url, TASK_AGENT_OPENAI_API_KEY: 'sk-test-0123456789' },
  };
}
