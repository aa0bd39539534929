import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { ModelError } from '../src/index.js';
import { cli, endpoint, startCli } from './support/cli.js';
import { stepReply } from './support/endpoint.js';
import {
  agentWith,
  call,
  callingOnce,
  callsOf,
  clientOnly,
  eventsOf,
  eventWhere,
  latch,
  openRequests,
  plan,
  promptOf,
  rawClient,
  spyTool,
  stepper,
  toolResults,
  unique,
  untilAborted,
} from './support/harness.js';
import { longTest } from './support/long.js';

async function waitingTask(options, taskOptions = {}, count = 1) {
  const agent = await agentWith(options);
  const handle = await agent.start('goal', taskOptions);
  const requests = await openRequests(agent.client, handle.id, count);
  return { client: agent.client, handle, id: handle.id, requests, request: requests[0] };
}

test('of two people who approve at once, one is accepted and the other is told by whom; the step runs once', async () => {
  const model = stepper(1);
  const { client, id, handle, request } = await waitingTask({ model }, { hitl: true });
  expect(await handle.status()).toMatchObject({
    status: 'waiting',
    requests: [{ kind: 'step', step: 1, action: 'action 1' }],
  });
  const results = await Promise.allSettled(
    ['ops', 'finance'].map((by) => client.approve(id, { request: request.id, by })),
  );
  const winner = results.findIndex(({ status }) => status === 'fulfilled');
  expect(results[winner].value).toEqual({ accepted: true, request: request.id });
  expect(results[1 - winner].reason.message).toContain(`already decided: approve, by ${['ops', 'finance'][winner]}`);
  expect((await handle.result()).status).toBe('completed');
  expect(callsOf(model, 'execute')).toHaveLength(1);
});

test.each(['replan', 'fixed'])(
  'in %s mode, an approval that arrives the instant a request appears is accepted',
  async (mode) => {
    const asked = [];
    const onRequest = (request) => asked.push(request.step) && { decision: 'approve' };
    const model = stepper(2, mode === 'fixed' ? { plan: plan('a', 'b') } : {});
    expect((await (await agentWith({ model, onRequest })).run('goal', { hitl: true, mode })).status).toBe('completed');
    expect(asked).toEqual([1, 2]);
  },
);

test('an approval for step 1, sent again while step 2 waits, is refused', async () => {
  const { client, id, request } = await waitingTask({ model: stepper(2) }, { hitl: true });
  const raw = (await rawClient()).workflow.getHandle(id);
  await raw.signal('approve', request.id);
  const [second] = await openRequests(client, id, 1, [request.id]);
  await expect(client.approve(id, { request: request.id })).rejects.toMatchObject({ code: 'conflict' });
  await raw.signal('approve', { id: request.id });
  await eventWhere(client, id, ({ phase }) => phase === 'refused');
  expect((await client.status(id)).requests).toEqual([second]);
});

test('an edited step runs as edited, and a skipped one is a finding', async () => {
  const model = stepper(1, { plan: plan('a', 'b') });
  const onRequest = ({ step }) =>
    step === 1 ? { decision: 'edit', action: 'better' } : { decision: 'skip', reason: 'too risky' };
  const task = await (await agentWith({ model, onRequest })).run('goal', { hitl: true, mode: 'fixed' });
  expect(task).toMatchObject({
    stepCount: 1,
    steps: [{ action: 'better', result: 'result of better' }, { status: 'skipped' }],
  });
  expect(task.findings[1]).toContain('too risky');
});

test('three calls in one turn are three requests, decided in any order, and the model gets three results', async () => {
  const send = spyTool('send', { schema: z.object({ to: z.string().refine((to) => to !== 'nobody') }) });
  const model = stepper(1, { execute: callingOnce(...['a', 'b', 'c'].map((to) => call('send', { to }))) });
  const { client, id, handle, requests } = await waitingTask({ model, tools: [send] }, {}, 3);
  await expect(client.approve(id)).rejects.toThrow('3 open requests');
  await client.approve(id, { request: requests[2].id });
  await expect(client.edit(id, { request: requests[0].id, args: { to: 5 } })).rejects.toThrow('still open');
  await client.skip(id, { request: requests[1].id, reason: 'wrong person', by: 'ops' });
  await client.edit(id, { request: requests[0].id, args: { to: 'z' } });

  const task = await handle.result();
  expect(send.calls.map(({ args }) => args.to)).toEqual(['z', 'c']);
  expect(task.toolCalls.find(({ edited }) => edited).args).toEqual({ to: 'z' });
  expect(toolResults(callsOf(model, 'execute')[1])).toEqual([
    expect.stringMatching(/changed the arguments to \{"to":"z"\}[\s\S]*send done/),
    expect.stringContaining('A person (ops) declined this: wrong person'),
    expect.stringContaining('send done'),
  ]);
});

