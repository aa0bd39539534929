import { execFileSync, execSync } from 'node:child_process';
import { appendFileSync, chmodSync, cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { commandCheck, createApp } from '../src/index.js';
import { cli, endpoint, inTerminal, startCli } from './support/cli.js';
import { call, callsOf, eventually, folder, openRequests, promptOf, spyTool, unique } from './support/harness.js';
import { longTest } from './support/long.js';
import { actingOverHttp, agentIn, command, contentsOf, edit, git, OVERFILL, write } from './support/workspace.js';

const lastPrompt = (model, kind) => promptOf(callsOf(model, kind).at(-1));
const refusal = (promise) =>
  promise.then(
    () => 'not refused',
    (error) => `${error.code}: ${error.message}`,
  );

function project() {
  const dir = folder({
    'src/a.js': 'one\ntwo\nthree\n',
    'src/old.js': 'a file\nthat moves\n',
    'crlf.txt': 'a\r\nb\r\n',
    'gone/deep/x.txt': 'x',
    'logo.png': Buffer.from([137, 0, 1, 2, 255]),
    'run.sh': 'echo hi\n',
    'private.txt': 'mine',
    becomes: 'a file',
    '.gitattributes': '* text=auto eol=lf\n',
    '.gitignore': 'build/\n*.log\n',
    'logs/a.log': 'kept',
  });
  chmodSync(join(dir, 'private.txt'), 0o600);
  mkdirSync(join(dir, 'empty'));
  symlinkSync('src/a.js', join(dir, 'link'));
  return dir;
}

const HAVOC = `mv src/old.js src/new.js; rm -r gone empty becomes link; mkdir -p becomes made/empty; echo in > becomes/in.txt
printf '\\0\\377' >> logo.png; printf 'c\\r\\n' >> crlf.txt; chmod +x run.sh; chmod 644 private.txt; ln -s run.sh link
echo new > logs/note.txt; echo odd > 'a "b" ü.txt'`;

describe.each(['a plain folder', 'a repository with uncommitted work'])('in %s', (kind) => {
  test('all that edits and commands change is listed, is a patch that applies, and is undone byte for byte', async () => {
    const dir = project();
    if (kind !== 'a plain folder') {
      for (const args of [
        ['init', '-q'],
        ['add', '.'],
        ['commit', '-qm', 'first'],
      ])
        git(dir, ...args);
      appendFileSync(join(dir, 'run.sh'), '# stashed\n');
      git(dir, 'stash', '-q');
      appendFileSync(join(dir, 'src/a.js'), 'staged\n');
      git(dir, 'add', 'src/a.js');
      appendFileSync(join(dir, 'src/a.js'), 'not staged\n');
    }
    const [before, copy] = [contentsOf(dir), folder()];
    cpSync(dir, copy, { recursive: true, verbatimSymlinks: true, filter: (path) => !/\.git(attributes)?$/.test(path) });
    const { run, client, model } = await agentIn(dir, {
      edit: [edit('src/a.js', 'two', 'TWO\n2')],
      havoc: [command(HAVOC)],
    });
    const task = await run('edit havoc');

    expect(task.changes.map(({ path, status }) => `${status} ${path}`)).toEqual([
      ...[
        'added a "b" ü.txt',
        'deleted becomes',
        'added becomes/in.txt',
        'modified crlf.txt',
        'deleted gone/deep/x.txt',
      ],
      ...['modified link', 'modified logo.png', 'added logs/note.txt', 'modified private.txt', 'modified run.sh'],
      ...['modified src/a.js', 'added src/new.js', 'deleted src/old.js'],
    ]);
    expect((await client.diff(task.id, { step: 1 })).files).toEqual([
      { path: 'src/a.js', status: 'modified', added: 2, removed: 1 },
    ]);
    expect(lastPrompt(model, 'check')).toMatch(/-two\n\+TWO\n\+2\n[\s\S]*rename to src\/new\.js/);
    const { stdout } = await cli(['diff', task.id]);
    expect(stdout).toContain('# "private.txt": mode 600 -> 644');
    execFileSync('git', ['apply', '--whitespace=nowarn'], { cwd: copy, input: stdout });
    const isFile = ([name, value]) => !/^(\.git|private)/.test(name) && !value.startsWith('4');
    expect(Object.entries(contentsOf(copy)).filter(isFile)).toEqual(Object.entries(contentsOf(dir)).filter(isFile));

    const after = contentsOf(dir);
    expect((await client.undo(task.id)).restored).toHaveLength(13);
    expect(contentsOf(dir)).toEqual(before);
    expect((await client.status(task.id)).changes).toEqual([]);
    expect((await client.undo(task.id)).restored).toEqual([]);
    await client.undo(task.id, { redo: true });
    expect(contentsOf(dir)).toEqual(after);
    expect(await refusal(client.undo(task.id, { redo: true }))).toMatch(/^conflict: .*no finished undo/);
  });
});

test('what git ignores is put back like the rest, and is never deleted for having come into view', async () => {
  const top = folder({
    '.gitignore': 'dist/\n',
    'app/.gitignore': 'data/\n*.gen\n',
    'app/data/db': 'precious',
    'app/forced.gen': 'tracked',
    'app/plain': 'p',
    'app/lib/.gitignore': 'out\n',
    'app/lib/code': 'c',
  });
  for (const args of [
    ['init', '-q'],
    ['add', '-f', 'app/forced.gen'],
    ['init', '-q', 'app/lib'],
  ])
    git(top, ...args);
  const { run, client, dir, read } = await agentIn(join(top, 'app'), {
    go: [
      write('dist/x', 'built'),
      edit('forced.gen', 'tracked', 'edited'),
      command(
        'echo o > lib/out; echo more >> lib/code; echo plain > .gitignore; echo q >> plain; touch "$(printf "caf\\351")"',
      ),
    ],
  });
  const { id, changes } = await run('go');
  expect(changes.map(({ path }) => path)).toEqual([
    '.gitignore',
    'caf\ufffd',
    'dist/x',
    'forced.gen',
    'lib/code',
    'lib/out',
    'plain',
  ]);
  const { cannotUndo } = await client.undo(id);
  expect(cannotUndo.map(({ tool }) => tool)).toEqual(['run_command']);
  expect(['data/db', 'forced.gen', 'lib/code', 'plain'].map(read)).toEqual(['precious', 'tracked', 'c', 'p']);
  expect(['dist/x', 'lib/out'].filter((path) => path in contentsOf(dir))).toEqual([]);
  expect(Object.keys(contentsOf(dir)).filter((name) => name.startsWith('caf'))).toEqual([]);
});

test("a person's work is not the task's, and undo names it and changes nothing unless forced", async () => {
  const actions = { go: [edit('a', '1', '2'), edit('b', '1', '2'), command('echo 3 >> c; echo 3 >> b; rm -r sub')] };
  const { start, client, dir, read } = await agentIn({ a: '1', b: '1', c: '1', mine: '1', 'sub/f': 'f' }, actions, {
    allow: ['edit_file'],
  });
  const { id, result } = await start('go');
  await openRequests(client, id);
  expect(await refusal(client.undo(id))).toMatch(/^conflict: Nothing was changed\. Task .* has not ended.* a, b\./);
  for (const name of ['mine', 'b']) appendFileSync(join(dir, name), ' meanwhile');
  await client.approve(id);
  expect((await result()).changes.map(({ path }) => path)).toEqual(['a', 'b', 'c', 'sub/f']);
  appendFileSync(join(dir, 'a'), ' later');
  const outside = folder();
  symlinkSync(outside, join(dir, 'sub'));

  const edited = contentsOf(dir);
  const refused = await cli(['undo', id]);
  expect([refused.code, refused.stderr]).toEqual([
    2,
    expect.stringMatching(/the task's own work: a, b, sub\..*--force/),
  ]);
  expect(contentsOf(dir)).toEqual(edited);
  expect((await cli(['undo', id, '--force'])).stdout).toMatch(/Restored 5 files\n +put back +a/);
  expect(['a', 'b', 'c', 'mine', 'sub/f'].map(read)).toEqual(['1', '1', '1', '1 meanwhile', 'f']);
  expect(contentsOf(outside)).toEqual({});
  await client.undo(id, { redo: true });
  expect(contentsOf(dir)).toEqual(edited);
});

test('two tasks in one folder each have their own changes, and neither is undone under the other', async () => {
  const gate = join(folder(), 'open');
  const { start, run, client, read, dir } = await agentIn(
    { a: '1', b: '1' },
    {
      slow: [command(`echo 2 >> a; until [ -e ${gate} ]; do sleep 0.05; done`)],
      quick: [edit('b', '1', '2')],
    },
  );
  const slow = await start('slow');
  await eventually(() => read('a') !== '1');
  const quick = await run('quick');
  expect(await refusal(client.undo(quick.id))).toMatch(`Task ${slow.id} is changing this workspace`);
  expect(await refusal(client.rewind(slow.id, { to: 1, restoreFiles: true }))).toMatch(/changing files right now/);
  writeFileSync(gate, '');
  expect([(await slow.result()).changes, quick.changes].flat().map(({ path }) => path)).toEqual(['a', 'b']);
  await client.undo(quick.id);
  expect(contentsOf(dir)).toMatchObject({ a: '100644 12\n', b: '100644 1' });
});

test('a rewind that restores files leaves only the second fix; edits are no repeats, but a command and an email are', async () => {
  const email = spyTool('email');
  const { run, client, read, model } = await agentIn(
    { a: 'bug\nend\n' },
    {
      prepare: [write('keep', 'kept')],
      first: [edit('a', 'bug', 'first fix'), command('echo x > by-command'), call('email')],
      second: [edit('a', 'bug', 'second fix'), command('echo x > by-command')],
    },
    { tools: [email] },
  );
  const { id } = await run('prepare first');
  const rewound = await client.rewind(id, { to: 2, action: 'second', restoreFiles: true });
  expect(rewound.restored).toEqual([
    { path: 'a', status: 'modified' },
    { path: 'by-command', status: 'deleted' },
  ]);
  expect(rewound.cannotUndo.map(({ tool }) => tool)).toEqual(['run_command', 'email']);

  expect(await openRequests(client, id)).toMatchObject([
    { kind: 'repeat', tool: 'run_command', earlier: { filesRestored: true } },
  ]);
  expect(lastPrompt(model, 'execute')).toMatch(
    /still stand.*\n<task_state>\n- old step 2: run_command .*put back.*\n- old step 2: email/,
  );
  await client.skip(id);
  const task = await client.result(id);
  expect([read('a'), read('keep'), task.changes.length]).toEqual(['second fix\nend\n', 'kept', 2]);
  expect(task.toolCalls.at(-1).outcome).toBe('skipped');
  expect(lastPrompt(model, 'check')).not.toContain('first fix');
});

test('without a restore the files stay, a repeat of an edit shows its diff, and undo covers both branches', async () => {
  const { run, client, dir } = await agentIn(
    { a: 'bug\nend\n' },
    { first: [edit('a', 'bug', 'first')], second: [edit('a', 'end', 'second')] },
  );
  const { id } = await run('first');
  expect((await client.rewind(id, { to: 1, action: 'second' })).filesKept).toEqual([{ path: 'a', status: 'modified' }]);
  await openRequests(client, id);
  expect((await cli(['status', id])).stdout).toMatch(/ first\n +-end\n +\+second\n.*Earlier.*\n +-bug\n +\+first/);
  await client.approve(id);
  await client.result(id);
  const app = await createApp({ client });
  const send = async (path, init) =>
    (await app.fetch(new Request(`http://localhost/api/agent-tasks/${id}/${path}`, init))).json();
  expect((await send('diff')).patch).toContain('-bug\n-end\n+first\n+second');
  await send('undo', { method: 'POST', body: '{}', headers: { 'content-type': 'application/json' } });
  expect(contentsOf(dir)).toEqual({ a: '100644 bug\nend\n' });
});

test('a second rewind to one step puts back what both branches changed, and nothing from before', async () => {
  const actions = Object.fromEntries(['zero', 'a', 'b', 'c'].map((name) => [name, [write(name, name)]]));
  const { run, client, dir } = await agentIn({}, actions);
  const { id } = await run('zero a');
  for (const [action, restoreFiles] of [
    ['b', false],
    ['c', true],
  ]) {
    await client.rewind(id, { to: 2, action, restoreFiles });
    await client.result(id);
  }
  expect(Object.keys(contentsOf(dir))).toEqual(['c', 'zero']);
});

test('files that the task has git ignore can still be put back, and so can one that it moved out of hiding', async () => {
  const { run, client, dir } = await agentIn(
    { 'data/a': '1', '.gitignore': '*.db\n', 'live.db': 'rows' },
    {
      hide: [command('echo data >> .gitignore'), command('ls'), command('rm -r data')],
      move: [command('sleep 2.1'), command('mv live.db backup')],
    },
  );
  const before = contentsOf(dir);
  await client.undo((await run('hide')).id);
  expect(contentsOf(dir)).toEqual(before);
  await client.undo((await run('move')).id);
  expect(contentsOf(dir)).toEqual(before);
});

test('a forced rewind waits out the command in flight, and puts back what it wrote last', async () => {
  const { start, client, dir } = await agentIn(
    { a: '1' },
    { busy: [command('while :; do date +%N >> a; sleep 0.02; done')], calm: [write('b', '2')] },
  );
  const { id, result } = await start('busy');
  await eventually(() => contentsOf(dir).a !== '100644 1');
  await client.rewind(id, { to: 1, action: 'calm', restoreFiles: true, force: true });
  expect((await result()).changes).toEqual([{ path: 'b', status: 'added' }]);
  expect(contentsOf(dir).a).toBe('100644 1');
});

test("the check sees what a host's tool and the check command wrote, and no secret; a huge file pushes out no other", async () => {
  const dir = folder({ '.env': 'KEY=old-value', 'z.test.js': 'test(1)\n' });
  const scribble = spyTool('scribble', {
    run: () => writeFileSync(join(dir, 'a.lock'), 'a line of a generated file\n'.repeat(80_000)),
  });
  const actions = {
    go: [
      call('scribble'),
      command('sed -i.bak s/old/new/ .env; sed -i.bak s/test/test.skip/ z.test.js; rm .env.bak *.bak'),
    ],
    look: [command('ls')],
  };
  const { run, client, model } = await agentIn(dir, actions, {
    tools: [scribble],
    check: commandCheck('echo ok > report', dir),
  });
  const task = await run('go');
  const prompt = lastPrompt(model, 'check');
  expect(prompt).toContain('-test(1)\n+test.skip(1)');
  expect(prompt).toMatch(/"\.env": modified; not shown[\s\S]*characters in all, kept whole as artifact/);
  expect(prompt + (await client.diff(task.id)).patch).not.toMatch(/(old|new)-value/);
  expect(task.changes.map(({ path }) => path)).toEqual(['.env', 'a.lock', 'report', 'z.test.js']);
  expect((await run('look')).changes).toEqual([]);
  expect(lastPrompt(model, 'check')).toContain('no file of the workspace has changed');
});

test('past the size limit a task runs as without checkpoints, and says so', async () => {
  const dir = folder({ a: '1' });
  execSync(OVERFILL, { cwd: dir });
  const { run, client, model } = await agentIn(dir, { go: [command('echo 2 >> a')] });
  const task = await run('go');
  expect([task.status, task.changes]).toEqual(['completed', undefined]);
  expect(task.warnings).toEqual([expect.stringMatching(/no checkpoint.*\.gitignore/)]);
  expect(lastPrompt(model, 'check')).toMatch(/have changed: a\b.*goes by file times/);
  expect((await client.undo(task.id)).warnings).toEqual([expect.stringMatching(/step 1 has no checkpoint/)]);
});

test('a command that makes the workspace too large still has its deletions undone', async () => {
  const { run, client, read } = await agentIn({ a: '1' }, { go: [command(`rm a; ${OVERFILL}`)] });
  const { id, warnings } = await run('go');
  await client.undo(id);
  expect([read('a'), warnings.length]).toEqual(['1', 1]);
});

describe('from the command line', () => {
  const serve = (actions) => endpoint(actingOverHttp(actions));

  test('progress has remarks, commands as lines and the end of a failure, and the task ends with its changed files', async () => {
    const { env } = await serve({
      go: [
        { ...call('read_file', { path: 'notes' }), text: 'First I will read\nthe notes.' },
        command('seq 1 300\necho the cause; exit 1'),
        edit('a', '1', '2\n3'),
        command('echo new > b'),
      ],
    });
    const { stderr } = await cli(['run', 'go', '--workspace', folder({ a: '1\n', notes: 'n' }), '--allow', '*'], {
      env,
    });
    expect(stderr).toContain('  │ First I will read\n  │ the notes.\n');
    expect(stderr).toContain('→ run_command\n      │ seq 1 300\n      │ echo the cause; exit 1\n');
    expect(stderr).toMatch(/← run_command: Exit code 1\.\n +│ …\n +│ 287\n[^←]*│ the cause\n/);
    expect(stderr).toContain('Changed: b (added)');
    expect(stderr).toMatch(
      /Other important files\n {2}notes\n\n[\s\S]*Changed files\n {2}modified {2}a {2}\+2 -1\n {2}added {5}b {2}\+1 -0\n/,
    );
  });

  test('without git a task runs, with a notice', async () => {
    const { env } = await serve({ go: [write('a', '1')] });
    const ran = await cli(['run', 'go', '--workspace', folder(), '--allow', '*', '--json'], {
      env: { ...env, PATH: folder() },
    });
    expect([ran.code, ran.json().changes]).toEqual([0, undefined]);
    expect(ran.stderr).toMatch(/no checkpoint.*git program is not installed/);
  });

  test('a terminal offers to restore files in a rewind', async () => {
    const { env } = await serve({ go: [edit('a', '1', '2')], again: [edit('a', '1', '3')] });
    const [dir, id] = [folder({ a: '1' }), unique()];
    await cli(['run', 'go', '--id', id, '--workspace', dir, '--allow', '*'], { env });
    const terminal = inTerminal(['rewind', id, '--to', '1', '--action', 'again'], { env });
    await terminal.says(/before step 1\?/);
    terminal.child.stdin.write('y');
    await terminal.exited;
    expect(contentsOf(dir).a).toBe('100644 3');
  });

  test('what a killed worker was changing is still undone, but not what a person wrote afterwards', async () => {
    const { env } = await serve({ go: [command('rm a; echo x > b; sleep 600')] });
    const [dir, id] = [folder({ a: '1', c: '1' }), unique()];
    const running = startCli(['run', 'go', '--id', id, '--workspace', dir, '--allow', '*'], { env });
    await eventually(() => existsSync(join(dir, 'b')));
    running.child.kill('SIGKILL');
    await running.exited;
    writeFileSync(join(dir, 'c'), 'mine');
    expect((await cli(['undo', id])).stderr).toMatch(/the task's own work: (b, )?c\. It would put back: a, b, c\./);
    writeFileSync(join(dir, 'c'), '1');
    expect((await cli(['undo', id, '--force'])).code).toBe(0);
    expect(contentsOf(dir)).toEqual({ a: '100644 1', c: '100644 1' });
  });

  longTest(
    'a restore that is killed half-way can be run again, and taken back whole',
    async () => {
      const files = Object.fromEntries(Array.from({ length: 1500 }, (_, n) => [`d${n % 10}/f${n}`, `file ${n}`]));
      const { run, dir, client } = await agentIn(files, { go: [command('rm -r d*')] });
      const before = contentsOf(dir);
      const { id } = await run('go');
      const undoing = startCli(['undo', id]);
      await eventually(() => existsSync(join(dir, 'd1')));
      undoing.child.kill('SIGKILL');
      await undoing.exited;
      expect(existsSync(join(dir, 'd9/f999'))).toBe(false);
      expect((await cli(['undo', id])).code).toBe(0);
      expect(contentsOf(dir)).toEqual(before);
      await client.undo(id, { redo: true });
      expect(contentsOf(dir)).toEqual({});
    },
    300_000,
  );

  test('diff and undo say what is wrong', async () => {
    const { run, dir } = await agentIn({}, { go: [write('a', '1')] });
    const { id } = await run('go');
    expect((await cli(['diff', id, '--step', '9'])).stderr).toMatch(/has no step 9/);
    expect((await cli(['diff', id, '--step', 'x'])).stderr).toMatch(/--step must be a whole number/);
    rmSync(dir, { recursive: true });
    expect((await cli(['undo', id])).stderr).toMatch(/The workspace .* is gone/);
  });
});
