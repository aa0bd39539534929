// The second half of `npm run record-fixtures`: histories whose replay depends on sizes, on timing or on a Reset.
import { createHash, randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { createAgent, ModelError, scriptedModel, ToolInterrupted } from '../../src/index.js';
import { EmbeddedServer } from '../../src/temporal/embedded.js';
import { saveFixture } from './fixtures.js';

/** How many wide rounds of each kind to record. Each meets its results in another order. */
const WIDE = Number(process.argv[2] ?? 3);

const env = { TASK_AGENT_HOME: mkdtempSync(join(tmpdir(), 'task-agent-record-')) };
const server = new EmbeddedServer(env);
const { address } = await server.start();
const channelArgs = { 'grpc.max_receive_message_length': -1 };
const raw = new Client({ connection: await Connection.connect({ address, channelArgs }) });

const counts = new Map();
/** From 0 to 1; another for each time that it is asked. */
function roll(...purpose) {
  const key = purpose.join(' ');
  counts.set(key, (counts.get(key) ?? 0) + 1);
  return (
    createHash('sha1')
      .update(`${key} ${counts.get(key)}`)
      .digest()
      .readUInt32BE() /
    2 ** 32
  );
}
const pick = (items, ...purpose) => items[Math.floor(roll(...purpose) * items.length)];
const large = (what) => `${what} `.padEnd(15_000, 'large ');

async function unevenly(id, step) {
  await sleep(roll(id, step, 'delay') * 60);
  const turn = `${counts.get(`${id} ${step} delay`)}`;
  const fate = roll(id, step, 'fate');
  if (fate < 0.1) return new ModelError('busy', 'passing');
  if (fate < 0.2) return 'FAILED: no luck';
  if (fate < 0.4) return `found ${turn}`;
  const names = ['look', 'look', 'look', 'peek', 'put', 'send', 'moody', 'shaky', 'missing'];
  const length = pick([1, 1, 2, 4], id, step, 'calls');
  return {
    toolCalls: Array.from({ length }, (_, n) => ({
      name: pick(names, id, step, 'tool'),
      arguments: { to: `${turn}.${n}` },
    })),
  };
}

const model = scriptedModel({
  plan({ task: { id, stepCount } }) {
    const width = id.startsWith('wide') ? 12 : 1;
    const steps = Array.from({ length: width }, (_, index) => ({
      action: `part ${stepCount + index + 1}`,
      parallel: true,
    }));
    return { steps: stepCount < 2 * width && !(id === 'mid-round' && stepCount > 0) ? steps : [] };
  },
  execute({ task: { id, step } }) {
    if (id.startsWith('wide')) return unevenly(id, step.id);
    const turn = roll(id, step.id) >= 0 && counts.get(`${id} ${step.id}`);
    if (id === 'reset')
      return turn % 2 === 1 ? { toolCalls: [{ name: 'send', arguments: { to: `${step.id}` } }] } : 'sent';
    const [turns, length] = id === 'mid-round' ? [20, 32] : [2, 5];
    const toolCalls = Array.from({ length }, (_, n) => ({ name: 'read', arguments: { to: `${turn}.${n}` } }));
    return turn <= turns ? { toolCalls } : large('finding');
  },
  check: ({ task: { id, stepCount } }) => ({
    done: stepCount >= (id.startsWith('wide') ? 13 : id === 'mid-round' ? 1 : 2),
  }),
  verify: async ({ task }) => sleep(roll(task.id, 'verify') * 40, { retry: roll(task.id, 'retry') < 0.7 }),
  compress: 'a summary',
  final: ({ task }) => (task.id === 'large' ? large('answer').repeat(2) : 'The answer.'),
});

const slowly =
  (result) =>
  (_, { taskId }) =>
    sleep(roll(taskId, 'run') * 40, result);
const tool = (name, effect, run, more = {}) => ({ name, description: name, schema: {}, effect, run, ...more });
const tools = [
  tool('read', 'read', ({ to }) => large(to)),
  tool('look', 'read', slowly('seen')),
  tool('peek', 'read', slowly('seen'), { needsApproval: () => true }),
  tool('put', 'idempotent', slowly('stored')),
  tool('send', 'once', slowly('sent')),
  tool('moody', 'once', slowly('done'), {
    preview: (_, { taskId }) => ({ text: 'a diff', basis: pick(['a', 'a', 'b'], taskId) }),
  }),
  tool('shaky', 'once', (_, { taskId }) =>
    roll(taskId, 'shaky') < 0.5 ? Promise.reject(new ToolInterrupted('lost')) : 'done',
  ),
];
async function onRequest(request, { taskId }) {
  await sleep(roll(taskId, 'think') * 50);
  const edit = request.kind === 'step' ? { action: 'edited' } : { args: { ...request.args, by: 'hand' } };
  const choices = [
    {},
    {},
    {},
    {},
    { decision: 'skip' },
    { decision: 'edit', ...edit },
    { always: request.tool === 'send' },
  ];
  return { decision: 'approve', by: 'ops', ...(taskId !== 'reset' && pick(choices, taskId, 'choice')) };
}
async function executor({ taskId }) {
  const fate = await sleep(roll(taskId, 'run') * 60, roll(taskId, 'fate'));
  return { answer: 'done', ok: fate > 0.4 };
}
const options = { env, model, onRequest, allow: ['put'] };
const agents = {
  wide: await createAgent({ ...options, tools, queue: 'wide' }),
  'wide-executor': await createAgent({ ...options, executor: (input) => executor(input), queue: 'executor' }),
  'wide-once': await createAgent({ ...options, executor: Object.assign(executor, { effect: 'once' }), queue: 'once' }),
};
const quiet = await createAgent({ env, model, tools, queue: 'quiet' });

/** Saves the current run and those that it continued. */
async function save(id, { client }) {
  const task = await client.result(id);
  const histories = [];
  for (let runId; runId !== ''; ) {
    histories.unshift(await raw.workflow.getHandle(id, runId).fetchHistory());
    runId = histories[0].events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
  }
  saveFixture(id, task, histories);
}

for (let n = 1; n <= WIDE; n++) {
  const run = async ([kind, agent]) => {
    const settings = {
      id: `${kind}-${n}`,
      maxSteps: 40,
      hitl: n % 3 === 0,
      ...(n % 2 === 0 && { approvalTimeout: '1h' }),
    };
    const { id } = await agent.start('goal', settings);
    if (n % 2 === 0) await sleep(700).then(() => agent.client.steer(id, 'more', { by: 'ops' }).catch(() => undefined));
    await save(id, agent);
  };
  await Promise.all(Object.entries(agents).map(run));
}
for (const id of ['large', 'mid-round']) await save((await quiet.start('goal', { id })).id, quiet);

await agents.wide.run('goal', { id: 'reset' });
const { events } = await raw.workflow.getHandle('reset').fetchHistory();
await raw.workflowService.resetWorkflowExecution({
  namespace: 'default',
  workflowExecution: { workflowId: 'reset' },
  workflowTaskFinishEventId: events.filter((event) => event.workflowTaskCompletedEventAttributes)[1].eventId,
  reason: 'from the UI',
  requestId: randomUUID(),
});
await save('reset', agents.wide);

await Promise.all([...Object.values(agents), quiet].map((agent) => agent.close(0)));
await raw.connection.close();
await server.stop();
rmSync(env.TASK_AGENT_HOME, { recursive: true });
process.exit(0);
