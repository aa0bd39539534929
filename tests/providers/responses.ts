import { digest, fromDataUrl, pairingFault } from './common.js';

/** What requests with `store` have left with the provider. */
const stored = new Map();
const itemsOf = ({ input }) =>
  input.map((item) => (item.type === 'item_reference' ? (stored.get(item.id) ?? item) : item));
const textOf = (content) => (Array.isArray(content) ? content.map(({ text = '' }) => text).join('') : (content ?? ''));

const partsOf = ({ content, output }) => [content, output].filter(Array.isArray).flat();

function toMessages(items) {
  const messages = [];
  for (const { type, role, content, call_id: id, output } of items) {
    if (type === 'function_call_output') messages.push({ role: 'tool', id, content: textOf(output) });
    else if (role) messages.push({ role, content: textOf(content), calls: [] });
    else if (type === 'function_call' && messages.at(-1).role === 'assistant') messages.at(-1).calls.push(id);
    else if (type === 'function_call') messages.push({ role: 'assistant', content: '', calls: [id] });
  }
  return messages;
}

export const responses = {
  read: (body) => ({ messages: toMessages(itemsOf(body)), tools: (body.tools ?? []).map(({ name }) => name) }),
  files: (body) =>
    itemsOf(body)
      .flatMap(partsOf)
      .flatMap(({ image_url, file_data, url = image_url ?? file_data }) => (url ? fromDataUrl(url) : [])),
  error: (message) => ({ error: { message, type: 'invalid_request_error', code: null } }),

  fault(body, { messages }) {
    const items = itemsOf(body);
    for (const [index, { type, id, call_id, phase, encrypted_content }] of items.entries()) {
      const [, turn] = /^(?:msg|fc)_(\w+?)_/.exec(id ?? '') ?? [];
      if (type === 'item_reference') return `Item with id '${id}' not found.`;
      if (type === 'reasoning' && encrypted_content !== digest([body.model, id]))
        return `The encrypted content for item ${id} could not be verified.`;
      if (type === 'reasoning' && !/^(msg|fc)_/.test(items[index + 1]?.id))
        return `Item '${id}' of type 'reasoning' was provided without its required following item.`;
      if (turn && !items.slice(0, index).some((other) => other.id === `rs_${turn}`))
        return `Item '${id}' of type '${type}' was provided without its required 'reasoning' item.`;
      if (id?.startsWith('msg_') && !phase) return `Item '${id}' has lost its phase.`;
      if (call_id?.length > 64) return `Invalid 'input[${index}].call_id': string too long.`;
    }
    if (items.flatMap(partsOf).some(({ type, filename }) => type === 'input_file' && !filename?.endsWith('.pdf')))
      return "Missing required parameter: 'filename'.";
    return pairingFault(messages);
  },

  handedBack: (body) => itemsOf(body).filter(({ type }) => type === 'reasoning').length,

  stream({ model, store }, { text, calls, commentary = 'Let me see.' }) {
    const turn = digest(Math.random());
    const message = (phase, said) => ({
      type: 'message',
      id: `msg_${turn}_${phase}`,
      role: 'assistant',
      status: 'completed',
      phase,
      content: [{ type: 'output_text', text: said, annotations: [] }],
    });
    const output = [
      { type: 'reasoning', id: `rs_${turn}`, summary: [], encrypted_content: digest([model, `rs_${turn}`]) },
      message('commentary', commentary),
      ...(calls.length > 0 ? [] : [message('final_answer', text)]),
      ...calls.map(({ name, args }, index) => ({
        type: 'function_call',
        id: `fc_${turn}_${index}`,
        call_id: `call_${turn}${index}`,
        status: 'completed',
        name,
        arguments: JSON.stringify(args),
      })),
    ];
    if (store !== false) for (const item of output) stored.set(item.id, item);
    const usage = { input_tokens: 5000, output_tokens: 10 };
    return {
      events: [
        { type: 'response.created', response: { id: `resp_${turn}`, created_at: 1, model } },
        ...output.flatMap((item, output_index) => [
          { type: 'response.output_item.added', output_index, item },
          ...(item.content ?? []).map(({ text: delta }) => ({
            type: 'response.output_text.delta',
            item_id: item.id,
            output_index,
            delta,
          })),
          { type: 'response.output_item.done', output_index, item },
        ]),
      ],
      end: [{ type: 'response.completed', response: { model, output, usage } }],
    };
  },
};