test("edited arguments pass the same guards as the model's, also when a bare signal brings them", async () => {
  const send = spyTool('send');
  const model = stepper(1, { execute: callingOnce(call('send', { to: 'a' })) });
  const { client, id, request } = await waitingTask({ model, tools: [send] });
  await (await rawClient()).workflow.getHandle(id).signal('edit', { id: request.id, args: { to: 5 } });
  expect((await eventWhere(client, id, ({ phase }) => phase === 'refused')).why).toMatch(/not valid.*still open/s);
  expect((await client.status(id)).requests).toMatchObject([{ id: request.id }]);
  expect(send.calls).toEqual([]);
});

test('large arguments are shown whole, and run whole', async () => {
  const to = 'x'.repeat(300_000);
  const send = spyTool('send');
  const { client, id, handle, request } = await waitingTask({
    model: stepper(1, { execute: callingOnce(call('send', { to })) }),
    tools: [send],
  });
  expect(request.args.to.length).toBe(to.length);
  await client.edit(id, { args: { to: `${to}!` } });
  await handle.result();
  expect(send.calls[0].args.to.length).toBe(to.length + 1);
});

test('a tool asks by its effect or its own rule, unless it is allowed, by the worker or for the rest of the task', async () => {
  const tools = [
    spyTool('look', { effect: 'read' }),
    spyTool('put', { effect: 'idempotent' }),
    spyTool('mail_send'),
    spyTool('pay', { needsApproval: ({ to }, { metadata }) => to !== metadata.trusted }),
  ];
  const turns = [
    call('look'),
    call('put', { to: '1' }),
    call('put', { to: '2' }),
    call('mail_send'),
    call('pay', { to: 'known' }),
    call('pay', { to: 'new' }),
    'done',
  ];
  const asked = [];
  const onRequest = ({ tool, args }) =>
    asked.push(`${tool} ${args.to}`) && { decision: 'approve', always: tool === 'put' };
  const agent = await agentWith({ model: stepper(1, { execute: turns }), tools, allow: ['mail_*'], onRequest });
  await agent.run('goal', { metadata: { trusted: 'known' } });
  expect(asked).toEqual(['put 1', 'pay new']);
  expect(new Set(tools.flatMap(({ calls }) => calls.map(({ key }) => key))).size).toBe(6);
});

test('a request that nobody answers is skipped and recorded as timed out, and its prompt is dismissed', async () => {
  const send = spyTool('send');
  const dismissed = latch();
  const onRequest = (_, { signal }) => void signal.addEventListener('abort', dismissed.open);
  const agent = await agentWith({
    model: stepper(1, { execute: callingOnce(call('send')) }),
    tools: [send],
    onRequest,
  });
  const task = await agent.run('goal', { approvalTimeout: 1 });
  await dismissed.opened;
  expect(send.calls).toEqual([]);
  expect((await eventsOf(agent.client, task.id)).find(({ phase }) => phase === 'decided').verdict).toBe('timeout');
});

test('with no worker, a timely approval is sent and later accepted, and a late one is not', async () => {
  const options = { model: stepper(1), queue: unique() };
  const first = await agentWith(options);
  const tasks = await Promise.all([1, 2].map(() => first.start('goal', { hitl: true, approvalTimeout: 6 })));
  const [[timely], [late]] = await Promise.all(tasks.map(({ id }) => openRequests(first.client, id)));
  await first.close(0);
  const client = await clientOnly();
  expect(await client.approve(tasks[0].id)).toEqual({ accepted: false, request: timely.id });
  await sleep(Math.max(...[timely, late].map(({ expiresAt }) => Date.parse(expiresAt))) - Date.now() + 100);
  await expect(client.approve(tasks[1].id)).rejects.toThrow('timed out');
  await (await rawClient()).workflow
    .getHandle(tasks[1].id)
    .signal('approve', { id: late.id, sentAt: new Date().toISOString() });

  await agentWith(options);
  const ends = await Promise.all(tasks.map(({ id }) => client.result(id)));
  expect(ends.map(({ steps }) => steps[0].status)).toEqual(['done', 'skipped']);
});

