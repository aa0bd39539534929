import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateSync } from 'node:zlib';
import { siteOf } from '../src/checkpoints/checkpoints.js';
import { postgresStore, sqliteStore, TaskClient, ToolResult } from '../src/index.js';
import { cli, inTerminal } from './support/cli.js';
import { bytesInTemporal, rowsOfStore } from './support/everything.js';
import {
  afterTest,
  agentWith,
  call,
  env,
  eventually,
  folder,
  openRequests,
  rawClient,
  root,
  spyTool,
  stepper,
  unique,
} from './support/harness.js';
import { isLong } from './support/long.js';
import { startPostgres, wantPostgres } from './support/postgres.js';
import { acting, agentIn, command, contentsOf, edit } from './support/workspace.js';

const isGone = (client, id) =>
  client.status(id).then(
    () => false,
    ({ code }) => code === 'not_found',
  );
const countIn = (rows, text) => rows.filter((row) => row.includes(text)).length;

function newStore(kind) {
  if (kind === 'SQLite') {
    const where = join(folder(), 'store.db');
    return { where, store: sqliteStore(where) };
  }
  return startPostgres().then((server) => {
    afterTest(server.remove);
    return { where: server.url, store: postgresStore(server.url) };
  });
}

async function setUp(kind, options = {}) {
  const { where, store } = await newStore(kind);
  afterTest(store.close);
  const tools = [
    spyTool('own', { effect: 'read', run: (_, { metadata }) => `${metadata.word} `.repeat(3000) }),
    spyTool('common', { effect: 'read', run: () => 'everybody '.repeat(3000) }),
    spyTool('email', { run: (_, { metadata }) => `sent ${metadata.word}` }),
    spyTool('refund', {
      businessKey: ({ to }) => to,
      run: ({ to }) => (to === 'fails' ? new ToolResult('no', { ok: false }) : 'paid'),
    }),
  ];
  const actions = {
    read: [call('own'), call('common')],
    act: [call('email'), call('refund', { to: 'order' })],
    fail: [call('refund', { to: 'fails' })],
    mail: [call('email')],
    other: [call('email', { to: 'bob' })],
  };
  const agent = await agentWith({ store, tools, allow: ['*'], model: acting(actions), queue: unique(), ...options });
  return { ...agent, store, tools, rows: () => rowsOfStore(where) };
}

describe.each(['SQLite', ...(wantPostgres && isLong ? ['Postgres'] : [])])('on %s', (kind) => {
  test("deleting a tenant leaves nothing of it in any table or history, and the other tenant's is whole", async () => {
    const { run, client, store, rows } = await setUp(kind);
    const [acme, globex] = [unique('acme'), unique('globex')];
    const work = async (tenant) => {
      const options = { tenant, metadata: { word: tenant }, session: 'one', memory: true };
      const { id } = await run('read act', { ...options, id: unique(tenant) });
      await client.rewind(id, { to: 2, action: 'read' });
      await client.result(id);
      await client.result((await client.fork(id, { to: 2, action: 'read', id: unique(tenant) })).id);
      await store.memories.add({ text: `A note of ${tenant}`, scope: `${tenant}\u001fnotes` });
      await client.addSchedule(tenant, { id: tenant, cron: '@yearly', tenant });
      await eventually(async () => (await client.listSchedules({ tenant })).length > 0);
      return id;
    };
    const kept = await work(globex);
    const [before, task] = [await rows(), await client.status(kept)];
    await work(acme);
    const raw = await rawClient();
    await eventually(async () => (await bytesInTemporal(raw, `TaskQueue = '${client.queue}'`)).runs === 6);

    await raw.workflow.getHandle(`temporal-sys-scheduler:task-agent:${acme}`).describe();
    expect(await client.delete({ tenant: acme })).toMatchObject({ tasks: { length: 2 }, schedules: { length: 1 } });
    const lasting = (all) => all.filter((row) => !row.startsWith('task_agent_drafts')).sort();
    expect(lasting(await rows())).toEqual(lasting(before));
    expect(countIn(await rows(), acme)).toBe(0);
    expect(await bytesInTemporal(raw, `TaskQueue = '${client.queue}'`)).toEqual({
      runs: 3,
      text: expect.not.stringContaining(acme),
    });
    expect(await client.status(kept)).toEqual(task);
    const scheduler = raw.workflow.getHandle(`temporal-sys-scheduler:task-agent:${acme}`);
    await eventually(() => scheduler.describe().then(() => false, Boolean));
    await expect(client.delete({ tenant: acme })).rejects.toMatchObject({
      code: 'not_found',
      message: expect.stringContaining('There is no tenant'),
    });

    await client.delete({ tenant: globex });
    expect((await rows()).filter((row) => !/^task_agent_(versions|identity) /.test(row))).toEqual([]);
  });
});

