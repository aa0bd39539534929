import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { allot } from '../src/context/earlier-turns/room.js';
import { memoryStore, scriptedModel } from '../src/index.js';
import { promptTokens } from '../src/model/model.js';
import { cli } from './support/cli.js';
import { presentStep } from './support/endpoint.js';
import {
  agentWith,
  call,
  callsOf,
  clientOnly,
  eventsOf,
  eventually,
  latch,
  openRequests,
  promptOf,
  root,
  spyTool,
  toolResults,
  unique,
} from './support/harness.js';
import { isLong } from './support/long.js';
import { ask, talking } from './support/talking.js';
import { agentIn, write } from './support/workspace.js';

const defaults = { mode: 'direct' };
const lookUp = (run = () => 'order K7Q') => spyTool('look_up', { effect: 'read', run });
const last = (model, kind) => callsOf(model, kind).at(-1);
const said = (request) => request.messages.map(({ role, content, toolCalls }) => ({ role, content, toolCalls }));
const say = async (client, id, text, options) => client.result((await client.reply(id, text, options)).id);

test('a follow-up goes on from the very messages of the turns before it, and its check has them as context', async () => {
  const model = talking({ find: [call('look_up')], again: [call('look_up')] });
  const { run, client } = await agentWith({ model, tools: [lookUp()], defaults });
  const first = await run('find', { maxSteps: 7, metadata: { user: 1 } });
  const second = await say(client, first.id, 'again');
  const third = await say(client, first.id, 'thanks');
  expect(third).toMatchObject({ follows: second.id, config: { maxSteps: 7 }, metadata: { user: 1 }, toolCalls: [] });

  const prompts = callsOf(model, 'execute');
  for (const [index, later] of prompts.slice(1).entries()) {
    const { length } = prompts[index].messages;
    expect([said(later).slice(0, length), later.tools]).toEqual([said(prompts[index]), prompts[index].tools]);
  }
  const ids = prompts.at(-1).messages.flatMap(({ toolCalls = [] }) => toolCalls.map(({ id }) => id));
  expect(new Set(ids).size).toBe(2);
  expect(promptOf(last(model, 'check'))).toMatch(
    /only the goal below[\s\S]*The person: find[\s\S]*order K7Q[\s\S]*The person: again[\s\S]*<goal>\nthanks/,
  );
});

test("an earlier turn's change is no evidence for this one's", async () => {
  const model = talking({ pay: [call('pay')] }, { check: { done: true, needsChange: true }, plan: { steps: [] } });
  const { run, client } = await agentWith({ model, tools: [spyTool('pay')], allow: ['*'], defaults });
  const first = await run('pay');
  expect([first.reason, (await say(client, first.id, 'pay once more')).reason]).toEqual(['done', 'unmet']);
});

test('a turn that was cancelled is followed with the calls that it had made', async () => {
  const model = talking({ find: [call('look_up'), call('pay')] });
  const { start, client } = await agentWith({ model, tools: [lookUp(), spyTool('pay')], defaults });
  const { id } = await start('find');
  await openRequests(client, id);
  await client.cancel(id);
  await say(client, id, 'why');
  expect(promptOf(last(model, 'execute'))).toMatch(
    /order K7Q[\s\S]*not run, because the task was cancelled[\s\S]*ended as cancelled/,
  );
});

test('a steer that the executor never saw, and the calls of parallel steps, are in the next turn', async () => {
  const wide = { steps: ['a', 'b'].map((action) => ({ action, parallel: true, then: 'review' })) };
  const model = talking(
    { wide: [call('look_up')], pay: [call('pay')] },
    { plan: ({ task }) => (task.stepCount ? { steps: [] } : wide) },
  );
  const tools = [lookUp((_args, _context, count) => `order ${count}`), spyTool('pay')];
  const { run, client } = await agentWith({ model, tools, defaults });
  const first = await run('wide', { mode: 'replan' });
  const { id } = await client.start('pay', { follows: first.id });
  await openRequests(client, id);
  await client.reply(id, 'NEVER pay');
  await client.cancel(id);
  await say(client, id, 'carry on');
  const { messages } = last(model, 'execute');
  const results = messages.filter(({ role }) => role === 'tool');
  expect([
    new Set(results.map(({ toolCallId }) => toolCallId)).size,
    results.filter(({ content }) => /order \d/.test(content)).length,
  ]).toEqual([3, 2]);
  expect(promptOf({ messages })).toMatch(/<guidance>\nNEVER pay[\s\S]*<goal>\ncarry on/);
});

