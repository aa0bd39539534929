import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import Papa from 'papaparse';
import { z } from 'zod';
import { workspaceTools } from '../src/index.js';
import {
  afterTest,
  call,
  callsOf,
  eventually,
  eventWhere,
  folder,
  latch,
  plainReset,
  promptOf,
  rawClient,
  workflowTasks,
} from './support/harness.js';
import { agentFor, bankWith, paying, refusal, script, UNASKED, upTo } from './support/payments.js';
import { talking } from './support/talking.js';

const statuses = (calls) => calls.map(({ status }) => status);
const counts = (made, rest = {}) => ({ made, failed: 0, unknown: 0, skipped: 0, ...rest });

/** A bank that holds the payment of one amount until it is let go. */
function holding(amount, traits) {
  const [reached, held] = [latch(), latch()];
  const before = (args) =>
    args.amount === amount ? Promise.resolve(reached.open()).then(() => held.opened) : undefined;
  afterTest(held.open);
  return { ...bankWith({ before, ...traits }), reached: reached.opened, letGo: () => held.open() };
}

describe('a batch', () => {
  test('is approved once, without the calls that a person leaves out, and the answer says so whatever the model wrote', async () => {
    const bank = bankWith({ before: ({ amount }) => amount === 5 && refusal('=closed account') });
    const { client, model, begin, approve, callsIn } = await agentFor(bank, [paying(300), 'All were paid.']);
    const { id, request } = await begin();
    expect(request).toMatchObject({
      kind: 'batch',
      count: 300,
      tools: [{ tool: 'pay', count: 300, figures: [{ name: 'amount', sum: 45_150, min: 1, max: 300 }] }],
    });
    expect(bank.book).toEqual([]);

    const task = await approve(id, { except: [3, 17] });
    expect(bank.paid()).toEqual(upTo(300).filter((amount) => ![3, 5, 17].includes(amount)));
    expect(new Set(bank.book.map(({ key }) => key)).size).toBe(297);
    expect(task.batches).toEqual([
      { id: request.batch, total: 300, ...counts(297, { failed: 1, skipped: 2 }), artifact: expect.any(String) },
    ]);
    const account = '297 of 300 calls made, 1 failed, 2 left out by a person';
    expect(task.answer).toMatch(new RegExp(`^All were paid.\n\nNot every call was made:\n.*${account}`));
    expect(promptOf(callsOf(model, 'check')[0])).toContain(account);
    expect((await callsIn(id, request.batch))[4]).toMatchObject({ status: 'failed', result: '=closed account' });
    const { data } = Papa.parse(await client.artifact(task.batches[0].artifact), {
      header: true,
      skipEmptyLines: true,
    });
    expect(data).toHaveLength(300);
    expect(data[4]).toMatchObject({ number: '5', status: 'failed', 'args.invoice': 'i5', result: "'=closed account" });
  });

  test('needs no approval if no call would ask, and a second one can go on from its results', async () => {
    const bank = bankWith();
    const refunding = ({ messages }) =>
      script(`for (const row of ${/table\('\w+'\)/.exec(messages.at(-1).content)[0]}) propose('refund', row.result);`);
    const model = talking({}, { execute: [paying(20), refunding, 'Done.'] });
    const { agent } = await agentFor(bank, [], { model, allow: ['pay', 'refund'] });
    expect(await agent.run('go')).toMatchObject({ answer: 'Done.', batches: [counts(20), counts(20)] });
    expect(bank.refunds).toEqual(upTo(20));
  });

  test('asks though its tool is always allowed, and nothing is made if it is skipped', async () => {
    const bank = bankWith();
    const { client, begin, asked } = await agentFor(bank, [call('pay', { invoice: 'a', amount: 99 }), paying(3)]);
    const { id } = await begin();
    await client.approve(id, { always: true });
    expect(await asked(id)).toMatchObject({ kind: 'batch' });
    await client.skip(id, { reason: 'wrong month' });
    expect(await client.result(id)).toMatchObject({
      answer: expect.stringContaining('wrong month'),
      batches: [counts(0, { skipped: 3 })],
    });
    expect(bank.paid()).toEqual([99]);
  });

  test('is given to onRequest, which can read its calls and leave out thousands', async () => {
    const bank = bankWith();
    const onRequest = async (_, { calls }) => ({
      decision: 'approve',
      except: (await calls()).flatMap(({ number, args }) => (args.amount > 2 ? number : [])),
    });
    const { agent } = await agentFor(bank, [paying(2500)], { onRequest });
    expect((await agent.run('go')).batches).toMatchObject([counts(2, { skipped: 2498 })]);
    expect(bank.paid()).toEqual([1, 2]);
  });

  test('makes as many calls at once as batchConcurrency says', async () => {
    const all = latch();
    let [running, most] = [0, 0];
    const before = async () => {
      most = Math.max(most, ++running);
      if (running === 4) all.open();
      await all.opened;
    };
    const bank = bankWith({ before, after: () => running--, ...UNASKED });
    const { agent } = await agentFor(bank, [paying(40)]);
    expect((await agent.run('go', { batchConcurrency: 4 })).batches).toMatchObject([counts(40)]);
    expect([most, bank.book.length]).toEqual([4, 40]);
  });

  test('shows the arguments that its tool will get, keeps a long result whole, and blames nobody for a timeout', async () => {
    const schema = z.object({ invoice: z.string(), amount: z.number().default(5000) });
    const result = { pad: 'x'.repeat(20_000) };
    const turns = [script("propose('pay', { invoice: 'a', amuont: 1 }); return 'Passed over b.'")];
    const { agent, model, begin, approve, callsIn } = await agentFor(
      bankWith({ schema, before: () => result, businessKey: undefined }),
      turns,
    );
    const { id, request } = await begin();
    expect(request).toMatchObject({
      tools: [{ figures: [{ sum: 5000 }] }],
      notes: ['The script says: Passed over b.'],
    });
    await approve(id);
    expect(JSON.parse((await callsIn(id, request.batch))[0].result)).toEqual(result);
    expect(promptOf(callsOf(model, 'check')[0])).toContain('amount: sum 5,000');
    expect((await agent.run('go', { approvalTimeout: 0.1 })).answer).toMatch(/0 of 1 call made, 1 not run.$/);
  });

  test('has its changes to files in the diff, with no gap, and undo puts them back', async () => {
    const workspace = folder();
    const bank = bankWith({ after: ({ invoice }) => writeFileSync(join(workspace, invoice), 'paid') });
    const writing = script("for (const path of ['a', 'b']) propose('write_file', { path, content: 'x' })");
    const tools = [...bank.tools, ...workspaceTools(workspace)];
    const { agent, client } = await agentFor(bank, [paying(2), writing], { tools, allow: ['*'] });
    const { id, changes } = await agent.run('go');
    expect(changes.map(({ path }) => path)).toEqual(['a', 'b', 'i1', 'i2']);
    expect((await client.diff(id)).warnings).toEqual([]);
    expect((await client.undo(id)).cannotUndo.map(({ tool }) => tool)).toEqual(['pay', 'pay']);
    expect(readdirSync(workspace)).toEqual([]);
  });

  test('refuses a choice that names no call, and stays open', async () => {
    const bank = bankWith();
    const { client, begin, approve } = await agentFor(bank, [paying(5)]);
    const { id } = await begin();
    await expect(client.approve(id, { except: [6] })).rejects.toThrow('"except" names 6, and there is no such call');
    await expect(client.approve(id, { except: [0] })).rejects.toThrow('numbered from 1 to 5');
    await expect(client.approve(id, { except: '3' })).rejects.toThrow('must be a list');
    await expect(client.approve(id, { again: [2] })).rejects.toThrow('call 2, which repeats no earlier call');
    await expect(client.edit(id, { args: {} })).rejects.toThrow('is a batch');
    expect(bank.book).toEqual([]);
    expect((await approve(id)).batches).toMatchObject([counts(5)]);
  });

  test("is another tenant's secret, and goes with its task", async () => {
    const { client, begin, approve, callsIn } = await agentFor(bankWith(), [paying(103, 101)]);
    const { id, request } = await begin('go', { tenant: 'a' });
    const { batches } = await approve(id);
    const spy = await agentFor(bankWith(), [
      script(`return table('${request.batch}')`),
      script(`return table('${batches[0].artifact}')`),
    ]);
    const theirs = await spy.agent.run('go', { tenant: 'b' });
    expect(theirs.toolCalls.map(({ outcome }) => outcome)).toEqual(['error', 'error']);
    await expect(client.forTenant('b').batchCalls(theirs.id, request.batch).next()).rejects.toThrow('has no batch');
    await expect(client.forTenant('b').revert(id)).rejects.toMatchObject({ code: 'not_found' });
    expect((await spy.agent.run('go', { tenant: 'a' })).answer).toContain('"invoice":"i103"');

    await client.delete(id);
    await expect(client.download(batches[0].artifact)).rejects.toThrow();
    await expect(callsIn(id, request.batch)).rejects.toMatchObject({ code: 'not_found' });
    expect((await spy.agent.run('go', { tenant: 'a' })).answer).toContain('There is no file or artifact');
  });
});

