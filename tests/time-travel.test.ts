import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { temporalProgram } from '../src/temporal/program.js';
import { cli, endpoint, launch, startCli } from './support/cli.js';
import { stepReply, wireCall } from './support/endpoint.js';
import {
  agentWith,
  call,
  callingOnce,
  callsOf,
  clientOnly,
  eventsOf,
  eventually,
  eventWhere,
  folder,
  openRequests,
  plainReset,
  promptOf,
  rawClient,
  spyTool,
  stepper,
  toolResults,
  unique,
  untilAborted,
  workflowTasks,
} from './support/harness.js';
import { longTest } from './support/long.js';

/** Three steps, of which the second calls `send` with these recipients. */
function sender(...recipients) {
  const sending = callingOnce(...recipients.map((to) => call('send', { to })));
  return stepper(3, {
    execute: (request) => (request.task.step.id === 2 ? sending(request) : `result of ${request.task.step.action}`),
  });
}

test('a rewind replaces the step, pays for nothing before it, and leaves the old branch readable', async () => {
  const model = stepper(3);
  const { client, run } = await agentWith({ model });
  const { id } = await run('goal');
  expect((await client.history(id)).steps).toMatchObject(
    [1, 2, 3].map((step) => ({ step, status: 'done', action: `action ${step}` })),
  );
  model.requests.length = 0;

  await client.rewind(id, { to: 2, action: 'other way' });
  expect((await client.result(id)).findings).toEqual([
    'result of action 1',
    'result of other way',
    'result of action 3',
  ]);
  expect(model.requests[0].task.step).toEqual({ id: 2, action: 'other way' });
  const { branches } = await client.history(id);
  expect(branches).toMatchObject([{ status: 'completed', stepCount: 3 }]);
  expect((await client.status(id, { run: branches[0].run })).steps[1].action).toBe('action 2');

  await client.rewind(id, { to: 3, steer: 'be quick' });
  expect(await client.result(id)).toMatchObject({
    goal: 'goal\n\nbe quick',
    steps: [{}, { action: 'other way' }, { status: 'done' }],
  });
  const events = await eventsOf(client, id);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  expect(events.filter(({ kind }) => kind === 'rewound').map(({ to }) => to)).toEqual([2, 3]);
  await expect(client.rewind(id, { to: 9 })).rejects.toThrow('no step 9');
});

test('a watcher follows the rewind of a running task and is told once; so is one that comes back with an old cursor', async () => {
  const model = stepper(3, {
    execute: ({ task, signal }) =>
      task.step.action === 'action 3' && task.findings[1].includes('action')
        ? untilAborted(signal)
        : `did ${task.step.action}`,
  });
  const { client, start } = await agentWith({ model });
  const { id } = await start('goal');
  const seen = [];
  let cursor;
  for await (const event of client.events(id, { follow: true })) {
    seen.push(event);
    if (event.kind !== 'step' || event.step !== 3 || cursor) continue;
    cursor = event.cursor;
    await client.rewind(id, { to: 2, action: 'detour' });
  }
  const told = seen.findIndex(({ kind }) => kind === 'rewound');
  expect(seen.filter(({ kind }) => kind === 'rewound' || kind === 'final')).toMatchObject([
    { to: 2, state: { stepCount: 1 } },
    { status: 'completed' },
  ]);
  expect(seen.slice(told).map(({ seq }) => seq)).toEqual(seen.slice(told).map((_, index) => seen[told].seq + index));
  expect(await eventsOf(client, id, { after: cursor })).toEqual(seen.slice(told));
});

test('cancelled and overdue tasks can be rewound too', async () => {
  const { client, start } = await agentWith({ model: stepper(1) });
  for (const deadline of [undefined, 2]) {
    const { id } = await start('goal', { hitl: true, deadline });
    const [request] = await openRequests(client, id);
    if (!deadline) await client.cancel(id);
    expect((await client.result(id)).reason).toBe(deadline ? 'deadline' : 'cancelled');
    await client.rewind(id, { to: 1, deadline: '1h' });
    await openRequests(client, id, 1, [request.id]);
    await client.approve(id);
    expect((await client.result(id)).status).toBe('completed');
  }
});