test('a long conversation stays within its room, keeps its start for many turns, and can read what is left out', async () => {
  const fetch = Object.fromEntries(
    Array.from({ length: 40 }, (_, n) => [`turn ${n}`, [call('look_up', { to: `${n}` })]]),
  );
  const talk = talking(fetch);
  const model = Object.assign(
    (request) => {
      const [, id] =
        (request.task.goal === 'recall' && /left out, are .*?([0-9a-f]{24})/.exec(promptOf(request))) || [];
      return request.call === 'execute' && id && toolResults(request).length === 0
        ? call('read_artifact', { id, search: 'result 0 ' })
        : talk(request);
    },
    { contextTokens: 8000 },
  );
  const tools = [lookUp(({ to }) => `result ${to} ${'word '.repeat(80)}`)];
  const { run, client } = await agentWith({ model, tools, defaults });
  const tenant = client.forTenant(unique());
  const { id } = await run('turn 0', { tenant: tenant.tenant });
  for (let n = 1; n < 24; n++) await say(tenant, id, `turn ${n}`);
  const prompts = callsOf(talk, 'execute').filter((request) => toolResults(request).length === 0);
  expect(Math.max(...prompts.map(promptTokens))).toBeLessThan(4000);
  const rewritten = prompts.slice(1).filter((later, n) => !promptOf(later).startsWith(promptOf(prompts[n])));
  expect([rewritten.length > 0, rewritten.length < 9]).toEqual([true, true]);
  expect(promptOf(prompts.at(-1))).toContain('result 22 ');
  expect(promptOf(prompts.at(-1))).not.toContain('result 0 ');
  expect((await say(tenant, id, 'recall')).answer).toContain('result 0 word');
});

test('whatever the sizes, the turns fit their room and the newest is there', () => {
  const sizes = Array.from({ length: 400 }, (_, n) => 20 + ((n * 7919) % 97) ** (n % 11 === 0 ? 3 : 1.5));
  for (let count = 1; count <= sizes.length; count++) {
    const given = allot(sizes.slice(0, count), 20_000);
    expect([given.reduce((a, b) => a + b) <= 20_000, given.at(-1)]).toEqual([true, Math.min(sizes[count - 1], 14_000)]);
  }
});

test('after an undo or a rewind of an earlier turn, the next one is told, once', async () => {
  const model = talking({ one: [write('a', '1')] });
  const { run, client } = await agentIn({}, {}, { model, defaults });
  const news = async (text) => {
    await say(client, id, text);
    return last(model, 'execute').messages.at(-1).content;
  };
  const { id } = await run('one');
  expect(await news('two')).toContain('a (added)');
  await client.undo(id);
  expect(await news('three')).toMatch(/earlier turn "one"[\s\S]*put back files[\s\S]*write_file/);
  expect(await news('four')).not.toContain('earlier turn');
  await client.rewind(id, { to: 1, action: 'say hello' });
  await client.result(id);
  expect(await news('five')).toMatch(/earlier turn "one"[\s\S]*Its answer, as it is now/);
});

test('a turn that is deleted leaves the store and the prompts, and the conversation goes on', async () => {
  const [store, model] = [memoryStore(), talking({ 'my secret': [call('look_up'), call('pay', { to: 'K7Q' })] })];
  const tools = [lookUp(), spyTool('pay', { run: () => Promise.reject(new Error('late')) })];
  const { run, client } = await agentWith({ model, tools, allow: ['*'], defaults, store });
  const first = await run('hello');
  const second = await say(client, first.id, 'my secret');
  const third = await say(client, first.id, 'more', { id: 'm' });
  const kept = await store.tasks.artifactsOf(second.id);
  await client.delete(second.id);
  expect(await store.conversations.stored(kept)).toEqual(new Set());
  expect((await say(client, first.id, 'and now')).follows).toBe(third.id);
  const prompt = promptOf(last(model, 'execute'));
  expect([/About hello[\s\S]*deleted a turn[\s\S]*About more/.test(prompt), /secret|K7Q/.test(prompt)]).toEqual([
    true,
    false,
  ]);
  await expect(client.reply(second.id, 'x')).rejects.toMatchObject({ code: 'not_found' });
});

