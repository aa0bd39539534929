import { request as httpRequest } from 'node:http';
import { Hono } from 'hono';
import { createApp } from '../src/index.js';
import { cli } from './support/cli.js';
import { agentWith, clientOnly, eventually, openRequests, stepper, unique } from './support/harness.js';
import { api, readEvents, startServe } from './support/http.js';

async function inProcess(model, options = {}) {
  const { client } = await agentWith({ model });
  const app = createApp({ client, ...options });
  return { client, app, ...api('http://localhost', (url, init) => app.request(url, init)) };
}

test('a task is started, read, listed, decided, steered, paused, rewound, forked and cancelled over HTTP', async () => {
  const { client, get, post } = await inProcess(stepper(1));
  const started = await post('/run', { goal: 'goal', hitl: true, metadata: { a: 1 } });
  expect(started).toMatchObject({ status: 202, body: { goal: 'goal', metadata: { a: 1 } } });
  const { id } = started.body;
  const [first] = await openRequests(client, id);
  expect(
    await eventually(async () => (await get('?status=waiting')).body.find((task) => task.id === id)),
  ).toMatchObject({ requests: [{ id: first.id }] });
  for (const [verb, body] of [['pause'], ['steer', { text: 'more' }], ['resume']]) {
    expect(await post(`/${id}/${verb}`, body)).toEqual({ status: 200, body: { accepted: true } });
  }
  const [second] = await openRequests(client, id, 1, [first.id]);
  const confirm = (fields) => post('/confirm', { taskId: id, requestId: second.id, ...fields });
  expect((await confirm({ decision: 'approve', action: 'changed' })).status).toBe(400);
  expect((await confirm({ decision: 'edit' })).status).toBe(400);
  expect((await confirm({ decision: 'proceed', by: 'ops' })).status).toBe(200);
  expect(await confirm({ decision: 'skip' })).toMatchObject({
    status: 409,
    body: { error: expect.stringContaining('by ops') },
  });
  await client.result(id);
  expect((await get(`/${id}`)).body).toEqual(JSON.parse(JSON.stringify(await client.status(id))));
  expect((await get(`/history?id=${id}`)).body.steps).toMatchObject([{ step: 1, status: 'done' }]);

  const fork = await post(`/${id}/fork`, { to: 1 });
  expect(await post(`/${id}/rewind`, { to: 1 })).toEqual({ status: 200, body: { id, cannotUndo: [] } });
  for (const task of [id, fork.body.id]) expect((await post(`/${task}/cancel`)).status).toBe(200);
  expect((await post(`/${id}/pause`)).status).toBe(409);
});

test('a repeated id never starts a second task', async () => {
  const model = stepper(1);
  const { post } = await inProcess(model);
  const id = unique();
  const answers = await Promise.all([1, 2, 3].map(() => post('/run', { goal: 'goal', id, wait: true })));
  expect(answers).toMatchObject(Array(3).fill({ status: 200, body: { id, status: 'completed' } }));
  expect((await post('/run', { goal: 'another', id })).status).toBe(409);
  await post('/run', { goal: 'pay\n\nif agreed', id: `${id}-b`, hitl: true });
  expect((await post('/run', { goal: 'pay', id: `${id}-b` })).status).toBe(409);
  expect(model.requests.filter(({ call }) => call === 'execute')).toHaveLength(1);
});

test('errors are JSON with the right status, and a request cannot choose what belongs to the worker', async () => {
  const { app, get, post } = await inProcess(stepper(1));
  for (const field of ['tools', 'workspace', 'allow', 'llm', 'mcp', 'check', 'queue', 'origin']) {
    expect(await post('/run', { goal: 'goal', [field]: '*' })).toMatchObject({
      status: 400,
      body: { error: `unknown setting ${field}` },
    });
  }
  const answers = [
    await post('/run', {}),
    await get('?status=odd'),
    await get('/nope'),
    await get('/nope/events'),
    await get('/a/b/c'),
    await get('/%00'),
    await post('/run', { goal: 'x'.repeat(4_100_000) }),
  ];
  expect(answers.map(({ status, body }) => [status, typeof body.error])).toEqual(
    [400, 400, 404, 404, 404, 404, 413].map((status) => [status, 'string']),
  );
  expect((await app.request('/api/agent-tasks/run', { method: 'POST', body: '{' })).status).toBe(400);
  const { paths } = await (await app.request('/openapi.json')).json();
  expect(paths['/api/agent-tasks/run'].post.requestBody.content['application/json'].schema).toMatchObject({
    required: ['goal'],
    properties: { maxSteps: { default: 25 } },
  });
  expect((await app.request('/health')).status).toBe(200);
});

