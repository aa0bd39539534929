import proto from '@temporalio/proto';
import { ModelError, memoryStore, workspaceTools } from '../src/index.js';
import { replayHistories } from '../src/replay.js';
import { isOutage } from '../src/temporal/connect.js';
import { EmbeddedServer } from '../src/temporal/embedded.js';
import { cli, endpoint, launch, MAIN, startCli } from './support/cli.js';
import { presentStep, stepReply } from './support/endpoint.js';
import {
  afterTest,
  agentWith,
  call,
  callingOnce,
  callsOf,
  clientOnly,
  eventsOf,
  eventually,
  folder,
  latch,
  plan,
  spyTool,
  stepper,
  toolResults,
  unique,
} from './support/harness.js';
import { isLong, longTest } from './support/long.js';

const { History } = proto.temporal.api.history.v1;
const textOf = (name, size) => `${name} `.repeat(size / 4).slice(0, size);
const reader = (size) => spyTool('read', { effect: 'read', run: ({ to }) => textOf(`file-${to}`, size) });
/** By the last call in the prompt, since earlier turns may have been left out. */
const turnOf = ({ messages }) => {
  const last = presentStep(messages).turns.findLast(({ toolCalls }) => toolCalls?.length)?.toolCalls[0];
  return last ? Number(/\d+\.(\d+)\./.exec(JSON.stringify(last.arguments))[1]) + 1 : 0;
};

/** Each step reads `calls` files in each of its turns. */
const reading =
  (turns, calls, answer = () => 'read them') =>
  (request) => {
    const [step, turn] = [request.task.step.id, turnOf(request)];
    if (turn === turns) return answer(step);
    return {
      toolCalls: Array.from({ length: calls }, (_, n) => ({ name: 'read', arguments: { to: `${step}.${turn}.${n}` } })),
    };
  };
const wide = (steps, execute, action = (n) => `part ${n}`) =>
  stepper(steps, {
    plan: ({ task }) =>
      plan(...Array.from({ length: task.stepCount ? 0 : steps }, (_, n) => ({ action: action(n), parallel: true }))),
    execute,
  });
const bytesOf = (histories) => histories.reduce((sum, history) => sum + History.encode(history).finish().length, 0);

longTest(
  '20 steps of five reads of 14 KB can be read, rewound and forked, and each text is in history once',
  async () => {
    const { client, run } = await agentWith({
      model: stepper(20, { execute: reading(1, 5) }),
      tools: [reader(14_000)],
    });
    const { id } = await run('goal');
    const reads = (await eventsOf(client, id)).filter(({ kind }) => kind === 'tool');
    expect(reads.map(({ result }) => result)).toEqual(reads.map(({ args }) => textOf(`file-${args.to}`, 14_000)));
    expect([reads.length, (await client.history(id)).steps.length]).toEqual([100, 20]);
    const histories = await client.workflowHistories(id);
    expect(bytesOf(histories)).toBeLessThan(2 * 100 * 14_000);
    const fork = await client.fork(id, { to: 19 });
    await client.rewind(id, { to: 19 });
    for (const task of [id, fork.id])
      expect(await client.result(task)).toMatchObject({ status: 'completed', stepCount: 20 });
    expect((await replayHistories(await client.workflowHistories(id))).filter(({ problem }) => problem)).toEqual([]);
  },
  180_000,
);

test('with findings of 2 KB, a step writes at most 25 KB of history', async () => {
  const model = stepper(40, {
    execute: ({ task }) => textOf(`finding-${task.step.id}`, 2000),
    compress: () => textOf(unique(), 2000),
  });
  const { client, run } = await agentWith({ model });
  const { id } = await run('goal', { maxSteps: 40 });
  expect(bytesOf(await client.workflowHistories(id)) / 40).toBeLessThan(25_000);
});

test.each([
  ['one step with 128 reads', 1, 4, 32],
  ...(isLong
    ? [
        ['5 parallel steps of 6 turns of 32 results', 5, 6, 32],
        ['16 parallel steps of 32 results', 16, 1, 32],
      ]
    : []),
])(
  '%s of 15 KB complete, and can be followed',
  async (_, steps, turns, calls) => {
    const read = reader(15_000);
    const model = wide(steps, reading(turns, calls));
    const { client, start } = await agentWith({ model, tools: [read], contextTokens: 300_000 });
    const { id, result } = await start('goal');
    const followed = await eventsOf(client, id, { follow: true });
    expect(await result()).toMatchObject({ status: 'completed', stepCount: steps });
    expect([read.calls.length, followed.filter(({ kind }) => kind === 'tool').length]).toEqual(
      Array(2).fill(steps * turns * calls),
    );
    const shown = callsOf(model, 'execute')
      .filter((request) => turnOf(request) === turns)
      .map((request) => toolResults(request).at(-1));
    expect(shown).toEqual(Array(steps).fill(expect.stringMatching(/(file-[\d.]+ ){1000}/)));
  },
  300_000,
);

longTest(
  'the largest settings, with the widest round of the largest actions, arguments, results and answers, complete',
  async () => {
    // Three bytes each, just under the size at which a text moves to the store.
    const most = (name) => `${name}${'字'.repeat(5200)}`;
    const execute = (request) => {
      const step = request.task.step.id;
      if (turnOf(request) === 1) return most(step);
      return {
        toolCalls: Array.from({ length: 32 }, (_, n) => ({
          name: 'read',
          arguments: { to: most(`${step}.0.${n}`) },
        })),
      };
    };
    const read = spyTool('read', { effect: 'read', run: ({ to }) => `!${to}` });
    const model = wide(16, execute, (n) => most(n).slice(0, 1900));
    const { client, run } = await agentWith({ model, tools: [read], contextTokens: 2_000_000 });
    const options = { instructions: '字'.repeat(21_000), metadata: { note: 'm'.repeat(15_000) } };
    const task = await run('g'.repeat(1_000_000), options);
    expect([task.status, task.stepCount, read.calls.length]).toEqual(['completed', 16, 512]);
    expect((await client.history(task.id)).steps).toHaveLength(16);
  },
  400_000,
);

