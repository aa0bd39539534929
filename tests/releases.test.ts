import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import ts from 'typescript';
import * as api from '../src/index.js';
import { launch } from './support/cli.js';
import {
  agentWith,
  call,
  callingOnce,
  folder,
  openRequests,
  root,
  spyTool,
  stepper,
  unique,
} from './support/harness.js';

const RELEASES = [['0.1.0', '244d553']];

const hasCommit = (commit) => spawnSync('git', ['cat-file', '-e', commit], { cwd: root }).status === 0;

/** Builds a release from its commit, on today's dependencies. */
function buildRelease(commit) {
  const path = folder();
  execFileSync('sh', ['-c', 'git archive "$0" | tar -x -C "$1"', commit, path], { cwd: root });
  symlinkSync(join(root, 'node_modules'), join(path, 'node_modules'));
  execFileSync(process.execPath, ['scripts/build.mjs'], { cwd: path });
  return path;
}

describe.each(RELEASES)('version %s', (_, commit) => {
  // A shallow clone does not have it.
  const testWithRelease = hasCommit(commit) ? test : test.skip;
  let release;
  beforeAll(() => {
    release = hasCommit(commit) && buildRelease(commit);
  }, 180_000);

  testWithRelease('left a task waiting, which this code approves, finishes and rewinds', async () => {
    const [id, queue, database] = [unique(), unique(), join(folder(), 'store.db')];
    const program = `
      import { createAgent, scriptedModel, sqliteStore } from './dist/index.js';
      const send = { name: 'send', description: 'Sends', schema: { type: 'object' }, run: () => 'sent by the release' };
      const model = scriptedModel({
        plan: ({ task }) => ({ steps: [{ action: 'action ' + (task.stepCount + 1) }] }),
        execute: ({ task, messages }) => messages.at(-1).role === 'tool' ? 'sent' : { toolCalls: [{ name: 'send', arguments: { to: 'step ' + task.step.id } }] },
        check: { done: false },
      });
      const onRequest = ({ step }) => step === 1 ? { decision: 'approve' } : new Promise(() => console.log('waiting'));
      const [id, queue, database] = process.argv.slice(2);
      await (await createAgent({ model, tools: [send], queue, store: sqliteStore(database), onRequest })).run('goal', { id });`;
    writeFileSync(join(release, 'leave.mjs'), program);
    const old = launch(process.execPath, [join(release, 'leave.mjs'), id, queue, database]);
    await old.says(/waiting/);
    old.child.kill('SIGKILL');

    const send = spyTool('send');
    const model = stepper(2, {
      execute: (request) => callingOnce(call('send', { to: `step ${request.task.step.id}` }))(request),
    });
    const { client } = await agentWith({ model, tools: [send], queue, store: api.sqliteStore(database) });
    await client.approve(id);
    expect(await client.result(id)).toMatchObject({ status: 'completed', stepCount: 2 });

    expect((await client.rewind(id, { to: 1 })).cannotUndo).toHaveLength(2);
    const seen = [];
    for (const result of ['sent by the release', 'send done']) {
      seen.push((await openRequests(client, id, 1, seen))[0].id);
      await client.approve(id);
      const [repeat] = await openRequests(client, id, 1, seen);
      expect(repeat).toMatchObject({ kind: 'repeat', earlier: { same: true, result } });
      seen.push((await client.skip(id)).request);
    }
    expect([(await client.result(id)).status, send.calls.length]).toEqual(['completed', 1]);
  });

  testWithRelease('exported no name or type that has gone or narrowed', async () => {
    const options = {
      strict: true,
      skipLibCheck: true,
      noEmit: true,
      types: ['node'],
      module: ts.ModuleKind.Node20,
      target: ts.ScriptTarget.ESNext,
      typeRoots: [join(root, 'node_modules/@types')],
    };
    const path = join(release, 'compatible.ts');
    writeFileSync(
      path,
      `import type * as Old from './dist/index.js';\nimport type * as New from '${root}dist/index.js';\n${readFileSync(join(root, 'tests/fixtures/compatible.txt'), 'utf8')}`,
    );
    const entry = join(release, 'dist/index.d.ts');
    const first = ts.createProgram([entry], options);
    const checker = first.getTypeChecker();
    const lines = checker
      .getExportsOfModule(checker.getSymbolAtLocation(first.getSourceFile(entry)))
      .flatMap((symbol) => {
        const { name } = symbol;
        const { flags } = checker.getAliasedSymbol(symbol);
        const pair = (prefix) => `${prefix}Old.${name}, ${prefix}New.${name}`;
        return [
          ...(flags & ts.SymbolFlags.Value
            ? [`type value${name} = None<Lost<${pair('typeof ')}, '${name}', 'out'>>;`]
            : []),
          ...(flags & ts.SymbolFlags.Type
            ? [
                `type type${name} = None<Lost<${pair('')}, '${name}', '${WRITTEN_BY_USERS.test(name) ? 'in' : 'out'}'>>;`,
              ]
            : []),
        ];
      });
  });
});
