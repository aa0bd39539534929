import { execFileSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inflateSync } from 'node:zlib';
import { DatabaseSync } from '@photostructure/sqlite';
import { RawValue } from '@temporalio/common';
import { z } from 'zod';
import { createApp, fakeModel, memoryStore, waitTools } from '../src/index.js';
import { EmbeddedServer } from '../src/temporal/embedded.js';
import { endpoint, inTerminal } from './support/cli.js';
import { wireCall } from './support/endpoint.js';
import {
  afterTest,
  agentWith,
  call,
  callsOf,
  clientOnly,
  env,
  eventsOf,
  eventually,
  eventWhere,
  folder,
  latch,
  openRequests,
  plainReset,
  plan,
  promptOf,
  rawClient,
  spyTool,
  stepper,
  together,
  toolResults,
  unique,
  workflowTasks,
} from './support/harness.js';
import { api } from './support/http.js';
import { acting, agentIn, command } from './support/workspace.js';

const pay = (to) => call('pay', { to });
const lastPrompt = (model, kind) => promptOf(callsOf(model, kind).at(-1));
const served = (options) => api('http://localhost', createApp(options).request);
const outcome = (promise) =>
  promise.then(
    () => 'done',
    ({ code, message }) => `${code}: ${message}`,
  );
const waitFor = (name, timeout) => call('wait_for_event', { name, timeout });

/** Each reply costs a dollar, if it is of one of these kinds. */
const atADollar = (model, kinds = ['execute']) =>
  Object.assign(
    async (request) => {
      const reply = await model(request);
      const usage = { inputTokens: kinds.includes(request.call) ? 1000 : 0, outputTokens: 0 };
      return { ...(typeof reply === 'string' ? { text: reply } : reply), usage };
    },
    { label: 'dear' },
  );
const prices = { dear: { input: 1000, output: 0 } };