test('a rewind reaches back past a resume', async () => {
  const agent = await agentWith({ model: stepper(3) });
  const { id } = await agent.run('goal', { maxSteps: 2 });
  await agent.resume(id, { maxSteps: 3 });
  await agent.client.rewind(id, { to: 1, action: 'afresh', maxSteps: 5 });
  expect(await agent.client.result(id)).toMatchObject({ status: 'completed', steps: [{ action: 'afresh' }, {}, {}] });
});

test('after a rewind each abandoned once call raises one repeat: skip gives the earlier result, approve calls again', async () => {
  const send = spyTool('send', { run: ({ to }, _, count) => `mail ${count} to ${to}` });
  const model = sender('a', 'b');
  const repeats = [];
  const onRequest = (request) => repeats.push(request) && { decision: request.args.to === 'a' ? 'skip' : 'approve' };
  const { client, run } = await agentWith({ model, tools: [send], allow: ['send'], onRequest });
  const { id } = await run('goal');
  expect((await client.history(id)).steps.map(({ cannotUndoCount }) => cannotUndoCount)).toEqual([2, 2, 0]);

  expect((await client.rewind(id, { to: 2 })).cannotUndo).toMatchObject([
    { tool: 'send', args: { to: 'a' } },
    { args: { to: 'b' } },
  ]);
  await client.result(id);
  expect(repeats).toMatchObject([
    { kind: 'repeat', earlier: { result: 'mail 1 to a' } },
    { earlier: { args: { to: 'b' } } },
  ]);
  expect(send.calls.map(({ args }) => args.to)).toEqual(['a', 'b', 'b']);
  expect(toolResults(callsOf(model, 'execute').at(-2))).toEqual([
    expect.stringContaining('mail 1 to a'),
    expect.stringContaining('mail 3 to b'),
  ]);
  expect((await client.history(id)).abandonedEffects).toHaveLength(2);
});

test('an idempotent call runs again after a rewind with the same key, and equal calls on one branch have different ones', async () => {
  const send = spyTool('send', { effect: 'idempotent' });
  const { client, run } = await agentWith({ model: sender('a', 'a'), tools: [send], allow: ['send'] });
  const { id } = await run('goal');
  await client.rewind(id, { to: 1 });
  await client.result(id);
  const [one, two, ...again] = send.calls.map(({ key }) => key);
  expect(one).not.toBe(two);
  expect(again).toEqual([one, two]);
});

test("a fork leaves its source untouched, and knows of the source's later effects", async () => {
  const send = spyTool('send');
  const { client, run } = await agentWith({ model: sender('a'), tools: [send], allow: ['send'] });
  const source = await run('goal');
  const { id } = await client.fork(source.id, { to: 2, action: 'forked', steer: 'carefully' });
  expect(await openRequests(client, id)).toMatchObject([{ kind: 'repeat' }]);
  await client.skip(id);
  expect(await client.result(id)).toMatchObject({
    status: 'completed',
    goal: 'goal\n\ncarefully',
    steps: [{}, { action: 'forked' }, {}],
  });
  expect(await client.status(source.id)).toEqual(source);
  expect(send.calls).toHaveLength(1);
  await expect(client.fork(source.id, { to: 2, id })).rejects.toThrow('in use');
});

