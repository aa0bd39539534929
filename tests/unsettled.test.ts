import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { createApp, mcpTools, scriptedModel, ToolInterrupted, ToolResult } from '../src/index.js';
import { cli } from './support/cli.js';
import {
  agentWith,
  call,
  callsOf,
  eventWhere,
  latch,
  openRequests,
  plan,
  promptOf,
  root,
  spyTool,
  toolResults,
  unique,
} from './support/harness.js';
import { api } from './support/http.js';
import { mcpFile, rawServer } from './support/mcp.js';
import { acting } from './support/workspace.js';

const late = () => Promise.reject(new Error('The operation timed out'));
const lateAtFirst = (_args, _context, count) => (count === 1 ? late() : 'refunded');
const refund = (order, amount = 10) => call('refund', { order, amount });
const bank = (options) =>
  spyTool('refund', { schema: z.object({ order: z.string(), amount: z.number() }), run: lateAtFirst, ...options });
const byOrder = () => {
  const prefix = unique();
  return ({ order }) => `${prefix}:${order}`;
};
const outcomesOf = ({ toolCalls }) => toolCalls.map(({ outcome }) => outcome);

/** An agent whose one step makes these calls, one a turn. `asked` collects its requests. */
async function agentMaking(calls, tool, decide = () => ({ decision: 'skip' }), options = {}) {
  const [model, asked] = [acting({ go: calls, more: calls }), []];
  const onRequest = (request) => asked.push(request) && decide(request);
  return { ...(await agentWith({ model, tools: [tool], allow: ['*'], onRequest, ...options })), model, asked };
}

