// biome-ignore-all lint/suspicious/noTemplateCurlyInString: MCP files refer to variables in this form
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { mcpTools } from '../src/index.js';
import { replayHistories } from '../src/replay.js';
import { freePort } from '../src/system/processes.js';
import { readMcpConfig } from '../src/tools/mcp/config.js';
import { cli, launch } from './support/cli.js';
import { agentWith, call, callingOnce, callsOf, folder, root, stepper, toolResults } from './support/harness.js';

const official = (name) => join(root, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);
const own = { command: process.execPath, args: [join(root, 'tests/support/mcp-server.mjs')] };

async function agentOn(servers, execute, options = {}) {
  const cwd = folder({ 'mcp.json': JSON.stringify({ mcpServers: servers }) });
  const model = stepper(1, { execute });
  const agent = await agentWith({
    model,
    tools: [mcpTools(join(cwd, 'mcp.json'), { MY_TOKEN: 'token-123456' }, cwd)],
    ...options,
  });
  return { agent, model, cwd };
}

test('the real filesystem server reads freely and writes with approval, by its annotations', async () => {
  const files = folder({ 'a.txt': 'alpha' });
  const asked = [];
  const onRequest = ({ tool }) => asked.push(tool) && { decision: 'approve' };
  const calls = callingOnce(
    call('fs__read_text_file', { path: join(files, 'a.txt') }),
    call('fs__write_file', { path: join(files, 'b.txt'), content: 'beta' }),
  );
  const { agent } = await agentOn({ fs: { command: process.execPath, args: [official('filesystem'), files] } }, calls, {
    onRequest,
  });
  expect((await agent.run('goal')).toolCalls).toMatchObject([
    { result: 'alpha', effect: 'read' },
    { outcome: 'ok', effect: 'idempotent' },
  ]);
  expect([asked, readFileSync(join(files, 'b.txt'), 'utf8')]).toEqual([['fs__write_file'], 'beta']);
});

test('the real everything server works over stdio and over HTTP, also after the HTTP one restarts', async () => {
  const port = await freePort(0);
  const serve = async () => {
    const server = launch(
      process.execPath,
      ['--import', join(root, 'tests/support/loopback-only.mjs'), official('everything'), 'streamableHttp'],
      { env: { PORT: port } },
    );
    await server.says(/listening/i);
    return server;
  };
  const first = await serve();
  const calls = ['io', 'web'].flatMap((name) => [
    call(`${name}__get-sum`, { a: 2, b: 3 }),
    call(`${name}__get-tiny-image`),
    call(`${name}__get-structured-content`, { location: 'Chicago' }),
  ]);
  const servers = {
    io: { command: process.execPath, args: [official('everything'), 'stdio'] },
    web: { type: 'http', url: `http://127.0.0.1:${port}/mcp` },
  };
  const { agent } = await agentOn(servers, callingOnce(...calls), { allow: ['*'] });
  const expectResults = ({ toolCalls, files }) => {
    const results = (suffix) => toolCalls.filter(({ tool }) => tool.endsWith(suffix)).map(({ result }) => result);
    expect(results('sum')).toEqual(Array(2).fill(expect.stringContaining('5')));
    expect(results('image')).toHaveLength(2);
    expect(files).toMatchObject([{ name: 'image-2.png', mediaType: 'image/png' }]);
    expect(results('content').map((result) => JSON.parse(result))).toEqual(
      Array(2).fill(expect.objectContaining({ temperature: expect.any(Number) })),
    );
  };
  expectResults(await agent.run('goal'));
  first.child.kill('SIGKILL');
  await first.exited;
  await serve();
  expectResults(await agent.run('goal'));
});

test('paged tools get legal, unique names; errors, structure and secrets come through rightly; tasks share the server', async () => {
  const entry = {
    ...own,
    effects: { '*': 'read', die: 'once' },
    source: 'web',
    env: { SERVICE_TOKEN: '${MY_TOKEN}', PLAIN: '${UNSET:-fallback}' },
  };
  const execute = (request) =>
    callingOnce(
      ...request.tools
        .filter(({ name }) => !/hang|die|read_artifact|run_script/.test(name))
        .map(({ name }) => call(name)),
    )(request);
  const { agent, model, cwd } = await agentOn({ my: entry }, execute);
  await agent.run('first');
  const task = await agent.run('second');
  const names = callsOf(model, 'execute')[0].tools.map(({ name }) => name);
  expect([new Set(names).size, names.every((name) => /^[\w-]{1,64}$/.test(name))]).toEqual([10, true]);
  expect(task.toolCalls.map(({ outcome, result }) => `${outcome} ${result}`).sort()).toEqual([
    'error it went wrong',
    'ok [redacted] fallback undefined',
    'ok dotted',
    'ok plain',
    'ok {"content":[{"type":"future","n":1}]}',
    'ok {"degrees":21}',
  ]);
  expect(model.requests[0].messages[0].content).toContain('my__fail (source: web)');
  expect(readFileSync(join(cwd, 'starts'), 'utf8')).toBe('x');
});