describe('nothing happens unapproved', () => {
  test('"always allow" covers no fork, and can be taken back, also across a rewind', async () => {
    const tool = spyTool('pay', { repeatable: true });
    const model = acting({ one: [pay('a')], two: [pay('b'), waitFor('go'), pay('c')], other: [pay('d')] });
    const { start, client } = await agentWith({ model, tools: [tool, ...waitTools()], queue: unique() });
    const { id } = await start('one two');
    const [first] = await openRequests(client, id);
    await client.approve(id, { always: true });
    await eventWhere(client, id, ({ kind }) => kind === 'wait');
    const fork = await client.fork(id, { to: 2, action: 'other' });
    expect(await openRequests(client, fork.id)).toMatchObject([{ kind: 'tool', args: { to: 'd' } }]);

    expect((await client.status(id)).allowed).toEqual(['pay']);
    await expect(client.revoke(id, { allowed: 'refund' })).rejects.toThrow(/which has: pay/);
    await client.revoke(id, { allowed: 'pay' });
    await client.send(id, 'go');
    const [asked] = await openRequests(client, id, 1, [first.id]);
    await client.rewind(id, { to: 2, action: 'other' });
    const [again] = await openRequests(client, id, 1, [first.id, asked.id]);
    expect([asked.args.to, again.kind, tool.calls.map(({ args }) => args.to)]).toEqual(['c', 'tool', ['a', 'b']]);
  });

  test("a request can only tighten the host's settings", async () => {
    const defaults = { hitl: true, maxTokens: 1e6, deadline: '1h', instructions: 'Be kind.', metadata: { shop: 'a' } };
    const { client } = await agentWith({ model: stepper(1), defaults });
    const { post } = served({ client });
    for (const looser of [{ hitl: false }, { maxTokens: 1e9 }, { deadline: '2h' }, { metadata: { shop: 'b' } }])
      expect(await post('/run', { goal: 'x', ...looser })).toMatchObject({
        status: 400,
        body: { error: expect.stringContaining('only tighten') },
      });
    const { body } = await post('/run', { goal: 'x', maxTokens: 9e5, instructions: 'Be brief.' });
    expect(body.config).toMatchObject({ hitl: true, maxTokens: 9e5, instructions: 'Be kind.\n\nBe brief.' });
    await openRequests(client, body.id);
    for (const [verb, more] of [
      ['resume', {}],
      ['rewind', { to: 1 }],
      ['fork', { to: 1 }],
    ])
      expect((await post(`/${body.id}/${verb}`, { ...more, maxTokens: 1e9 })).body.error).toMatch(
        /^maxTokens must be at most/,
      );
  });

  test('a deny rule sees past options, and understands `:*`', async () => {
    const lines = [
      'git -C sub push',
      'git -c a.b=c --git-dir "my dir" push -f',
      'npm publish',
      'npm publish --dry-run',
      'git -C . status',
    ];
    const deny = ['run_command(git push*)', 'run_command(npm publish:*)'];
    const { toolCalls } = await (await agentIn({}, { go: lines.map(command) }, { deny })).run('go');
    expect(toolCalls.map(({ result }) => result.includes('has a rule against'))).toEqual([
      true,
      true,
      true,
      true,
      false,
    ]);
  });

  test('keys that were typed before a prompt opened do not answer it', async () => {
    const typed = latch();
    const { env: model } = await endpoint(async ({ call: kind, body }) => {
      if (kind !== 'execute') return { done: true };
      await typed.opened;
      return body.messages.at(-1).role === 'tool' ? 'over' : wireCall('run_command', { command: 'touch made' });
    });
    const [dir, id] = [folder(), unique()];
    const terminal = inTerminal(['run', 'x', '--mode', 'direct', '--workspace', dir, '--id', id], { env: model });
    await terminal.says(/Step 1/);
    terminal.child.stdin.write('\x1b[A\r\rhalf');
    await terminal.says(/half/);
    typed.open();
    await terminal.says(/Waiting for a person/);
    terminal.child.stdin.write('\x15\r');
    await terminal.says(/Make this call\?/);
    const client = await clientOnly();
    await client.skip(id);
    await terminal.exited;
    expect([readdirSync(dir), (await client.status(id)).allowed]).toEqual([[], []]);
  });
});

describe('a budget', () => {
  const wide = plan(...Array.from({ length: 16 }, (_, n) => ({ action: `part ${n}`, parallel: true })));

  test.each([
    ['maxCost', 2],
    ['maxTokens', 2000],
  ])('of %s is passed by one call at most, however many steps run together', async (limit, value) => {
    const model = stepper(16, { plan: wide });
    const task = await (await agentWith({ model: atADollar(model), prices })).run('x', { [limit]: value });
    expect([task.reason, callsOf(model, 'execute').length, task.spent]).toEqual(['budget', 2, 2]);
  });

  test('that is far off holds no call back', async () => {
    const all = latch();
    const model = stepper(16, {
      plan: wide,
      execute: () => (callsOf(model, 'execute').length === 16 && all.open('ok')) || all.opened,
    });
    expect((await (await agentWith({ model: atADollar(model), prices })).run('x', { maxCost: 500 })).status).toBe(
      'completed',
    );
  });

  test('holds across plain Resets inside a step', async () => {
    const model = stepper(1, { execute: (request) => call('look', { to: `${toolResults(request).length}` }) });
    const tools = [spyTool('look', { effect: 'read' })];
    const { run, client } = await agentWith({ model: atADollar(model), prices, tools, queue: unique() });
    const { id } = await run('x', { maxCost: 9, mode: 'direct' });
    const raw = await rawClient();
    for (let resets = 0; resets < 3; resets++) {
      await plainReset(raw, id, undefined, (await workflowTasks(raw.workflow.getHandle(id)))[4]);
      const { spent, reason } = await client.result(id);
      expect([reason, spent]).toEqual(['budget', callsOf(model, 'execute').length]);
    }
    expect(callsOf(model, 'execute').length).toBeLessThanOrEqual(10);
  });
});