describe('after a call that acted and then threw', () => {
  test.each([
    ['equal arguments', {}, refund('a')],
    ['equal arguments, of a repeatable tool', { repeatable: true }, refund('a')],
    ['its business key', { businessKey: byOrder() }, refund('a', 11)],
    ['its subject', { subject: ({ order }) => order }, refund('a', 11)],
  ])('a call with %s asks, however often it is declined', async (_, options, again) => {
    const tool = bank(options);
    const { run, asked, model } = await agentMaking([refund('a'), again, again, refund('b')], tool);
    const task = await run('go');
    expect(tool.calls.map(({ args }) => args.order)).toEqual(['a', 'b']);
    const repeat = { kind: 'repeat', earlier: { error: 'Error: The operation timed out' } };
    expect(asked).toMatchObject([repeat, repeat]);
    expect(outcomesOf(task)).toEqual(['unknown', 'skipped', 'skipped', 'ok']);
    expect(task.unsettled).toEqual([{ step: 1, tool: 'refund', args: { order: 'a', amount: 10 } }]);
    expect(task.answer).toMatch(/may or may not have taken effect:\n- Step 1: refund \{"order":"a"/);
    expect(toolResults(callsOf(model, 'execute')[1])[0]).toMatch(/timed out\nIts outcome is unknown/);
    expect(promptOf(callsOf(model, 'check')[0])).toMatch(
      /Nobody knows whether[\s\S]*refund: 1 ok, 1 unknown, 2 skipped/,
    );
  });

  test('a repeat that is approved has its idempotency key, and takes its place', async () => {
    const tool = bank();
    const { run } = await agentMaking([refund('a'), refund('a'), refund('b')], tool, () => ({ decision: 'approve' }));
    const task = await run('go');
    const [first, second, other] = tool.calls.map(({ key }) => key);
    expect([second === first, other === first, task.unsettled]).toEqual([true, false, []]);
  });

  test('an idempotent one is made again unasked, with its key', async () => {
    const tool = bank({ effect: 'idempotent' });
    const { run, asked } = await agentMaking([refund('a'), refund('a'), refund('a')], tool);
    const task = await run('go');
    const [first, second, third] = tool.calls.map(({ key }) => key);
    expect([asked, second === first, third === first, task.unsettled]).toEqual([[], true, false, []]);
  });

  test('every other approval of that tool shows it, also one that was open already', async () => {
    const both = { toolCalls: [refund('a'), refund('b')].flatMap(({ toolCalls }) => toolCalls) };
    const { start, client } = await agentWith({
      model: acting({ go: [both, undefined, refund('c')] }),
      tools: [bank()],
    });
    const { id } = await start('go');
    const [a, b] = await openRequests(client, id, 2);
    await client.approve(id, { request: a.id });
    await eventWhere(client, id, ({ kind }) => kind === 'tool');
    const unsettled = [{ step: 1, tool: 'refund', args: { order: 'a', amount: 10 } }];
    expect((await client.status(id)).requests).toMatchObject([{ id: b.id, unsettled }]);
    expect((await cli(['status', id])).stdout).toMatch(
      /Mind that these earlier calls may or may not have taken effect/,
    );
    await client.skip(id);
    const [c] = await openRequests(client, id, 1, [a.id, b.id]);
    expect(c).toMatchObject({ unsettled, summary: expect.stringContaining('may or may not') });
  });

  test('a rewind and a fork still list it, and ask', async () => {
    const tool = bank();
    const { run, client, asked } = await agentMaking([refund('a')], tool, undefined, { queue: unique() });
    const { id, unsettled } = await run('go');
    const fork = await client.fork(id, { to: 1 });
    expect((await client.result(fork.id)).unsettled).toEqual(unsettled);
    await client.rewind(id, { to: 1 });
    expect((await client.result(id)).unsettled).toEqual(unsettled);
    expect([tool.calls.length, asked.map(({ kind }) => kind)]).toEqual([1, ['repeat', 'repeat']]);
  });
});

test('a refusal that is returned frees the business key, and leaves nothing unsettled', async () => {
  const run = (_args, _context, count) => (count === 1 ? new ToolResult('Declined.', { ok: false }) : 'refunded');
  const agent = await agentMaking([refund('a'), refund('a')], bank({ run, businessKey: byOrder() }));
  const task = await agent.run('go');
  expect([outcomesOf(task), task.unsettled, agent.asked]).toEqual([['error', 'ok'], [], []]);
});

describe('an equal call that was made', () => {
  const twice = { toolCalls: [refund('a'), refund('a')].flatMap(({ toolCalls }) => toolCalls) };
  test.each([
    ['in one turn', 'go', [twice]],
    ['after a new plan', 'go more', [refund('a')]],
  ])('raises a repeat %s, unless the tool is repeatable', async (_, goal, calls) => {
    for (const repeatable of [undefined, true]) {
      const tool = bank({ run: () => 'refunded', repeatable });
      const { run, asked } = await agentMaking(calls, tool);
      await run(goal);
      expect([tool.calls.length, asked.length]).toEqual(repeatable ? [2, 0] : [1, 1]);
    }
  });

  test("raises one in a step's retry, and in a fork from after it", async () => {
    const tool = bank({ run: () => 'refunded' });
    const model = acting({ go: [refund('a'), 'FAILED: no'], more: [refund('a')] }, { verify: { retry: true } });
    const { run, client, asked } = await agentMaking([], tool, undefined, { model, queue: unique() });
    const { id } = await run('go more', { maxRetries: 1 });
    await client.result((await client.fork(id, { to: 2 })).id);
    expect([tool.calls.length, asked.map(({ kind }) => kind)]).toEqual([1, ['repeat', 'repeat', 'repeat']]);
  });
});

describe('reconcile', () => {
  test("gives the result of a call that threw, from that call's arguments and key", async () => {
    const seen = [];
    const reconcile = (args, { idempotencyKey, metadata }) =>
      seen.push([args, idempotencyKey, metadata]) && { made: true, result: { id: 'R-1' } };
    const tool = bank({ reconcile });
    const task = await (await agentMaking([refund('a')], tool)).run('go', { metadata: { shop: 'x' } });
    expect(task).toMatchObject({ unsettled: [], toolCalls: [{ outcome: 'ok', result: '{"id":"R-1"}' }] });
    expect(seen).toEqual([[{ order: 'a', amount: 10 }, tool.calls[0].key, { shop: 'x' }]]);
  });

  test('is asked again before a repeat, since the bank may have booked it by then', async () => {
    const answers = [{ made: false }, { made: true, result: 'R-1' }];
    const tool = bank({ reconcile: () => answers.shift() });
    const { run, asked } = await agentMaking([refund('a'), refund('a')], tool);
    const task = await run('go');
    expect([tool.calls.length, asked, task.unsettled]).toEqual([1, [], []]);
    expect(task.toolCalls.at(-1)).toMatchObject({
      old: true,
      result: expect.stringMatching(/did take effect[\s\S]*R-1/),
    });
  });

  test('lets a call that was not made be made, with the same key and no question', async () => {
    const tool = bank({ reconcile: () => ({ made: false }), businessKey: byOrder() });
    const { run, asked } = await agentMaking([refund('a'), refund('a')], tool);
    expect([outcomesOf(await run('go')), asked, tool.calls[1].key]).toEqual([['error', 'ok'], [], tool.calls[0].key]);
  });

  test.each([
    [{ made: true }, 1],
    [{ made: false }, 2],
  ])('settles a call that was interrupted: %j', async (found, calls) => {
    const run = (_args, _context, count) => (count === 1 ? Promise.reject(new ToolInterrupted('cut')) : 'refunded');
    const tool = bank({ run, reconcile: () => found });
    const agent = await agentMaking([refund('a')], tool);
    expect([outcomesOf(await agent.run('go')), agent.asked, tool.calls.length]).toEqual([['ok'], [], calls]);
  });

  test.each([() => undefined, late, () => ({ made: 'perhaps' })])(
    'leaves it to a person when it cannot tell',
    async (reconcile) => {
      const tool = bank({ reconcile });
      const { run, asked } = await agentMaking([refund('a'), refund('a')], tool);
      expect([(await run('go')).unsettled.length, asked.length, tool.calls.length]).toEqual([1, 1, 1]);
    },
  );

  test("is not believed that another task's call was not made, while that is still running", async () => {
    const [begun, finish] = [latch(), latch()];
    const run = () => begun.open() ?? finish.opened;
    const tool = bank({ run, businessKey: byOrder(), reconcile: () => ({ made: false }) });
    const agent = await agentMaking([refund('a')], tool);
    const first = await agent.start('go');
    await begun.opened;
    await agent.run('go');
    finish.open('refunded');
    await first.result();
    expect([tool.calls.length, agent.asked.length]).toEqual([1, 1]);
  });
});

describe("a person's ruling", () => {
  test('on an ended task shows in its JSON and to a follow-up, and frees or keeps the business key', async () => {
    const tool = bank({ run: (_args, _context, count) => (count <= 2 ? late() : 'refunded'), businessKey: byOrder() });
    const { run, client, asked, model } = await agentMaking([refund('a'), refund('b')], tool);
    const { id, unsettled } = await run('go');
    await expect(client.settle(id, { made: true })).rejects.toThrow(/2 unsettled calls. Name one with --call/);
    const [, name] = /--call (\S+) --made/.exec((await cli(['status', id])).stdout);
    expect((await cli(['settle', id, '--call', name, '--made', '--note', 'R-7', '--by', 'kim'])).code).toBe(0);
    const { post } = api('http://localhost', createApp({ client }).request);
    expect((await post(`/${id}/settle`, { made: false, call: unsettled[1] })).body).toEqual(unsettled[1]);
    expect((await post(`/${id}/settle`, { made: true, call: unsettled[1] })).status).toBe(409);
    expect(await client.result(id)).toMatchObject({
      unsettled: [],
      toolCalls: [{ outcome: 'ok', ruledBy: 'kim' }, { outcome: 'error' }],
    });

    await run('go', { follows: id });
    expect(promptOf(model.requests.at(-1))).toContain('a person (kim) says that it was made');
    expect(asked).toMatchObject([{ args: { order: 'a' }, earlier: { result: expect.stringContaining('R-7') } }]);
    expect(tool.calls.map(({ args }) => args.order)).toEqual(['a', 'b', 'b']);
  });

  test.each([
    [true, 1],
    [false, 2],
  ])('withdraws the repeat that waits for it, and the check is told: made %s', async (made, calls) => {
    const tool = bank();
    const { start, client, model } = await agentMaking([refund('a'), refund('a')], tool, () => undefined);
    const { id, result } = await start('go');
    await openRequests(client, id);
    await client.settle(id, { made, by: 'kim' });
    expect([(await result()).unsettled, tool.calls.length]).toEqual([[], calls]);
    expect(promptOf(callsOf(model, 'check')[0])).toMatch(
      new RegExp(
        `says that it was ${made ? 'made' : 'not made'}[\\s\\S]*refund: 1 ok, 1 ${made ? 'not run' : 'error'}`,
      ),
    );
  });
});

describe('an MCP server', () => {
  const tools = ['lost', 'refused', 'ping', 'wipe'].map((name) => ({
    name,
    inputSchema: { type: 'object' },
    annotations: name === 'wipe' ? { readOnlyHint: true, destructiveHint: true } : undefined,
  }));
  const results = {
    lost: '"error":{"code":-32001,"message":"Request timed out"}',
    refused: '"error":{"code":-32602,"message":"No such order"}',
  };
  const provider = () => mcpTools(mcpFile({ s: rawServer([{ tools }], results, { repeatable: ['pi*'] }) }));

  test('that times out leaves a call unsettled, one that answers does not, and its entry can name repeatable tools', async () => {
    const calls = ['lost', 'lost', 'refused', 'refused', 'ping', 'ping'].map((name) => call(`s__${name}`));
    const { run, asked } = await agentMaking(calls, provider());
    expect(outcomesOf(await run('go'))).toEqual(['unknown', 'skipped', 'error', 'error', 'ok', 'ok']);
    expect(asked).toMatchObject([{ kind: 'repeat', tool: 's__lost' }]);
  });

  test('whose tool is called both read-only and destructive has it ask', async () => {
    const { run, asked } = await agentMaking([call('s__wipe')], provider(), undefined, { allow: [] });
    expect([outcomesOf(await run('go')), asked.length]).toEqual([['skipped'], 1]);
  });
});

const RECORDED = join(root, '../shared/data/conversations.jsonl');

(existsSync(RECORDED) ? test : test.skip)(
  'in recorded support conversations, at most two changing calls in a hundred raise a repeat',
  async () => {
    const changes = (name) => /^(book|cancel|update|send)/.test(name);
    const conversations = readFileSync(RECORDED, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line).flatMap(({ replies }) => replies.flatMap(({ calls = [] }) => calls)))
      .map((calls) => calls.filter(({ name }) => changes(name)));
    const places = new Map();
    const tools = [...new Set(conversations.flat().map(({ name }) => name))].map((name) => ({
      name,
      description: name,
      schema: { type: 'object' },
      run(_, { metadata: { index } }) {
        const { result } = conversations[index][places.get(index)];
        return result.startsWith('Error') ? new ToolResult(result, { ok: false }) : result;
      },
    }));
    // Each conversation is one task, so that every call is held against all before it.
    const model = scriptedModel({
      plan: plan({ action: 'serve', then: 'answer' }),
      execute(request) {
        const [{ index }, place] = [request.task.metadata, toolResults(request).length];
        const next = conversations[index][place];
        places.set(index, place);
        return next ? call(next.name, next.arguments) : 'done';
      },
      check: { done: true },
    });
    let repeats = 0;
    const onRequest = () => ++repeats && { decision: 'approve' };
    const { run } = await agentWith({ model, tools, allow: ['*'], onRequest });
    const tasks = await Promise.all(
      conversations.map((calls, index) => calls.length > 0 && run('serve', { metadata: { index } })),
    );
    const made = tasks.flatMap((task) => task?.toolCalls ?? []).length;
    console.log(`${repeats} repeats in ${made} changing calls of ${conversations.length} conversations`);
    expect([made, repeats <= made * 0.02]).toEqual([conversations.flat().length, true]);
  },
);

