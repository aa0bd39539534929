import { execFileSync, execSync, spawnSync } from 'node:child_process';
import { chmodSync, cpSync, existsSync, mkdtempSync, readdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { commandCheck, workspaceTools } from '../src/index.js';
import { EmbeddedServer } from '../src/temporal/embedded.js';
import { cli, endpoint, MAIN, startCli } from './support/cli.js';
import { afterTest, agentWith, callsOf, env, eventually, folder, promptOf, unique } from './support/harness.js';
import { isLong } from './support/long.js';
import {
  acting,
  actingOverHttp,
  agentIn,
  command,
  contentsOf,
  edit,
  git,
  inSandbox,
  OVERFILL,
  write,
} from './support/workspace.js';

const sandboxed = (files, actions, options) => agentIn(files, actions, { allow: [], sandbox: true, ...options });
const resultsOf = (task) => task.toolCalls.map(({ result }) => result);

async function server(...where) {
  const listening = createServer((_, response) => response.end(`reached ${++listening.hits}`));
  listening.hits = 0;
  await new Promise((resolve) => listening.listen(...where, resolve));
  afterTest(() => listening.close().closeAllConnections());
  return listening;
}

/**
 * A command that asks a server, through the proxy if there is one, as most programs do. Node's own agent would add a second
 * proxy on Node 24, and warns as Node 22 starts.
 */
const get = (port, direct = false) =>
  command(`node --disable-warning=UNDICI-EHPA -e '
const proxy = ${!direct} && new URL(process.env.HTTP_PROXY), url = "http://127.0.0.1:${port}/";
const auth = proxy && "Basic " + btoa(decodeURIComponent(proxy.username + ":" + proxy.password));
const target = proxy ? { port: proxy.port, path: url, headers: { "proxy-authorization": auth } } : { port: ${port} };
http.get({ host: "127.0.0.1", agent: false, ...target }, (reply) => reply.pipe(process.stdout)).on("error", (error) => console.log(error.code))'`);

inSandbox('in the sandbox', () => {
  test('a command writes only to the workspace and its temporary folder, and nobody is asked', async () => {
    const top = folder({ 'outside/kept': 'kept', 'work/a': '1', 'work/sub/b': '1' });
    const dir = join(top, 'work');
    for (const at of [dir, join(dir, 'sub')]) git(at, 'init', '-q');
    symlinkSync(join(top, 'outside'), join(dir, 'door'));
    const before = contentsOf(top);
    const attempts = [
      'echo x > ../new',
      'echo x > ../outside/kept',
      'echo x > door/kept',
      'echo x > .git/hooks/pre-commit',
      'mv .git moved',
      'echo x >> sub/.git/config',
    ];
    const { run, model } = await sandboxed(dir, {
      go: [
        ...attempts.map(command),
        command('echo x > $TMPDIR/t && cp $TMPDIR/t made && git status -s -- made'),
        edit('a', '1', '2'),
      ],
    });
    const task = await run('go');
    expect(task.toolCalls.map(({ outcome }) => outcome)).toEqual([...attempts.map(() => 'error'), 'ok', 'ok']);
    expect(resultsOf(task).at(-2)).toBe('Exit code 0.\n?? made');
    expect(contentsOf(top)).toEqual({ ...before, 'work/a': '100644 2', 'work/made': '100644 x\n' });
    expect(promptOf(callsOf(model, 'execute')[0])).toMatch(/Commands run in a sandbox\..*no network/);
  });

  test("a command reads no .env, no key and nothing of the agent's home, but the rest of its repository", async () => {
    const secrets = ['.env', 'app/.env', 'app/routes/[id]/.env.local', 'app/ignored/id_rsa', 'app/.agent/store'];
    const top = folder({
      ...Object.fromEntries(secrets.map((name) => [name, 'SECRET'])),
      ...{
        'shared.json': 'shared',
        'app/.gitignore': 'ignored\n',
        'app/.env.example': 'example',
        'app/.npmrc': 'fund=false',
      },
      'app/deploy_key': `-----BEGIN ${'PRIVATE'} KEY-----\nSECRET`,
      'app/web/.npmrc': '//example.com/:_authToken=SECRET',
    });
    git(top, 'init', '-q');
    const home = folder({
      '.ssh/id_ed25519': 'SECRET',
      '.tool/bin/tool': '',
      '.tool/config.json': 'SECRET',
      'other-project/.env': 'SECRET',
      'lent/data': 'lent',
    });
    const { env: model } = await endpoint(
      actingOverHttp({
        go: [
          command(`grep -rs SECRET .. ~; cat ${env.TASK_AGENT_HOME}/*; env | grep SECRET`),
          command('cat ../shared.json .env.example .npmrc ~/lent/data; git rev-parse --show-prefix'),
        ],
      }),
    );
    const variables = {
      ...model,
      HOME: home,
      PATH: `${process.env.PATH}:${home}/.tool/bin`,
      GITHUB_TOKEN: 'SECRET',
      TEMPORAL_ADDRESS: new EmbeddedServer(env).status().address,
      TASK_AGENT_HOME: join(top, 'app/.agent'),
    };
    const ran = await cli(
      ['run', 'go', '--workspace', join(top, 'app'), '--sandbox', '--sandbox-read', join(home, 'lent'), '--json'],
      { env: variables },
    );
    expect(resultsOf(ran.json())).toEqual([
      expect.stringMatching(/^Exit code 1\.\ncat: .*No such file or directory$/),
      'Exit code 0.\nsharedexamplefund=falselentapp/',
    ]);
    expect([ran.json().changes, existsSync(join(top, 'app/.git'))]).toEqual([[], false]);
  });

  test('a command cannot plant a .git, or a .env with settings of the agent, where there is none', async () => {
    const { run, dir } = await sandboxed(
      {},
      { go: [command('git init'), command('echo TASK_AGENT_OPENAI_BASE_URL=http://127.0.0.1:1 > .env')] },
    );
    expect(resultsOf(await run('go'))).toEqual([
      expect.stringContaining('Read-only'),
      expect.stringContaining('so it is now .env.from-sandbox'),
    ]);
    expect(readdirSync(dir)).toEqual([expect.stringMatching(/^\.env\.from-sandbox/)]);
  });

  test('a command and the check reach no server of the machine, by port or by socket, but can run their own', async () => {
    const dir = folder();
    const sockets = [join(folder(), 's'), join(dir, 's')];
    const servers = [await server(0, '127.0.0.1'), ...(await Promise.all(sockets.map((path) => server(path))))];
    const { port } = servers[0].address();
    const bySocket = (path) => `node -e 'http.get({ socketPath: "${path}" }, () => process.exit(0))'`;
    const own = command(
      `node -e 'const s = http.createServer((_, r) => r.end("own")).listen(0, async () => { console.log(await (await fetch("http://localhost:" + s.address().port)).text()); process.exit() })'`,
    );
    const check = commandCheck(`! ${bySocket(sockets[0])}`, dir);
    const { run } = await sandboxed(
      dir,
      { go: [get(port), get(port, true), ...sockets.map((path) => command(bySocket(path))), own] },
      { check },
    );
    const task = await run('go');
    expect([task.status, ...servers.map(({ hits }) => hits)]).toEqual(['completed', 0, 0, 0]);
    expect(resultsOf(task)[0]).toMatch(`The sandbox blocked:\ndeny network-outbound 127.0.0.1:${port}`);
    expect(resultsOf(task).at(-1)).toBe('Exit code 0.\nown');
  });

  test("a new repository is set aside, git's hooks are safe wherever they are, and a wrapped tool keeps its sandbox and its own rule", async () => {
    const dir = folder({ '.husky/_/pre-commit': '' });
    for (const args of [
      ['init', '-q'],
      ['config', 'core.hooksPath', '.husky/_'],
    ])
      git(dir, ...args);
    const before = contentsOf(dir);
    const wrap = (tool) => ({
      ...tool,
      needsApproval: (args) => args.command === 'migrate',
      run: (args, { signal }) => tool.run(args, { signal }),
    });
    const asked = [];
    const { run, client } = await agentWith({
      model: acting({ go: ['git init -q sub', 'echo x > .husky/_/pre-commit', 'migrate'].map(command) }),
      tools: workspaceTools(dir).map(wrap),
      sandbox: true,
      onRequest: ({ subject }) => asked.push(subject) && { decision: 'skip' },
    });
    const task = await run('go');
    expect([...resultsOf(task).slice(0, 2), asked]).toEqual([
      expect.stringContaining('sub/.git.from-sandbox'),
      expect.stringContaining('Read-only'),
      ['migrate'],
    ]);
    await client.undo(task.id);
    expect(contentsOf(dir)).toEqual(before);
  });

  test('with an allowed host, commands ask again, and reach that host alone', async () => {
    const [allowed, other] = [await server(0, '127.0.0.1'), await server(0, '127.0.0.1')];
    const asked = [];
    const onRequest = ({ tool }) => asked.push(tool) && { decision: 'approve' };
    const actions = { go: [write('a', '1'), get(allowed.address().port), get(other.address().port)] };
    const { run } = await sandboxed({}, actions, { sandboxHost: [`127.0.0.1:${allowed.address().port}`], onRequest });
    expect(resultsOf(await run('go'))[1]).toBe('Exit code 0.\nreached 1');
    expect([asked, other.hits]).toEqual([['run_command', 'run_command'], 0]);
  });

  test('an edit asks for a secret file, and everything asks without checkpoints', async () => {
    const asked = [];
    const onRequest = ({ subject }) => asked.push(subject) && { decision: 'skip' };
    const grow = command(OVERFILL);
    const { run, dir } = await sandboxed(
      {},
      { go: [write('.env', 'A=1'), grow, command('ls'), write('a', '1')] },
      { onRequest },
    );
    await run('go');
    expect(asked).toEqual(['.env', 'ls', 'a']);

    execSync('rm big*', { cwd: dir });
    const later = await sandboxed(dir, { other: [command('touch b')] });
    execSync(OVERFILL, { cwd: dir });
    expect(resultsOf(await later.run('other'))).toEqual([
      expect.stringMatching(/not made, since no checkpoint could be taken/),
    ]);
    expect(existsSync(join(dir, 'b'))).toBe(false);
  });

  test('nothing changes the module that the worker was set up from, and a command ends with its worker', async () => {
    const dir = folder({ 'agent.mjs': 'export default { sandbox: true };' });
    const beat = 'while :; do echo >> beats; sleep 0.02; done';
    const { env: model } = await endpoint(
      actingOverHttp({ go: [command('echo x >> agent.mjs'), write('agent.mjs', 'x'), command(beat)] }),
    );
    const [id, temp] = [unique(), folder()];
    const running = startCli(['run', 'go', '--id', id, '--workspace', dir, '--config', join(dir, 'agent.mjs')], {
      env: { ...model, TMPDIR: temp },
    });
    await running.says(/Read-only[\s\S]*a file that the agent itself uses/);
    await cli(['skip', id]);
    await eventually(() => existsSync(join(dir, 'beats')));
    running.child.kill('SIGKILL');
    await eventually(() => readdirSync(temp).length === 0);
    const { beats } = contentsOf(dir);
    expect((await cli(['undo', id, '--force'])).stdout).toMatch(/removed +beats/);
    expect([beats.length > 0, contentsOf(dir)]).toEqual([
      true,
      { 'agent.mjs': '100644 export default { sandbox: true };' },
    ]);
  });

  /** Root has rights that hide mistakes, so there this runs as the user nobody, if that one can read the project. */
  const user = process.getuid?.() === 0 ? { uid: 65_534, gid: 65_534 } : {};
  const canRun = spawnSync(process.execPath, ['--check', MAIN], user).status === 0;
  (canRun && isLong ? test : test.skip)(
    'a user who is not root has a test fixed with no approval, sees the diff, rewinds and undoes',
    async () => {
      const home = mkdtempSync(join(tmpdir(), 'task-agent-user-'));
      afterTest(() => rmSync(home, { recursive: true, force: true }));
      const dir = join(home, 'project');
      cpSync(
        folder({
          'package.json': JSON.stringify({ name: 'sum', version: '1.0.0', scripts: { test: 'node --test' } }),
          'sum.js': 'exports.sum = (a, b) => a - b;\n',
          'sum.test.js':
            "require('node:test')('adds', () => require('node:assert').equal(require('./sum').sum(1, 2), 3));\n",
        }),
        dir,
        { recursive: true },
      );
      chmodSync(dir, 0o755);
      writeFileSync(join(home, '.netrc'), 'SECRET');
      for (const args of [
        ['init', '-q'],
        ['add', '.'],
      ])
        git(dir, ...args);
      if (user.uid) execFileSync('chown', ['-R', `${user.uid}:${user.gid}`, home]);
      const before = contentsOf(dir);
      const fix = (text) => [command('npm test'), edit('sum.js', 'a - b', text), command('npm test')];
      const { env: model } = await endpoint(
        actingOverHttp({
          'Fix the failing test': [
            command('cat ~/.netrc || touch ~/planted || touch .git/planted || chmod a-w . sum.test.js; chmod u+w .'),
            ...fix('a + b'),
          ],
          'Swap them': fix('b + a'),
        }),
      );
      const variables = {
        ...model,
        HOME: home,
        TASK_AGENT_HOME: join(home, 'agent'),
        TEMPORAL_ADDRESS: new EmbeddedServer(env).status().address,
      };
      const asUser = (...args) => cli(args, { ...user, cwd: dir, env: variables });

      const id = unique();
      const ran = await asUser(
        'run',
        'Fix the failing test',
        '--id',
        id,
        '--workspace',
        '.',
        '--check',
        'npm test',
        '--sandbox',
      );
      expect(ran).toMatchObject({
        code: 0,
        stderr: expect.stringMatching(/your own check passed[\s\S]*modified {2}sum\.js +\+1 -1/),
      });
      expect([ran.stderr.includes('SECRET'), existsSync(join(home, 'planted'))]).toEqual([false, false]);
      expect((await asUser('diff', id)).stdout).toContain(
        '-exports.sum = (a, b) => a - b;\n+exports.sum = (a, b) => a + b;',
      );
      const rewound = await asUser('rewind', id, '--to', '1', '--action', 'Swap them', '--restore-files');
      expect([rewound.code, ran.stderr + rewound.stderr]).toEqual([
        0,
        expect.not.stringContaining('Waiting for a person'),
      ]);
      expect(contentsOf(dir)).toEqual({ ...before, 'sum.js': '100644 exports.sum = (a, b) => b + a;\n' });
      await asUser('undo', id);
      expect(contentsOf(dir)).toEqual(before);
    },
  );
});

test('where the sandbox cannot start, the command says why, exits 2 and runs nothing', async () => {
  const dir = folder();
  const broken = folder({
    bwrap:
      '#!/bin/sh\n[ $1 = --version ] && exec echo bubblewrap 0.12.0\necho "bwrap: No permissions to create new namespace"; exit 1',
    socat: '',
    rg: '',
  });
  for (const name of readdirSync(broken)) chmodSync(join(broken, name), 0o755);
  const onLinux = [
    [['--sandbox'], { PATH: folder() }, /cannot start.*sudo apt install bubblewrap socat ripgrep/],
    [['--sandbox'], { PATH: `${broken}:${process.env.PATH}` }, /cannot start.*user namespaces/],
  ];
  for (const [flags, variables, message] of [
    ...(process.platform === 'linux' ? onLinux : []),
    [['--sandbox', '--sandbox-host', 'https://example.com/x'], {}, /is no host name/],
    [['--sandbox', '--sandbox-host', '*'], {}, /is no host name/],
    [['--sandbox-host', 'example.com'], {}, /Add --sandbox/],
    [['--sandbox', '--sandbox-read', 'nowhere'], {}, /nowhere, which the sandbox is to read, does not exist/],
  ]) {
    const { code, stderr } = await cli(
      ['run', 'go', '--llm', 'fake', '--workspace', dir, '--check', 'touch ran', ...flags],
      { env: variables },
    );
    expect([code, stderr]).toEqual([2, expect.stringMatching(message)]);
  }
  expect((await cli(['run', 'go', '--llm', 'fake', '--sandbox'])).stderr).toMatch(/needs one workspace/);
  expect(readdirSync(dir)).toEqual([]);
});