describe('calls that were made before', () => {
  test('are shown as such in a second run, and left out unless a person names them', async () => {
    const bank = bankWith();
    const { begin, approve, callsIn } = await agentFor(bank, { first: [paying(4)], second: [paying(6)] });
    const first = await begin('first');
    await approve(first.id, { except: [4] });
    const { id, request } = await begin('second');
    expect(request).toMatchObject({ count: 6, repeats: 3, tools: [{ count: 3 }] });
    const calls = await callsIn(id, request.batch, request);
    expect(statuses(calls)).toEqual(['repeat', 'repeat', 'repeat', 'proposed', 'proposed', 'proposed']);
    expect(calls[0].note).toContain(`by task ${first.id}`);
    const task = await approve(id, { again: [2] });
    expect(bank.paid()).toEqual([1, 2, 3, 2, 4, 5, 6]);
    expect(task.answer).toContain('4 of 6 calls made, 2 left out as repeats');
  });

  test('by a task that was approved at the same time hold up no other call, and are asked about together', async () => {
    const bank = bankWith();
    const { client, begin, approve, asked } = await agentFor(bank, { first: [paying(3, 2)], second: [paying(5)] });
    const [first, second] = [await begin('first'), await begin('second')];
    await approve(first.id);
    await client.approve(second.id);
    expect(await asked(second.id)).toMatchObject({ review: 2, count: 2, repeats: 2 });
    await expect(client.approve(second.id, { except: [1] })).rejects.toThrow('does not ask about call 1');
    expect((await approve(second.id)).batches).toMatchObject([counts(3, { skipped: 2 })]);
    expect(bank.paid()).toEqual([2, 3, 1, 4, 5]);
  });

  test('in the same batch are made once, unless a person names the second', async () => {
    const twice = script("for (const n of [1, 2, 1, 2]) propose('pay', { invoice: 'i' + n, amount: n })");
    const bank = bankWith({ businessKey: undefined, ...UNASKED });
    const { begin, approve } = await agentFor(bank, [twice]);
    const { id, request } = await begin();
    expect(request.repeats).toBe(2);
    await approve(id, { again: [4] });
    expect(bank.paid()).toEqual([1, 2, 2]);
  });

  test('are asked about anew if what they would have repeated does not stand', async () => {
    const bank = bankWith({ businessKey: undefined });
    const { client, begin, approve, asked } = await agentFor(bank, [
      script("for (const _ of [1, 2]) propose('pay', { invoice: 'a', amount: 1 })"),
    ]);
    const { id } = await begin();
    await client.approve(id, { except: [1] });
    expect(await asked(id)).toMatchObject({ count: 1, repeats: 0 });
    expect((await approve(id)).batches).toMatchObject([counts(1, { skipped: 1 })]);
  });

  test('guard a single call too', async () => {
    const bank = bankWith(UNASKED);
    const { begin } = await agentFor(bank, [paying(3), call('pay', { invoice: 'i2', amount: 7 })]);
    expect((await begin()).request).toMatchObject({ kind: 'repeat', earlier: { args: { amount: 2 } } });
  });
});