test('a reset at every workflow task, with signals re-applied, brings no unapproved and no silently repeated effect', async () => {
  const send = spyTool('send');
  const model = stepper(1, { execute: callingOnce(call('send', { to: 'a' })) });
  const { client, start } = await agentWith({ model, tools: [send] });
  const { id } = await start('goal', { hitl: true });
  const approved = [];
  while (approved.length < 2) {
    approved.push((await openRequests(client, id, 1, approved))[0].id);
    await client.approve(id);
  }
  await client.result(id);
  const raw = await rawClient();
  const { runId } = await raw.workflow.getHandle(id).describe();
  const points = await workflowTasks(raw.workflow.getHandle(id, runId));

  const outcomes = [];
  for (const point of points) {
    await plainReset(raw, id, runId, point);
    // Each new request is approved, as a hasty person would, except a repeat.
    const asked = [];
    for (let task = await client.status(id); !task.reason; task = await client.status(id)) {
      const [request] = await openRequests(client, id, 1, [...approved, ...asked.map((one) => one.id)]).catch(() => []);
      if (!request) continue;
      asked.push(request);
      await client.decide(id, { decision: request.kind === 'repeat' ? 'skip' : 'approve', request: request.id });
    }
    const events = await eventsOf(client, id);
    const opened = events.filter(({ phase }) => phase === 'opened').map(({ request }) => request);
    // An old approval counts only for the very request that it was given for.
    expect(opened.filter((request) => !approved.includes(request.id))).toEqual(
      asked.map((request) => expect.objectContaining({ id: request.id })),
    );
    expect([send.calls.length, events.at(-1).status]).toEqual([1, 'completed']);
    outcomes.push(asked.map(({ kind }) => kind).join());
  }
  expect([...new Set(outcomes)]).toEqual(['step,tool,repeat', 'tool,repeat', 'repeat', '']);
});

test('a reset to the approval of a repeat does not repeat the call a third time unasked', async () => {
  const send = spyTool('send');
  const { client, run } = await agentWith({ model: sender('a'), tools: [send], allow: ['send'] });
  const { id } = await run('goal');
  await client.rewind(id, { to: 2 });
  const [first] = await openRequests(client, id);
  await client.approve(id);
  await client.result(id);
  const raw = await rawClient();
  const { events } = await raw.workflow.getHandle(id).fetchHistory();
  const approval = events.findIndex((event) => event.workflowExecutionSignaledEventAttributes);
  await plainReset(
    raw,
    id,
    undefined,
    events.slice(approval).find((event) => event.workflowTaskCompletedEventAttributes).eventId,
  );
  expect(await openRequests(client, id, 1, [first.id])).toMatchObject([{ kind: 'repeat' }]);
  expect(send.calls).toHaveLength(2);
});

test('a once executor is not run again for a failed step, nor after a rewind, without a repeat request', async () => {
  let runs = 0;
  const executor = Object.assign(() => ({ answer: `run ${++runs}`, ok: runs > 1 }), { effect: 'once' });
  const { client, start } = await agentWith({ model: stepper(1), executor });
  const { id } = await start('goal');
  const [retry] = await openRequests(client, id);
  expect([retry.kind, runs]).toEqual(['repeat', 1]);
  await client.approve(id);
  await client.result(id);
  await client.rewind(id, { to: 1 });
  await openRequests(client, id, 1, [retry.id]);
  await client.skip(id);
  expect([(await client.result(id)).findings[0], runs]).toEqual([expect.stringContaining('run 2'), 2]);
});

test('a worker that dies after a once tool acted, before its result was recorded, leads to a repeat request', async () => {
  const id = unique();
  const server = await endpoint((request) =>
    request.call === 'execute' && request.body.messages.at(-1).role !== 'tool'
      ? wireCall('pay', {})
      : stepReply(request, 1),
  );
  const cwd = folder({
    'tools.mjs': `import { appendFileSync } from 'node:fs';
      export default { name: 'pay', description: 'd', schema: {}, run() { appendFileSync('paid', 'x'); process.kill(process.pid, 'SIGKILL'); } };`,
  });
  await cli(['run', 'goal', '--id', id, '--tools-from', 'tools.mjs', '--allow', 'pay', '--tool-heartbeat', '2s'], {
    cwd,
    env: server.env,
  });
  const resumed = startCli(['resume', id, '--json'], { cwd });
  const client = await clientOnly();
  expect(await openRequests(client, id)).toMatchObject([{ kind: 'repeat', tool: 'pay' }]);
  await client.skip(id);
  expect((await resumed.exited).json().toolCalls).toMatchObject([{ outcome: 'unknown' }]);
  expect(readFileSync(join(cwd, 'paid'), 'utf8')).toBe('x');
  expect(promptOf(server.requests.findLast(({ call }) => call === 'execute').body)).toContain('outcome is unknown');
});