describe('an unsettled call', () => {
  const bySubject = (options) => bank({ subject: ({ order }) => order, ...options });
  const withActions = async (actions, tool, decide = () => ({ decision: 'skip' })) => {
    const [model, asked] = [acting(actions), []];
    const onRequest = (request) => asked.push(request) && decide(request);
    return { ...(await agentWith({ model, tools: [tool], allow: ['*'], onRequest })), model, asked };
  };

  test('holds back a follow-up, and a follow-up of that, also once its task is deleted', async () => {
    const tool = bySubject();
    const { run, client, asked } = await withActions({ go: [refund('a')], again: [refund('a', 9)] }, tool);
    const first = await run('go');
    const second = await run('go', { follows: first.id });
    await client.delete(first.id);
    await run('again', { follows: second.id });
    expect([tool.calls.length, asked.map(({ earlier }) => earlier.made)]).toEqual([
      1,
      [`by task ${first.id}`, `by task ${first.id}`],
    ]);
  });

  test('holds back a fork whose source is deleted, until it is settled there', async () => {
    const tool = bySubject();
    const { run, client, asked } = await withActions({ go: [refund('a')], again: [refund('a', 9)] }, tool);
    const source = await run('go idle');
    const { id } = await client.result((await client.fork(source.id, { to: 2 })).id);
    await client.delete(source.id);
    const again = async () => {
      await client.rewind(id, { to: 2, action: 'again' });
      return client.result(id);
    };
    await again();
    expect([tool.calls.length, asked.length]).toEqual([1, 1]);
    await client.settle(id, { made: false });
    expect([(await again()).unsettled, tool.calls.length, asked.length]).toEqual([[], 2, 1]);
  });

  test('is not found made by the key that a repeat with other arguments has used', async () => {
    const booked = new Set();
    const tool = bySubject({
      run: ({ amount }, { idempotencyKey }) => (amount === 500 ? late() : booked.add(idempotencyKey) && 'refunded'),
      reconcile: (_, { idempotencyKey }) => (booked.has(idempotencyKey) ? { made: true } : undefined),
    });
    const decide = ({ args }) => ({ decision: args.amount === 30 ? 'approve' : 'skip' });
    const { run } = await withActions({ go: [500, 30, 500].map((amount) => refund('a', amount)) }, tool, decide);
    expect(outcomesOf(await run('go'))).toEqual(['unknown', 'ok', 'skipped']);
  });

  test('and its repeat count as one when a person finds it made, and nothing says "unknown" after that', async () => {
    const approve = () => ({ decision: 'approve' });
    const { run, client, model } = await withActions({ go: [refund('a'), refund('a')] }, bank({ run: late }), approve);
    const session = unique();
    const { id } = await run('go', { session });
    await client.settle(id, { made: true, by: 'kim' });
    const task = await client.status(id);
    expect([outcomesOf(task), task.errors.map(({ resolved }) => resolved)]).toEqual([['error', 'ok'], [true]]);
    expect(task.answer).toMatch(/settled since:\n- Step 1: refund .*: made$/);
    expect(task.answer).not.toContain('may or may not');
    expect((await client.history(id)).effects.filter(({ outcome }) => outcome === 'ok')).toHaveLength(1);
    await run('idle', { session });
    expect(promptOf(callsOf(model, 'plan').at(-1))).toContain('(kim) has found that this call was made');
  });

  test('that is found not made is told to the running step as still to do', async () => {
    const [reading, ruled] = [latch(), latch()];
    const look = spyTool('look', { effect: 'read', run: () => reading.open() ?? ruled.opened });
    const model = acting({ go: [refund('a'), call('look')] });
    const { start, client } = await agentWith({ model, tools: [bank(), look], allow: ['*'] });
    const { id, result } = await start('go');
    await reading.opened;
    await client.settle(id, { made: false });
    await eventWhere(client, id, ({ kind }) => kind === 'corrected');
    ruled.open();
    await result();
    expect(callsOf(model, 'execute').at(-1).messages.at(-1).content).toMatch(/still to do:[\s\S]*refund.*not made/);
    expect(promptOf(callsOf(model, 'check')[0])).not.toContain('do not make up the difference');
  });
});

test('a no to repeating an interrupted call holds for the same call in other words, also once it has reported back', async () => {
  const [answered, corrected] = [latch(), latch()];
  const tool = bank({
    subject: ({ order }) => order,
    timeoutMs: 50,
    run: (_args, _context, count) => (count === 1 ? answered.opened : 'refunded'),
  });
  const turns = [() => refund('A'), () => corrected.opened.then(() => refund('A', 11)), () => 'done'];
  const model = scriptedModel({ execute: (request) => turns[toolResults(request).length](), check: { done: true } });
  const { client, start } = await agentWith({ model, tools: [tool], allow: ['refund'] });
  const { id } = await start('goal', { mode: 'direct' });
  const [first] = await openRequests(client, id);
  await client.skip(id);
  answered.open('refunded');
  await eventWhere(client, id, ({ kind }) => kind === 'corrected');
  corrected.open();

  expect(await openRequests(client, id, 1, [first.id])).toMatchObject([{ kind: 'repeat', args: { amount: 11 } }]);
  expect(tool.calls).toHaveLength(1);
});
