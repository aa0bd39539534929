import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../src/system/processes.js';
import { cli, inTerminal, launch, startCli } from './support/cli.js';
import { bytesInTemporal, rowsOfStore } from './support/everything.js';
import { clientOnly, eventWhere, folder, openRequests, rawClient, root, unique } from './support/harness.js';
import { longTest } from './support/long.js';

const example = (name, env = {}) =>
  launch(process.execPath, ['--import', 'tsx', `examples/${name}`], { cwd: root, env }).exited;

test('the custom tool works in a scripted agent', async () => {
  expect(await example('scripted-agent.ts')).toMatchObject({
    code: 0,
    stdout: 'completed {"sku":"A-100","units":12}\n',
  });
});

test('the custom tool loads with --tools-from', async () => {
  const ran = await cli(['run', 'stock?', '--llm', 'fake', '--tools-from', `${root}/examples/custom-tool.ts`]);
  expect(ran).toMatchObject({ code: 0, stderr: expect.stringContaining('run freely: check_stock') });
});

test('the custom executor carries out the steps', async () => {
  expect(await example('custom-executor.ts')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^completed[\s\S]*backend handled/),
  });
});

test("task-agent's client and Temporal's own both start a task for a worker", async () => {
  startCli(['worker', '--llm', 'fake']);
  const { address } = (await cli(['server', 'status', '--json'])).json();
  for (const name of ['client.ts', 'temporal-client.ts']) {
    expect(await example(name, { TEMPORAL_ADDRESS: address })).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/^completed \[scripted/),
    });
  }
});

longTest('a task runs as the child of a workflow that encrypts its payloads', async () => {
  const { address } = (await cli(['server', 'status', '--json'])).json();
  expect(await example('own-temporal/main.ts', { TEMPORAL_ADDRESS: address })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^completed: \[scripted[\s\S]*for Ingrid" as binary\/encrypted/),
  });
});

longTest(
  'the refunds service asks, pays, and waits for the bank across a restart; deleting one shop leaves the other whole',
  async () => {
    const env = { PORT: String(await freePort(0)), REFUND_BOOK: join(folder(), 'book') };
    const start = async () => {
      const service = launch(process.execPath, ['--import', 'tsx', 'examples/refunds/service.ts'], { cwd: root, env });
      return service.says(/Listening/).then(() => service);
    };
    const request = async (user, path, body) => {
      const init = {
        method: body ? 'POST' : 'GET',
        body: JSON.stringify(body),
        headers: { connection: 'close', 'x-user': user },
      };
      const response = await fetch(`http://127.0.0.1:${env.PORT}${path}`, init);
      return `${response.status} ${await response.text()}`;
    };
    const client = await clientOnly();
    const first = await start();
    const orders = { acme: 'anvil-1042', globex: 'globe-77' };
    for (const [shop, order] of Object.entries(orders)) {
      await request(`clerk@${shop}`, '/api/agent-tasks/run', {
        id: `refund-${order}`,
        goal: `Refund 120 on order ${order}`,
      });
      const decision = JSON.parse((await first.says(new RegExp(`${shop} must approve .*: (\\{"taskId.*)`)))[1]);
      const statuses = [];
      for (const user of [`clerk@${shop}`, `manager@${shop === 'acme' ? 'globex' : 'acme'}`, `manager@${shop}`])
        statuses.push((await request(user, '/api/agent-tasks/confirm', decision)).slice(0, 3));
      expect(statuses).toEqual(['403', '404', '200']);
      await eventWhere(client, decision.taskId, ({ kind }) => kind === 'wait');
    }
    first.child.kill('SIGKILL');
    await first.exited;

    await start();
    const receipt = (shop) => request(`clerk@${shop}`, `/receipts/refund-${orders[shop]}`);
    for (const [shop, order] of Object.entries(orders)) {
      await request('', '/webhooks/bank', { id: 'evt-1', task: `refund-${order}`, order, reference: `BANK-${order}` });
      expect(await receipt(shop)).toBe(`200 Order ${order}: 120.00 refunded, as BANK-${order}\n`);
    }
    expect(readFileSync(env.REFUND_BOOK, 'utf8').match(/"shop":"\w+"/g)).toEqual(['"shop":"acme"', '"shop":"globex"']);

    const refund = async (goal) => {
      const { id } = JSON.parse((await request('clerk@globex', '/api/agent-tasks/run', { goal })).slice(4));
      await openRequests(client, id);
      await client.approve(id);
      const { outcome } = await eventWhere(client, id, ({ kind }) => kind === 'tool');
      await client.cancel(id).catch(() => undefined);
      return outcome;
    };
    const outcomes = [await refund('Refund 9000 on order 1049'), await refund('Refund 120 on order 1049')];
    expect([outcomes, readFileSync(env.REFUND_BOOK, 'utf8').match(/"order":"1049"/g).length]).toEqual([
      ['error', 'ok'],
      1,
    ]);

    const raw = await rawClient();
    const traces = async (word) => [
      (await rowsOfStore(join(process.env.TASK_AGENT_HOME, 'store.db'))).filter(
        (row) => row.includes(word) && !(word === 'globe-77' && row.startsWith('task_agent_drafts')),
      ).length,
      (await bytesInTemporal(raw, "TaskQueue = 'refunds'")).text.split(word).length - 1,
    ];
    const kept = await traces('globe-77');
    expect((await traces('anvil')).every((count) => count > 0)).toBe(true);
    expect((await cli(['delete', '--tenant', 'acme', '--yes'])).stdout).toMatch(
      /^Deleted the tenant acme, with 1 task/,
    );
    expect([await traces('anvil'), await traces('globe-77')]).toEqual([[0, 0], kept]);
    expect([await receipt('acme'), await receipt('globex')]).toEqual(
      [/^404 There is no such refund/, /^200 Order/].map(expect.stringMatching),
    );
  },
);

