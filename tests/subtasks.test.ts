import { readdirSync } from 'node:fs';
import { InMemorySpanExporter } from '@opentelemetry/sdk-trace-base';
import { workspaceTools } from '../src/index.js';
import { cli } from './support/cli.js';
import { familyFor, forEachItem, items, payment, subtask } from './support/family.js';
import {
  afterTest,
  call,
  callsOf,
  clientOnly,
  eventually,
  eventWhere,
  folder,
  latch,
  openRequests,
  plainReset,
  promptOf,
  rawClient,
  spyTool,
  together,
  unique,
  workflowTasks,
} from './support/harness.js';
import { bankWith, UNASKED, upTo } from './support/payments.js';
import { STORES } from './support/stores.js';
import { ask, talking } from './support/talking.js';
import { write } from './support/workspace.js';

const resultsOf = ({ toolCalls }) => toolCalls.map(({ result }) => JSON.parse(result));
const statusesOf = async (client, id) =>
  Promise.all((await client.subtasks(id)).map(async (one) => (await client.status(one.id)).status));
const isOf = (goal) => (request) => request.task.goal === goal;

/** A read that holds until it is let go. */
function holding() {
  const held = latch();
  afterTest(held.open);
  const tool = spyTool('hold', { effect: 'read', run: () => held.opened });
  return { tool, letGo: () => held.open('ok'), untilHeld: (count) => eventually(() => tool.calls.length >= count) };
}

test("the sub-tasks of a turn run together, and each call's result has its answer, its output or its failure", async () => {
  const hold = holding();
  const outputSchema = { type: 'object', properties: { n: { type: 'number' } }, required: ['n'] };
  const turns = {
    go: [
      together(
        subtask('a'),
        subtask('b', { outputSchema }),
        subtask('c'),
        subtask('d', { outputSchema: { type: 'nonsense' } }),
      ),
    ],
    a: [call('hold')],
    b: [call('hold'), '{"n":7}'],
  };
  const model = talking(turns, { check: (request) => (isOf('c')(request) ? new Error('down') : { done: true }) });
  const spans = new InMemorySpanExporter();
  const { agent, client } = await familyFor(bankWith(), [], { model, tools: [hold.tool], spanExporters: [spans] });
  const tenant = unique();
  const { id, result } = await agent.start('go', { tenant, metadata: { user: 'u' }, llmMaxRetries: 0 });
  await hold.untilHeld(2);
  hold.letGo();
  const task = await result();
  const byGoal = Object.fromEntries(task.toolCalls.map((one) => [one.args.goal, one]));
  expect(byGoal).toMatchObject({
    a: { outcome: 'ok' },
    c: { outcome: 'error' },
    d: { result: expect.stringContaining('outputSchema') },
  });
  const [a, b, c] = ['a', 'b', 'c'].map((goal) => JSON.parse(byGoal[goal].result));
  expect([a.answer, b.output, c.status]).toEqual(['About a: ok.', { n: 7 }, 'failed']);
  expect(task).toMatchObject({ subtasks: { completed: 2, failed: 1 }, usage: { modelCalls: model.requests.length } });
  expect(hold.tool.calls[0].context).toMatchObject({ tenant, metadata: { user: 'u' } });
  expect(await client.status(a.task)).toMatchObject({ parent: id, tenant });
  expect((await cli(['status', id])).stdout).toMatch(
    new RegExp(`2 completed, 1 failed\n +${c.task} +failed +c .*tokens`),
  );

  await eventually(async () => (await client.list({ tenant, subtasks: true })).length === 4);
  expect(await client.list({ tenant })).toMatchObject([{ id }]);
  const tasks = () => spans.getFinishedSpans().filter(({ name }) => name.startsWith('invoke_agent'));
  await eventually(() => tasks().length === 4);
  expect(new Set(spans.getFinishedSpans().map((span) => span.spanContext().traceId)).size).toBe(1);

  await expect(client.forTenant('other').subtasks(id)).rejects.toMatchObject({ code: 'not_found' });
  await expect(client.delete(a.task)).rejects.toThrow(`Delete task ${id}`);
  await expect(client.rewind(a.task, { to: 1 })).rejects.toThrow('nothing waits for it');
  expect((await client.delete(id)).tasks).toHaveLength(4);
  await expect(client.status(a.task)).rejects.toMatchObject({ code: 'not_found' });
});

