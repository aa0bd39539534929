import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { DatabaseSync } from '@photostructure/sqlite';
import { scriptedModel } from '../src/index.js';
import { launch } from './support/cli.js';
import {
  agentWith,
  call,
  callsOf,
  clientOnly,
  eventsOf,
  eventually,
  eventWhere,
  folder,
  latch,
  openRequests,
  promptOf,
  rawClient,
  root,
  spyTool,
  together,
  toolResults,
  unique,
  untilAborted,
} from './support/harness.js';

const DIRECT = { mode: 'direct' };
const turnOf = ({ messages }) => messages.filter(({ role }) => role === 'assistant').length;
const look = (to) => call('look', { to });

/** A model that takes these turns, and then answers with the results. */
const taking = (...turns) =>
  scriptedModel({
    async execute(request) {
      const turn = turns[turnOf(request)];
      return typeof turn === 'function' ? turn() : (turn ?? `saw ${toolResults(request).join(' ')}`);
    },
    check: { done: true },
  });

/** A turn that says when the model has begun it, and ends once it is let go. */
const heldBack = (begun, letGo) => async () => {
  begun.open();
  await letGo.opened;
  return look('b');
};

function rowsOf(table, id) {
  const db = new DatabaseSync(join(process.env.TASK_AGENT_HOME, 'store.db'), { readOnly: true, timeout: 15_000 });
  const { length } = db.prepare(`SELECT 1 FROM task_agent_${table} WHERE task_id = ?`).all(id);
  db.close();
  return length;
}

async function activitiesOf(id) {
  const { events } = await (await rawClient()).workflow.getHandle(id).fetchHistory();
  return events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
}

/** A worker in a process of its own. In `source`, `note` adds a line to what `notes` gives. */
function workerWith(queue, source) {
  const log = join(folder(), 'log');
  const script = `
    import { appendFileSync } from 'node:fs';
    import { createWorker } from 'task-agent';
    const note = (line) => appendFileSync(${JSON.stringify(log)}, line + '\\n');
    await createWorker({ queue: '${queue}', ${source} });`;
  const started = launch(process.execPath, ['--input-type=module', '-e', script], { cwd: root });
  return { ...started, notes: () => (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : []) };
}

describe("a turn's reads", () => {
  test('need no activity of their own once their tool has been quick, and each is in the ledger', async () => {
    const tool = spyTool('look', { effect: 'read', run: ({ to }) => `seen ${to}` });
    const agent = await agentWith({ model: taking(look('a'), together(look('b'), look('c'))), tools: [tool] });
    const { id, answer, toolCalls } = await agent.run('goal', DIRECT);

    expect(await activitiesOf(id)).toEqual(['execute', 'callTool', 'execute', 'execute', 'check']);
    expect(answer).toMatch(/seen a.*seen b.*seen c/s);
    expect(toolCalls.map(({ args, outcome }) => `${args.to} ${outcome}`)).toEqual(['a ok', 'b ok', 'c ok']);
    const events = await eventsOf(agent.client, id);
    expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
    expect(events.flatMap(({ kind }) => (['call', 'tool'].includes(kind) ? kind : [])).join()).toBe(
      'call,tool,call,tool,call,tool',
    );
  });

  test('wait for a change that comes before them', async () => {
    let state = 'old';
    const tools = [
      spyTool('look', { effect: 'read', run: () => state }),
      spyTool('put', { effect: 'idempotent', run: () => (state = 'new') }),
    ];
    const model = taking(look('a'), together(look('b'), call('put'), look('c')));
    const { toolCalls } = await (await agentWith({ model, tools, allow: ['put'] })).run('goal', DIRECT);
    expect(toolCalls.map(({ tool, result }) => `${tool} ${result}`).join()).toBe('look old,look old,put new,look new');
  });

  test('ask again when a person takes back an "always" while the model writes', async () => {
    const tool = spyTool('look', { effect: 'read', needsApproval: () => true });
    const [writing, revoked] = [latch(), latch()];
    const agent = await agentWith({ model: taking(look('a'), heldBack(writing, revoked)), tools: [tool] });
    const { id } = await agent.start('goal', DIRECT);
    const [first] = await openRequests(agent.client, id);
    await agent.client.approve(id, { always: true });
    await writing.opened;
    await agent.client.revoke(id);
    revoked.open();

    expect(await openRequests(agent.client, id, 1, [first.id])).toMatchObject([{ args: { to: 'b' } }]);
    expect(tool.calls).toHaveLength(1);
  });

  test('go on in an activity of their own when they turn slow, and that tool is not hurried again', async () => {
    const run = (_, { signal }, count) => (count === 2 ? untilAborted(signal) : `result ${count}`);
    const tool = spyTool('look', { effect: 'read', run });
    const agent = await agentWith({ model: taking(look('a'), look('b'), look('c')), tools: [tool] });
    const { id, toolCalls } = await agent.run('goal', DIRECT);

    expect(toolCalls.map(({ result }) => result)).toEqual(['result 1', 'result 3', 'result 4']);
    expect((await activitiesOf(id)).filter((name) => name === 'callTool')).toHaveLength(3);
    expect(await eventWhere(agent.client, id, ({ result }) => result === 'result 3')).toMatchObject({ tries: 2 });
  });

  test('are not said to have been left out when they were begun, and a steer then voids them', async () => {
    const run = (_, { signal }, count) => (count === 1 ? 'seen' : untilAborted(signal));
    const tool = spyTool('look', { effect: 'read', run });
    const [writing, steered] = [latch(), latch()];
    const agent = await agentWith({ model: taking(look('a'), heldBack(writing, steered)), tools: [tool] });
    const { id, result } = await agent.start('goal', DIRECT);
    await writing.opened;
    await agent.client.steer(id, 'more');
    steered.open();

    expect((await result()).toolCalls.map(({ outcome }) => outcome)).toEqual(['ok', 'error']);
    expect(tool.calls).toHaveLength(2);
  });

  test('are not made for a task that was paused or deleted while the model wrote', async () => {
    const tool = spyTool('look', { effect: 'read' });
    const turns = [0, 1].map(() => ({ writing: latch(), stopped: latch() }));
    const model = taking(look('a'), ...turns.map(({ writing, stopped }) => heldBack(writing, stopped)));
    const agent = await agentWith({ model, tools: [tool] });
    // With so long a heartbeat, a cancellation does not wait for the model.
    const { id, result } = await agent.start('goal', { ...DIRECT, llmHeartbeat: '10m' });
    await turns[0].writing.opened;
    // Temporal is asked only about a turn that has taken a second.
    await Promise.all([agent.client.pause(id), sleep(1000)]);
    turns[0].stopped.open();
    await eventWhere(agent.client, id, ({ calls }) => calls?.[0].args.to === 'b');
    expect(tool.calls).toHaveLength(1);

    await agent.client.resume(id);
    await turns[1].writing.opened;
    await agent.client.cancel(id).then(result);
    await Promise.all([agent.client.delete(id), sleep(1000)]);
    turns[1].stopped.open();
    await agent.close();
    expect([tool.calls.length, rowsOf('replies', id), rowsOf('uses', id)]).toEqual([2, 0, 0]);
  });

  test('cost no model call when one of them kills the worker, and the kept reply goes with the task', async () => {
    const queue = unique();
    const doomed = workerWith(
      queue,
      `model({ messages }) {
        const to = messages.length > 2 ? 'b' : 'a';
        note(to);
        return { toolCalls: [{ name: 'look', arguments: { to } }] };
      },
      tools: [{ name: 'look', description: 'Looks', schema: {}, effect: 'read',
        run: ({ to }) => (to === 'b' ? process.kill(process.pid, 'SIGKILL') : 'seen') }]`,
    );
    const client = await clientOnly({ queue });
    const { id } = await client.start('goal', DIRECT);
    await doomed.exited;
    const model = taking();
    await agentWith({ model, queue, tools: [spyTool('look', { effect: 'read' })] });
    const { status, toolCalls, usage } = await client.result(id);

    expect([status, doomed.notes(), callsOf(model, 'execute').map(turnOf)]).toEqual(['completed', ['a', 'b'], [2]]);
    expect([toolCalls.map(({ args }) => args.to), usage.modelCalls]).toEqual([['a', 'b'], 4]);
    const before = rowsOf('replies', id);
    await client.delete(id);
    expect([before, rowsOf('replies', id)]).toEqual([1, 0]);
  });
});

