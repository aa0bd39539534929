import { randomBytes } from 'node:crypto';
import { API } from '../src/http/route.js';
import { ROUTES } from '../src/http/routes.js';
import { createApp } from '../src/index.js';
import { artifactId } from '../src/store/artifacts.js';
import { cli } from './support/cli.js';
import {
  agentWith,
  call,
  callsOf,
  clientOnly,
  eventually,
  openRequests,
  promptOf,
  rawClient,
  spyTool,
  stepper,
  unique,
} from './support/harness.js';
import { longTest } from './support/long.js';
import { acting } from './support/workspace.js';

const idsOf = (rows) => rows.map(({ id }) => id);
const listed = (client, options, count) =>
  eventually(async () => {
    const rows = await client.list(options);
    return rows.length === count && rows;
  });

function api(client, options = {}) {
  const app = createApp({ client, tenant: (c) => c.req.header('X-Tenant'), ...options });
  return async (tenant, method, path, body) => {
    const init = { method, headers: tenant ? { 'X-Tenant': tenant } : {}, body: body && JSON.stringify(body) };
    const response = await app.fetch(new Request(`http://localhost${API}${path}`, init));
    return { status: response.status, text: await response.text() };
  };
}

test("to one tenant, another's task is on every route just as a task that does not exist", async () => {
  const [acme, globex, pay] = [unique(), unique(), spyTool('pay')];
  const { client, run } = await agentWith({ model: acting({ pay: [call('pay')] }), tools: [pay] });
  const request = api(client);
  const ended = await run('idle', { tenant: acme });
  const open = JSON.parse((await request(acme, 'POST', '/run', { goal: 'pay' })).text);
  const [{ id: requestId }] = await openRequests(client, open.id);
  const bodies = {
    steer: { text: 'x' },
    reply: { text: 'x' },
    send: { name: 'x' },
    rewind: { to: 1 },
    fork: { to: 1 },
    settle: { made: true },
  };
  const attempts = (id) => [
    ...ROUTES.filter(({ path }) => path.includes(':id')).map(({ method, path }) => [
      method.toUpperCase(),
      path.replace(':id', id).replace(':seq', '1') + (method === 'get' ? '?to=1' : ''),
      method === 'post' ? (bodies[path.split('/').at(-1)] ?? {}) : undefined,
    ]),
    ['GET', `/history?id=${id}`],
    ['POST', '/chat', { id, messages: [{ role: 'assistant', parts: [] }] }],
    ['POST', '/confirm', { taskId: id, requestId, decision: 'approve' }],
    ['POST', '/run', { goal: 'x', follows: id }],
    ['POST', '/run/stream', { goal: 'x', follows: id }],
  ];
  expect(
    ROUTES.filter(({ path }) => !path.includes(':id'))
      .map(({ path }) => path)
      .sort(),
  ).toEqual(['', '/chat', '/confirm', '/history', '/run', '/run/stream']);
  for (const id of [open.id, ended.id]) {
    for (const [index, attempt] of attempts(id).entries()) {
      const nobody = await request(globex, ...attempts('nobody')[index]);
      expect([attempt, await request(globex, ...attempt)]).toEqual([
        attempt,
        { status: attempt[1].endsWith(`${id}/stream?to=1`) ? 204 : 404, text: nobody.text.replace('nobody', id) },
      ]);
    }
  }
  expect((await request(globex, 'POST', '/run', { goal: 'x', tenant: acme })).status).toBe(403);
  expect((await request(globex, 'GET', `?tenant=${acme}`)).status).toBe(403);
  expect((await request(undefined, 'GET', '')).status).toBe(401);
  await listed(client, { tenant: acme }, 2);
  expect([
    (await request(globex, 'GET', '')).text,
    idsOf(JSON.parse((await request(acme, 'GET', '?inbox=1')).text)),
  ]).toEqual(['[]', [open.id]]);
  expect([pay.calls, (await client.status(open.id)).requests.length]).toEqual([[], 1]);

  expect((await request(acme, 'POST', '/confirm', { taskId: open.id, requestId, decision: 'approve' })).status).toBe(
    200,
  );
  await client.result(open.id);
  expect(pay.calls[0].context.tenant).toBe(acme);
  const fork = JSON.parse((await request(acme, 'POST', `/${ended.id}/fork`, { to: 1 })).text);
  expect((await client.result(fork.id)).tenant).toBe(acme);
});

test('authorize is told what each request would do, and only true lets it', async () => {
  const { client, run } = await agentWith({ model: stepper(1) });
  const { id } = await run('goal', { tenant: 'initech' });
  const seen = [];
  const request = api(client, {
    authorize: async (_, attempt) => seen.push(attempt) && (attempt.action === 'read' || 'yes'),
  });
  const replies = [
    await request('initech', 'GET', `/${id}`),
    await request('initech', 'DELETE', `/${id}`),
    await request('initech', 'POST', '/confirm', { taskId: id }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 403, 403]);
  expect(seen).toEqual(['read', 'delete', 'decide'].map((action) => ({ action, taskId: id, tenant: 'initech' })));
});