describe('calls of unknown outcome', () => {
  const timingOut =
    (amounts) =>
    ({ amount }) => {
      if (amounts.delete(amount)) throw new Error('timed out');
    };

  test('hold up no other, are made again with their key only if named, and can be settled later', async () => {
    const bank = bankWith({ after: timingOut(new Set([2, 4])), ...UNASKED });
    const { client, begin, approve, callsIn } = await agentFor(bank, [paying(6)]);
    const { id, request } = await begin();
    expect(bank.paid()).toEqual(upTo(6));
    expect(await callsIn(id, request.batch, request)).toMatchObject([
      { number: 2, status: 'unknown', result: expect.stringContaining('timed out') },
      { number: 4, status: 'unknown' },
    ]);
    const task = await approve(id, { again: [2] });
    expect(bank.book.slice(6)).toEqual([bank.book[1]]);
    expect(task).toMatchObject({ batches: [counts(5, { unknown: 1 })], unsettled: [{ args: { amount: 4 } }] });

    await client.settle(id, { made: true });
    const settled = await client.status(id);
    expect(settled).toMatchObject({ batches: [counts(6)], unsettled: [] });
    expect(settled.answer).not.toContain('Not every call was made');
  });

  test('stay unknown if their repeat is refused, and can be settled while they are asked about', async () => {
    const before = ({ invoice }) => bank.book.some((one) => one.invoice === invoice) && refusal('duplicate');
    const bank = bankWith({ before, after: timingOut(new Set([1, 2])), ...UNASKED });
    const { client, begin, approve } = await agentFor(bank, [paying(3)]);
    const { id } = await begin();
    await client.settle(id, { made: true, call: (await client.status(id)).unsettled[0] });
    expect(await approve(id, { again: [2] })).toMatchObject({
      batches: [counts(2, { unknown: 1 })],
      unsettled: [{ args: { amount: 2 } }],
    });
  });

  test('are put to reconcile before a person', async () => {
    const reconcile = ({ invoice }) => ({ made: bank.book.some((one) => one.invoice === invoice), result: 'found' });
    const bank = bankWith({
      before: timingOut(new Set([1])),
      after: timingOut(new Set([3])),
      reconcile,
      ...UNASKED,
    });
    const { agent } = await agentFor(bank, [paying(4)]);
    expect(await agent.run('go')).toMatchObject({ batches: [counts(3, { failed: 1 })], unsettled: [] });
  });
});

