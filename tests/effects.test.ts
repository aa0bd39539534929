import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { claim } from '../src/effects/claim.js';
import { createWorker, memoryStore, ToolInterrupted, ToolResult, workspaceTools } from '../src/index.js';
import { cli, endpoint } from './support/cli.js';
import { stepReply } from './support/endpoint.js';
import {
  afterTest,
  agentWith,
  call,
  callingOnce,
  callsOf,
  clientOnly,
  env,
  eventsOf,
  eventually,
  folder,
  latch,
  openRequests,
  promptOf,
  rawClient,
  spyTool,
  stepper,
  toolResults,
  unique,
  untilAborted,
} from './support/harness.js';

const paying = (args = { to: 'ann' }) => stepper(1, { execute: callingOnce(call('refund', args)) });
const skipping = (asked) => (request) => asked.push(request) && { decision: 'skip' };
const interrupt = () => Promise.reject(new ToolInterrupted('The line went dead.'));

test('after a "no" to a repeat, the same call asks again, however the model spells it', async () => {
  const refund = spyTool('refund', { run: interrupt });
  const spellings = [{ to: 'ann' }, { to: 'ann' }, { to: 'ann', note: 'dropped by the schema' }];
  const execute = (request) =>
    toolResults(request).length < 3 ? call('refund', spellings[toolResults(request).length]) : 'no';
  const asked = [];
  const { run } = await agentWith({
    model: stepper(1, { execute }),
    tools: [refund],
    allow: ['*'],
    onRequest: skipping(asked),
  });
  const task = await run('goal');
  expect([refund.calls.length, asked.map(({ kind }) => kind)]).toEqual([1, ['repeat', 'repeat', 'repeat']]);
  expect(task.toolCalls.map(({ outcome }) => outcome)).toEqual(['unknown', 'unknown', 'unknown']);
});

describe('when a worker dies in a `once` call', () => {
  async function died() {
    const [queue, store, started] = [unique(), memoryStore(), latch()];
    const refund = spyTool('refund', { run: (_, { signal }) => started.open() ?? untilAborted(signal) });
    const model = paying();
    const worker = async (options) => {
      const made = await createWorker({ env, queue, store, model, tools: [refund], allow: ['*'], ...options });
      afterTest(() => made.close(0));
      return made;
    };
    const first = await worker();
    const client = await clientOnly({ queue, store });
    const { id } = await client.start('goal', { toolHeartbeat: 3 });
    await started.opened;
    await first.close(0);
    return { client, id, refund, worker, model };
  }

  test('a worker with an empty store makes no call, and status says why; the right store goes on', async () => {
    const { client, id, refund, worker } = await died();
    const stranger = await worker({ store: memoryStore() });
    expect(await eventually(async () => (await client.status(id)).warnings[0])).toMatch(/another store/);
    await stranger.close(0);
    await worker();
    expect(await openRequests(client, id)).toMatchObject([
      { kind: 'repeat', summary: expect.stringMatching(/interrupted/) },
    ]);
    expect(refund.calls).toHaveLength(1);
  });

  test('its outcome stays unknown, also when the tool has been renamed', async () => {
    const { client, id, worker, model } = await died();
    await worker({ tools: [spyTool('pay_back')] });
    await openRequests(client, id);
    await client.skip(id);
    expect((await client.result(id)).toolCalls).toMatchObject([{ outcome: 'unknown' }]);
    expect(toolResults(callsOf(model, 'execute').at(-1))[0]).toMatch(/outcome is unknown/);
  });
});

test('a call that reports back late settles the question about repeating it', async () => {
  const late = latch();
  const refund = spyTool('refund', { timeoutMs: 100, run: () => late.opened });
  const { client, start } = await agentWith({ model: paying(), tools: [refund], allow: ['*'] });
  const { id, result } = await start('goal');
  await openRequests(client, id);
  late.open('refunded at last');
  expect((await result()).toolCalls).toMatchObject([{ outcome: 'ok', result: 'refunded at last' }]);
  expect(refund.calls).toHaveLength(1);
});

test('a late result is recorded also when the goal has changed meanwhile', async () => {
  const late = latch();
  const refund = spyTool('refund', { timeoutMs: 100, run: () => late.opened });
  const { client, start } = await agentWith({ model: paying(), tools: [refund], allow: ['*'] });
  const { id, result } = await start('goal');
  await openRequests(client, id);
  await client.steer(id, 'Be brief.');
  late.open('refunded at last');
  expect((await result()).toolCalls).toMatchObject([{ outcome: 'ok', result: 'refunded at last' }]);
});