test('a fork keeps the artifacts that it needs, and still asks before it repeats a call of its deleted source', async () => {
  const { run, client, rows, tools } = await setUp('SQLite');
  const source = await run('read mail', { metadata: { word: 'walrus' } });
  const fork = await client.fork(source.id, { to: 2, action: 'idle' });
  const { toolCalls } = await client.result(fork.id);
  await client.delete(source.id);
  // All that is left of the call's result is what the fork's own step was told, which goes with the fork.
  expect([await isGone(client, source.id), (await rows()).filter((row) => row.includes('sent walrus'))]).toEqual([
    true,
    [expect.stringMatching(/^task_agent_artifacts .*These effects still stand.*Your step \(2\): idle/)],
  ]);
  expect(await client.artifact(toolCalls[0].artifact)).toHaveLength(21_000);

  await client.rewind(fork.id, { to: 2, action: 'other' });
  expect(await openRequests(client, fork.id)).toMatchObject([{ kind: 'repeat' }]);
  await expect(client.delete(fork.id)).rejects.toMatchObject({
    code: 'conflict',
    message: expect.stringContaining('has not ended'),
  });
  await client.cancel(fork.id);
  await client.result(fork.id);
  await client.delete(fork.id);
  expect([
    tools[2].calls.length,
    (await rows()).filter((row) => !/^task_agent_(versions|identity) /.test(row)),
  ]).toEqual([1, []]);
});

test("a deleted task's business key stays used, unless its call failed; deleting the tenant frees it", async () => {
  const { run, start, client } = await setUp('SQLite');
  const tenant = unique();
  await client.delete((await run('act fail', { tenant })).id);
  expect((await run('fail', { tenant })).toolCalls).toMatchObject([{ outcome: 'error' }]);
  const again = await start('act', { tenant });
  expect(await openRequests(client, again.id)).toMatchObject([
    { kind: 'repeat', tool: 'refund', earlier: { same: false, result: expect.stringMatching(/succeeded.*deleted/) } },
  ]);
  await expect(client.delete({ tenant })).rejects.toThrow(`Task ${again.id} has not ended`);
  await client.skip(again.id);
  await again.result();
  await client.delete({ tenant });
  expect((await run('act', { tenant })).toolCalls).toMatchObject([{ outcome: 'ok' }, { outcome: 'ok' }]);
});

test('a delete that is cut short, at any write to the store, can be run again', async () => {
  const { run, client, store, rows } = await setUp('SQLite');
  const { id } = await run('read act', { tenant: unique(), metadata: { word: 'walrus' }, session: 'one' });
  let cuts = 0;
  for (let left = 0, done = false; !done; left = ++cuts) {
    const cut = (port, name) => ({
      ...port,
      [name]: (...args) => (left-- === 0 ? Promise.reject(new Error('killed')) : port[name](...args)),
    });
    const failing = {
      ...store,
      journals: cut(store.journals, 'erase'),
      families: cut(store.families, 'erase'),
      drafts: cut(store.drafts, 'remove'),
      sessions: cut(store.sessions, 'withdraw'),
      tasks: cut(store.tasks, 'remove'),
    };
    const other = await TaskClient.connect({ env, store: failing });
    done = await other.delete(id).then(Boolean, ({ message }) => expect(message).toBe('killed'));
    await other.close();
  }
  expect([cuts > 4, await isGone(client, id), countIn(await rows(), 'walrus')]).toEqual([true, true, 0]);
});

