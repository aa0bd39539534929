import { digest, fromDataUrl, pairingFault } from './common.js';

const textOf = (content) => (Array.isArray(content) ? content.map(({ text = '' }) => text).join('') : (content ?? ''));

const partsOf = ({ content }) => (Array.isArray(content) ? content.filter(({ type }) => type !== 'text') : []);

/** Chat Completions, with what one provider adds to a message and wants back. */
const chatCompletions = ({ add, fault, isHandedBack, takes = [] }) => ({
  read: (body) => ({
    messages: body.messages.map(({ role, content, tool_calls, tool_call_id }) => ({
      role,
      content: textOf(content),
      id: tool_call_id,
      calls: tool_calls?.map(({ id }) => id),
    })),
    tools: (body.tools ?? []).map((tool) => tool.function.name),
  }),
  files: ({ messages }) =>
    messages
      .flatMap(partsOf)
      .flatMap(({ image_url, file, url = image_url?.url ?? file?.file_data }) => (url ? fromDataUrl(url) : [])),
  error: (message) => ({ error: { message, type: 'invalid_request_error', code: 'invalid_request_error' } }),
  fault(body, { messages }) {
    if (messages.some(({ role }, index) => !['tool', 'system'].includes(role) && role === messages[index - 1]?.role))
      return 'This model does not support successive user or assistant messages.';
    if (body.messages.some((message) => message.role !== 'user' && partsOf(message).length > 0))
      return "Image URLs are only allowed for messages with role 'user'.";
    const unknown = body.messages.flatMap(partsOf).find(({ type }) => !takes.includes(type));
    if (unknown) return `Failed to deserialize the JSON body: unknown variant \`${unknown.type}\`, expected \`text\``;
    return pairingFault(messages) ?? fault(body);
  },
  handedBack: (body) => body.messages.filter(isHandedBack).length,
  stream(body, { text, calls }) {
    const tool_calls = calls.map(({ name, args }, index) => ({
      index,
      // As Kimi writes them, which Anthropic refuses.
      id: `functions.${name}:${digest(Math.random())}`,
      type: 'function',
      function: { name, arguments: JSON.stringify(args) },
    }));
    const chunk = (delta, finish_reason = null) => ({
      model: body.model,
      choices: [{ index: 0, delta, finish_reason }],
    });
    const usage = { prompt_tokens: 5000, completion_tokens: 10 };
    return {
      events: [chunk(add({ role: 'assistant', content: text, ...(calls.length > 0 && { tool_calls }) }))],
      end: [{ ...chunk({}, calls.length > 0 ? 'tool_calls' : 'stop'), usage }],
    };
  },
});

export const deepseek = chatCompletions({
  add: (message) => ({ ...message, reasoning_content: 'Hm.' }),
  isHandedBack: (message) => message.reasoning_content === 'Hm.',
  fault: ({ messages }) =>
    messages.some((message) => message.role === 'assistant' && typeof message.reasoning_content !== 'string')
      ? 'The `reasoning_content` in the thinking mode must be passed back to the API.'
      : undefined,
});

const signatureOf = (message) => message.tool_calls?.[0].extra_content?.google?.thought_signature;

export const openaiChat = chatCompletions({
  takes: ['image_url', 'file'],
  add: (message) => message,
  isHandedBack: () => false,
  fault: () => undefined,
});

export const geminiCompatible = chatCompletions({
  takes: ['image_url'],
  add(message) {
    if (message.tool_calls) message.tool_calls[0].extra_content = { google: { thought_signature: 'signed' } };
    return message;
  },
  isHandedBack: (message) => signatureOf(message) === 'signed',
  fault: ({ messages }) =>
    messages
      .slice(messages.findLastIndex(({ role }) => role === 'user'))
      .some((message) => message.tool_calls && !signatureOf(message))
      ? 'Function call is missing a thought_signature in functionCall parts.'
      : undefined,
});