test('the planner may ask a question, and the answer joins the goal', async () => {
  const model = stepper(1, {
    plan: ({ messages, task }) =>
      task.stepCount
        ? plan()
        : messages[1].content.includes('Answer: blue')
          ? plan('paint')
          : { question: 'Which colour?' },
  });
  const { client, id, handle, request } = await waitingTask({ model }, { hitl: true });
  expect(request).toMatchObject({ kind: 'question', question: 'Which colour?' });
  await expect(client.approve(id)).rejects.toThrow('is a question');
  await client.answer(id, 'blue');
  await openRequests(client, id, 1, [request.id]);
  await client.approve(id);
  expect(await handle.result()).toMatchObject({ status: 'completed', goal: expect.stringContaining('Answer: blue') });
});

test('a planner that keeps asking with nobody answering comes to an end', async () => {
  const task = await (await agentWith({ model: stepper(1, { plan: { question: 'Well?' } }) })).run('goal', {
    hitl: true,
    approvalTimeout: '50ms',
  });
  expect(task).toMatchObject({ status: 'failed', reason: 'unmet' });
});

test('no signal, however malformed, changes or wedges a task', async () => {
  const { client, id, handle, request } = await waitingTask({ model: stepper(1) }, { hitl: true });
  const raw = await rawClient();
  const json = (text) => ({ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(text) });
  const signals = [
    ['approve', []],
    ['approve', [json('null')]],
    ['approve', [json('{"id": {"a": 1}}')]],
    ['approve', [json('{not json')]],
    ['approve', [{ metadata: { encoding: Buffer.from('who/knows') }, data: Buffer.from('x') }]],
    ['edit', [json(`{"id": "${request.id}", "action": 7}`)]],
    ['steer', [json(JSON.stringify({ text: 'x'.repeat(200_000) }))]],
    ['resume', [json('{"limits": {"maxSteps": "many"}}')]],
    ['__temporal_thing', []],
    ['whatever', [json('1')]],
  ];
  for (const [signalName, payloads] of signals) {
    await raw.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: id },
      signalName,
      input: { payloads },
    });
  }
  expect((await client.approve(id, { request: request.id })).accepted).toBe(true);
  expect((await handle.result()).status).toBe('completed');
  expect((await eventsOf(client, id)).filter(({ phase }) => phase === 'refused')).toHaveLength(signals.length);
});

test.each(['plan', 'check', 'final'])(
  'a steer during the %s call voids it, and the task plans for the amended goal',
  async (during) => {
    const [reached, release] = [latch(), latch()];
    const steered = (request) => promptOf(request).includes('in French');
    const inner = stepper(1, {
      plan: (request) => plan(steered(request) ? 'translate' : 'write'),
      check: (request) => ({ done: !steered(request) || request.task.findings.includes('result of translate') }),
    });
    const model = async (request) => {
      if (request.call === during && !steered(request)) await (reached.open() ?? release.opened);
      return inner(request);
    };
    const agent = await agentWith({ model });
    const handle = await agent.start('goal');
    await reached.opened;
    await agent.client.steer(handle.id, 'in French');
    release.open();
    const task = await handle.result();
    expect(task.goal).toBe('goal\n\nin French');
    expect(task.steps.map(({ action }) => action)).toEqual(during === 'plan' ? ['translate'] : ['write', 'translate']);
  },
);

test('a steer withdraws the step that was waiting, and stops calls that the model chose before it', async () => {
  const send = spyTool('send');
  const [reached, release] = [latch(), latch()];
  const execute = (request) =>
    toolResults(request).length > 0
      ? toolResults(request)[0]
      : (reached.open() ?? release.opened.then(() => call('send')));
  const { client, id, handle, request } = await waitingTask(
    { model: stepper(1, { execute }), tools: [send], allow: ['*'] },
    { hitl: true },
  );
  await client.steer(id, 'first thought');
  await openRequests(client, id, 1, [request.id]);
  await expect(client.approve(id, { request: request.id })).rejects.toThrow('withdrawn');
  await client.approve(id);
  await reached.opened;
  await client.steer(id, 'do not send');
  release.open();
  expect((await handle.result()).steps[0].result).toContain('was not run');
  expect(send.calls).toEqual([]);
});

