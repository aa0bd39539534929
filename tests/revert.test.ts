import { call, callsOf, promptOf } from './support/harness.js';
import { agentFor, bankWith, paying, refusal, upTo } from './support/payments.js';
import { STORES } from './support/stores.js';

async function paid(bank, turns, options) {
  const rig = await agentFor(bank, turns, { allow: ['pay'], ...options });
  const { id } = await rig.agent.run('go');
  const revert = async () => {
    const started = await rig.client.revert(id);
    return { id: started.id, request: await rig.asked(started.id) };
  };
  return { ...rig, source: id, revert };
}

test.each(STORES)(
  'on %s, a revert proposes the calls that make up for a task, newest first, each once, and frees their keys',
  async (_, storing) => {
    const bank = bankWith();
    const turns = [paying(3), call('pay', { invoice: 'i4', amount: 4 })];
    const rig = await paid(bank, { go: turns, again: [paying(4)] }, await storing());
    const { client, model, source, revert, approve, callsIn, begin } = rig;
    const asked = model.requests.length;
    const { id, request } = await revert();
    expect((await callsIn(id, request.batch)).map(({ args }) => args.payment)).toEqual([4, 3, 2, 1]);
    expect(await approve(id, { except: [4] })).toMatchObject({
      status: 'completed',
      reverts: source,
      batches: [{ made: 3, skipped: 1 }],
    });
    expect(model.requests).toHaveLength(asked);

    const rerun = await begin('again');
    expect(rerun.request).toMatchObject({ count: 4, repeats: 1 });
    await approve(rerun.id);
    expect(bank.paid()).toEqual([1, 2, 3, 4, 2, 3, 4]);

    const rest = await revert();
    expect(rest.request.count).toBe(1);
    await approve(rest.id);
    expect((await client.result((await client.revert(source)).id)).answer).toContain('has no call that still stands');
    expect(bank.refunds).toEqual([4, 3, 2, 1]);
  },
);

test('two reverts that are approved together make up for each call once', async () => {
  const bank = bankWith();
  const { client, revert } = await paid(bank, [paying(50)], {
    onRequest: ({ review }) => (review > 1 ? { decision: 'approve' } : undefined),
  });
  const both = [await revert(), await revert()];
  await Promise.all(both.map(({ id }) => client.approve(id)));
  await Promise.all(both.map(({ id }) => client.result(id)));
  expect(bank.refunds.toSorted((a, b) => a - b)).toEqual(upTo(50));
});

test('it names what has no way back, and leaves alone what was never made', async () => {
  const bank = bankWith({
    before: ({ amount }) => amount === 1 && refusal('no'),
    after: ({ amount }) => amount === 2 && Promise.reject(new Error('timed out')),
    revert: ({ amount }, { payment }) => (amount === 3 ? undefined : { tool: 'refund', args: { payment } }),
  });
  const onRequest = ({ review, kind }) => (review > 1 || kind === 'tool' ? { decision: 'approve' } : undefined);
  const { revert, approve } = await paid(bank, [paying(4), call('refund', { payment: 9 })], { onRequest });
  const { id, request } = await revert();
  expect(request.count).toBe(1);
  expect(request.notes.join('\n')).toMatch(/refund: its tool has no revert.*\n.*names no call.*\n.*outcome is unknown/);
  expect((await approve(id)).answer).toMatch(/1 of 1 call made[\s\S]*names no call for it.\n- pay.*i3/);
  expect(bank.refunds).toEqual([9, 3]);
});

test('one whose call fails has failed, and that call can be reverted again', async () => {
  const bank = bankWith();
  const { run } = bank.tools[1];
  let isDown = true;
  bank.tools[1].run = (args) => (isDown && args.payment === 1 ? refusal('closed') : run(args));
  const { revert, approve } = await paid(bank, [paying(2)]);
  expect(await approve((await revert()).id)).toMatchObject({ status: 'failed', batches: [{ made: 1, failed: 1 }] });
  isDown = false;
  expect(await approve((await revert()).id)).toMatchObject({ status: 'completed', batches: [{ total: 1, made: 1 }] });
  expect(bank.refunds).toEqual([2, 1]);
});

test('it covers what a rewind has left standing, and a follow-up is told of it', async () => {
  const bank = bankWith();
  const { client, model, source, revert, approve, asked } = await paid(bank, [paying(3)]);
  await client.rewind(source, { to: 1 });
  await asked(source);
  await expect(client.revert(source)).rejects.toThrow('has not ended');
  await approve(source);
  await approve((await revert()).id);
  expect(bank.refunds).toEqual([3, 2, 1]);
  await client.result((await client.reply(source, 'And now?')).id);
  expect(promptOf(callsOf(model, 'execute').at(-1))).toContain('had 3 of its calls reverted');
});
