import { join } from 'node:path';
import { freePort } from '../src/system/processes.js';
import { cli, coldCli, endpoint, startCli } from './support/cli.js';
import { presentStep, stepReply, wireCall } from './support/endpoint.js';
import { clientOnly, eventually, folder, latch, rawClient, unique } from './support/harness.js';
import { longTest } from './support/long.js';

test('run --json prints one document, and status and events tell the same story', async () => {
  const id = unique();
  const ran = await cli(['run', '-', '--llm', 'fake', '--tools', '--json', '--id', id, '--meta', 'owner=a=b'], {
    input: '\ufeffWhat is 6 * 7?\r\n',
  });
  expect(ran.code).toBe(0);
  expect(ran.json()).toMatchObject({
    id,
    goal: 'What is 6 * 7?',
    status: 'completed',
    metadata: { owner: 'a=b' },
    toolCalls: [{ result: '42' }],
  });
  expect(ran.stderr).toMatch(/Step 1:[\s\S]*→ calculator[\s\S]*\/namespaces\/default\/workflows\//);
  expect(ran.stderr).not.toMatch(/INFO|WARN|Warning/);
  expect((await coldCli(['status', id, '--json'])).json()).toEqual(ran.json());
  const events = (await cli(['events', id, '--json', '--follow', '--after', '2'])).stdout
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect([events[0].seq, events.at(-1).kind]).toEqual([3, 'final']);
  expect((await cli(['list'])).stdout).toMatch(new RegExp(`${id} +completed`));
  expect(await cli(['run', 'again', '--llm', 'fake', '--id', id])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('is in use'),
  });
});