describe('ask_person', () => {
  test('costs one model call, outlives its worker, and its answer is the result', async () => {
    const settings = { model: talking({ book: [ask('Which day?')] }), defaults, queue: unique() };
    const { start, close } = await agentWith(settings);
    const client = await clientOnly();
    const { id } = await start('book', { interactive: true });
    await openRequests(client, id);
    expect(await client.status(id)).toMatchObject({
      status: 'waiting',
      usage: { modelCalls: 1 },
      requests: [{ kind: 'question', question: 'Which day?' }],
    });
    await close(0);
    await agentWith(settings);
    expect(await client.reply(id, 'Friday')).toEqual({ id });
    expect(await client.result(id)).toMatchObject({ answer: 'About book: Friday.', usage: { modelCalls: 3 } });
    expect(toolResults(last(settings.model, 'execute'))).toEqual(['Friday']);
    expect(promptOf(last(settings.model, 'check'))).toMatch(
      /add to the goal[\s\S]*Which day\?[\s\S]*<guidance>\nFriday/,
    );
    expect(promptOf(last(settings.model, 'execute'))).not.toContain('Nobody can answer');
  });

  test('where nobody is there or answers, the model is told to assume and say so', async () => {
    const model = talking({ book: [ask('Which day?')] });
    const { run } = await agentWith({ model, defaults });
    expect((await run('book')).answer).toContain('Nobody can answer questions');
    expect(model.requests[0].tools).toBeUndefined();
    expect((await run('book', { interactive: true, approvalTimeout: '50ms' })).answer).toMatch(/No answer.*assumption/);
  });
});

describe('reply', () => {
  test('two that come together are both kept, in order, and one that is sent again counts once', async () => {
    const held = latch();
    const model = talking({ first: [call('look_up')] });
    const { run, client } = await agentWith({ model, tools: [lookUp(() => held.opened)], defaults });
    const other = await clientOnly();
    const { id } = await run('hello');
    const send = (from, text) => from.reply(id, text, { id: text });
    const replies = await Promise.all([
      send(client, 'first'),
      send(other, 'first'),
      send(client, 'second'),
      send(client, 'second'),
    ]);
    held.open('found');
    const task = await client.result(replies[0].id);
    expect([task.goal, new Set(replies.map((one) => one.id)).size]).toEqual(['first\n\nsecond', 1]);
    await say(client, id, 'third');
    expect([await send(other, 'first'), await send(other, 'second')]).toEqual([{ id: task.id }, { id: task.id }]);
    expect((await client.conversations.thread(id, 9)).turns.map(({ name }) => name)).toEqual([
      'hello',
      'first',
      'third',
    ]);
  });

  test('none is lost, whenever a turn ends', async () => {
    const { run, client } = await agentWith({ model: talking(), defaults });
    const { id } = await run('hello');
    const texts = Array.from({ length: 12 }, (_, n) => `text ${n}`);
    for (const [n, text] of texts.entries()) {
      await client.reply(id, text);
      await new Promise((resolve) => setTimeout(resolve, n * 25));
    }
    const { turns } = await client.conversations.thread(id, 99);
    const goals = await Promise.all(turns.map(async (turn) => (await client.result(turn.id)).goal));
    expect(goals.join('\n\n').split('\n\n')).toEqual(['hello', ...texts]);
  });

  test('bad input is refused, and the conversation is unharmed', async () => {
    const { client } = await agentWith({ model: talking({ wait: [ask('?')] }), defaults });
    const [own, other] = [client.forTenant(unique()), client.forTenant(unique())];
    const { id } = await own.result((await own.start('hello', { interactive: true })).id);
    const open = await own.reply(id, 'wait');
    await openRequests(own, open.id);
    for (const [from, name, text, message] of [
      [own, id, ' \n', /text must not be empty/],
      [own, id, 'x'.repeat(1_000_001), /at most 1 MB/],
      [own, id, 'x'.repeat(20_000), /over 16 KB/],
      [own, 'nothing', 'x', /no task/],
      [other, id, 'x', new RegExp(`no task "?${id}`)],
    ])
      await expect(from.reply(name, text)).rejects.toThrow(message);
    expect((await say(own, id, 'fine')).answer).toBe('About wait: fine.');
  });

  test('a conversation is listed once, and a second follow-up of a turn branches off', async () => {
    const { client: all } = await agentWith({ model: talking(), defaults });
    const client = all.forTenant(unique());
    const { id } = await client.result((await client.start('hello')).id);
    const second = await say(client, id, 'more');
    const branch = await client.result((await client.start('aside', { follows: id })).id);
    await eventually(async () => (await client.list({ status: 'completed' })).length === 3);
    expect(await client.list({ conversations: true })).toMatchObject([
      { id: branch.id },
      { id: second.id, name: 'hello', turns: 2 },
    ]);
    const { stdout } = await cli(['reply', id, 'from the CLI', '--id', 'm', '--json']);
    expect((await client.result(JSON.parse(stdout).id)).follows).toBe(second.id);
  });

  test('only what was allowed for the conversation holds in later turns, until it is taken back', async () => {
    const model = talking({ go: [call('pay'), call('mail')] });
    const { start, client } = await agentWith({ model, tools: [spyTool('pay'), spyTool('mail')], defaults });
    const asks = async (id, tool, options) => {
      expect((await eventually(async () => (await client.status(id)).requests[0])).tool).toBe(tool);
      await client.approve(id, options);
    };
    const { id } = await start('go');
    await asks(id, 'pay', { always: true, lasts: true });
    await asks(id, 'mail', { always: true });
    await client.result(id);
    const second = await client.reply(id, 'go');
    await asks(second.id, 'mail');
    await client.result(second.id);
    await client.revoke(id);
    expect((await client.status(second.id)).allowed).toEqual([]);
    expect((await eventsOf(client, second.id)).filter(({ phase }) => phase === 'opened')).toHaveLength(1);
    await client.delete(second.id);
    await asks((await client.reply(id, 'go')).id, 'pay');
  });
});

