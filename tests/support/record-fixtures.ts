// npm run record-fixtures: records a history of each kind of task, and a store file, for this version.
// Run it for each release, and never change or delete what an earlier release recorded.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DatabaseSync } from '@photostructure/sqlite';
import { Client, Connection } from '@temporalio/client';
import { createAgent, ModelError, scriptedModel, sqliteStore, subtaskTools, waitTools } from '../../src/index.js';
import { EmbeddedServer } from '../../src/temporal/embedded.js';
import { newFixture, saveFixture } from './fixtures.js';

const env = { TASK_AGENT_HOME: mkdtempSync(join(tmpdir(), 'task-agent-record-')) };
const server = new EmbeddedServer(env, { dynamicConfig: ['limit.historyCount.suggestContinueAsNew=150'] });
const { address } = await server.start();
const storePath = join(env.TASK_AGENT_HOME, 'recorded.db');
const store = sqliteStore(storePath);

const tried = new Set();
const once = (key) => !tried.has(key) && tried.add(key);
const stepsOf = (goal) => (goal.includes('long') ? 8 : 2);
const model = scriptedModel({
  plan({ task: { id, goal, stepCount } }) {
    if (goal.includes('vague') && once(`${id} ask`)) return { question: 'Which?' };
    const steps = [{ action: `step ${stepCount + 1}` }, { action: 'beside it', parallel: goal.includes('parallel') }];
    return { steps: stepCount < stepsOf(goal) ? steps : [] };
  },
  execute({ task: { id, goal }, messages }) {
    if (goal.includes('flaky') && once(`${id} 500`)) return new ModelError('busy', 'passing');
    if (goal.includes('flaky') && once(`${id} fail`)) return 'FAILED: no luck';
    if (goal.includes('key') && once(`${id} key`)) return new ModelError('bad key', 'final');
    const toolCalls = [{ name: 'look' }, { name: 'send', arguments: { to: 'a' } }];
    return goal.includes('tools') && messages.at(-1).role !== 'tool' ? { toolCalls } : 'a finding';
  },
  check: ({ task: { goal, stepCount } }) => ({ done: stepCount >= stepsOf(goal) }),
  verify: { retry: true, advice: 'again' },
  compress: 'a summary',
  final: ({ schema }) => (schema ? { n: 1 } : 'The harbour opens at seven.'),
});
const tool = (name, effect, result) => ({ name, description: name, schema: {}, effect, run: () => result });
const DECISIONS = {
  step: { decision: 'edit', action: 'edited' },
  tool: { decision: 'approve' },
  repeat: { decision: 'skip', by: 'ops' },
  question: { decision: 'answer', text: 'this one' },
};
const onRequest = (request, { taskId }) =>
  /waiting|timed-out|cancelled/.test(taskId) ? undefined : { ...DECISIONS[request.kind], by: 'ops' };
const tools = [tool('look', 'read', 'large '.repeat(5000)), { ...tool('send', 'once', 'sent'), repeatable: true }];
const agent = await createAgent({ env, store, model, tools, onRequest, queue: 'recorded', check: () => true });
const hosted = await createAgent({
  env,
  store,
  model,
  queue: 'hosted',
  executor: Object.assign(() => ({ answer: 'done' }), { effect: 'once' }),
});
const CALLS = {
  look: { name: 'look' },
  pay: { name: 'pay', arguments: { to: 'a' } },
  sleep: { name: 'sleep', arguments: { duration: '1s' } },
  wait: { name: 'wait_for_event', arguments: { name: 'go' } },
};
/** Plans with `then`: each word of the goal is a step that makes that call. */
const lean = await createAgent({
  ...{ env, store, queue: 'lean', prices: { scripted: { input: 1, output: 2 } } },
  tools: [tools[0], { ...tool('pay', 'once', 'paid'), businessKey: ({ to }) => to }, ...waitTools()],
  onRequest: ({ kind }) => (kind === 'tool' ? { decision: 'edit', args: { to: 'b' }, by: 'ops' } : DECISIONS.repeat),
  model: scriptedModel({
    plan({ task: { goal, stepCount } }) {
      const words = goal.split(' ');
      const then = (index) => (index === words.length - 1 ? 'answer' : index === 1 ? 'review' : 'continue');
      const steps = words.map((action, index) => ({ action, then: then(index) })).slice(stepCount);
      return goal === 'question' ? { answer: 'Yes.' } : { steps };
    },
    execute: ({ task: { id, step } }) => (once(`${id} ${step.id}`) ? { toolCalls: [CALLS[step.action]] } : 'a finding'),
    check: ({ task: { id, goal, stepCount } }) =>
      once(`${id} check`) ? { toolCalls: [CALLS.look] } : { done: stepCount >= goal.split(' ').length },
    compress: 'a summary',
    final: 'the answer',
  }),
});
const WIRING = `for (const { to } of table('payees.csv')) propose('wire', { to });`;
/** By goal, the calls of each turn. */
const TURNS = {
  batch: [{ name: 'run_script', arguments: { code: WIRING } }],
  reads: [{ name: 'peek' }, { name: 'peek', arguments: { again: true } }],
  ask: [{ name: 'ask_person', arguments: { question: 'Which?' } }],
  parent: [{ name: 'run_task', arguments: { goal: 'child' } }],
  child: [{ name: 'wire', arguments: { to: 'child' } }],
  doubt: [{ name: 'wire', arguments: { to: 'lost' } }],
};
const wire = {
  ...tool('wire', 'once'),
  run: ({ to }) => (to === 'lost' ? Promise.reject(new Error('No answer.')) : 'wired'),
  revert: ({ to }) => ({ tool: 'wire', args: { to: `back from ${to}` } }),
};
const bulk = await createAgent({
  ...{ env, store, queue: 'bulk', defaults: { mode: 'direct' } },
  tools: [tool('peek', 'read', 'seen'), wire, ...subtaskTools()],
  onRequest({ kind }, { taskId }) {
    const choice = kind === 'question' ? DECISIONS.question : { decision: 'approve' };
    return taskId.endsWith('waiting')
      ? undefined
      : { ...choice, ...(taskId === 'batch' && { except: [2] }), by: 'ops' };
  },
  model: scriptedModel({
    execute({ task: { id, goal } }) {
      const next = TURNS[goal].find((_, turn) => once(`${id} turn ${turn}`));
      return next ? { toolCalls: [next] } : 'the answer';
    },
    check: { done: true },
  }),
});
const raw = new Client({ connection: await Connection.connect({ address }) });
const { client } = agent;
const by = 'ops';