test('sessions, memories, business keys and artifacts never cross tenants', async () => {
  const [acme, globex, key, word] = [unique(), unique(), unique(), randomBytes(6).toString('hex')];
  const large = `${word} `.repeat(3000);
  const tools = [
    spyTool('refund', { businessKey: () => key }),
    spyTool('export', { effect: 'read', run: () => large }),
  ];
  const read = call('read_artifact', { id: artifactId(large) });
  const model = acting(
    { first: [call('refund'), call('export'), read], second: [call('refund'), read] },
    { final: `The word is ${word}.` },
  );
  const { run, start, client } = await agentWith({
    model,
    tools,
    allow: ['*'],
    defaults: { session: 'one', memory: true },
  });
  expect((await run('first', { tenant: acme })).toolCalls[2].outcome).toBe('ok');

  const before = model.requests.length;
  const other = await run('second', { tenant: globex });
  expect(other.toolCalls.map(({ result }) => result)).toEqual([
    'refund done',
    expect.stringContaining('There is no artifact'),
  ]);
  expect(model.requests.slice(before).map(promptOf).join()).not.toContain(word);
  await expect(client.forTenant(globex).artifact(artifactId(large))).rejects.toMatchObject({ code: 'not_found' });
  expect(await client.forTenant(acme).artifact(artifactId(large))).toBe(large);

  const again = await start('second', { tenant: acme });
  expect(await openRequests(client, again.id)).toMatchObject([{ kind: 'repeat' }]);
  expect(promptOf(callsOf(model, 'plan').at(-1))).toContain(word);
  expect((await cli(['memory', 'list', '--tenant', acme])).stdout).toContain(word);
});

describe('lists', () => {
  test('are newest first under any limit, whenever tasks ended or were resumed, and can be paged', async () => {
    const { client, run, start, resume } = await agentWith({ model: stepper(2) });
    const { queue } = client;
    const old = await run('old', { maxSteps: 1, metadata: { large: 'x'.repeat(5000) } });
    const waits = await start('open', { hitl: true });
    const newer = [await run('new', { metadata: { ticket: 7 } }), await run('newest')];
    await resume(old.id, { maxSteps: 2 });
    const all = [newer[1].id, newer[0].id, waits.id, old.id];
    await listed(client, { queue, status: 'completed' }, 3);
    const rows = await client.list({ queue });
    expect(idsOf(rows)).toEqual(all);
    expect(rows.map(({ metadata }) => metadata)).toEqual([{}, { ticket: 7 }, {}, old.metadata]);
    for (const [index, id] of all.entries())
      expect(idsOf(await client.list({ queue, limit: 1, after: rows[index - 1]?.cursor }))).toEqual([id]);
    expect([await client.list({ queue, status: 'failed' }), idsOf(await client.list({ queue, inbox: true }))]).toEqual([
      [],
      [waits.id],
    ]);
    const page = await cli(['list', '--queue', queue, '--limit', '3']);
    expect(
      (await cli(['list', '--queue', queue, '--json', '--after', /--after (\S+)/.exec(page.stderr)[1]])).json(),
    ).toMatchObject([{ id: old.id }]);
  });

  longTest(
    "keep their order over several of Temporal's pages, also in a namespace without the search attributes",
    async () => {
      const [raw, namespace] = [await rawClient(), unique()];
      await raw.workflowService.registerNamespace({ namespace, workflowExecutionRetentionPeriod: { seconds: 86_400 } });
      const client = await clientOnly({ temporal: { address: raw.connection.options.address, namespace } });
      const ids = [];
      await eventually(() => client.start('first', { id: 'first' }).catch(() => false));
      for (let n = 0; n < 260; n++) ids.unshift((await client.start('goal', { tenant: n % 2 ? 'odd' : 'even' })).id);
      // The oldest close last, which puts them first in Temporal's own order.
      for (const workflowId of ids.filter((_, n) => n % 13 > 0))
        await raw.workflowService.terminateWorkflowExecution({ namespace, workflowExecution: { workflowId } });
      await listed(client, { status: 'cancelled', limit: 1000 }, 240);
      const first = await client.list({ limit: 5, tenant: 'odd' });
      const rest = await client.list({ limit: 1000, tenant: 'odd', after: first.at(-1).cursor });
      expect(idsOf([...first, ...rest])).toEqual(ids.filter((_, n) => n % 2 === 0));
    },
  );
});

test('a start that is sent again gives the first task only to somebody who may read it', async () => {
  const { client } = await agentWith({ model: stepper(1) });
  const request = api(client, { authorize: (_, { action }) => action === 'start' });
  const send = async (body) => (await request('initech', 'POST', '/run', body)).status;
  const body = { goal: 'goal', id: unique() };
  expect([await send(body), await send(body)]).toEqual([202, 409]);
});