test('checkpoints go with their task, and what another task needs stays', async () => {
  const { run, client, dir } = await agentIn(
    { a: 'one', b: 'two' },
    { first: [command('echo walrus > c')], second: [edit('a', 'one', 'uno'), command('rm b')] },
  );
  const objects = join(siteOf(dir, env.TASK_AGENT_HOME).folder, 'objects');
  const stored = () =>
    readdirSync(objects, { recursive: true })
      .filter((name) => name.length > 2)
      .map((name) => inflateSync(readFileSync(join(objects, name))).toString())
      .join();
  const [first, second] = [await run('first'), await run('second')];
  expect(stored()).toContain('walrus');
  await client.delete(first.id);
  expect(stored()).not.toContain('walrus');
  await client.undo(second.id);
  const before = contentsOf(dir);
  const third = await (await agentIn(dir, { go: [command('rm c')] })).run('go');
  await client.undo(third.id);
  expect(contentsOf(dir)).toEqual(before);
  for (const { id } of [second, third]) await client.delete(id);
  expect(stored).toThrow(/ENOENT/);
});

test("in a store of 0.1.0, a task's rows are deleted, and the artifacts stay, since nobody knows whose they are", async () => {
  const where = join(folder(), 'store.db');
  copyFileSync(join(root, 'tests/fixtures/released/0.1.0/store.db'), where);
  const store = sqliteStore(where);
  afterTest(store.close);
  const tools = [spyTool('look', { effect: 'read', run: () => 'large '.repeat(5000) })];
  const { run, client } = await agentWith({ store, tools, model: acting({ go: [call('look')] }) });
  const { id, toolCalls } = await run('go');
  for (const doomed of [id, 'rewound']) await client.delete(doomed);
  expect([await store.effects.list('rewound'), await client.artifact(toolCalls[0].artifact)]).toEqual([
    [],
    'large '.repeat(5000),
  ]);
});

test('delete asks first, and prune takes only what ended long enough ago', async () => {
  const tenant = unique();
  const { run, start, client } = await agentWith({ model: stepper(1), defaults: { tenant } });
  const [open, old, other] = [await start('open', { hitl: true }), await run('old'), await run('other')];
  expect(await cli(['delete', old.id])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Delete 1 task .* add --yes/),
  });
  expect((await cli(['prune', '--older-than', '1d', '--tenant', tenant])).stdout).toBe(
    'No task ended that long ago.\n',
  );
  expect((await cli(['prune', '--older-than', '7', '--tenant', tenant, '--yes'])).stderr).toMatch(/needs a unit/);
  expect((await cli(['prune', '--older-than', 'old'])).stderr).toMatch(/--older-than must be a duration/);
  const terminal = inTerminal(['delete', other.id]);
  await terminal.says(/for good\?/);
  terminal.child.stdin.write('y');
  expect((await terminal.exited).stdout).toContain(`Deleted 1 task (${other.id}).`);

  const between = new Date();
  const young = await run('young');
  expect((await client.forTenant(tenant).delete({ endedBefore: between })).tasks).toEqual([old.id]);
  expect((await cli(['prune', '--older-than', '1ms', '--tenant', tenant, '--yes', '--json'])).json().tasks).toEqual([
    young.id,
  ]);
  expect(await isGone(client, open.id)).toBe(false);
});

test("a deleted task's id is another tenant's only once nothing is left of it, and then wholly", async () => {
  const seen = [];
  const onRequest = (_, { tenant }) => seen.push(tenant) && { decision: 'approve' };
  const { run, client, store } = await setUp('SQLite', { onRequest, defaults: { hitl: true } });
  const id = unique();
  await run('idle', { id, tenant: 'first' });
  const cutShort = await TaskClient.connect({
    env,
    store,
    sessions: { withdraw: () => Promise.reject(new Error('killed')) },
  });
  await expect(cutShort.delete(id).finally(() => cutShort.close())).rejects.toThrow('killed');
  await expect(run('idle', { id, tenant: 'second' })).rejects.toMatchObject({ code: 'conflict' });
  await client.delete(id);
  await run('idle', { id, tenant: 'second' });
  expect(seen).toEqual(['first', 'second']);
});