test('they go two deep, a request comes up through both, and pruning takes all three', async () => {
  const bank = bankWith();
  const { client, model, begin, approve } = await familyFor(bank, {
    go: [subtask('a')],
    a: [subtask('b')],
    b: [payment(1), subtask('c')],
  });
  const tenant = unique();
  const { id, request } = await begin('go', { tenant });
  expect(request).toMatchObject({ tool: 'pay', subtask: { name: 'b' } });
  expect((await approve(id)).answer).toContain('Sub-tasks go only 2 deep');
  expect(bank.paid()).toEqual([1]);
  expect(await client.subtasks(id)).toMatchObject([{ name: 'a', subtasks: [{ name: 'b', status: 'completed' }] }]);
  const offered = (goal) =>
    callsOf(model, 'execute')
      .find(isOf(goal))
      .tools.map(({ name }) => name);
  expect(['a', 'b'].map((goal) => offered(goal).includes('run_task'))).toEqual([true, false]);

  const [a] = await client.subtasks(id);
  await eventually(async () => (await client.forTenant(tenant).delete({ endedBefore: new Date() })).tasks.includes(id));
  for (const gone of [id, a.id, a.subtasks[0].id])
    await expect(client.status(gone)).rejects.toMatchObject({ code: 'not_found' });
});

describe('one inbox', () => {
  test('their requests are approved, edited, skipped and answered on the parent, or on them, and reach onRequest once', async () => {
    const bank = bankWith();
    const turns = {
      go: [together(...upTo(4).map((n) => subtask(`item ${n}`)))],
      ...items(3, (n) => [payment(n)]),
      'item 4': [ask('Which?')],
    };
    const shown = [];
    const { agent, client, model } = await familyFor(bank, turns, {
      onRequest: ({ id }, { taskId }) => void shown.push([id, taskId]),
    });
    const { id, result } = await agent.start('go', { interactive: true });
    const open = (await openRequests(client, id, 4)).toSorted((a, b) => a.subtask.name.localeCompare(b.subtask.name));
    expect(open[0].summary).toMatch(/^Sub-task "item 1": .*pay/);
    await client.approve(open[0].subtask.id);
    await expect(client.skip(id, { request: open[0].id })).rejects.toMatchObject({ code: 'conflict' });
    await expect(client.edit(id, { request: open[1].id, args: { invoice: 'i2', amount: -1 } })).rejects.toThrow(
      'still open',
    );
    await client.edit(id, { request: open[1].id, args: { invoice: 'i2', amount: 20 }, by: 'editor' });
    await client.skip(id, { request: open[2].id, reason: 'paid by hand' });
    await client.reply(id, 'The blue one');
    const task = await result();
    expect(bank.paid().toSorted()).toEqual([1, 20]);
    expect(task.answer).toMatch(/paid by hand/);
    expect(task.answer).toMatch(/The blue one/);
    expect((await client.status(open[1].subtask.id)).toolCalls).toMatchObject([{ by: 'editor', edited: true }]);
    expect(promptOf(callsOf(model, 'check').find(isOf('go')))).toContain('pay: 2 made');
    expect(shown.toSorted()).toEqual(open.map((request) => [request.id, id]).toSorted());
  });

  test('"always allow" on the parent covers its other sub-tasks, and two of them cannot make one call twice', async () => {
    const bank = bankWith({ businessKey: undefined });
    const { client, begin, asked } = await familyFor(bank, {
      go: [forEachItem(4)],
      ...items(4, (n) => [payment(Math.min(n, 3))]),
    });
    const { id } = await begin('go', { batchConcurrency: 1 });
    await client.approve(id, { always: true });
    expect(await asked(id)).toMatchObject({ kind: 'repeat', subtask: { name: 'item 4' } });
    await client.skip(id);
    expect((await client.result(id)).batches).toMatchObject([{ made: 4 }]);
    expect(bank.paid()).toEqual([1, 2, 3]);
  });

  test("a sub-task's batch is reviewed on the parent, and its unknown calls are settled and reverted there", async () => {
    const bank = bankWith({
      after: ({ amount }) => amount === 3 && Promise.reject(new Error('late')),
      revert: ({ amount }) => ({ tool: 'refund', args: { payment: amount } }),
    });
    const code = "for (const n of [1, 2, 3]) propose('pay', { invoice: 'i' + n, amount: n })";
    const { client, begin, asked, approve, callsIn } = await familyFor(bank, {
      go: [subtask('a')],
      a: [call('run_script', { code })],
    });
    const { id, request } = await begin();
    expect(await callsIn(id, request.batch, request)).toHaveLength(3);
    await client.approve(id, { except: [2] });
    await asked(id);
    expect((await approve(id)).unsettled).toMatchObject([{ args: { amount: 3 } }]);
    await client.settle(id, { made: true });
    const revert = await client.revert(id);
    await asked(revert.id);
    await approve(revert.id);
    expect(bank.refunds).toEqual([3, 1]);
  });
});