describe('outside events', () => {
  const waiting = (actions) => agentWith({ model: acting(actions), tools: waitTools(), queue: unique() });

  test('that are sent during rewinds, or are large, all come to the new branch', async () => {
    const { start, client } = await waiting({ go: [waitFor('big'), waitFor('never')] });
    const { id } = await start('go');
    await eventWhere(client, id, ({ kind }) => kind === 'wait');
    const text = (n) => `${n} `.padEnd(15_000, 'x');
    for (let n = 0; n < 20; n++) await client.send(id, 'big', text(n), { id: `big ${n}` });
    const [acknowledged, statuses] = [[], new Set()];
    let isOver = false;
    const sending = async (name) => {
      for (let n = 0; !isOver && n < 25; n++) {
        acknowledged.push(await client.send(id, 'small', n, { id: `${name} ${n}` }).then(() => `${name} ${n}`));
        statuses.add((await client.status(id)).status);
      }
    };
    const senders = ['a', 'b', 'c'].map(sending);
    for (let rewinds = 0; rewinds < 3; rewinds++) await client.rewind(id, { to: 1 });
    isOver = true;
    await Promise.all(senders);
    const wanted = [...acknowledged, ...Array.from({ length: 20 }, (_, n) => `big ${n}`)].sort();
    const ids = async () => (await eventsOf(client, id)).flatMap(({ event }) => event?.id ?? []).sort();
    await eventually(async () => (await ids()).length >= wanted.length);
    expect([await ids(), statuses.has('cancelled')]).toEqual([wanted, false]);
    const { artifact } = await eventWhere(client, id, ({ kind }) => kind === 'tool');
    expect(await client.artifact(artifact)).toBe(JSON.stringify(text(0)));
  });

  test('that a plain Reset delivers again are marked as old, and new ones are not', async () => {
    const { start, client } = await waiting({ go: [waitFor('built'), waitFor('built')] });
    const { id } = await start('go');
    await eventWhere(client, id, ({ kind }) => kind === 'wait');
    await client.send(id, 'built', 1);
    const raw = await rawClient();
    await plainReset(raw, id, undefined, (await workflowTasks(raw.workflow.getHandle(id)))[1]);
    await client.send(id, 'built', 2);
    const { toolCalls } = await client.result(id);
    expect(toolCalls.map(({ result }) => result.includes('It is OLD'))).toEqual([true, false]);
  });

  test('and decisions count by when the server got them, with no worker too', async () => {
    const options = {
      model: acting({ wait: [waitFor('done', '3s')], pay: [pay('a')] }),
      tools: [spyTool('pay'), ...waitTools()],
      queue: unique(),
    };
    const agent = await agentWith(options);
    const [client, raw] = [await clientOnly(options), await rawClient()];
    const [waits, pays] = await Promise.all([agent.start('wait'), agent.start('pay', { approvalTimeout: '4s' })]);
    const [{ wait }, [request]] = await Promise.all([
      eventWhere(client, waits.id, ({ kind }) => kind === 'wait'),
      openRequests(client, pays.id),
    ]);
    await agent.close(0);
    await raw.workflow.getHandle(pays.id).signal('approve', request.id);
    await sleep(Math.max(Date.parse(wait.until), Date.parse(request.expiresAt)) - Date.now() + 100);
    await raw.workflow.getHandle(waits.id).signal('event', { name: 'done', sentAt: wait.since });
    await agentWith(options);
    expect((await client.result(waits.id)).toolCalls[0].result).toContain('did not come in time');
    expect((await client.result(pays.id)).toolCalls[0].outcome).toBe('ok');
  });
});