describe('a batch stops', () => {
  test('after ten failures in a row, and asks about the rest', async () => {
    let isDown = true;
    const bank = bankWith({
      before: ({ amount }) => isDown && amount > 5 && refusal('no funds'),
      ...UNASKED,
    });
    const { begin, approve } = await agentFor(bank, [paying(40)]);
    const { id, request } = await begin();
    expect(request).toMatchObject({
      review: 2,
      count: 25,
      notes: [expect.stringMatching(/10 calls in a row.*no funds/)],
    });
    isDown = false;
    expect((await approve(id, { except: [40] })).batches).toMatchObject([counts(29, { failed: 10, skipped: 1 })]);
  });

  /** The workflow has halted the slice once a later signal has been taken. */
  const halted = (client, id) => client.send(id, 'tick').then(() => sleep(100));

  test('at a pause, and goes on when it is lifted', async () => {
    const bank = holding(3, UNASKED);
    const { agent, client } = await agentFor(bank, [paying(10)]);
    const { id } = await agent.start('go');
    await bank.reached;
    await client.pause(id);
    await halted(client, id);
    bank.letGo();
    await eventWhere(client, id, ({ phase }) => phase === 'applied');
    expect(await client.status(id)).toMatchObject({ status: 'paused', batches: [counts(3)] });
    expect((await agent.resume(id)).batches).toMatchObject([counts(10)]);
    expect(bank.paid()).toEqual(upTo(10));
  });

  test('at a steer, and the model is told how far it came', async () => {
    const bank = holding(3, UNASKED);
    const model = talking({}, { execute: [paying(10), 'Stopped.', 'Stopped.'] });
    const { agent, client } = await agentFor(bank, [], { model });
    const { id } = await agent.start('go');
    await bank.reached;
    await client.steer(id, 'Stop paying.');
    await halted(client, id);
    bank.letGo();
    expect((await client.result(id)).batches).toMatchObject([counts(3, { skipped: 7 })]);
    expect(promptOf(callsOf(model, 'execute')[1])).toMatch(/3 of 10 calls made, 7 not run.\nIt was stopped/);
  });

  test('when its task is cancelled, with the call under way as unknown', async () => {
    const bank = holding(3, UNASKED);
    const { agent, client } = await agentFor(bank, [paying(10)]);
    const { id } = await agent.start('go', { toolHeartbeat: 2 });
    await bank.reached;
    await client.cancel(id);
    expect(await client.result(id)).toMatchObject({
      status: 'cancelled',
      batches: [{ ...counts(2, { unknown: 1, skipped: 7 }), artifact: expect.any(String) }],
      unsettled: [{ args: { amount: 3 } }],
    });
    bank.letGo();
    await eventually(async () => (await client.status(id)).batches[0].made === 3);
    expect(bank.paid()).toEqual([1, 2, 3]);
  });

  test('at the deadline, and a resumed task repeats nothing', async () => {
    const bank = holding(3, UNASKED);
    const { agent, client, asked, approve } = await agentFor(bank, [paying(10), paying(10)]);
    const { id, createdAt } = await client.start('go', { deadline: 5 });
    await bank.reached;
    await sleep(Date.parse(createdAt) + 5100 - Date.now());
    bank.letGo();
    expect(await client.result(id)).toMatchObject({ reason: 'deadline', batches: [counts(3, { skipped: 7 })] });
    await agent.client.resume(id, { deadline: 600 });
    expect(await asked(id)).toMatchObject({ count: 10, repeats: 3 });
    await approve(id);
    expect(bank.paid()).toEqual(upTo(10));
  });
});

