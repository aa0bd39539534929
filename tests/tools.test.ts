import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { masked, turnMessages } from '../src/context/step-context.js';
import { full, window } from '../src/index.js';
import { promptTokens } from '../src/model/model.js';
import { cli } from './support/cli.js';
import {
  agentWith,
  call,
  callingOnce,
  callsOf,
  promptOf,
  rawClient,
  spyTool,
  stepper,
  toolResults,
  untilAborted,
} from './support/harness.js';
import { longTest } from './support/long.js';

test('a tool that runs for several heartbeat timeouts is not started a second time', async () => {
  const slow = spyTool('slow', { effect: 'read', run: () => sleep(9000, 'at last') });
  const task = await (
    await agentWith({ model: stepper(1, { execute: callingOnce(call('slow')) }), tools: [slow] })
  ).run('goal', { toolHeartbeat: 3 });
  expect([task.toolCalls[0].result, slow.calls.length]).toEqual(['at last', 1]);
});

test('an idempotent tool that times out is retried with the same key', async () => {
  const put = spyTool('put', {
    effect: 'idempotent',
    timeoutMs: 200,
    run: (_, { signal }, count) => (count === 1 ? untilAborted(signal) : 'stored'),
  });
  const task = await (
    await agentWith({ model: stepper(1, { execute: callingOnce(call('put')) }), tools: [put], allow: ['*'] })
  ).run('goal');
  expect([task.toolCalls[0].result, put.calls.length, put.calls[1].key]).toEqual(['stored', 2, put.calls[0].key]);
});

test('a tool that returns 5 MB runs once; the model sees head and tail, and can search and page the rest', async () => {
  const text = `HEAD${'汉x'.repeat(650_000)}NEEDLE${'y'.repeat(2_500_000)}TAIL`;
  const big = spyTool('big', { run: () => text });
  const execute = (request) => {
    const [first, found, page] = toolResults(request);
    if (!first) return call('big');
    const id = /artifact (\w+)/.exec(first)[1];
    if (!found) return call('read_artifact', { id, search: 'needle' });
    return page ? page.slice(0, 200) : call('read_artifact', { id, offset: Number(/At (\d+)/.exec(found)[1]) });
  };
  const model = stepper(1, { execute });
  const task = await (await agentWith({ model, tools: [big], allow: ['*'] })).run('goal');
  expect(task.toolCalls[0].result).toMatch(/^HEAD[\s\S]{1000,16000}TAIL$/);
  expect([task.findings[0].includes('\nNEEDLEyyy'), big.calls.length]).toEqual([true, 1]);
  expect(callsOf(model, 'execute').map(({ tools }) => tools.length)).toEqual([3, 3, 3, 3]);
  expect((await cli(['artifact', task.toolCalls[0].artifact])).stdout === text).toBe(true);
  expect((await cli(['artifact', 'nope'])).code).toBe(2);
});

test('an unknown tool, bad arguments and a cut-off call are errors that the model can correct, and nothing runs', async () => {
  const send = spyTool('send');
  const turns = [
    {
      toolCalls: [
        { id: '', name: 'sned' },
        { id: '', name: 'send', arguments: { to: 5 } },
        { name: 'send', arguments: '{"to": "a' },
      ],
    },
    { ...call('send', { to: 'half' }), finishReason: 'length' },
    call('send', { to: 'right' }),
    'done',
  ];
  const model = stepper(1, { execute: turns });
  const task = await (await agentWith({ model, tools: [send], allow: ['*'] })).run('goal');
  const { messages } = callsOf(model, 'execute')[3];
  expect(toolResults({ messages })).toEqual(
    [/no tool named "sned".*send/, /not valid: to:/, /not one JSON object/, /cut off/, /send done/].map((text) =>
      expect.stringMatching(text),
    ),
  );
  expect(new Set(messages.flatMap(({ toolCallId }) => toolCallId ?? [])).size).toBe(5);
  expect([send.calls.length, task.errors.at(-1).resolved]).toEqual([1, true]);
});

test('a model that makes the same call again and again is told, and then the step fails', async () => {
  const model = stepper(1, { execute: call('look') });
  const task = await (await agentWith({ model, tools: [spyTool('look', { effect: 'read' })] })).run('goal', {
    maxRetries: 0,
  });
  expect(callsOf(model, 'execute').map((request) => promptOf(request).includes('You are repeating'))).toEqual([
    false,
    false,
    false,
    true,
    true,
  ]);
  expect(task.steps[0]).toMatchObject({ status: 'failed', result: expect.stringContaining('same call') });
});