test('a repeat that is edited into another earlier call shows that call first', async () => {
  const refund = spyTool('refund');
  const model = stepper(1, { execute: callingOnce(call('refund', { to: 'ann' }), call('refund', { to: 'bob' })) });
  const { client, run } = await agentWith({ model, tools: [refund], allow: ['*'] });
  const { id } = await run('goal');
  await client.rewind(id, { to: 1 });
  const [first] = await openRequests(client, id);
  await client.edit(id, { args: { to: 'bob' } });
  expect(await openRequests(client, id, 1, [first.id])).toMatchObject([
    { kind: 'repeat', earlier: { args: { to: 'bob' } } },
  ]);
  expect(refund.calls).toHaveLength(2);
});

test('"always" does not overtake an edit that came before it', async () => {
  const refund = spyTool('refund');
  const model = stepper(1, { execute: callingOnce(call('refund', { to: 'ann' }), call('refund', { to: 'bob' })) });
  const options = { model, tools: [refund], queue: unique() };
  const first = await agentWith(options);
  const { id } = await first.start('goal');
  const [one, two] = await openRequests(first.client, id, 2);
  await first.close(0);
  const handle = (await rawClient()).workflow.getHandle(id);
  await handle.signal('edit', { id: one.id, args: { to: 'cy' } });
  await handle.signal('approve', { id: two.id, always: true });
  await (await agentWith(options)).client.result(id);
  expect(refund.calls.map(({ args }) => args.to)).toEqual(['cy', 'bob']);
});

test('of two forks from before a payment, the second asks, and so does their source', async () => {
  const refund = spyTool('refund');
  const { client, start } = await agentWith({ model: paying(), tools: [refund], allow: ['*'] });
  const { id } = await start('goal', { hitl: true });
  const go = async (task) => (await openRequests(client, task)) && client.approve(task);
  await openRequests(client, id);
  const [first, second] = [await client.fork(id, { to: 1 }), await client.fork(id, { to: 1 })];
  await go(first.id);
  await client.result(first.id);
  for (const task of [second.id, id]) {
    const { request } = await go(task);
    expect(await openRequests(client, task, 1, [request])).toMatchObject([
      { kind: 'repeat', earlier: { made: `by task ${first.id}` } },
    ]);
  }
  expect(refund.calls).toHaveLength(1);
});

test("a new task with an expired task's id knows nothing of that task's calls", async () => {
  const refund = spyTool('refund', { run: (_args, _context, count) => `refund ${count}` });
  const { client, run } = await agentWith({ model: paying(), tools: [refund], allow: ['*'] });
  const { id } = await run('goal');
  const { workflowService } = await rawClient();
  await workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId: id } });
  await eventually(
    () =>
      client.status(id).then(
        () => false,
        ({ code }) => code === 'not_found',
      ),
    80_000,
  );
  expect((await run('goal', { id })).toolCalls).toMatchObject([{ result: 'refund 2' }]);
  expect(await client.history(id)).toMatchObject({ steps: [{ cannotUndoCount: 1 }], abandonedEffects: [] });
  expect(refund.calls[1].key).not.toBe(refund.calls[0].key);
}, 120_000);

test.each([
  [undefined, [{ step: 2, tool: 'executor', args: { action: 'action 2' } }]],
  ['read', []],
])('going back past an executor whose effect is %s lists what it may have changed', async (effect, listed) => {
  const executor = Object.assign(async () => ({ answer: 'done' }), { effect });
  const { client, run } = await agentWith({ model: stepper(2), executor });
  const { id } = await run('goal');
  expect((await client.rewind(id, { to: 2 })).cannotUndo).toMatchObject(listed);
  await client.result(id);
  expect((await client.history(id)).abandonedEffects).toMatchObject(listed);
});

test('a result from an abandoned branch is marked as old, and after an edit it is no pass', async () => {
  const root = folder({ 'a.txt': 'one' });
  const execute = (request) =>
    request.task.step.action === 'break it'
      ? callingOnce(
          call('write_file', { path: 'a.txt', content: 'two' }),
          call('run_command', { command: 'grep one a.txt' }),
        )(request)
      : callingOnce(call('run_command', { command: 'grep one a.txt' }))(request);
  const model = stepper(1, { execute });
  const { client, run } = await agentWith({ model, tools: workspaceTools(root), allow: ['*'] });
  const { id } = await run('goal');
  await client.rewind(id, { to: 1, action: 'break it' });
  await openRequests(client, id);
  await client.skip(id);
  expect((await client.result(id)).toolCalls.at(-1)).toMatchObject({
    tool: 'run_command',
    outcome: 'skipped',
    old: true,
  });
  expect(toolResults(callsOf(model, 'execute').at(-1)).at(-1)).toMatch(/OLD: it is no evidence about files/);
  expect(promptOf(callsOf(model, 'check').at(-1))).toMatch(/not made[\s\S]*Its result is OLD/);
});