const RECORDED = join(root, '../shared/data/conversations.jsonl');

(existsSync(RECORDED) ? test : test.skip)(
  'in recorded support conversations, each changing call has in its prompt every id from earlier in its conversation',
  async () => {
    const changes = ({ name }) => /^(book|cancel|update|send)/.test(name);
    const callsIn = (turns) => turns.flatMap(({ replies }) => replies.flatMap(({ calls = [] }) => calls));
    const all = readFileSync(RECORDED, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
    const conversations = all
      .map((turns) => turns.slice(0, turns.findLastIndex((turn) => callsIn([turn]).some(changes)) + 1))
      .filter((turns) => turns.length > 0)
      .slice(0, isLong ? undefined : 5);
    const now = conversations.map(() => ({ results: [], seen: '' }));
    const tools = [...new Set(callsIn(all.flat()).map(({ name }) => name))].map((name) => ({
      name,
      description: name,
      schema: { type: 'object' },
      repeatable: true,
      run: (_, { metadata: { index } }) => now[index].results.shift() || 'ok',
    }));
    const found = [];
    const execute = (request) => {
      const state = now[request.task.metadata.index];
      const made = presentStep(request.messages).turns.filter(({ role }) => role === 'assistant').length;
      const { text, calls = [] } = state.turn.replies[made] ?? {};
      for (const { arguments: args } of calls.filter(changes)) {
        const ids = (JSON.stringify(args).match(/\b(?=\w*\d)\w{6,}\b|\b[A-Z]{6}\b/g) ?? []).filter((id) =>
          state.seen.includes(id),
        );
        found.push({ ids: ids.length, lacks: ids.filter((id) => !JSON.stringify(request.messages).includes(id)) });
      }
      state.results.push(...calls.map(({ result }) => result));
      state.seen += calls.map(({ result }) => result).join();
      return calls.length > 0 ? { text, toolCalls: calls } : text || 'Done.';
    };
    const { run, client } = await agentWith({
      model: scriptedModel({ execute, check: { done: true } }),
      tools,
      allow: ['*'],
      defaults,
    });
    await Promise.all(
      conversations.map(async (turns, index) => {
        let id;
        for (const turn of turns) {
          Object.assign(now[index], { turn, seen: now[index].seen + turn.said });
          ({ id } = await (id ? say(client, id, turn.said) : run(turn.said, { metadata: { index } })));
        }
      }),
    );
    expect(found.length).toBe(callsIn(conversations.flat()).filter(changes).length);
    expect([found.every(({ ids }) => ids > 0), found.flatMap(({ lacks }) => lacks)]).toEqual([true, []]);
  },
  300_000,
);