test('what was decided with no worker holds: an approval past its timeout, and a pause or a cancellation before it runs', async () => {
  const [bank, queue] = [bankWith(), unique()];
  const turns = {
    ...items(4, (n) => [payment(n)]),
    ...Object.fromEntries(upTo(4).map((n) => [`go ${n}`, [subtask(`item ${n}`)]])),
  };
  const { agent, begin } = await familyFor(bank, turns, { queue });
  const [paused, cancelled] = [await begin('go 1'), await begin('go 2')];
  const [inTime, unanswered] = await Promise.all([3, 4].map((n) => begin(`go ${n}`, { approvalTimeout: 6 })));
  await agent.close(0);
  const client = await clientOnly({ queue });
  await Promise.all([client.pause(paused.id), client.approve(inTime.id), client.approve(cancelled.id)]);
  await Promise.all([client.approve(paused.id), client.cancel(cancelled.id)]);
  await eventually(() => Date.now() > Date.parse(inTime.request.expiresAt));
  expect((await client.records.pending(paused.request.subtask.id)).stored).toMatchObject([{ kind: 'pause' }]);
  await familyFor(bank, turns, { queue });
  const [, , late] = await Promise.all([cancelled, inTime, unanswered].map(({ id }) => client.result(id)));
  await eventWhere(client, paused.request.subtask.id, ({ verdict }) => verdict === 'approve');
  expect([bank.paid(), late.answer]).toEqual([[3], expect.stringContaining('Nobody approved this in time')]);
  await expect(client.resume(paused.request.subtask.id)).rejects.toThrow(`Resume task ${paused.id}`);
  await client.resume(paused.id);
  await client.result(paused.id);
  expect(bank.paid()).toEqual([3, 1]);
});

test('an equal one runs again on one branch, and after a rewind if a person had declined its call', async () => {
  const bank = bankWith();
  const { client, model, begin, asked, approve } = await familyFor(bank, {
    go: [subtask('look'), subtask('a'), subtask('look')],
    a: [payment(1)],
  });
  const { id } = await begin();
  await client.skip(id);
  expect((await client.result(id)).toolCalls.filter(({ old }) => old)).toEqual([]);
  await client.rewind(id, { to: 1 });
  await asked(id);
  await approve(id);
  expect(bank.paid()).toEqual([1]);
  expect(promptOf(callsOf(model, 'check').at(-1))).not.toContain('No call of this task has changed');
});