describe('a delete', () => {
  /** A store whose next call of this method waits, once it has said so. */
  function slowAt(store, part, method) {
    const [reached, goOn] = [latch(), latch()];
    const slow = async (...args) => reached.open() ?? goOn.opened.then(() => store[part][method](...args));
    return {
      store: { ...store, [part]: { ...store[part], [method]: slow } },
      reached: reached.opened,
      goOn: goOn.open,
    };
  }

  test('of its source refuses a fork whose store is slow', async () => {
    const [store, tool] = [memoryStore(), spyTool('pay')];
    const { run, client } = await agentWith({
      model: acting({ go: [pay('a')] }),
      tools: [tool],
      allow: ['*'],
      store,
      queue: unique(),
    });
    const { id } = await run('go');
    const slow = slowAt(store, 'tasks', 'register');
    const forking = outcome((await clientOnly({ store: slow.store })).fork(id, { to: 1, id: `${id}-fork` }));
    await slow.reached;
    await client.delete(id);
    slow.goOn();
    expect([await forking, tool.calls.length]).toEqual([expect.stringMatching(/^not_found/), 1]);
    expect([await store.tasks.find({ taskId: id }), await store.tasks.find({ taskId: `${id}-fork` })]).toEqual([
      [],
      [],
    ]);
  });

  test('that meets a resume does all or nothing', async () => {
    const { run, client } = await agentWith({ model: stepper(2), queue: unique() });
    const [early, late] = await Promise.all([run('x', { maxSteps: 1 }), run('x', { maxSteps: 1, hitl: false })]);
    const deletion = await client.planDeletion(early.id);
    await client.resume(early.id, { maxSteps: 5 });
    await client.pause(early.id).catch(() => undefined);
    const results = await Promise.all([
      outcome(deletion.carryOut()),
      outcome(client.delete(late.id)),
      outcome(client.resume(late.id, { maxSteps: 5 })),
    ]);
    for (const [id, result] of [
      [early.id, results[0]],
      [late.id, results[1]],
    ]) {
      const first = await eventsOf(client, id).then(
        ([{ seq }]) => seq,
        ({ code }) => code,
      );
      expect([result.split(':')[0], first]).toEqual(result === 'done' ? ['done', 'not_found'] : ['conflict', 1]);
    }
    expect(results[2]).toMatch(/^(done|conflict|not_found)/);
  });
});

describe('what the check is told', () => {
  test('has who changed a call and from what, and so has the planner, however long ago', async () => {
    const looks = together(...Array.from({ length: 25 }, (_, n) => call('look', { to: `${n}` })));
    const model = acting({ one: [pay('500'), looks], two: [] });
    const onRequest = () => ({ decision: 'edit', args: { to: '50' }, by: 'kim' });
    await (await agentWith({ model, tools: [spyTool('pay'), spyTool('look', { effect: 'read' })], onRequest })).run(
      'one two',
    );
    for (const kind of ['plan', 'check'])
      expect(lastPrompt(model, kind)).toMatch(
        /do not make up the difference:\n.*\n.*pay \{"to":"50"\}.*\(kim\) changed .*from \{"to":"500"\}/,
      );
  });

  test("has each tool's totals, with the calls that a turn had too many", async () => {
    const sends = (from, count) => together(...Array.from({ length: count }, (_, n) => pay(`${from + n}`)));
    const turns = { 0: sends(0, 40), 40: sends(32, 32), 72: sends(64, 32), 104: sends(96, 9) };
    const model = stepper(1, { execute: (request) => turns[toolResults(request).length] ?? 'all were sent' });
    await (await agentWith({ model, tools: [spyTool('pay')], allow: ['*'] })).run('x');
    expect(toolResults(callsOf(model, 'execute')[1]).at(-1)).toContain('a turn can have at most 32 calls');
    expect(lastPrompt(model, 'check')).toContain('- pay: 105 ok, 8 not run');
  });

  test('has how little of a result the executor saw', async () => {
    const files = { big: 'a line of the file\n'.repeat(6000), small: 'all of it' };
    const reads = Object.keys(files).map((path) => call('read_file', { path }));
    const { run, model } = await agentIn(files, { go: reads }, { contextTokens: 20_000 });
    await run('go');
    expect(lastPrompt(model, 'check').match(/^.*it was shown.*/gm)).toEqual([
      '- step 1: read_file {"path":"big"}: it was shown 7% of the result',
    ]);
  });
});