test('the month-end job is reviewed in a terminal, listed, run again without paying twice, and reverted', async () => {
  const env = { BANK_BOOK: join(folder(), 'book') };
  const booked = () => readFileSync(env.BANK_BOOK, 'utf8').trim().split('\n').map(JSON.parse);
  const job = (id) => [
    'run',
    'Pay them',
    '--id',
    id,
    ...['--file', 'examples/month-end/payables.csv'],
    ...['--config', 'examples/month-end/config.ts'],
  ];
  const [first, second, revert] = [unique(), unique(), unique()];
  const terminal = inTerminal(job(first), { env, cwd: root });
  const type = async (keys, answer) => {
    terminal.seen.stdout = '';
    terminal.child.stdin.write(keys);
    await terminal.says(answer);
  };
  await terminal.says(/pay_invoice: 286 calls\s+amount: sum [\d,.]+, from[\s\S]*302 rows[\s\S]*Skip them all/);
  await type('\r', /RE-26300[\s\S]*Skip them all/);
  await type('\u001b[B\r', /The calls to leave out/);
  await type('1-2\r', /Approve 284 calls/);
  await type('\r', /Not every call was made[\s\S]*283 of 286 calls made, 1 failed, 2 left out/);
  expect((await terminal.exited).code).toBe(0);
  expect(booked()).toHaveLength(283);
  expect((await cli(['batch', first])).stdout).toMatch(
    /^ +1 {2}left out +pay_invoice .*RE-26001[\s\S]*failed .*RE-26004.*The account is closed/,
  );

  const approving = async (args, id, ...flags) => {
    const running = startCli(args, { env, cwd: root });
    await running.says(/task-agent approve/);
    const refused = await cli(['approve', id, '--except', '3,9999']);
    expect(refused).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('names 9999, and there is no such call'),
    });
    await cli(['approve', id, ...flags]);
    return running.exited;
  };
  expect((await approving(job(second), second, '--except', '2')).stderr).toContain('283 calls were made before');
  expect(booked().slice(283)).toMatchObject([{ invoice: 'RE-26001' }]);
  expect(await approving(['revert', first, '--id', revert], revert)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('283 of 283 calls made'),
  });
  expect(booked().reduce((sum, { amount }) => sum + amount, 0)).toBeCloseTo(booked()[283].amount);
});