test("a step's retry is told which effects the failed attempt already had", async () => {
  const model = stepper(1, { execute: [call('send', { to: 'a' }), 'FAILED: lost track', 'done'] });
  await (await agentWith({ model, tools: [spyTool('send')], allow: ['*'] })).run('goal');
  expect(promptOf(callsOf(model, 'execute')[2])).toMatch(/do not repeat them[\s\S]*send \{"to":"a"\} -> ok/);
});

longTest(
  'a step of 100 tool calls stays inside the context, and writes its transcript to history only a few times over',
  async () => {
    const look = spyTool('look', { effect: 'read', run: ({ to }) => `page ${to} `.padEnd(2000, '.') });
    const model = stepper(1, {
      execute: () => (look.calls.length < 100 ? call('look', { to: `${look.calls.length}` }) : 'read all'),
    });
    const task = await (await agentWith({ model, tools: [look], contextTokens: 16_000 })).run('goal');
    expect(task.status).toBe('completed');
    expect(Math.max(...model.requests.map(promptTokens))).toBeLessThan(16_000);
    const results = toolResults(callsOf(model, 'execute').at(-1));
    expect([results[0].includes('masked'), results.at(-1).length > 2000]).toEqual([true, true]);
    expect((await (await rawClient()).workflow.getHandle(task.id).describe()).historySize).toBeLessThan(100 * 2000 * 8);
  },
);

describe('step context', () => {
  const turn = (index, calls = 1, file = undefined, size = 1000) => ({
    text: '',
    calls: Array.from({ length: calls }, (_, n) => ({
      id: `${index}-${n}`,
      name: 'look',
      arguments: '{}',
      result: `r${index} `.padEnd(size, '.'),
      file,
    })),
  });
  const roomy = { tokens: 1e6, importantFiles: [] };

  test('the default masks the oldest results first, and those about important files last', async () => {
    const { turns } = await masked([turn(0, 1, 'key.js'), turn(1), turn(2), turn(3)], {
      tokens: 1200,
      importantFiles: ['key.js'],
    });
    expect(turns.map(({ calls }) => calls[0].result.includes('masked'))).toEqual([false, true, true, false]);
  });

  test('full keeps everything, and a window keeps the last calls and can summarise the rest', async () => {
    const turns = [turn(0), turn(1), turn(2)];
    expect(await full(turns, { ...roomy, tokens: 1 })).toEqual({ turns });
    expect(await window(2)(turns, roomy)).toEqual({ turns: turns.slice(1) });
    expect((await window(2, { summarize: true })(turns, roomy)).summary).toContain('look {} -> r0');
    expect((await window(1, { summarize: (dropped) => `${dropped.length} gone` })(turns, roomy)).summary).toBe(
      '2 gone',
    );
  });

  test('no window or budget ever parts a call from its result, or drops the newest turn', async () => {
    const shapes = fc.array(fc.tuple(fc.integer({ min: 1, max: 4 }), fc.nat(3000)), { minLength: 1, maxLength: 12 });
    const property = fc.asyncProperty(
      shapes,
      fc.integer({ min: 1, max: 9 }),
      fc.nat(5000),
      async (sizes, n, tokens) => {
        const view = await window(n)(
          sizes.map(([calls, size], index) => turn(index, calls, undefined, size)),
          { ...roomy, tokens },
        );
        const messages = view.turns.flatMap(turnMessages);
        const asked = messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id));
        expect(messages.flatMap(({ toolCallId }) => toolCallId ?? [])).toEqual(asked);
        expect(asked).toContain(`${sizes.length - 1}-0`);
      },
    );
    await fc.assert(property, { seed: 4 });
  });
});

test('a retry may read again all that the failed attempt read', async () => {
  const reads = ['a', 'b', 'c', 'd'].map((to) => call('look', { to }));
  const model = stepper(1, { execute: [...reads, 'FAILED: lost track', ...reads, 'done'] });
  expect(
    (await (await agentWith({ model, tools: [spyTool('look', { effect: 'read' })] })).run('goal')).findings,
  ).toEqual(['done']);
});
