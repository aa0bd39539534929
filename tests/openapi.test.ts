import { Ajv2020 } from 'ajv/dist/2020.js';
import { createApp, waitTools, workspaceTools } from '../src/index.js';
import { emailTool, mail, planned } from './support/console.js';
import { agentWith, call, clientOnly, eventually, folder, openRequests, spyTool, unique } from './support/harness.js';
import { readEvents } from './support/http.js';

const API = '/api/agent-tasks';
const LARGE = 'large '.repeat(20_000);

/** The document lets later releases add fields. This test lets no undocumented field pass. */
const closed = (schemas) =>
  JSON.parse(JSON.stringify(schemas), (_, value) =>
    value?.type === 'object' && value.properties ? { ...value, additionalProperties: false } : value,
  );

/** Sends requests, and holds each answer to what the app's own document says of it. */
async function documented(app) {
  const { paths, components } = await (await app.request('/openapi.json')).json();
  const ajv = new Ajv2020({ strict: false }).addSchema({ components: closed(components) }, 'doc');
  const unseen = new Set();
  for (const [path, operations] of Object.entries(paths))
    for (const [method, { responses }] of Object.entries(operations))
      for (const [status, { content = {} }] of Object.entries(responses)) {
        expect([
          path,
          status,
          Object.values(content).map(({ schema }) => Boolean(ajv.getSchema(`doc${schema.$ref}`))),
        ]).toEqual([path, status, status === '204' ? [] : [true]]);
        if (status < 300) unseen.add(`${method} ${path} ${status}`);
      }

  const request = async (method, url, body, headers) => {
    const fits = (path) => paths[path][method] && new RegExp(`^${path.replace(/\{\w+\}/g, '[^/]+')}(\\?|$)`).test(url);
    const path = Object.keys(paths).find(fits);
    const response = await app.request(url, { method, headers, body: body && JSON.stringify(body) });
    const { status } = response;
    unseen.delete(`${method} ${path} ${status}`);
    const { content } = paths[path][method].responses[status];
    if (!content) return { status };
    const [type] = response.headers.get('Content-Type').split(';');
    const values =
      type === 'text/event-stream'
        ? (await readEvents(response, () => false)).map(({ messageId: _, ...event }) => event)
        : [await (type === 'text/plain' ? response.text() : response.json())];
    const validate = ajv.getSchema(`doc${content[type].schema.$ref}`);
    expect([url, values.flatMap((value) => (validate(value) ? [] : validate.errors))]).toEqual([url, []]);
    return { status, body: values[0], headers: response.headers };
  };
  return {
    unseen,
    request,
    get: (path) => request('get', API + path),
    post: (path, body = {}) => request('post', API + path, body),
  };
}