describe('what is refused', () => {
  const schema = {
    type: 'object',
    properties: { to: { type: 'string', format: 'email' }, on: { type: 'string', format: 'date' } },
  };

  test("a value that breaks its format, in a tool's arguments and in an output", async () => {
    const tool = spyTool('pay', { schema });
    const calls = [{ to: 'ask Bob' }, { on: '2026-02-31' }, { to: 'bob@example.com', on: '2026-02-28' }];
    const model = acting(
      { go: calls.map((args) => call('pay', args)) },
      { final: calls.map((value) => JSON.stringify(value)) },
    );
    const task = await (await agentWith({ model, tools: [tool], allow: ['*'] })).run('go', { outputSchema: schema });
    expect([tool.calls.map(({ args }) => args), task.output]).toEqual([[calls[2]], calls[2]]);
  });

  test('a bare signal with a number that would be rounded, or a key given twice', async () => {
    const tool = spyTool('pay', { schema: z.object({ to: z.number() }) });
    const { start, client } = await agentWith({ model: acting({ go: [pay(1)] }), tools: [tool] });
    const { id } = await start('go');
    const [request] = await openRequests(client, id);
    const handle = (await rawClient()).workflow.getHandle(id);
    const send = (name, json) =>
      handle.signal(
        name,
        RawValue.fromPayload({ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(json) }),
      );
    await send('edit', `{"id": "${request.id}", "args": {"to": 9007199254740993}}`);
    await send('edit', `{"id": "${request.id}", "args": {"to": 5, "t\\u006f": 500}}`);
    await send('event', '{"name": "paid", "data": 9007199254740993}');
    const twice = await createApp({ client }).request('http://localhost/api/agent-tasks/confirm', {
      method: 'POST',
      body: `{"taskId": "${id}", "requestId": "${request.id}", "decision": "edit", "args": {"to": 5, "to": 500}}`,
    });
    await client.skip(id);
    const refusals = (await eventsOf(client, id)).flatMap(({ why }) => why ?? []);
    expect(refusals).toEqual([/would be rounded/, /twice/, /would be rounded/].map(expect.stringMatching));
    expect([twice.status, tool.calls]).toEqual([400, []]);
  });

  test('data that is nested too deep, and a name that is too long', async () => {
    const { start, client } = await agentWith({ model: stepper(1) });
    const json = `${'{"a":'.repeat(10_000)}1${'}'.repeat(10_000)}`;
    const deep = JSON.parse(json);
    const { id } = await start('x', { hitl: true });
    await openRequests(client, id);
    for (const attempt of [
      start('x', { metadata: deep }),
      start('x', { outputSchema: deep }),
      client.send(id, 'a', deep),
      client.edit(id, { args: deep }),
    ])
      expect(await outcome(attempt)).toMatch(/^invalid: .*at most 100 levels deep/);
    const response = await createApp({ client }).request('http://localhost/api/agent-tasks/run', {
      method: 'POST',
      body: `{"goal": "x", "metadata": ${json}}`,
    });
    expect([response.status, await outcome(client.approve(id, { by: 'x'.repeat(5e6) }))]).toEqual([
      400,
      'invalid: by must be at most 200 characters',
    ]);
  });
});

