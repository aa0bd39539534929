import { execFileSync, spawnSync } from 'node:child_process';
import { symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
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
import { lostTypes } from './support/lost-types.js';

const TYPES = {
  writtenByUsers:
    /(Options|TaskInput|Store|Log|Tool|Provider|Handler|Result|Reply)$|^(Model|Script|Choice|Check|Executor|LongTermMemory|StepContext)$/,
  typeRoots: [join(root, 'node_modules/@types')],
};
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

  testWithRelease('exported no name or type that has gone or narrowed', () => {
    expect(lostTypes(join(release, 'dist/index.d.ts'), join(root, 'dist/index.d.ts'), TYPES)).toEqual([]);
  });
});

test('the comparison of types notices what goes or narrows, and allows what is added', () => {
  const path = folder({
    'old.d.ts': `export interface AOptions { mode?: 'a' | 'b'; size?: number }
      export declare function run(options: AOptions): { id: string; at: string }; export type Gone = 1;
      export type BOptions = Omit<AOptions, 'size'>; export declare function get(): { at: Date; value: unknown };`,
    'new.d.ts': `export interface AOptions { mode?: 'a' | 'c'; size?: number | string; key: string; more?: 1 }
      export declare function run(options: AOptions, extra?: 1): { id?: string; more: 1 };
      export interface BOptions { mode?: 'a' } export declare function get<T = string>(): { at: { getTime(): number }; value: T };`,
  });
  expect(lostTypes(join(path, 'old.d.ts'), join(path, 'new.d.ts'), TYPES).sort()).toEqual(
    [
      'AOptions.mode can no longer be "b"',
      'AOptions.key is newly required',
      'run(options).mode can no longer be "b"',
      'run(options).key is newly required',
      'run().id can now be absent',
      'run().at is gone',
      'Gone is gone',
      'BOptions.mode can no longer be "b"',
      'get().at is another type',
      'get().value can no longer be unknown',
    ].sort(),
  );
});