test('a worker that comes back from a freeze does not send a model call that another has made meanwhile', async () => {
  const queue = unique();
  const frozen = workerWith(
    queue,
    `llmConcurrency: 1,
    temporal: { interceptors: { activity: [({ info }) => ({ inbound: { execute: (input, next) => {
      if (info.activityType !== 'execute') return next(input);
      note('taken');
      globalThis.taken = (globalThis.taken ?? 0) + 1;
      return next(input).finally(() => note('ended'));
    } } })] } },
    async model() {
      note('sent');
      do await new Promise((resolve) => setTimeout(resolve, 300)); while (globalThis.taken < 2);
      if (globalThis.hasFrozen) return 'late';
      globalThis.hasFrozen = true;
      note('frozen');
      process.kill(process.pid, 'SIGSTOP');
      return 'late';
    }`,
  );
  const client = await clientOnly({ queue });
  const tasks = await Promise.all([1, 2].map(() => client.start('goal', DIRECT)));
  await eventually(() => frozen.notes().includes('frozen'));
  await agentWith({ model: taking(), queue });
  for (const { id } of tasks) await client.result(id);
  frozen.child.kill('SIGCONT');

  // Its open polls have taken some of the retries too.
  const count = (word) => frozen.notes().filter((line) => line === word).length;
  await eventually(() => count('ended') === count('taken'));
  expect(frozen.notes().slice(frozen.notes().indexOf('frozen'))).not.toContain('sent');
});

test('a check of work that only read gets some results unasked, and can read each of the others', async () => {
  const names = Array.from({ length: 40 }, (_, index) => `file${index}`);
  const tool = spyTool('look', { effect: 'read', run: ({ to }) => `${`${to}\n`.padEnd(6000, 'text ')} end of ${to}.` });
  const model = scriptedModel({
    execute: (request) => {
      const next = names.slice(20 * turnOf(request)).slice(0, 20);
      return next.length > 0 ? together(...next.map(look)) : 'All are fine.';
    },
    check: (request) =>
      turnOf(request) > 0
        ? { done: true }
        : call('read_artifact', { id: /"file0"}: left out.*?artifact (\w+)/.exec(promptOf(request))[1] }),
  });
  await (await agentWith({ model, tools: [tool] })).run('Review them', DIRECT);

  const [first, second] = callsOf(model, 'check').map(promptOf);
  expect(first.length).toBeLessThan(60_000);
  const isThere = (name) => first.includes(`end of ${name}.`) || RegExp(`"${name}"}: left out.*artifact`).test(first);
  expect(names.filter((name) => !isThere(name))).toEqual([]);
  expect([first.includes('end of file0.'), second.includes('end of file0.')]).toEqual([false, true]);
});