test('a large result that comes during an outage of the store is kept whole', async () => {
  const store = memoryStore();
  let failures = 0;
  const keep = (...args) => (failures-- > 0 ? Promise.reject(new Error('down')) : store.tasks.keep(...args));
  const text = 'x'.repeat(50_000);
  const run = () => {
    failures = 3;
    return text;
  };
  const tools = [spyTool('look', { effect: 'read', run })];
  const agent = await agentWith({
    model: acting({ go: [call('look')] }),
    tools,
    store: { ...store, tasks: { ...store.tasks, keep } },
  });
  expect(await agent.client.artifact((await agent.run('go')).toolCalls[0].artifact)).toBe(text);
});

test('a status says so when a call keeps being started again', async () => {
  const store = memoryStore();
  const effects = { ...store.effects, get: () => Promise.reject(new Error('the store is down')) };
  const agent = await agentWith({
    model: acting({ go: [pay('a')] }),
    tools: [spyTool('pay')],
    allow: ['*'],
    store: { ...store, effects },
  });
  const { status } = await agent.start('go');
  expect(await eventually(async () => (await status()).warnings[0])).toMatch(
    /"callTool" is at try \d+.*the store is down/,
  );
});

test("a task from a bare input is resumed and forked with its own settings, and not with the client's", async () => {
  const queue = unique();
  await agentWith({ model: stepper(2), queue });
  const client = await clientOnly({ queue, defaults: { maxRetries: 9, mode: 'fixed' } });
  const id = unique();
  await (await rawClient()).workflow.start('taskWorkflow', {
    workflowId: id,
    taskQueue: queue,
    args: [{ goal: 'x', maxSteps: 1, maxRetries: 0 }],
  });
  const { config } = await client.result(id);
  const fork = await client.fork(id, { to: 1 });
  await client.resume(id, { maxSteps: 3 });
  expect([(await client.result(fork.id)).config, (await client.result(id)).config]).toEqual([
    config,
    { ...config, maxSteps: 3 },
  ]);
});

test('the worker that `resume` starts for a task ends with it, and leaves the providers of tools open', async () => {
  const first = await agentWith({ model: stepper(2) });
  const { id } = await first.run('x', { maxSteps: 1 });
  await first.close(0);
  const provider = { closed: 0, list: async () => [], close: async () => void provider.closed++ };
  const { resume, client } = await agentWith({ model: stepper(2), tools: [provider] });
  expect((await resume(id, { maxSteps: 5 })).status).toBe('completed');
  expect([await client.isAttended(id), provider.closed]).toEqual([false, 0]);
});

test('a schedule makes up for one missed tick at most', async () => {
  const client = await clientOnly({ queue: unique() });
  const { id } = await client.addSchedule('x', { cron: '0 9,10 * * *', overlap: 'allow' });
  afterTest(() => client.removeSchedule(id));
  const handle = (await rawClient()).schedule.getHandle(`task-agent:${id}`);
  await eventually(async () => (await handle.describe()).policies.catchupWindow === 3_599_000);
  expect((await handle.describe()).policies.overlap).toBe('ALLOW_ALL');
});