async function waiting(id, goal = 'goal', settings = { hitl: true }, { start } = agent) {
  await start(goal, { id, ...settings });
  for await (const event of client.events(id, { follow: true })) if (event.phase === 'opened') break;
}

await agent.run('goal', { id: 'replan' });
await agent.run('parallel', { id: 'fixed', mode: 'fixed', outputSchema: { type: 'object' } });
await agent.run('flaky', { id: 'retried' });
await agent.run('vague tools', { id: 'approved', hitl: true });
await agent.run('goal', { id: 'timed-out', hitl: true, approvalTimeout: 0.2, maxSteps: 1, deadline: '1h' });
await agent.run('long', { id: 'continued', findingsBudget: 2 });
await agent.run('When does the harbour open?', { id: 'remembered', session: 'port', memory: true });
await agent.resume((await agent.run('key', { id: 'resumed' })).id, { by });
await agent.run('tools', { id: 'rewound', session: 'other' });
await client.result((await client.fork('rewound', { to: 2, id: 'forked', steer: 'carefully', by })).id);
await client.result((await client.rewind('rewound', { to: 2, action: 'detour', by })).id);
await hosted.run('goal', { id: 'executor' });
await raw.workflow.execute('taskWorkflow', { workflowId: 'bare', taskQueue: 'recorded', args: [{ goal: 'goal' }] });
await waiting('waiting');
await client.pause('waiting', { by });
await client.steer('waiting', 'more', { by });
await client.resume('waiting', { by });
await waiting('cancelled');
await client.cancel('cancelled');

async function asleep(id) {
  await lean.start('sleep wait', { id });
  for await (const event of client.events(id, { follow: true })) if (event.wait?.name) break;
}

await lean.run('look pay look look', { id: 'lean', tenant: 'acme', maxCost: 100 });
await lean.run('pay', { id: 'direct', mode: 'direct', follows: 'lean' });
await lean.run('question', { id: 'answered' });
await asleep('asleep');
await asleep('woken');
await client.send('woken', 'go', { passed: true }, { id: 'e1', by });
await client.result('woken');

const files = [{ name: 'payees.csv', data: Buffer.from('to\na\nb\nc\n') }];
await bulk.run('batch', { id: 'batch', files });
await client.result((await bulk.client.revert('batch', { id: 'reverted' })).id);
await waiting('batch-waiting', 'batch', { files }, bulk);
await bulk.run('ask', { id: 'asked', interactive: true });
const replied = await client.result((await bulk.client.reply('asked', 'reads', { by })).id);
await bulk.run('doubt', { id: 'unsettled' });
await bulk.run('parent', { id: 'parent' });
await waiting('parent-waiting', 'parent', {}, bulk);
const subtasks = await Promise.all(['parent', 'parent-waiting'].map((id) => client.subtasks(id)));

const ids = [
  ...['batch', 'reverted', 'batch-waiting', 'asked', replied.id, 'unsettled', 'parent', 'parent-waiting'],
  ...subtasks.flat().map(({ id }) => id),
  ...['lean', 'direct', 'answered', 'asleep', 'woken'],
  'replan',
  'fixed',
  'retried',
  'approved',
  'timed-out',
  'continued',
  'remembered',
  'resumed',
  'rewound',
  'forked',
  'executor',
  'bare',
  'waiting',
  'cancelled',
];
for (const id of ids) saveFixture(id, await client.status(id), await client.workflowHistories(id));
await Promise.all([agent.close(0), hosted.close(0), lean.close(0), bulk.close(0), raw.connection.close()]);
await server.stop();
new DatabaseSync(storePath).prepare('VACUUM INTO ?').run(newFixture('store.db'));
rmSync(env.TASK_AGENT_HOME, { recursive: true });
process.exit(0);