describe('one family', () => {
  test.each(STORES)(
    'on %s, they pass its budget by one call at most, and when it is resumed, none that completed is paid for again',
    async (_, storing) => {
      const inner = talking({ go: [forEachItem(8), forEachItem(8)] });
      const usage = { inputTokens: 1000, outputTokens: 0 };
      const model = async (request) => ({
        ...[await inner(request)].map((reply) => (reply.toolCalls ? reply : { text: reply }))[0],
        usage,
      });
      const prices = { flat: { input: 1000, output: 0 } };
      const { agent, client } = await familyFor(bankWith(), [], {
        model: Object.assign(model, { label: 'flat' }),
        prices,
        ...(await storing()),
      });
      const task = await agent.run('go', { maxCost: 9.5, batchConcurrency: 3 });
      expect([task.reason, inner.requests.length, task.usage.cost]).toEqual(['budget', 10, 10]);
      expect(await statusesOf(client, task.id)).not.toContain('processing');
      const { made } = task.batches[0];
      const resumed = await agent.resume(task.id, { maxCost: 100 });
      expect(resumed.batches[1]).toMatchObject({ made: 8 });
      expect((await client.subtasks(task.id)).filter(({ old }) => old)).toHaveLength(made);
      expect(resumed.spent).toBeGreaterThanOrEqual(inner.requests.length);
    },
  );

  test('their changes to files are in its diff, its check and its undo, and each may run the same command', async () => {
    const workspace = folder();
    const turns = {
      go: [forEachItem(2)],
      ...items(2, (n) => [write(`${n}.txt`, `line ${n}\n`), call('run_command', { command: 'true' })]),
    };
    const { agent, client, model, asked } = await familyFor(bankWith(), turns, {
      tools: workspaceTools(workspace),
      allow: ['*'],
    });
    const { id, changes } = await agent.run('go', { batchConcurrency: 1 });
    expect(changes.map(({ path }) => path)).toEqual(['1.txt', '2.txt']);
    expect(promptOf(callsOf(model, 'check').find(isOf('go')))).toContain('+line 2');
    expect(promptOf(callsOf(model, 'check').find(isOf('item 2')))).not.toContain('line 1');
    const [first] = await client.subtasks(id);
    await expect(client.undo(first.id)).rejects.toThrow(`files of task ${id}`);
    await client.rewind(id, { to: 1, restoreFiles: true });
    // Their results hold no more, so they run again, and no restore takes a command back.
    for (const _ of [1, 2]) await client.approve(id, { request: (await asked(id)).id });
    expect((await client.result(id)).changes).toHaveLength(2);
    await client.undo(id);
    expect([readdirSync(workspace), (await client.status(first.id)).changes]).toEqual([[], []]);
  });

  test('a pause and a cancellation reach them', async () => {
    const hold = holding();
    const { agent, client } = await familyFor(
      bankWith(),
      { go: [forEachItem(5)], ...items(5, () => [call('hold')]) },
      { tools: [hold.tool] },
    );
    const { id } = await agent.start('go', { batchConcurrency: 2 });
    const allAre = (status) => eventually(async () => (await statusesOf(client, id)).join() === `${status},${status}`);
    await hold.untilHeld(2);
    await client.pause(id);
    await allAre('paused');
    await client.resume(id);
    await allAre('processing');
    await client.cancel(id);
    expect(await client.status(id)).toMatchObject({ subtasks: { cancelled: 2 }, batches: [{ failed: 2, skipped: 3 }] });
    expect(await statusesOf(client, id)).toEqual(['cancelled', 'cancelled']);
  });

  test('and so does the deadline', async () => {
    const { agent, client } = await familyFor(bankWith(), { go: [subtask('a')], a: [payment(1)] });
    const task = await agent.run('go', { deadline: 3 });
    expect(task).toMatchObject({ reason: 'deadline', requests: [] });
    expect(await statusesOf(client, task.id)).toEqual([expect.stringMatching(/failed|cancelled/)]);
  });

  test("one tenant's sub-tasks keep to the limit on model calls, and take turns with another's task", async () => {
    const inner = talking({ go: [forEachItem(8)] });
    const waiting = [];
    let isHolding = true;
    const model = async (request) => {
      if (isHolding && request.task.goal !== 'go')
        await new Promise((go) => waiting.push({ go, goal: request.task.goal }));
      return inner(request);
    };
    const prepared = [];
    const temporal = { interceptors: { activity: [({ info }) => prepared.push(info) && {}] } };
    const { agent } = await familyFor(bankWith(), [], { model, llmConcurrency: 1, temporal });
    const bulk = await agent.start('go', { tenant: 'bulk' });
    const executing = (count) =>
      eventually(() => prepared.filter(({ activityType }) => activityType === 'execute').length === count);
    await executing(9);
    await agent.start('quick', { tenant: 'other' });
    await executing(10);
    const order = [];
    while (!order.includes('quick')) {
      await eventually(() => waiting.length > 0);
      await new Promise((go) => setTimeout(go, 200));
      expect(waiting).toHaveLength(1);
      order.push(waiting[0].goal);
      isHolding = !order.includes('quick');
      waiting.pop().go();
    }
    expect(order.length).toBeLessThan(6);
    await bulk.result();
  });

  test('Temporal hands out the tasks of two tenants in turn, however many one has queued', async () => {
    const queue = unique();
    const [client, raw] = [await clientOnly({ queue }), await rawClient()];
    for (const _ of upTo(12)) await client.start('bulk', { tenant: 'bulk' });
    const { id } = await client.start('quick', { tenant: 'other' });
    await eventually(async () => {
      const { stats } = await raw.workflowService.describeTaskQueue({
        namespace: 'default',
        taskQueue: { name: queue },
        taskQueueType: 1,
        reportStats: true,
      });
      return Number(stats.approximateBacklogCount) === 13;
    });
    const poll = () => raw.workflowService.pollWorkflowTaskQueue({ namespace: 'default', taskQueue: { name: queue } });
    const handedOut = [];
    for (const _ of upTo(5)) handedOut.push(await raw.withDeadline(Date.now() + 30_000, poll));
    expect(handedOut.map(({ workflowExecution }) => workflowExecution.workflowId)).toContain(id);
  });
});