describe("other people's data", () => {
  test("a tenant can neither learn of nor block another's task or schedule", async () => {
    const { client } = await agentWith({ model: stepper(1), queue: unique() });
    const [a, b, id] = [unique(), unique(), unique()];
    const as = (tenant) => served({ client, tenant: () => tenant });
    const started = [];
    for (const tenant of [a, b])
      started.push(await as(tenant).post('/run', { id, goal: `goal of ${tenant}`, wait: true }));
    expect(started).toMatchObject([a, b].map((tenant) => ({ status: 200, body: { id, tenant, status: 'completed' } })));
    expect((await as(b).post('/run', { id, goal: 'another' })).status).toBe(409);
    await client.forTenant(a).start('x', { id: `${id}-2` });
    expect((await as(b).post(`/${id}/fork`, { to: 1, id: `${id}-2` })).body.id).toBe(`${id}-2`);
    const mine = client.forTenant(b);
    await mine.result(`${id}-2`);
    const seen = JSON.stringify([
      await eventsOf(mine, `${id}-2`),
      await mine.history(id),
      (await as(b).get(`/${id}/memory`)).body,
      await eventually(async () => (await mine.list()).at(1)),
    ]);
    expect(await mine.list({ search: 't.' })).toEqual([]);
    expect([seen.includes(`"${id}"`), /t\.[0-9a-f]{12}:|goal of a/.test(seen), seen.includes(a)]).toEqual([
      true,
      false,
      false,
    ]);

    const next = `${id}-2031-01-01T09:00:00Z`;
    expect((await mine.start('x', { id: next })).id).toBe(next);
    expect(await outcome(client.status(next))).toMatch(/^not_found/);
    for (const tenant of [a, b])
      expect((await client.forTenant(tenant).addSchedule('x', { id, cron: '0 9 1 1 *' })).id).toBe(id);
    for (const tenant of [b, a]) await client.forTenant(tenant).removeSchedule(id);
    expect([(await mine.delete(id)).tasks, (await client.status(id)).tenant]).toEqual([[id], a]);
  });

  test("in a home that all can enter, only the owner reads the files, and a deleted tenant's text is in none", async () => {
    const home = folder();
    chmodSync(home, 0o755);
    const own = { ...env, TASK_AGENT_HOME: home };
    afterTest(() => new EmbeddedServer(own).stop());
    const actions = { secretword: [command('echo secretword > made; rm made2')], other: [command('touch b')] };
    const files = { upload: 'secretword in a file', made2: 'x' };
    const { run, client, dir } = await agentIn(files, actions, {
      env: own,
      queue: unique(),
      onRequest: () => ({ decision: 'skip' }),
    });
    const { id } = await run('secretword', {
      tenant: 'gone',
      session: 's',
      memory: true,
      instructions: 'secretword '.repeat(3000),
    });
    await client.rewind(id, { to: 1 });
    await client.result(id);
    await client.addSchedule('secretword', { tenant: 'gone', cron: '0 9 1 1 *' });
    for (const name of ['upload', 'made']) rmSync(join(dir, name));
    await run('other', { tenant: 'stays' });
    await eventually(async () => (await client.listSchedules()).length > 0);
    const paths = () => readdirSync(home, { recursive: true }).filter((name) => statSync(join(home, name)).isFile());
    // Another process reads the databases, since closing a file here would drop this one's locks on it.
    const bytesOf = (name) =>
      name.includes('objects')
        ? inflateSync(readFileSync(join(home, name)))
        : execFileSync('cat', [join(home, name)], { maxBuffer: 1e9 });
    const holders = () => paths().filter((name) => bytesOf(name).includes('secretword'));
    expect(holders()).toEqual(
      expect.arrayContaining([/^store/, /^temporal/, /^checkpoints/].map(expect.stringMatching)),
    );
    await client.delete({ tenant: 'gone' });
    expect(holders()).toEqual([]);
    expect(paths().filter((name) => !name.includes('/') && statSync(join(home, name)).mode & 0o077)).toEqual([]);
  });

  test('the Web UI is where no web page can guess, and the link leads to it', async () => {
    const { run, client } = await agentWith({ model: fakeModel() });
    const link = new URL(client.link((await run('x')).id));
    const reached = (host) =>
      new Promise((resolve) => {
        const socket = connect(Number(link.port), host, () => resolve(socket.end() && true)).on('error', () =>
          resolve(false),
        );
      });
    expect([link.hostname.startsWith('127.'), await reached(link.hostname), await reached('127.0.0.1')]).toEqual([
      true,
      true,
      false,
    ]);
  });

  test("the store's SQLite has no race in resetting its log", () => {
    const { version } = new DatabaseSync(':memory:').prepare('SELECT sqlite_version() AS version').get();
    expect(version.localeCompare('3.51.3', 'en', { numeric: true })).toBeGreaterThanOrEqual(0);
  });
});
