import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { encryptingCodec } from '../examples/own-temporal/codec.js';
import { ModelError, sqliteStore, waitTools } from '../src/index.js';
import { EmbeddedServer } from '../src/temporal/embedded.js';
import { findTarget } from '../src/temporal/target.js';
import { cli } from './support/cli.js';
import { bytesInTemporal } from './support/everything.js';
import {
  afterTest,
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
  promptOf,
  rawClient,
  root,
  spyTool,
  stepper,
  unique,
} from './support/harness.js';
import { acting } from './support/workspace.js';

const SECRET = 'walrus';
const long = `${SECRET} `.repeat(200);

/** Goes through all that puts text into history: goal, arguments, results, errors, decisions, events, a rewind and a failure. */
async function eventfulTask(temporal, options = {}) {
  const tools = [
    ...waitTools(),
    spyTool('pay', { run: () => long }),
    spyTool('crash', { effect: 'read', run: () => Promise.reject(new Error(`${SECRET} broke`)) }),
  ];
  let refusals = 0;
  const actions = { [SECRET]: [call('pay', { to: SECRET }), call('crash'), call('wait_for_event', { name: SECRET })] };
  const check = ({ task }) => {
    if (refusals++ === 0 || task.findings.length > 1)
      throw new ModelError(`The ${SECRET} refuses`, refusals === 1 ? 'passing' : 'final');
    return { done: true };
  };
  const model = acting(actions, {
    check,
    plan: ({ task }) => ({ steps: task.stepCount ? [] : [{ action: SECRET, then: 'review' }] }),
  });
  const agent = await agentWith({ model, tools, temporal, ...options });
  const { client } = agent;
  const { id, result } = await agent.start(SECRET, { tenant: SECRET, metadata: { long }, name: SECRET });
  await openRequests(client, id);
  await client.edit(id, { args: { to: `${SECRET}2` }, by: SECRET });
  await client.send(id, SECRET, SECRET);
  expect(await result()).toMatchObject({
    status: 'completed',
    toolCalls: [{ result: long }, { outcome: 'error' }, {}],
  });
  return { ...agent, id, model };
}

test('with an encrypting codec everything works, and no text of a task is readable in Temporal', async () => {
  const key = randomBytes(32);
  const temporal = { dataConverter: { payloadCodecs: [encryptingCodec(key)] } };
  const store = sqliteStore(join(folder(), 'store.db'));
  afterTest(store.close);
  const { id, client, close } = await eventfulTask(temporal, { queue: unique(), store });
  await close();
  const reader = await clientOnly({ temporal, store, queue: client.queue });
  await reader.rewind(id, { to: 1, action: `${SECRET} again`, steer: `Mind the ${SECRET}`, by: SECRET });
  const failing = stepper(1, { check: () => Promise.reject(new ModelError(`No ${SECRET} today`, 'final')) });
  await agentWith({ temporal, store, queue: client.queue, model: failing });
  expect(await reader.result(id)).toMatchObject({
    status: 'failed',
    goal: `${SECRET}\n\nMind the ${SECRET}`,
    detail: `No ${SECRET} today`,
  });
  expect(promptOf(callsOf(failing, 'execute')[0])).toContain(`${SECRET} again`);
  expect((await reader.history(id)).branches).toHaveLength(1);
  await eventually(async () => (await reader.list({ tenant: SECRET, queue: client.queue }))[0]?.status === 'failed');
  expect(await reader.list({ queue: client.queue })).toMatchObject([{ name: SECRET, metadata: { long } }]);

  const stored = await bytesInTemporal(await rawClient(), `WorkflowId = '${id}'`);
  const decoded = [...stored.text.matchAll(/[A-Za-z\d+/]{40,}/g)].map(([text]) =>
    Buffer.from(text, 'base64').toString('latin1'),
  );
  expect([
    stored.runs,
    stored.text.length > 50_000,
    [stored.text, ...decoded].join().match(/.{0,60}walrus.{0,20}/s),
  ]).toEqual([2, true, null]);

  const config = `import { encryptingCodec } from '${root}/examples/own-temporal/codec.ts';
    export default { temporal: { dataConverter: { payloadCodecs: [encryptingCodec(Buffer.from('${key.toString('hex')}', 'hex'))] } } };`;
  const cwd = folder({ 'config.mts': config });
  expect((await cli(['replay', id, '--config', 'config.mts'], { cwd })).stdout).toMatch(/replays on this version/);
  expect(await cli(['status', id])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/cannot be decoded.*--config/),
  });

  for (const dataConverter of [undefined, { payloadCodecs: [encryptingCodec(randomBytes(32))] }]) {
    const stranger = await clientOnly({ temporal: { dataConverter } });
    for (const read of ['status', 'result', 'history'])
      await expect(stranger[read](id)).rejects.toThrow(/cannot be decoded/);
    expect(await stranger.list({ queue: client.queue, tenant: SECRET })).toMatchObject([
      { id, error: expect.stringContaining('cannot be decoded') },
    ]);
  }
  await reader.delete(id);
});

