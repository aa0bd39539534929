import { digest, fromBase64, pairingFault } from './common.js';

const plain = (value) =>
  JSON.parse(JSON.stringify(value ?? null, (key, item) => (key === 'cache_control' ? undefined : item)));
/** A block is bound to the system prompt, the tools and the messages before it. */
const signature = ({ model, system, tools }, before) => digest([model, plain(system), plain(tools), plain(before)]);
const textOf = (content) => (typeof content === 'string' ? content : content.map(({ text = '' }) => text).join(''));

function toMessages({ role, content }) {
  if (role === 'assistant')
    return {
      role,
      content: textOf(content),
      calls: content.flatMap(({ type, id }) => (type === 'tool_use' ? id : [])),
    };
  return content.map((block) =>
    block.type === 'tool_result'
      ? { role: 'tool', id: block.tool_use_id, content: textOf(block.content) }
      : { role, content: block.text },
  );
}

export const anthropic = {
  read: (body) => ({ messages: body.messages.flatMap(toMessages), tools: (body.tools ?? []).map(({ name }) => name) }),
  files: ({ messages }) =>
    messages.flatMap(({ content }) =>
      content.flatMap(({ source }) => (source ? fromBase64(source.media_type, source.data) : [])),
    ),
  error: (message) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),

  fault(body, { messages }) {
    if (
      body.messages.some(({ role }, index) => role !== (index % 2 ? 'assistant' : 'user')) ||
      body.messages.length % 2 === 0
    )
      return 'messages: roles must alternate between "user" and "assistant", and begin and end with "user"';
    for (const [index, { content }] of body.messages.entries()) {
      if (content.length === 0 || content.some(({ type, text }) => type === 'text' && !text.trim()))
        return `messages.${index}: text content blocks must be non-empty`;
      if (content.some(({ type, id }) => type === 'tool_use' && !/^[\w-]+$/.test(id)))
        return `messages.${index}.content.0.tool_use.id: String should match pattern '^[a-zA-Z0-9_-]+$'`;
      if (content.some(({ type }, place) => type === 'tool_result' && place > 0 && content[place - 1].type !== type))
        return `messages.${index}: tool_result blocks must come first`;
      const expected = signature(body, body.messages.slice(0, index));
      if (content.some((block) => block.type === 'thinking' && block.signature !== expected))
        return `messages.${index}.content.0: Invalid \`signature\` in \`thinking\` block. The block is bound to a different conversation.`;
    }
    return pairingFault(messages);
  },

  handedBack: (body) => body.messages.filter(({ content }) => content[0].type === 'thinking').length,

  stream(body, { text, calls }) {
    const asJson = body.tools?.some(({ name }) => name === 'json') && calls.length === 0;
    const used = asJson ? [{ name: 'json', args: JSON.parse(text) }] : calls;
    const blocks = [
      [
        { type: 'thinking', thinking: '' },
        { type: 'thinking_delta', thinking: 'Hm.' },
        { type: 'signature_delta', signature: signature(body, body.messages) },
      ],
      ...(text && !asJson
        ? [
            [
              { type: 'text', text: '' },
              { type: 'text_delta', text },
            ],
          ]
        : []),
      ...used.map(({ name, args }) => [
        { type: 'tool_use', id: `toolu_${digest(Math.random())}`, name, input: {} },
        { type: 'input_json_delta', partial_json: JSON.stringify(args) },
      ]),
    ];
    return {
      events: [
        { type: 'message_start', message: { id: 'm', model: body.model, usage: { input_tokens: 5000 } } },
        ...blocks.flatMap(([start, ...deltas], index) => [
          { type: 'content_block_start', index, content_block: start },
          ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
          { type: 'content_block_stop', index },
        ]),
      ],
      end: [
        {
          type: 'message_delta',
          delta: { stop_reason: used.length > 0 ? 'tool_use' : 'end_turn' },
          usage: { output_tokens: 10 },
        },
        { type: 'message_stop' },
      ],
    };
  },
};