test('bad input is one clear line and exit 2, and leaves no task', async () => {
  const id = unique();
  const cwd = folder({
    'broken.json': '{"type": ',
    'wrong.json': '{"type": "strng"}',
    'none.mjs': 'export const x = 1;',
    'bad.mjs': 'export default { name: "t", description: "d", run() {} };',
  });
  const run = (...flags) => ['run', 'goal', '--llm', 'fake', '--id', id, ...flags];
  const cases = [
    [['run', ' ', '--llm', 'fake'], /The goal must not be empty/],
    [['run', '-', '--llm', 'fake'], /at most 1 MB/, { input: 'x'.repeat(1_000_001) }],
    [['run', 'goal', '--id', id], /TASK_AGENT_OPENAI_API_KEY/],
    [run('--mode', 'wild'), /--mode must be replan, direct or fixed/],
    [run('--max-steps', '-1'), /--max-steps must be a whole number/],
    [run('--deadline', 'soon'), /--deadline must be a duration/],
    [run('--output-schema', 'missing.json'), /missing.json does not exist/],
    [run('--output-schema', 'broken.json'), /not valid JSON.*line 1/],
    [run('--output-schema', 'wrong.json'), /not a valid JSON Schema/],
    [run('--tools-from', 'none.mjs'), /exports no tool/],
    [run('--tools-from', 'bad.mjs'), /Tool "t" needs a `schema`/],
    [run('--wat'), /unknown option/],
    [['start', 'goal', '--id', id, '--tools'], /--tools belongs to the worker/],
    [run(), /Temporal cannot be reached/, { env: { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort(0)}` } }],
    [['status', 'nope'], /There is no task "nope"/],
    [['list'], /Temporal cannot be reached/, { env: { TEMPORAL_ADDRESS: `127.0.0.1:${await freePort(0)}` } }],
    [
      ['list'],
      /TASK_AGENT_TEMPORAL_BIN/,
      { env: { TASK_AGENT_HOME: folder(), TASK_AGENT_TEMPORAL_BIN: join(cwd, 'nothing') } },
    ],
  ];
  for (const [args, message, options] of cases) {
    const { code, stdout, stderr } = await cli(args, { cwd, ...options });
    expect({ args, code, stdout, stderr, lines: stderr.trim().split('\n').length }).toEqual({
      args,
      code: 2,
      stdout: '',
      stderr: expect.stringMatching(message),
      lines: 1,
    });
  }
  await expect((await clientOnly()).status(id)).rejects.toMatchObject({ code: 'not_found' });
});

test('after kill -9, resume completes from another folder and repeats only the call in flight', async () => {
  const id = unique();
  const stuck = latch();
  let hang = true;
  const server = await endpoint((request) => {
    if (presentStep(request.body.messages).id !== 2) return stepReply(request, 3);
    if (hang) return stuck.open();
    return request.body.messages.at(-1).role === 'tool' ? 'greeted' : wireCall('greet', {});
  });
  const key = 'sk-never-in-history';
  const cwd = folder({
    '.env': `TASK_AGENT_OPENAI_BASE_URL=${server.url}\nTASK_AGENT_OPENAI_API_KEY=${key}\n`,
    'tools.ts':
      "const text: string = 'hello'; export default [{ name: 'greet', description: 'd', schema: {}, effect: 'read', run() { console.log('noise'); return text; } }];",
  });
  const first = startCli(['run', 'goal', '--id', id, '--tools-from', 'tools.ts'], { cwd });
  await stuck.opened;
  first.child.kill('SIGKILL');
  hang = false;
  expect((await cli(['status', id])).stdout).toContain(`Nobody is working on this task. Run: task-agent resume ${id}`);

  const resumed = await cli(['resume', id, '--json']);
  expect(resumed.json()).toMatchObject({ status: 'completed', stepCount: 3, toolCalls: [{ result: 'hello' }] });
  const steps = server.requests.flatMap(({ call, body }) =>
    call === 'execute' ? String(presentStep(body.messages).id) : [],
  );
  expect(steps).toEqual(['1', '2', '2', '2', '3']);
  expect(server.requests.filter(({ call }) => call === 'check')).toHaveLength(3);
  expect(server.requests.at(-1).headers.authorization).toBe(`Bearer ${key}`);
  const history = await (await rawClient()).workflow.getHandle(id).fetchHistory();
  const payloads = JSON.stringify(history)
    .match(/"data":"[^"]*"/g)
    .map((field) => Buffer.from(field.slice(8, -1), 'base64').toString());
  expect(payloads.join()).toContain(server.url);
  expect(payloads.join()).not.toContain(key);
});

test('Ctrl-C leaves the task alive, says how to resume, and exits 130', async () => {
  const id = unique();
  const server = await endpoint(() => undefined);
  const running = startCli(['run', 'goal', '--id', id], { env: server.env });
  await eventually(() => server.requests.length > 0);
  running.child.kill('SIGINT');
  expect(await running.exited).toMatchObject({ code: 130, stderr: expect.stringContaining(`task-agent resume ${id}`) });
  expect((await (await clientOnly()).status(id)).status).toBe('processing');
});

test('a wrong model name is one attempt, a clear message and exit 1', async () => {
  const server = await endpoint((_, { send }) => send(404, { error: { message: 'no such model' } }));
  expect(await cli(['run', 'goal'], { env: server.env })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('TASK_AGENT_OPENAI_MODEL'),
  });
  expect(server.requests).toHaveLength(1);
});

test("a model's escape codes stay text in the terminal", async () => {
  const evil = 'a\u001b]0;title\u0007\u001b[2J\u009b1m\rb';
  const server = await endpoint((request) =>
    request.call === 'plan'
      ? { steps: [{ action: evil, then: 'review' }] }
      : request.call === 'check'
        ? { done: true }
        : evil,
  );
  const id = unique();
  for (const args of [['run', evil, '--id', id], ['status', id], ['status', id, '--json'], ['events', id], ['list']]) {
    const { stdout, stderr } = await cli(args, { env: server.env });
    expect(stdout).toContain('\\u001b');
    expect(stdout + stderr).not.toMatch(/(?!\n)\p{Cc}/u);
  }
});

test('start queues a task, and a worker picks it up and stops cleanly on SIGTERM', async () => {
  const queue = unique();
  const { id, status } = (await cli(['start', 'goal', '--queue', queue, '--json'])).json();
  expect(status).toBe('pending');
  const worker = startCli(['worker', '--llm', 'fake', '--queue', queue]);
  expect((await (await clientOnly()).result(id)).status).toBe('completed');
  worker.child.kill('SIGTERM');
  expect((await worker.exited).code).toBe(0);
});

longTest('commands that start at once share one server, which keeps tasks for years and over a restart', async () => {
  const env = { TASK_AGENT_HOME: folder() };
  const server = async (verb) => (await cli(['server', verb, '--json'], { env })).json();
  expect(await server('status')).toEqual({ running: false, address: null, ui: null, pid: null });
  const started = await Promise.all([server('start'), server('start'), server('start')]);
  expect(new Set(started.map(({ pid }) => pid)).size).toBe(1);
  expect(started[0].address).not.toBe((await cli(['server', 'status', '--json'])).json().address);
  const { config } = await (await rawClient(env)).workflowService.describeNamespace({ namespace: 'default' });
  expect(Number(config.workflowExecutionRetentionTtl.seconds) / 86_400).toBe(3650);

  const id = (await cli(['start', 'kept'], { env })).stdout.trim();
  const external = { TEMPORAL_ADDRESS: started[0].address };
  expect((await cli(['events', id], { env: external })).code).toBe(0);
  expect((await server('stop')).running).toBe(false);
  expect((await cli(['status', id, '--json'], { env })).json().goal).toBe('kept');
  await server('stop');
});

test("resuming on another server does not send it the first one's key", async () => {
  const id = unique();
  const first = await endpoint((_, { send }) => send(401, {}));
  const second = await endpoint((request) => stepReply(request, 1));
  const cwd = folder({ '.env': `TASK_AGENT_OPENAI_BASE_URL=${first.url}\nTASK_AGENT_OPENAI_API_KEY=sk-for-the-first` });
  expect((await cli(['run', 'goal', '--id', id], { cwd })).code).toBe(1);
  expect((await cli(['resume', id], { env: second.env })).code).toBe(0);
  expect(second.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});