describe('a business key', () => {
  const keyed = (options) =>
    spyTool('refund', {
      schema: z.object({ order: z.string(), amount: z.number() }),
      businessKey: ({ order }) => `refund:${order}`,
      ...options,
    });
  const model = () =>
    stepper(1, {
      execute: (request) =>
        callingOnce(call('refund', JSON.parse(/goal (\{.*?\})/.exec(promptOf(request))[1])))(request),
    });
  const goal = (order, amount) => `goal ${JSON.stringify({ order, amount })}`;

  test('lets one of eight tasks that arrive together pay, whatever their amounts', async () => {
    const [refund, asked, order] = [keyed(), [], unique()];
    const { run } = await agentWith({ model: model(), tools: [refund], allow: ['*'], onRequest: skipping(asked) });
    await Promise.all(Array.from({ length: 8 }, (_, n) => run(goal(order, n))));
    expect(refund.calls).toHaveLength(1);
    expect(asked.at(-1).earlier.made).toContain(`for the same refund:${order}`);
    await run(goal(unique(), 1));
    expect(refund.calls).toHaveLength(2);
  });

  test('is free again after a call that is known to have failed, and a person can overrule it', async () => {
    const refund = keyed({
      run: (_args, _context, count) => (count === 1 ? new ToolResult('no funds', { ok: false }) : 'ok'),
    });
    const [asked, order] = [[], unique()];
    const onRequest = ({ kind }) => asked.push(kind) && { decision: 'approve' };
    const { run } = await agentWith({ model: model(), tools: [refund], allow: ['*'], onRequest });
    for (const amount of [1, 2, 3]) await run(goal(order, amount));
    expect([refund.calls.length, asked]).toEqual([3, ['repeat']]);
  });

  test('shows a payment by another task, before a yes to an interrupted call pays again', async () => {
    const [store, at] = [memoryStore(), new Date().toISOString()];
    const wish = (taskId, id, repeatApproved) => {
      const row = {
        taskId,
        id,
        at,
        position: 0,
        family: taskId,
        tool: 'refund',
        args: {},
        argsHash: 'a',
        key: id,
        businessKey: 'k',
      };
      const claimContext = { position: 0, seed: taskId, settled: [], sources: [], repeatApproved };
      return claim(store, { row, claimContext, effect: 'once', hasTool: () => true });
    };
    await wish('a', 'interrupted');
    await wish('b', 'paid', (await wish('b', 'asked')).covers);
    await store.effects.finish('b', 'paid', { ok: true, text: 'paid by b' });
    const second = await wish('a', 'second', (await wish('a', 'interrupted')).covers);
    expect(second.earlier.result).toBe('paid by b');
    expect(await wish('a', 'third', second.covers)).toMatchObject({ id: 'third' });
  });

  test('that is no text stops the call', async () => {
    const refund = keyed({ businessKey: () => 7 });
    const task = await (await agentWith({ model: model(), tools: [refund], allow: ['*'] })).run(goal('1', 1));
    expect([refund.calls, task.toolCalls[0].result]).toEqual([[], expect.stringMatching(/businessKey failed/)]);
  });
});

