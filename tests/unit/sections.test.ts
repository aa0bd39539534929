import fc from 'fast-check';
import { fitSections, PRIORITIES, renderSections } from '../../src/context/sections.js';
import { toPrompt } from '../../src/model/ai-sdk/prompt.js';
import { EndpointError } from '../../src/model/endpoint-error.js';
import { toChatBody } from '../../src/model/openai/chat-request.js';
import { adapt, dialectOf } from '../../src/model/openai/dialect.js';
import { estimateTokens } from '../../src/util/tokens.js';

const keep = () => 'a'.repeat(24);
const section = fc.record({
  priority: fc.constantFrom(...PRIORITIES),
  fence: fc.constantFrom('task_state', 'material', undefined),
  title: fc.constantFrom('Findings', undefined),
  items: fc.array(
    fc.tuple(fc.constantFrom('word ', '汉字'), fc.nat(3000)).map(([piece, count]) => `- ${piece.repeat(count)}`),
    { maxLength: 12 },
  ),
});

test('sections never pass their tokens, and are whole when they fit', () => {
  const property = fc.property(fc.array(section, { maxLength: 6 }), fc.nat(30_000), (sections, tokens) => {
    expect(estimateTokens(fitSections(sections, tokens, keep))).toBeLessThanOrEqual(tokens);
    const whole = renderSections(sections);
    expect(fitSections(sections, estimateTokens(whole) + 300, keep)).toBe(whole);
  });
  fc.assert(property, { seed: 5, numRuns: 200 });
});

test('a low priority is cut before a high one, but is not left out, and says where the rest is', () => {
  const [error, result] = ['error '.repeat(500), 'result '.repeat(5000)];
  const sections = [
    { priority: 'detail', items: [result] },
    { priority: 'errors', items: [error] },
  ];
  const text = fitSections(sections, 1200, keep);
  expect([text.startsWith('result result'), text.endsWith(error), text.includes(`artifact ${keep()}`)]).toEqual([
    true,
    true,
    true,
  ]);
});

describe('a message that was written before its conversation was rewritten', () => {
  const target = { source: 's', model: 'm', extraBody: {} };
  const { quirks } = dialectOf('chat', false);
  const request = (echo, isRewritten) => ({
    call: 'execute',
    messages: [
      { role: 'user', content: 'go' },
      {
        role: 'assistant',
        content: '',
        toolCalls: [{ id: 'c', name: 'look', arguments: '{}' }],
        echo: { source: 's', ...echo },
        isRewritten,
      },
      { role: 'tool', toolCallId: 'c', content: 'seen' },
      { role: 'user', content: 'a steer' },
    ],
  });
  const call = { type: 'tool-call', providerOptions: { google: { thoughtSignature: 'KEPT' } } };

  test.each([
    [
      'Chat Completions',
      { message: { reasoning_details: [{ signature: 'SIGNED' }], reasoning_content: 'KEPT' } },
      (one) => toChatBody(one, target, quirks),
    ],
    [
      'the AI SDK',
      { parts: [{ type: 'reasoning', providerOptions: { anthropic: { signature: 'SIGNED' } } }, call] },
      (one) => toPrompt(one, { source: 's', version: 'v3' }),
    ],
  ])('loses what was signed, and nothing else, on %s', (_, echo, toWire) => {
    const [before, after] = [false, true].map((isRewritten) => JSON.stringify(toWire(request(echo, isRewritten))));
    expect([before.includes('SIGNED'), after.includes('SIGNED'), after.includes('look')]).toEqual([true, false, true]);
    expect(after.includes('KEPT')).toBe(before.includes('KEPT'));
  });

  test("a server that refuses a user's message after a tool's gets one from the assistant in between", () => {
    const refusal = Object.assign(Object.create(EndpointError.prototype), {
      status: 400,
      message: '',
      body: "Unexpected role 'user' after role 'tool'",
    });
    const steered = request({});
    const body = toChatBody(steered, target, adapt(quirks, steered, toChatBody(steered, target, quirks), refusal));
    expect(body.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool', 'assistant', 'user']);
  });
});
