import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../src/temporal/processes.js';
import { cli, launch, startCli } from './support/cli.js';
import { clientOnly, folder, openRequests, root } from './support/harness.js';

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

test("in the refunds service, a small refund runs through and a large one waits across the service's restart", async () => {
  const env = { PORT: String(await freePort(0)), REFUND_BOOK: join(folder(), 'book') };
  const start = () => launch(process.execPath, ['--import', 'tsx', 'examples/refunds/service.ts'], { cwd: root, env });
  const post = async (path, body = '') =>
    (
      await fetch(`http://127.0.0.1:${env.PORT}${path}`, { method: 'POST', body, headers: { connection: 'close' } })
    ).json();
  const client = await clientOnly();
  const first = start();
  await first.says(/Listening/);
  await client.result((await post('/customers/c-7', 'Refund 20 on order 1')).id);
  const { id } = await post('/customers/c-7', 'Refund 120 on order 2');
  await first.says(/To approve/);
  first.child.kill('SIGKILL');
  await first.exited;

  const second = start();
  await second.says(/Listening/);
  await post((await second.says(/POST (\S+)/))[1]);
  expect((await client.result(id)).status).toBe('completed');
  const again = await post('/customers/c-7', 'Refund 5 on order 1');
  expect(await openRequests(client, again.id)).toMatchObject([{ kind: 'repeat', earlier: { args: { amount: 20 } } }]);
  await client.cancel(again.id);
  const refunds = readFileSync(env.REFUND_BOOK, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(refunds).toMatchObject([
    { customer: 'c-7', amount: 20 },
    { customer: 'c-7', amount: 120 },
  ]);
});