test('every route gives what the OpenAPI document says, with every status of success', async () => {
  const turns = [
    mail('kim@x.test'),
    call('write_file', { path: 'a.txt', content: 'new\n' }),
    call('wait_for_event', { name: 'go' }),
    call('large'),
    call('flaky'),
  ];
  const queue = unique();
  const tools = [
    emailTool(),
    ...workspaceTools(folder()),
    ...waitTools(),
    spyTool('large', { effect: 'read', run: () => LARGE }),
    spyTool('flaky', { needsApproval: () => false, run: () => Promise.reject(new Error('late')) }),
  ];
  const mailing = call('run_script', { code: "for (const to of ['a', 'b']) propose('send_email', { to })" });
  const model = planned(5, (step, { task }) =>
    task.goal === 'bulk' ? mailing : task.goal === 'busy' && turns[step - 1],
  );
  const agent = await agentWith({ model, tools, queue, prices: { scripted: { input: 1, output: 2 } } });
  const client = await clientOnly({ queue, defaults: { mode: 'fixed' } });
  const { unseen, request, get, post } = await documented(createApp({ client }));

  const { id } = (await post('/run', { goal: 'busy', metadata: { a: 1 }, approvalTimeout: '1h' })).body;
  const live = get(`/${id}/events?deltas=1`);
  const seen = [];
  for (const _ of ['the email', 'the file']) {
    const [{ id: requestId }] = await openRequests(client, id, 1, seen);
    await eventually(async () => (await get(`?inbox=1&queue=${queue}`)).body[0]?.requests[0]?.id === requestId);
    for (const rest of ['', '/memory', '/pending']) await get(`/${id}${rest}`);
    await post('/confirm', { taskId: id, requestId, decision: 'approve', always: true });
    seen.push(requestId);
  }
  for (const [verb, body] of [
    ['pause'],
    ['resume'],
    ['revoke', { allowed: 'write_file' }],
    ['send', { name: 'go', data: [1] }],
  ])
    await post(`/${id}/${verb}`, body);
  await live;
  const { events } = (await get(`/${id}/ledger`)).body;
  const { seq, artifact } = events.find((event) => event.artifact);
  for (const rest of ['', '/memory', `/ledger/${seq}`, '/diff', '/rewind?to=1', `/events?after=${events.at(-1).seq}`])
    await get(`/${id}${rest}`);
  const text = await get(`/${id}/artifacts/${artifact}`);
  expect([text.body, text.headers.get('X-Content-Type-Options')]).toEqual([LARGE, 'nosniff']);
  await post(`/${id}/settle`, { made: true });
  await post(`/${id}/undo`);
  const fork = (await post(`/${id}/fork`, { to: 1 })).body;
  await post(`/${fork.id}/steer`, { text: 'more' });
  await post(`/${fork.id}/cancel`);
  await post(`/${id}/rewind`, { to: 1, restoreFiles: true });
  const [first] = await openRequests(client, id, 1, seen);
  await post('/confirm', { taskId: id, requestId: first.id, decision: 'approve', always: true });
  const [open] = await openRequests(client, id, 1, [...seen, first.id]);
  await get(`/chat/${id}/stream`);
  await get(`/history?id=${id}`);

  const idle = { goal: 'idle', id: unique() };
  await post('/run/stream', idle);
  await request('post', `${API}/run/stream`, idle, { 'Last-Event-ID': '100000' });
  await post('/run', { ...idle, wait: true });
  const refusals = [
    await get(`/${idle.id}/artifacts/${artifact}`),
    await get(`/${idle.id}/ledger/100000`),
    await get(`/${idle.id}/ledger/first`),
    await post(`/${idle.id}/pause`),
  ];
  expect(refusals.map(({ status }) => status)).toEqual([404, 404, 400, 409]);
  await client.result((await post(`/${idle.id}/reply`, { text: 'more' })).body.id);
  await post('/chat', { id: idle.id, messages: [{ role: 'user', parts: [{ type: 'text', text: 'more' }] }] });
  for (const path of [`/${idle.id}/conversation`, `/chat/${idle.id}/messages`, `/chat/${idle.id}/stream`])
    await get(path);
  const bulk = await client.start('bulk', { mode: 'direct' });
  const [{ id: requestId, batch }] = await openRequests(client, bulk.id);
  expect((await get(`/${bulk.id}/batches/${batch}?limit=1`)).body).toMatchObject({ calls: { length: 1 }, next: 1 });
  const confirm = (choice) => post('/confirm', { taskId: bulk.id, requestId, ...choice });
  expect([
    (await confirm({ decision: 'skip', except: [1] })).status,
    (await confirm({ decision: 'approve', except: [3] })).status,
  ]).toEqual([400, 400]);
  await confirm({ decision: 'approve', except: [1] });
  expect((await client.result(bulk.id)).batches).toMatchObject([{ made: 1, skipped: 1 }]);
  await client.result((await post(`/${bulk.id}/revert`)).body.id);
  await request('delete', `${API}/${idle.id}`);
  await request('get', '/health');
  await get(`/${bulk.id}/subtasks`);

  await agent.close(0);
  const signals = [
    ['pause'],
    ['resume'],
    ['send', { name: 'go' }],
    ['steer', { text: 'more' }],
    ['revoke'],
    ['cancel'],
  ];
  const decide = (decision) => post('/confirm', { taskId: id, requestId: open.id, decision });
  const [one, other] = await Promise.all([
    decide('approve'),
    decide('skip'),
    ...signals.map(([verb, body]) => post(`/${id}/${verb}`, body)),
  ]);
  expect([one.status, other.status].sort()).toEqual([202, 409]);
  expect((await get(`/${id}/pending`)).body).toMatchObject({ cancelling: true, stored: { length: 6 } });
  await get(`/${id}/events?follow=0`);
  expect([...unseen]).toEqual([]);
});
