import { cli, launch, startCli } from './support/cli.js';
import { root } from './support/harness.js';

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