longTest(
  'from the CLI: history, rewind, fork and replay, also of a downloaded history and of a tampered one',
  async () => {
    const id = unique();
    await cli(['run', 'goal', '--llm', 'fake', '--id', id]);
    const rewound = await cli(['rewind', id, '--to', '2', '--action', 'detour', '--json']);
    expect(rewound.json()).toMatchObject({ id, status: 'completed', steps: [{}, { action: 'detour' }] });
    expect(rewound.stderr).toContain('Rewound to before step 2');
    expect((await cli(['fork', id, '--to', '1', '--id', `${id}-b`, '--json'])).json()).toMatchObject({
      id: `${id}-b`,
      status: 'completed',
    });
    await eventually(async () =>
      /Step 2 .* done {2}detour[\s\S]*Earlier branches/.test((await cli(['history', id])).stdout),
    );
    expect(await cli(['replay', id])).toMatchObject({ code: 0, stdout: expect.stringContaining('replays') });

    const { address } = (await cli(['server', 'status', '--json'])).json();
    const shown = await launch(await temporalProgram(process.env), [
      'workflow',
      'show',
      '-w',
      id,
      '-o',
      'json',
      '--address',
      address,
    ]).exited;
    const cwd = folder({ 'good.json': shown.stdout, 'other.json': '{"a": 1}' });
    writeFileSync(join(cwd, 'bad.json'), shown.stdout.replace(/"name":\s*"plan"/, '"name": "check"'));
    const codes = [];
    for (const file of ['good.json', 'bad.json', 'other.json']) codes.push((await cli(['replay', file], { cwd })).code);
    expect(codes).toEqual([0, 1, 2]);
  },
);

test("going back to a point again keeps an earlier rewind's action and guidance, and the host hears no event twice", async () => {
  const heard = [];
  const { client, run } = await agentWith({
    model: stepper(2),
    onEvent: ({ kind, taskId }) => kind === 'started' && heard.push(taskId),
  });
  const { id } = await run('goal');
  await client.rewind(id, { to: 1, action: 'safe', steer: 'never email' });
  await client.result(id);
  const fork = await client.fork(id, { to: 1 });
  await client.rewind(id, { to: 1 });
  for (const task of [id, fork.id])
    expect(await client.result(task)).toMatchObject({ goal: 'goal\n\nnever email', steps: [{ action: 'safe' }, {}] });
  expect(heard).toEqual([id]);
});

test('a pause that comes after a rewind holds', async () => {
  const options = { model: stepper(1), queue: unique() };
  const first = await agentWith(options);
  const { id } = await first.run('goal');
  await first.close(0);
  const client = await clientOnly();
  await client.rewind(id, { to: 1 });
  await client.pause(id);
  await agentWith(options);
  await eventWhere(client, id, ({ kind }) => kind === 'rewound');
  expect(await client.status(id)).toMatchObject({ status: 'paused', stepCount: 0 });
});

test('approving a different call does not clear the way for the very call that was abandoned', async () => {
  const send = spyTool('send');
  const model = stepper(1, {
    execute: [call('send', { to: 'a' }), 'sent', call('send', { to: 'b' }), call('send', { to: 'a' }), 'sent'],
  });
  const onRequest = ({ earlier }) => ({ decision: earlier.same ? 'skip' : 'approve' });
  const { client, run } = await agentWith({ model, tools: [send], allow: ['send'], onRequest });
  const { id } = await run('goal');
  await client.rewind(id, { to: 1 });
  await client.result(id);
  expect(send.calls.map(({ args }) => args.to)).toEqual(['a', 'b']);
});

test("a host's executor gets the same key for the same step after a rewind, and another for another action", async () => {
  const keys = [];
  const { client, run } = await agentWith({
    model: stepper(1),
    executor: ({ idempotencyKey }) => keys.push(idempotencyKey) && { answer: 'ok' },
  });
  const { id } = await run('goal');
  for (const action of [undefined, 'other']) {
    await client.rewind(id, { to: 1, action });
    await client.result(id);
  }
  expect(keys.map((key) => key === keys[0])).toEqual([true, true, false]);
});