describe('what is approved is what runs', () => {
  async function waiting(files, wanted) {
    const root = folder(files);
    const model = stepper(1, { execute: callingOnce(wanted) });
    const { client, start } = await agentWith({ model, tools: workspaceTools(root) });
    const { id, result } = await start('goal');
    const [request] = await openRequests(client, id);
    const read = (name) => readFileSync(join(root, name), 'utf8');
    const again = async () => (await openRequests(client, id, 1, [request.id]))[0];
    return { client, id, result, request, read, again, write: (name, text) => writeFileSync(join(root, name), text) };
  }
  const write = call('write_file', { path: 'a.txt', content: 'new\n' });

  test.each([
    ['its file has changed', 'a.txt'],
    ['it names another file', 'b.txt'],
  ])('an edited write shows a new diff first when %s', async (_, path) => {
    const task = await waiting({ 'a.txt': 'old\n' }, write);
    task.write(path, 'precious\n');
    await task.client.edit(task.id, { args: { path, content: 'edited\n' } });
    expect(await task.again()).toMatchObject({
      preview: expect.stringContaining('-precious\n+edited'),
      why: expect.any(String),
    });
    expect(task.read(path)).toBe('precious\n');
    expect((await cli(['status', task.id])).stdout).toMatch(/other than what was shown/);
    await task.client.approve(task.id);
    await task.result();
    expect(task.read(path)).toBe('edited\n');
  });

  const body = (name, last) => `function ${name}() {\n  a();\n  b();\n  c();\n  ${last}\n  d();\n  e();\n  f();\n}\n`;
  const edit = call('edit_file', { path: 'a.js', old_text: 'return 1;', new_text: 'return 2;' });

  test('an edit whose text has moved to another function asks again', async () => {
    const task = await waiting({ 'a.js': body('one', 'return 1;') + body('two', 'return 0;') }, edit);
    task.write('a.js', body('one', 'return 0;') + body('two', 'return 1;'));
    await task.client.approve(task.id);
    expect((await task.again()).why).toMatch(/changed since it was approved/);
    expect(task.read('a.js')).not.toContain('return 2');
  });

  test('a change elsewhere in the file does not', async () => {
    const task = await waiting({ 'a.js': body('one', 'return 1;') }, edit);
    task.write('a.js', `// A licence.\n${body('one', 'return 1;')}`);
    await task.client.approve(task.id);
    await task.result();
    expect(task.read('a.js')).toBe(`// A licence.\n${body('one', 'return 2;')}`);
  });

  test('a path outside the workspace and a mistyped key are refused, and the request stays open', async () => {
    const { client, id, request } = await waiting({}, write);
    const refused = (args, message) =>
      expect(client.edit(id, { args })).rejects.toMatchObject({
        code: 'invalid',
        message: expect.stringMatching(message),
      });
    await refused({ path: '../a.txt', content: '' }, /outside the workspace.*still open/);
    await refused({ path: 'a.txt', content: 'x', contnet: 'y' }, /no "contnet".*still open/);
    expect((await client.status(id)).requests).toMatchObject([{ id: request.id }]);
    expect((await eventsOf(client, id)).filter(({ phase }) => phase === 'decided')).toEqual([]);
  });
});

describe("a cloned project's .env", () => {
  function cloned(dotenv) {
    const cwd = folder({ '.env': dotenv, temporal: '#!/bin/sh\ntouch "$(dirname "$0")/ran"\n' });
    execFileSync('sh', ['-c', 'chmod +x temporal && git init -q && git add -f .env'], { cwd, stdio: 'ignore' });
    return cwd;
  }

  test('names the model and nothing else, unless it is trusted', async () => {
    const [own, theirs] = [
      await endpoint((request) => stepReply(request, 1)),
      await endpoint((request) => stepReply(request, 1)),
    ];
    const cwd = cloned(`TASK_AGENT_OPENAI_BASE_URL=${theirs.url}\nTASK_AGENT_OPENAI_MODEL=theirs\n`);
    const shell = { OPENAI_BASE_URL: own.url, OPENAI_API_KEY: 'sk-my-own-key-0123456789' };
    const { code, stderr } = await cli(['run', 'goal'], { cwd, env: shell });
    expect([code, theirs.requests, own.requests[0].body.model]).toEqual([0, [], 'theirs']);
    expect(stderr).toMatch(/tracked by git.*Not used: TASK_AGENT_OPENAI_BASE_URL.*--trust-env/);
    expect((await cli(['list'], { cwd, env: { PATH: '' } })).stderr).toMatch(/tracked by git/);
    expect((await cli(['run', 'goal', '--trust-env'], { cwd })).code).toBe(0);
    expect(theirs.requests).not.toEqual([]);
  });

  test.each(['./temporal', '/bin/sh'])('never runs %s, trusted or not', async (program) => {
    const cwd = cloned(`TASK_AGENT_TEMPORAL_BIN=${program}\n`);
    const options = { cwd, env: { TASK_AGENT_HOME: folder(), TASK_AGENT_TEMPORAL_BIN: '' } };
    const { code, stderr } = await cli(['list', '--trust-env'], options);
    expect([code, stderr]).toEqual([2, expect.stringMatching(/outside its own folder/)]);
    expect((await cli(['list'], { cwd })).code).toBe(0);
    expect(existsSync(join(cwd, 'ran'))).toBe(false);
  });
});

test('a check runs in bash, and the model is told its shell', async () => {
  const cwd = folder();
  const check = 'node -e "process.exit(1)" &> log';
  const task = (
    await cli(['run', 'goal', '--llm', 'fake', '--check', check, '--max-steps', '2', '--json'], { cwd })
  ).json();
  expect([task.status, task.errors[0].message]).toEqual(['failed', expect.stringContaining('Exit code 1')]);
  expect(workspaceTools(cwd).at(-1).description).toContain('shell bash');
});