describe('going back', () => {
  test('a rewind stops those that it abandons, lists what they did, and reuses the result of one that had completed', async () => {
    const [bank, hold] = [bankWith({ businessKey: undefined, ...UNASKED }), holding()];
    const turns = { go: [together(subtask('a'), subtask('b'))], a: [payment(1)], b: [payment(2), call('hold')] };
    const { agent, client, model, asked } = await familyFor(bank, turns, { tools: [hold.tool] });
    const { id } = await agent.start('go');
    await Promise.all([hold.untilHeld(1), eventWhere(client, id, ({ kind }) => kind === 'tool')]);
    const stopped = (await client.subtasks(id)).find(({ name }) => name === 'b');
    expect((await client.rewind(id, { to: 1 })).cannotUndo.map(({ args }) => args.amount).toSorted()).toEqual([1, 2]);
    expect((await client.result(stopped.id)).status).toBe('cancelled');
    hold.letGo();
    expect(await asked(id)).toMatchObject({ kind: 'repeat', subtask: { name: 'b' } });
    await client.skip(id);
    const task = await client.result(id);
    expect(resultsOf(task)).toMatchObject([{ old: expect.any(String) }, { status: 'completed' }]);
    expect(task.toolCalls[0].old).toBe(true);
    expect([bank.book.length, model.requests.filter(isOf('a')).length]).toEqual([2, 3]);
    expect((await client.history(id)).abandonedEffects).toHaveLength(2);

    const fork = await client.fork(id, { to: 1 });
    expect((await client.result(fork.id)).toolCalls).toMatchObject([{ old: true }, { old: true }]);
  });

  test('a parent that is Reset to before it heard of an end, or whose sub-task is terminated, does not wait for ever', async () => {
    const hold = holding();
    const { agent, client } = await familyFor(
      bankWith(),
      { go: [together(subtask('a'), subtask('b'))], ...{ a: [call('hold')], b: [payment(1)] } },
      { tools: [hold.tool] },
    );
    const { id } = await agent.start('go');
    const [[{ subtask: b }], raw] = await Promise.all([openRequests(client, id), rawClient(), hold.untilHeld(1)]);
    const handle = raw.workflow.getHandle(id);
    const point = (await workflowTasks(handle)).at(-1);
    hold.letGo();
    await raw.workflow.getHandle(b.id).terminate();
    await client.result(id);
    await plainReset(raw, id, (await handle.describe()).runId, point, { withoutSignals: true });
    const task = await client.result(id);
    expect([task.subtasks, task.requests, hold.tool.calls.length]).toEqual([{ completed: 1, cancelled: 1 }, [], 1]);
  });

  test('one whose parent is terminated makes no further call', async () => {
    const [bank, hold] = [bankWith(UNASKED), holding()];
    const { agent, client } = await familyFor(
      bank,
      { go: [subtask('a')], a: [call('hold'), payment(1)] },
      { tools: [hold.tool] },
    );
    const { id } = await agent.start('go');
    await hold.untilHeld(1);
    await (await rawClient()).workflow.getHandle(id).terminate();
    hold.letGo();
    expect((await client.result(hold.tool.calls[0].context.taskId)).status).toBe('cancelled');
    expect(bank.book).toEqual([]);
  });
});