test("without a token, another site's page and a rebound name are refused; beyond loopback a token is needed", async () => {
  const { url } = await startServe(['--llm', 'fake', '--queue', unique()]);
  const status = (headers) =>
    new Promise((resolve) =>
      httpRequest(`${url}/api/agent-tasks/run`, { method: 'POST', headers }, (response) =>
        resolve(response.resume().statusCode),
      ).end('{}'),
    );
  const hostile = [
    { origin: 'https://evil.example' },
    { origin: 'null' },
    { origin: 'http://127.0.0.1:1' },
    { host: 'evil.example', origin: 'http://evil.example' },
  ];
  expect(await Promise.all([...hostile, { origin: url }].map(status))).toEqual([403, 403, 403, 403, 400]);
  expect(await cli(['serve', '--llm', 'fake', '--host', '0.0.0.0'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('TASK_AGENT_TOKEN'),
  });
  expect(await cli(['serve', '--llm', 'fake', '--port', new URL(url).port])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('Cannot listen'),
  });
});

test('with a token, only its bearer reaches the API', async () => {
  const { app } = await inProcess(stepper(1), { token: 'open-sesame' });
  const status = async (path, token) =>
    (await app.request(path, { headers: token ? { authorization: `Bearer ${token}` } : {} })).status;
  expect([
    await status('/api/agent-tasks'),
    await status('/api/agent-tasks/', 'wrong'),
    await status('/api/agent-tasks/', 'open-sesame'),
    await status('/'),
  ]).toEqual([401, 401, 200, 200]);
});

test("mounted behind a host's login, it records that login's user", async () => {
  const { client, app } = await inProcess(stepper(1), { hosts: ['ops.example.com'], user: () => 'logged-in' });
  const host = new Hono().route('/agent', app);
  const { post } = api('https://ops.example.com/agent', (url, init) => host.request(url, init));
  const { id } = (await post('/run', { goal: 'goal', hitl: true })).body;
  await post('/confirm', {
    taskId: id,
    requestId: (await openRequests(client, id))[0].id,
    decision: 'approve',
    by: 'claimed',
  });
  expect((await client.inspect(id)).memory.decided).toMatchObject([{ by: 'logged-in' }]);
  expect(await (await host.request('/agent')).text()).toContain('src="/agent/console.js"');
});

test('an SSE client that reconnects across a restart of serve and across a rewind gets every event once, and is told', async () => {
  const flags = ['--llm', 'fake', '--queue', unique()];
  const client = await clientOnly();
  const first = await startServe(flags);
  const opening = await fetch(`${first.url}/api/agent-tasks/run/stream`, {
    method: 'POST',
    body: '{"goal": "goal", "hitl": true}',
  });
  const seen = await readEvents(opening, ({ phase }) => phase === 'opened');
  const id = seen[0].taskId;
  first.child.kill('SIGKILL');

  const { url } = await startServe(flags);
  const reconnect = () =>
    fetch(`${url}/api/agent-tasks/${id}/events`, { headers: { 'Last-Event-ID': seen.at(-1).messageId } });
  await client.approve(id);
  seen.push(...(await readEvents(await reconnect(), ({ phase }) => phase === 'opened')));
  expect(seen.map(({ seq }) => seq)).toEqual(seen.map((_, index) => index + 1));

  await client.rewind(id, { to: 1 });
  const after = await readEvents(await reconnect(), ({ phase }) => void (phase === 'opened' && client.approve(id)));
  expect([after[0], after.at(-1)]).toMatchObject([
    { kind: 'rewound', state: { stepCount: 0 } },
    { kind: 'final', status: 'completed' },
  ]);
  expect(after.map(({ seq }) => seq)).toEqual(after.map((_, index) => after[0].seq + index));
  seen.push(...after);
  expect((await reconnect()).status).toBe(204);
});