describe('going back', () => {
  test('a rewind stops a batch, and the next one shows what that made', async () => {
    const bank = holding(3, { businessKey: undefined });
    const { client, begin, approve, asked, callsIn } = await agentFor(bank, [paying(10)]);
    const { id } = await begin();
    await client.approve(id);
    await bank.reached;
    expect((await client.rewind(id, { to: 1 })).cannotUndo).toHaveLength(3);
    bank.letGo();
    const request = await asked(id);
    expect(statuses(await callsIn(id, request.batch)).slice(0, 4)).toEqual(['repeat', 'repeat', 'repeat', 'proposed']);
    expect((await approve(id)).batches).toMatchObject([counts(7, { skipped: 3 })]);
    expect(bank.paid()).toEqual(upTo(10));
  });

  test("a fork's batch asks again, and repeats none of its source's calls", async () => {
    const bank = bankWith({ businessKey: undefined });
    const { client, begin, approve, asked } = await agentFor(bank, [paying(6)]);
    const { id } = await begin();
    await approve(id, { except: [6] });
    const fork = await client.fork(id, { to: 1 });
    expect(await asked(fork.id)).toMatchObject({ repeats: 5 });
    await approve(fork.id);
    expect(bank.paid()).toEqual(upTo(6));
  });

  test('a Reset in the Web UI to after the approval makes nothing twice', async () => {
    const bank = bankWith({ businessKey: undefined });
    const { client, begin, approve } = await agentFor(bank, [paying(6)]);
    const { id } = await begin();
    const raw = await rawClient();
    const handle = raw.workflow.getHandle(id);
    const before = (await workflowTasks(handle)).length;
    await approve(id);
    await plainReset(raw, id, (await handle.describe()).runId, (await workflowTasks(handle))[before]);
    expect(await client.result(id)).toMatchObject({ status: 'completed', batches: [counts(6)], unsettled: [] });
    expect(bank.paid()).toEqual(upTo(6));
  });

  test('one to before the approval asks again, and lists what an approval would make', async () => {
    const { client, begin, approve, callsIn } = await agentFor(bankWith(), [paying(3)]);
    const { id, request } = await begin();
    const raw = await rawClient();
    const handle = raw.workflow.getHandle(id);
    const point = (await workflowTasks(handle)).at(-1);
    await approve(id, { except: [2] });
    await plainReset(raw, id, (await handle.describe()).runId, point, { withoutSignals: true });
    await eventually(async () => (await client.status(id)).requests.length > 0);
    expect(await callsIn(id, request.batch, request)).toMatchObject([{ number: 2, status: 'proposed' }]);
  });
});