test('with the store down, a worker that has never seen a text finds it in history', async () => {
  const store = memoryStore();
  const down = () => Promise.reject(new Error('down'));
  const options = { queue: unique(), store: { ...store, artifacts: { ...store.artifacts, get: down, put: down } } };
  const first = await agentWith({ ...options, model: stepper(2, { execute: () => textOf('finding', 3000) }) });
  const { id } = await first.start('goal', { hitl: true });
  const approve = async (client, step) =>
    (await eventually(async () => (await client.status(id)).requests[0]?.step === step)) && client.approve(id);
  await approve(first.client, 1);
  await eventually(async () => (await first.client.status(id)).requests[0]?.step === 2);
  await first.close(0);
  const second = await agentWith({
    ...options,
    model: stepper(2, { execute: ({ messages }) => String(JSON.stringify(messages).includes(textOf('finding', 900))) }),
  });
  await approve(second.client, 2);
  expect((await second.client.result(id)).findings.at(-1)).toContain('true');
});

test('a task that Temporal terminates for its size has failed, and can be resumed', async () => {
  const env = { TASK_AGENT_HOME: folder() };
  const server = new EmbeddedServer(env, {
    dynamicConfig: ['limit.historyCount.error=150', 'limit.historyCount.warn=150'],
  });
  await server.start();
  afterTest(() => server.stop());
  const send = spyTool('send');
  const model = stepper(10, {
    execute: (request) => (request.task.step.id === 1 ? callingOnce(call('send'))(request) : 'ok'),
  });
  const { client, run } = await agentWith({ model, tools: [send], allow: ['*'], env });
  const task = await run('goal');
  expect(task).toMatchObject({
    status: 'failed',
    reason: 'terminated',
    detail: expect.stringMatching(/limit.*resume/),
  });
  expect(await eventually(async () => (await client.list({ status: 'failed' }))[0])).toMatchObject({
    reason: 'terminated',
  });
  await client.resume(task.id);
  expect([(await client.result(task.id)).status, send.calls.length]).toEqual(['completed', 1]);
});

test('a message that is too large is no outage', () => {
  const exhausted = (details) => Object.assign(new Error(details), { code: 8, details, metadata: {} });
  expect(
    ['Received message larger than max (5 vs 4)', 'namespace rate limit exceeded'].map(exhausted).map(isOutage),
  ).toEqual([false, true]);
});

test("16 searches with a pattern that backtracks leave the worker's thread free", async () => {
  const tools = workspaceTools(folder({ 'a.txt': `${'a'.repeat(60)}!\n` }));
  const search = tools.find(({ name }) => name === 'search_files');
  const context = { signal: new AbortController().signal };
  let turns = 0;
  const timer = setInterval(() => turns++, 1);
  const results = await Promise.allSettled(
    Array.from({ length: 16 }, () => search.run({ pattern: '(a+)+$' }, context)),
  );
  clearInterval(timer);
  expect(results.map(({ reason }) => reason.message)).toEqual(Array(16).fill(expect.stringMatching(/takes too long/)));
  // On this thread, the searches would leave the timer one turn each.
  expect(turns).toBeGreaterThan(200);
});

longTest('a model call that is sent again, because its worker froze, is counted and shown', async () => {
  const [queue, frozen] = [unique(), latch()];
  let plans = 0;
  const server = await endpoint((request) =>
    request.call === 'plan' && ++plans === 1 ? frozen.open() : stepReply(request, 1),
  );
  const worker = () => startCli(['worker', '--queue', queue], { env: server.env });
  const first = worker();
  const client = await clientOnly({ queue });
  const { id } = await client.start('goal');
  await frozen.opened;
  first.child.kill('SIGSTOP');
  worker();
  expect((await client.result(id)).usage.modelCalls).toBeGreaterThanOrEqual(server.requests.length);
  // The frozen worker's open poll may take the second try as well.
  const { call: kind, resent } = (await eventsOf(client, id)).find((event) => event.kind === 'model');
  expect([kind, resent > 0]).toEqual(['plan', true]);
  expect((await cli(['events', id])).stdout).toContain(`sent ${resent + 1} times`);
});

test('an error with half an emoji is retried like any other', async () => {
  const half = `busy ${'😀'.slice(0, 1)}`;
  let tries = 0;
  const execute = (request) => (++tries === 1 ? new ModelError(half, 'passing') : callingOnce(call('read'))(request));
  const read = spyTool('read', { effect: 'read', run: () => Promise.reject(new Error(half)) });
  const task = await (await agentWith({ model: stepper(1, { execute }), tools: [read] })).run('goal');
  expect([task.status, tries]).toEqual(['completed', 3]);
});

test('an endless goal on standard input gets the message about 1 MB', async () => {
  const { code, stderr } = await launch('sh', ['-c', 'yes | "$0" "$1" run - --llm fake', process.execPath, MAIN])
    .exited;
  expect([code, stderr]).toEqual([2, expect.stringContaining('at most 1 MB')]);
});