test('a server that dies is restarted, a vanished tool is an error for the model, and replay is unaffected', async () => {
  const { agent, model } = await agentOn({ my: { ...own, effects: { '*': 'read' } } }, [
    call('my__die'),
    call('my__get_thing'),
    'done',
  ]);
  const { id, status } = await agent.run('goal');
  expect(toolResults(callsOf(model, 'execute')[2])).toEqual([
    expect.stringContaining('There is no tool named "my__die"'),
    expect.stringContaining('plain'),
  ]);
  expect([status, await replayHistories(await agent.client.workflowHistories(id))]).toEqual([
    'completed',
    [{ events: expect.any(Number) }],
  ]);
});

test('a once call that times out is unsettled, and the model is told so', async () => {
  const kinds = [];
  const onRequest = ({ kind }) => kinds.push(kind) && { decision: 'skip' };
  const { agent } = await agentOn({ my: { ...own, timeout: '300ms' } }, callingOnce(call('my__hang')), {
    allow: ['*'],
    onRequest,
  });
  const { toolCalls, unsettled } = await agent.run('goal');
  expect([toolCalls[0].outcome, kinds, unsettled]).toEqual(['unknown', [], [{ step: 1, tool: 'my__hang', args: {} }]]);
  expect(toolCalls[0].result).toMatch(/outcome is unknown/);
});

test('a server that never starts shows its standard error, and no task is started', async () => {
  const broken = { command: process.execPath, args: ['-e', 'console.error("no licence found"); process.exit(3)'] };
  const cwd = folder({
    'a.json': JSON.stringify({ servers: { broken } }),
    'b.json': '{"servers": {"gone": {"command": "no-such-program"}}}',
  });
  const run = (file) => cli(['run', 'goal', '--llm', 'fake', '--mcp', file], { cwd });
  expect(await run('a.json')).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/^task-agent: MCP server "broken" did not start.*no licence found\n$/),
  });
  expect(await run('b.json')).toMatchObject({ code: 2, stderr: expect.stringContaining('Check its "command"') });
});

describe('an MCP file', () => {
  const read = (content) =>
    readMcpConfig(join(folder({ 'mcp.json': content }), 'mcp.json'), { PORT: '81' }, '/project');
  const clean = '{"mcpServers": {"a": {"command": "run", "args": ["--port", "${PORT}"]}}}';
  const messy =
    '// mine\r\n{"Servers": {\r\n/* on */ "a": {"Type": "STDIO", "command": "run", "args": ["--port", "${env:PORT}",],},\r\n"off": {"disabled": true}}}';

  test.each([
    ['comments, CRLF, trailing commas and other letter case', messy],
    ['a BOM', `\ufeff${clean}`],
    ['UTF-16', Buffer.from(`\ufeff${messy}`, 'utf16le')],
    ['big-endian UTF-16', Buffer.from(`\ufeff${clean}`, 'utf16le').swap16()],
  ])('with %s reads like a clean one', (_, content) => {
    expect(read(content)).toEqual(read(clean));
    expect(read(content)).toMatchObject([{ command: 'run', args: ['--port', '81'] }]);
  });

  test.each([
    ['{"a": 1}', /needs an object "mcpServers"/],
    ['{"servers": {"a": {"command": "x"}, "a": {"command": "y"}}}', /"a" twice/],
    ['{"servers": {"a": {"command": "${NOPE}"}}}', /NOPE\}, which is not set/],
    ['{"servers": {"a": {"command": "x", "url": "http://127.0.0.1"}}}', /both "command" and "url"/],
    ['{"servers": {"a": {"command": "x", "effects": {"*": "safe"}}}}', /must be one of read/],
    ['{“servers”: {}}', /straight double quotes/],
    [Buffer.from('{"servers": {"é": {}}}', 'latin1'), /Save it as UTF-8/],
    [Buffer.from(clean, 'utf16le').swap16(), /Save it as UTF-8/],
  ])('that says %s names the cause', (content, message) => expect(() => read(content)).toThrow(message));
});

test('what counts as a secret in an entry goes by whole words and by passwords in URLs', () => {
  const env = { KEYCLOAK_REALM: 'production', GIT_AUTHOR_NAME: 'somebody', apiKey: 'one', GH_TOKEN: 'two' };
  const cwd = folder({
    'mcp.json': JSON.stringify({ servers: { a: { command: 'x', args: ['postgres://u:thr33@db/x'], env } } }),
  });
  expect(new Set(readMcpConfig(join(cwd, 'mcp.json'), {}, cwd)[0].secrets)).toEqual(new Set(['one', 'two', 'thr33']));
});