test("a host's payload converter, interceptors and identity are used by the client, the workflow and the activities", async () => {
  const module = join(root, 'tests/support/host-converter.cjs');
  const seen = new Set();
  const temporal = {
    identity: 'the-host',
    dataConverter: { payloadConverterPath: module },
    interceptors: {
      workflow: [{ signal: (input, next) => seen.add(`signal ${input.signalName}`) && next(input) }],
      activity: [
        () => ({
          inbound: { execute: (input, next) => seen.add(`activity ${Object.keys(input.headers)}`) && next(input) },
        }),
      ],
      workflowModules: [module],
    },
  };
  const { id, client } = await eventfulTask(temporal);
  expect([...seen]).toEqual(expect.arrayContaining(['signal edit', 'signal event', 'activity host']));
  const { text } = await eventually(async () => {
    const stored = await bytesInTemporal(await rawClient(), `WorkflowId = '${id}'`);
    return stored.runs > 0 && stored;
  });
  expect(['json/backwards', 'the-host'].filter((part) => !text.includes(part))).toEqual([]);
  await client.delete(id);
});

test("a host's interceptor that holds a call back leaves no gap in the ledger", async () => {
  const temporal = { interceptors: { workflowModules: [join(root, 'tests/support/slow-interceptor.mjs')] } };
  const model = stepper(1, { execute: callingOnce(call('send', { to: 'long '.repeat(200) })) });
  const { client, start } = await agentWith({ model, temporal, tools: [spyTool('send')], allow: ['send'] });
  const { id, result } = await start('goal');
  await eventWhere(client, id, ({ kind }) => kind === 'call');
  await client.pause(id);
  await client.resume(id);
  await (await rawClient()).workflow.getHandle(id).signal('go');

  expect((await result()).toolCalls).toMatchObject([{ outcome: 'ok' }]);
  const events = await eventsOf(client, id);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
});

describe("Temporal's standard configuration", () => {
  const toml = `\ufeff# Shared with the Temporal CLI\r\n[profile.default]\r\naddress = "127.0.0.1:1"\r\n
[profile.cloud]
address = "127.0.0.1:2"
namespace = "orders"
api_key = "key-of-the-profile"
[profile.cloud.tls]
server_name = "orders.example"
server_ca_cert_data = "PEM"
[profile.cloud.grpc_meta]
X-Team = "ops"
`;
  const targetOf = (variables, options) =>
    findTarget(
      {
        XDG_CONFIG_HOME: folder({ 'temporalio/temporal.toml': toml }),
        TASK_AGENT_HOME: process.env.TASK_AGENT_HOME,
        ...variables,
      },
      undefined,
      options,
    );

  test('is read when it is asked for, under variables and options', async () => {
    expect(await targetOf({ TEMPORAL_PROFILE: 'cloud', TEMPORAL_NAMESPACE: 'refunds' })).toEqual({
      namespace: 'refunds',
      connection: {
        address: '127.0.0.1:2',
        apiKey: 'key-of-the-profile',
        metadata: { 'x-team': 'ops' },
        tls: { serverNameOverride: 'orders.example', serverRootCACertificate: Buffer.from('PEM') },
      },
    });
    expect(await targetOf({}, { profile: 'default', namespace: 'mine' })).toMatchObject({
      namespace: 'mine',
      connection: { address: '127.0.0.1:1', tls: false },
    });
    expect((await targetOf({})).embedded).toBeDefined();
  });

  test('gets a clear error when it is wrong', async () => {
    const fileWith = (text) => ({ TEMPORAL_CONFIG_FILE: join(folder({ 'a.toml': text }), 'a.toml') });
    await expect(targetOf({ TEMPORAL_PROFILE: 'prod' })).rejects.toThrow(
      /no profile "prod"\. It has: default, cloud\./,
    );
    await expect(targetOf({ TEMPORAL_CONFIG_FILE: 'none.toml' })).rejects.toThrow(/none\.toml does not exist/);
    await expect(targetOf(fileWith('[profile.default]\napi_key = the-key'))).rejects.toThrow(
      /^Line 2 of .* is not valid TOML: (?!.*the-key)/s,
    );
  });

  test('takes a command to that server', async () => {
    const { address } = (await rawClient()).connection.options;
    const cwd = folder({
      'temporal.toml': `[profile.local]\naddress = "${address}"\nnamespace = "nowhere"`,
      '.env': 'TEMPORAL_PROFILE=local\nTEMPORAL_CONFIG_FILE=temporal.toml',
    });
    expect((await cli(['list'], { cwd })).stderr).toContain('no namespace "nowhere"');
  });
});

test('a client that is closed while a call waits for its retry rejects that call, and throws nowhere else', async () => {
  const sockets = [];
  const [host, port] = new EmbeddedServer(process.env).status().address.split(':');
  const proxy = createServer((socket) => {
    const onward = connect(Number(port), host);
    sockets.push(socket, onward);
    socket
      .pipe(onward)
      .on('error', () => undefined)
      .pipe(socket)
      .on('error', () => undefined);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  const client = await clientOnly({ temporal: { address: `127.0.0.1:${proxy.address().port}` } });
  for (const socket of sockets) socket.destroy();
  await new Promise((closed) => proxy.close(closed));
  const outcome = client.status('any').catch((error) => error);
  await sleep(200);
  await client.close();
  expect(await outcome).toMatchObject({ code: 'unavailable' });
});
