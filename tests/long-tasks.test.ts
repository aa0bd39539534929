import { setTimeout as sleep } from 'node:timers/promises';
import { replayHistories } from '../src/replay.js';
import { configSchema } from '../src/task/config.js';
import { backoffMs } from '../src/task/limits.js';
import { EmbeddedServer } from '../src/temporal/embedded.js';
import { endpoint, startCli } from './support/cli.js';
import { stepReply } from './support/endpoint.js';
import {
  agentWith,
  call,
  callingOnce,
  clientOnly,
  eventsOf,
  eventually,
  folder,
  latch,
  plan,
  rawClient,
  spyTool,
  stepper,
  unique,
} from './support/harness.js';

const env = { TASK_AGENT_HOME: folder() };
const server = new EmbeddedServer(env, { dynamicConfig: ['limit.historyCount.suggestContinueAsNew=50'] });
beforeAll(() => server.start());
afterAll(() => server.stop());

const contiguous = (events) => expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));

test('continue-as-new is invisible: ids, seq, requests, signals, following, listing, history and rewind all carry on', async () => {
  const send = spyTool('send');
  const model = stepper(8, {
    execute: (request) => (request.task.step.id === 7 ? callingOnce(call('send'))(request) : 'ok'),
  });
  const repeats = [];
  const onRequest = ({ kind }) =>
    kind === 'repeat' && repeats.push(kind) ? { decision: 'skip' } : { decision: 'approve' };
  const { client, start } = await agentWith({ model, tools: [send], env, onRequest });
  const { id, result } = await start('goal', { hitl: true, findingsBudget: 3 });
  const followed = await eventsOf(client, id, { follow: true });
  expect((await result()).steps.map((step) => step.id)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  contiguous(followed);
  expect(await eventsOf(client, id)).toEqual(followed);
  expect(await eventsOf(client, id, { after: followed[20].cursor })).toEqual(followed.slice(21));
  const histories = await client.workflowHistories(id);
  expect(histories.length).toBeGreaterThan(3);
  expect((await replayHistories(histories)).filter(({ problem }) => problem)).toEqual([]);
  expect(
    await eventually(async () => (await client.list({ status: 'completed' })).length > 0 && client.list()),
  ).toMatchObject([{ id, stepCount: 8 }]);
  expect(await client.history(id)).toMatchObject({ steps: { length: 8 }, branches: [] });

  await client.rewind(id, { to: 3, action: 'detour' });
  expect((await result()).steps[2].action).toBe('detour');
  expect([send.calls.length, repeats.length]).toEqual([1, 1]);
  const now = await eventsOf(client, id);
  contiguous(now);
  const rejoined = await eventsOf(client, id, { after: followed.at(-1).cursor });
  expect(rejoined[0]).toMatchObject({ kind: 'rewound', to: 3, state: { stepCount: 2 } });
  expect(rejoined.slice(1)).toEqual(now.slice(rejoined[0].seq));
});

test('no signal is lost while runs hand over, and status reads only the last run', async () => {
  let done = false;
  const model = stepper(1, { plan: () => plan(unique()), check: () => ({ done }) });
  const { client, start } = await agentWith({ model, env });
  const { id, result } = await start('goal', { maxSteps: 1000 });
  const raw = await rawClient(env);
  for (let n = 0; n < 15; n++) {
    await raw.workflow.getHandle(id).signal('steer', { text: `note ${n}` });
    await sleep(200);
  }
  done = true;
  const task = await result();
  expect(task.goal.split('\n\n').slice(1)).toEqual(Array.from({ length: 15 }, (_, n) => `note ${n}`));

  const { firstRunId } = (await raw.workflow.getHandle(id).describe()).raw.workflowExecutionInfo;
  await raw.workflowService.deleteWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: id, runId: firstRunId },
  });
  await eventually(() =>
    client.status(id, { run: firstRunId }).then(
      () => false,
      () => true,
    ),
  );
  expect(await client.status(id)).toEqual(task);
});

test('an outage of the server aborts no running tool', async () => {
  const [running, back] = [latch(), latch()];
  const slow = spyTool('slow', {
    run: (_, { signal }) => running.open() ?? back.opened.then(() => `aborted: ${signal.aborted}`),
  });
  const { start } = await agentWith({
    model: stepper(1, { execute: callingOnce(call('slow')) }),
    tools: [slow],
    allow: ['*'],
    env,
  });
  const { result } = await start('goal');
  await running.opened;
  await server.stop();
  await sleep(4000);
  await server.start();
  await sleep(2000);
  back.open();
  expect([(await result()).toolCalls[0].result, slow.calls.length]).toEqual(['aborted: false', 1]);
});

test('SIGTERM drains a worker: its call in flight is finished, and not made again', async () => {
  const queue = unique();
  const [reached, release] = [latch(), latch()];
  const model = await endpoint(
    async (request) =>
      (request.call === 'execute' && (await (reached.open() ?? release.opened))) || stepReply(request, 1),
  );
  const worker = () => startCli(['worker', '--queue', queue], { env: model.env });
  const first = worker();
  const client = await clientOnly({ queue });
  const { id } = await client.start('goal');
  await reached.opened;
  first.child.kill('SIGTERM');
  await first.says(/Stopping/);
  release.open();
  expect((await first.exited).code).toBe(0);
  worker();
  expect((await client.result(id)).status).toBe('completed');
  expect(model.requests.filter(({ call }) => call === 'execute')).toHaveLength(1);
});

test('the default retries outlast an endpoint that is down for a minute', () => {
  const waits = Array.from({ length: configSchema.parse({}).llmMaxRetries }, (_, index) => backoffMs(index + 1, 0));
  expect(waits.reduce((sum, wait) => sum + wait)).toBeGreaterThan(70_000);
});
