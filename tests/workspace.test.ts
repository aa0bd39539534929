import { chmodSync, existsSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { commandCheck, workspaceTools } from '../src/index.js';
import { runsWith } from '../src/system/processes.js';
import { cli, endpoint, startCli } from './support/cli.js';
import { stepReply, wireCall } from './support/endpoint.js';
import {
  agentWith,
  call,
  callingOnce,
  callsOf,
  env,
  eventually,
  folder,
  openRequests,
  plan,
  promptOf,
  root,
  stepper,
  unique,
} from './support/harness.js';

function workspace(files = {}) {
  const dir = folder(files);
  const tools = Object.fromEntries(workspaceTools(dir, {}).map((tool) => [tool.name, tool]));
  const run = async (name, args, signal = new AbortController().signal) => {
    const result = await tools[name].run(args, { signal });
    return result.text ?? result;
  };
  return { dir, tools, run, bytes: (name) => readFileSync(join(dir, name)) };
}

test('file tools stay inside the folder, whatever paths and links say', async () => {
  const outside = folder({ 'secret.txt': 'outside' });
  const { dir, run } = workspace({ 'in/..dots': 'inside' });
  symlinkSync(outside, join(dir, 'door'));
  symlinkSync(join(outside, 'new.txt'), join(dir, 'dangling'));
  symlinkSync('in/..dots', join(dir, 'near'));
  for (const path of [
    '..',
    `../${outside.split('/').pop()}/secret.txt`,
    join(outside, 'secret.txt'),
    'door/secret.txt',
    'door/a/b',
    'dangling',
    `${dir}-twin/x`,
  ]) {
    for (const name of ['read_file', 'write_file', 'edit_file', 'list_dir', 'search_files']) {
      await expect(run(name, { path, content: 'x', old_text: 'o', new_text: 'x', pattern: 'o' })).rejects.toThrow(
        'outside the workspace',
      );
    }
  }
  expect(await run('search_files', { pattern: 'side' })).toBe('in/..dots:1: inside');
  expect([await run('read_file', { path: 'near' }), await run('read_file', { path: join(dir, 'in/..dots') })]).toEqual([
    'inside',
    'inside',
  ]);
  expect(readdirSync(outside)).toEqual(['secret.txt']);
});

test('listing and search skip what git ignores, and search skips secrets and binaries', async () => {
  const { run } = workspace({
    '.gitignore': '\ufeffbuild/\r\n*.log\r\n',
    '.git/info/exclude': 'mine',
    mine: 'needle',
    'build/out.js': 'needle',
    'src/.gitignore': '!keep.log',
    'src/keep.log': 'a Needle(1)',
    'src/other.log': 'needle',
    '.env': 'KEY=needle',
    'pic.png': Buffer.from('needle\0\0\0\x01'),
  });
  expect((await run('list_dir', {})).split('\n')).toEqual([
    '.env',
    '.gitignore',
    'pic.png',
    'src/',
    'src/.gitignore',
    'src/keep.log',
  ]);
  expect(await run('list_dir', { path: 'src' })).not.toContain('other.log');
  for (const pattern of ['ne+dle', 'Needle(1)', 'Needle('])
    expect(await run('search_files', { pattern })).toBe('src/keep.log:1: a Needle(1)');
  expect(await run('search_files', { pattern: 'needle', path: '.env' })).toBe('No match.');
  await expect(run('read_file', { path: 'pic.png' })).rejects.toThrow('is named as a picture, but it is a binary file');
});

test('a pattern that would backtrack for ever is an error', async () => {
  await expect(workspace({ a: `${'a'.repeat(60)}!` }).run('search_files', { pattern: '^(a+)+$' })).rejects.toThrow(
    'too long',
  );
});

test('a file is read by line range', async () => {
  const { run } = workspace({ a: 'one\r\ntwo\r\nthree\r\n' });
  expect(await run('read_file', { path: 'a', start_line: 2, end_line: 9 })).toBe('(Lines 2 to 3 of 3.)\ntwo\nthree');
  await expect(run('read_file', { path: 'a', start_line: 4 })).rejects.toThrow('has 3 lines');
});

test("writes keep a file's line ends, BOM, encoding and mode, and leave nothing behind", async () => {
  const { dir, run, bytes } = workspace({
    crlf: '\ufeffa\r\nb\r\nc\n',
    wide: Buffer.from('\ufeffa\r\nb', 'utf16le'),
    old: Buffer.from('café', 'latin1'),
  });
  chmodSync(join(dir, 'crlf'), 0o775);
  await run('edit_file', { path: 'crlf', old_text: 'a\nb', new_text: '$&\ny' });
  expect(bytes('crlf').toString()).toBe('\ufeff$&\r\ny\r\nc\n');
  await run('write_file', { path: 'crlf', content: '1\n2\n' });
  await run('edit_file', { path: 'wide', old_text: 'b', new_text: '汉\n字' });
  expect([bytes('crlf').toString(), statSync(join(dir, 'crlf')).mode & 0o777]).toEqual(['\ufeff1\r\n2\r\n', 0o775]);
  expect(bytes('wide').toString('utf16le')).toBe('\ufeffa\r\n汉\r\n字');
  await expect(run('edit_file', { path: 'old', old_text: 'caf', new_text: 'x' })).rejects.toThrow('would damage it');
  expect(readdirSync(dir)).toEqual(['crlf', 'old', 'wide']);
});

test('an edit of text that occurs never or twice is a clear error', async () => {
  const { run } = workspace({ a: 'aaa' });
  await expect(run('edit_file', { path: 'a', old_text: 'b', new_text: '' })).rejects.toThrow('was not found in a');
  await expect(run('edit_file', { path: 'a', old_text: 'aa', new_text: '' })).rejects.toThrow('occurs 2 times');
});

test('reading an environment file or a private key asks first, under any name', async () => {
  const { dir, tools } = workspace({
    '.env.local': 'A=hunter2',
    '.env.example': '',
    notes: '-----BEGIN OPENSSH PRIVATE KEY-----\nabcd',
    plain: '',
  });
  symlinkSync('.env.local', join(dir, 'harmless'));
  const asks = await Promise.all(
    ['.env.local', 'harmless', 'notes', '.env.example', 'plain'].map((path) => tools.read_file.needsApproval({ path })),
  );
  expect(asks).toEqual([true, true, true, false, false]);
  expect((await tools.write_file.preview({ path: '.env.local', content: 'B=1' })).text).not.toContain('hunter2');
});

describe('run_command', () => {
  const SLEEPER = '(trap "" TERM; exec sleep 601) & echo $! > pid; echo started; wait';
  const pidIn = (dir) =>
    eventually(() => existsSync(join(dir, 'pid')) && Number(readFileSync(join(dir, 'pid'), 'utf8')));
  const ends = async (pid) => expect(await eventually(() => !runsWith(pid, 'sleep'))).toBe(true);

  test('gives a non-zero exit as a result, has no standard input, and bounds its output', async () => {
    const { run } = workspace();
    expect(await run('run_command', { command: 'cat; echo out; echo err >&2; exit 3' })).toBe('Exit code 3.\nout\nerr');
    const flood = await run('run_command', { command: 'yes | head -c 40000000; echo END' });
    expect([flood.length < 8_200_000, flood.includes('were dropped'), flood.endsWith('END')]).toEqual([
      true,
      true,
      true,
    ]);
  });

  test('ends its whole process group on timeout and on cancel', async () => {
    const [timed, cancelled] = [workspace(), workspace()];
    expect(await timed.run('run_command', { command: SLEEPER, timeout_seconds: 1 })).toBe(
      'Stopped at its time limit of 1 s.\nstarted',
    );
    await ends(await pidIn(timed.dir));
    const controller = new AbortController();
    const running = cancelled.run('run_command', { command: SLEEPER }, controller.signal);
    const pid = await pidIn(cancelled.dir);
    controller.abort(new Error('cancelled'));
    await expect(running).rejects.toThrow('cancelled');
    await ends(pid);
  });

  test('ends with a worker that is killed', async () => {
    const dir = folder();
    const server = await endpoint((request) =>
      request.call === 'execute' ? wireCall('run_command', { command: SLEEPER }) : stepReply(request, 1),
    );
    const { child } = startCli(['run', 'goal', '--workspace', dir, '--allow', '*'], { env: server.env });
    const pid = await pidIn(dir);
    await eventually(() => runsWith(pid, 'sleep'));
    child.kill('SIGKILL');
    await ends(pid);
  });

  test("gets none of the agent's keys, and they are blanked in results", async () => {
    const key = 'sk-the-agents-own';
    const dir = folder({ 'copy.txt': `key=${key}` });
    const command = 'echo "[$TASK_AGENT_OPENAI_API_KEY$ALIAS] [$OTHER]"; cat copy.txt';
    const server = await endpoint((request) =>
      request.call === 'execute' && request.body.messages.length === 2
        ? wireCall('run_command', { command })
        : stepReply(request, 1),
    );
    const ran = await cli(['run', 'goal', '--workspace', dir, '--allow', '*', '--json'], {
      env: { ...server.env, TASK_AGENT_OPENAI_API_KEY: key, ALIAS: key, OTHER: 'kept' },
    });
    expect(ran.json().toolCalls[0].result).toBe('Exit code 0.\n[] [kept]\nkey=[redacted]');
  });
});

test('an approval for a write shows a diff, and is asked again when the file has changed meanwhile', async () => {
  const dir = folder({ a: 'one\n' });
  const model = stepper(1, { execute: callingOnce(call('write_file', { path: 'a', content: 'two\n' })) });
  const { client, start } = await agentWith({ model, tools: workspaceTools(dir, env) });
  const { id, result } = await start('goal');
  const [first] = await openRequests(client, id);
  expect(first.preview).toMatch(/^--- a\n\+\+\+ a\n@@.*\n-one\n\+two$/);
  writeFileSync(join(dir, 'a'), 'my work\n');
  await client.approve(id);
  expect((await openRequests(client, id, 1, [first.id]))[0].preview).toContain('-my work');
  await client.approve(id);
  expect((await result()).importantFiles).toEqual(['a']);
  expect((await client.rewind(id, { to: 1 })).cannotUndo).toMatchObject([{ file: 'a' }]);
  expect(readFileSync(join(dir, 'a'), 'utf8')).toBe('two\n');
});

test("a task is completed only once the check command passes, and the command's output is the next plan's feedback", async () => {
  const dir = folder();
  const model = stepper(1, {
    plan: (request) => plan(promptOf(request).includes('flag is missing') ? 'make it' : `idle ${unique()}`),
    execute: (request) =>
      request.task.step.action === 'make it'
        ? callingOnce(call('write_file', { path: 'flag', content: '' }))(request)
        : 'claimed done',
  });
  const check = commandCheck('test -f flag || { echo flag is "missing"; exit 1; }', dir, env);
  const agent = await agentWith({ model, tools: workspaceTools(dir, env), allow: ['*'], check });
  expect(await agent.run('goal', { maxSteps: 1 })).toMatchObject({ status: 'failed', errors: [{ resolved: false }] });
  expect(await agent.run('goal')).toMatchObject({
    status: 'completed',
    steps: [{}, { action: 'make it' }],
    errors: [{ resolved: true }],
  });
  expect(promptOf(callsOf(model, 'check').at(-1))).toContain('write_file flag (see the diff) -> ok');
});

test('the demo repairs a copy of the example with the real tools, and its error turns from open to resolved', async () => {
  const ran = await cli(['demo', '--json'], { env: { TMPDIR: folder() } });
  expect(ran.json()).toMatchObject({
    status: 'completed',
    evidence: [2],
    importantFiles: ['src/config.js'],
    errors: [{ message: expect.stringContaining('ENOENT'), resolved: true }],
  });
  expect(ran.stderr).toMatch(/Model: a script \(offline[\s\S]*your own check passed/);
  expect(readFileSync(join(root, 'examples/fix-startup/src/config.js'), 'utf8')).toContain("'config.json'");
});

test('a rewrite that would destroy a blanked secret or unreadable characters is refused', async () => {
  const { run } = workspace({ config: 'key: real', old: Buffer.from('café', 'latin1') });
  await expect(run('write_file', { path: 'config', content: 'key: [redacted]\nmore: 1' })).rejects.toThrow(
    'stands for a secret',
  );
  await expect(run('write_file', { path: 'old', content: 'caf\ufffd!' })).rejects.toThrow('not UTF-8');
});

test('search matches line ends in CRLF files, finds what a nested .gitignore lets back in, and never shows half a key', async () => {
  const long = `${'pad '.repeat(50)}"sk-${'k'.repeat(160)}";`;
  const { run } = workspace({
    '.gitignore': 'build/\n*.log',
    'pkg/.gitignore': '!build/',
    'pkg/build/x.js': 'a;\r\n',
    'pkg/build/y.log': 'b;',
    long,
  });
  expect((await run('search_files', { pattern: ';$' })).split('\n')).toEqual([
    expect.stringMatching(/^long:1: [pad ]+"…$/),
    'pkg/build/x.js:1: a;',
  ]);
});
