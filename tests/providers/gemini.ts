import { fromBase64 } from './common.js';

const SIGNATURES = ['c2lnbmVk', 'skip_thought_signature_validator'];
const count = (content, kind) => content?.parts.filter((part) => part[kind]).length ?? 0;

function toMessages({ role, parts }) {
  if (role === 'model') return { role: 'assistant', content: parts.map(({ text = '' }) => text).join('') };
  return parts.map(({ text, functionResponse }) =>
    functionResponse
      ? { role: 'tool', content: String(functionResponse.response.content) }
      : { role, content: text ?? '' },
  );
}

export const gemini = {
  read: (body) => ({
    messages: body.contents.flatMap(toMessages),
    tools: (body.tools?.[0].functionDeclarations ?? []).map(({ name }) => name),
  }),
  files: ({ contents }) =>
    contents.flatMap(({ parts }) =>
      parts.flatMap(({ inlineData }) => (inlineData ? fromBase64(inlineData.mimeType, inlineData.data) : [])),
    ),
  error: (message) => ({ error: { code: 400, message, status: 'INVALID_ARGUMENT' } }),

  fault({ contents }) {
    const turnStart = contents.findLastIndex((content) => content.role === 'user' && count(content, 'text') > 0);
    for (const [index, content] of contents.entries()) {
      const call = content.parts.find(({ functionCall }) => functionCall);
      if (content.parts.length === 0) return 'contents.parts must not be empty.';
      if (call && contents[index - 1]?.role !== 'user')
        return 'Please ensure that function call turn comes immediately after a user turn or after a function response turn.';
      if (count(content, 'functionCall') !== count(contents[index + 1], 'functionResponse'))
        return 'Please ensure that the number of function response parts is equal to the number of function call parts of the function call turn.';
      if (content.parts.some(({ thoughtSignature: given }) => given && !SIGNATURES.includes(given)))
        return 'Corrupted thought signature.';
      if (call && index > turnStart && !call.thoughtSignature)
        return 'Function call is missing a thought_signature in functionCall parts.';
    }
    return contents.at(-1).role === 'user' ? undefined : 'Please ensure that the last turn is a user turn.';
  },

  handedBack: ({ contents }) =>
    contents.filter(({ parts }) => parts.some((part) => part.thoughtSignature === SIGNATURES[0])).length,

  stream(_, { text, calls }) {
    const parts = [...(text ? [{ text }] : []), ...calls.map(({ name, args }) => ({ functionCall: { name, args } }))];
    (parts.find(({ functionCall }) => functionCall) ?? parts[0]).thoughtSignature = SIGNATURES[0];
    const usageMetadata = { promptTokenCount: 5000, candidatesTokenCount: 10 };
    return {
      events: [{ candidates: [{ content: { role: 'model', parts } }] }],
      end: [{ candidates: [{ finishReason: 'STOP' }], usageMetadata }],
    };
  },
};