test('a paused task makes no call until it is resumed', async () => {
  const model = stepper(1);
  const { client, id, handle } = await waitingTask({ model }, { hitl: true });
  await client.pause(id);
  await client.approve(id);
  expect(await client.isAttended(id)).toBe(true);
  expect([(await handle.status()).status, model.requests.length]).toEqual(['paused', 1]);
  await client.resume(id);
  expect((await handle.result()).status).toBe('completed');
});

test.each(['model', 'tool'])('cancelling aborts a slow %s call, and delivers the findings', async (slow) => {
  const [reached, aborted] = [latch(), latch()];
  const hang = (signal) => reached.open() ?? untilAborted(signal).finally(aborted.open);
  const execute = ({ task, signal }) =>
    task.step.id === 1 ? 'early finding' : slow === 'model' ? hang(signal) : call('slow');
  const agent = await agentWith({
    model: stepper(2, { execute }),
    tools: [spyTool('slow', { run: (_, { signal }) => hang(signal) })],
    allow: ['*'],
  });
  const handle = await agent.start('goal');
  await reached.opened;
  expect(await agent.client.cancel(handle.id)).toEqual({ accepted: true });
  await aborted.opened;
  const task = await handle.result();
  expect(task).toMatchObject({
    status: 'cancelled',
    reason: 'cancelled',
    answer: expect.stringContaining('early finding'),
  });
  expect(task.toolCalls.map(({ outcome }) => outcome)).toEqual(slow === 'tool' ? ['unknown'] : []);
  expect((await (await rawClient()).workflow.getHandle(handle.id).describe()).status.name).toBe('CANCELLED');
});

test('the deadline ends a task that is waiting for a person, and resume asks again', async () => {
  const { client, id, handle, request } = await waitingTask({ model: stepper(1) }, { hitl: true, deadline: 2 });
  expect(await handle.result()).toMatchObject({ status: 'failed', reason: 'deadline', requests: [] });
  await client.resume(id, { deadline: '1h' });
  await openRequests(client, id, 1, [request.id]);
  await client.approve(id);
  expect((await handle.result()).status).toBe('completed');
});

test('a failed task resumes in the middle of a step, after a fixed key, without repeating its effect', async () => {
  const send = spyTool('send');
  let keyIsGood = false;
  const execute = (request) =>
    toolResults(request).length === 0 ? call('send') : keyIsGood ? 'sent' : new ModelError('bad key', 'final');
  const agent = await agentWith({ model: stepper(1, { execute }), tools: [send], allow: ['*'] });
  const { id, reason } = await agent.run('goal');
  expect(reason).toBe('model_error');
  keyIsGood = true;
  expect(await agent.resume(id)).toMatchObject({ status: 'completed', stepCount: 1, errors: [{ resolved: true }] });
  expect(send.calls).toHaveLength(1);
  const events = await eventsOf(agent.client, id);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
});

test.each([
  ['max_steps', { maxSteps: 2 }, { maxSteps: 9 }, '--max-steps'],
  ['budget', { maxTokens: 1500 }, { maxTokens: 1e6 }, '--max-tokens'],
])('a task that ended at %s goes on with a higher limit, and only with one', async (reason, low, high, flag) => {
  const model = stepper(4);
  const agent = await agentWith({ model });
  const failed = await agent.run('goal', low);
  expect(failed).toMatchObject({ status: 'failed', reason, answer: expect.any(String) });
  await expect(agent.resume(failed.id)).rejects.toThrow(flag);
  expect(await agent.resume(failed.id, high)).toMatchObject({ status: 'completed', stepCount: 4 });
  expect(callsOf(model, 'execute')).toHaveLength(4);
});

longTest(
  'from the CLI: a decision from elsewhere counts for a waiting run, and one with no worker is stored',
  async () => {
    const id = unique();
    const { env } = await endpoint((request) => stepReply(request, 2));
    const running = startCli(['run', 'goal', '--id', id, '--hitl'], { env });
    const [, request] = await running.says(/approve \S+ --request (\w+)/);
    expect(await cli(['edit', id, '--action', 'by hand', '--by', 'ops'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Edited'),
    });
    expect(await cli(['approve', id, '--request', request])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('already decided: edit, by ops'),
    });
    await running.says(/Step 2: action 2/);
    running.child.kill('SIGKILL');
    expect(await cli(['approve', id])).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/not yet accepted.*task-agent resume/),
    });
    expect((await cli(['resume', id, '--json'])).json()).toMatchObject({
      status: 'completed',
      steps: [{ action: 'by hand' }, { status: 'done' }],
    });
    expect((await cli(['approve', id])).code).toBe(2);
  },
);
