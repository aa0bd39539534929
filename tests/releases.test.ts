import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { createWorker, postgresStore, sqliteStore, TaskClient, waitTools, workspaceTools } from '../src/index.js';
import { EmbeddedServer } from '../src/temporal/embedded.js';
import { buildRelease, hasCommit, RELEASES } from './releases/build.js';
import { cast, readBook } from './releases/cast.mjs';
import { cli } from './support/cli.js';
import { env, eventsOf, eventually, folder, plainReset, root, unique, workflowTasks } from './support/harness.js';
import { isLong } from './support/long.js';
import { startPostgres, wantPostgres } from './support/postgres.js';

const TWO = ['first', 'second'];

describe.each([
  ['0.1.0', 'SQLite'],
  ['0.2.0', wantPostgres ? 'Postgres' : 'SQLite'],
])('tasks that version %s left on %s', (version, kind) => {
  const commit = RELEASES[version];
  // The recorded histories of the older one are upgraded in upgrades.test.ts.
  const isWanted = hasCommit(commit) && (isLong || version !== '0.1.0');
  const it = isWanted ? test : test.skip;
  const sinceSecond = version === '0.1.0' ? test.skip : it;
  const queue = unique();
  const cleanUps = [];
  let book, workspace, client, raw, left, before, leftInTheBook;

  const idOf = (name) => left[name]?.id ?? `${queue}-${name}`;
  const entries = (name, from = 0) => readBook(book).filter(({ task }, index) => task === idOf(name) && index >= from);
  const paid = (name) => entries(name).flatMap((entry) => entry.paid ?? []);
  const askedSince = (name) => entries(name, leftInTheBook).flatMap(({ asked }) => asked ?? []);
  const requestsOf = (name, count = 1) =>
    eventually(async () => {
      const { requests } = await client.status(idOf(name));
      return requests.length >= count && requests;
    });

  /** Decides all that the task asks, and gives its end and what it asked. */
  async function finish(name, decide = () => ({ decision: 'approve' })) {
    const asked = [];
    const task = await eventually(async () => {
      const now = await client.status(idOf(name));
      for (const request of now.requests.filter(({ id }) => !asked.some((one) => one.id === id))) {
        asked.push(request);
        await client.decide(now.id, { ...decide(request), request: request.id });
      }
      return now.reason && now;
    });
    const ledger = await eventsOf(client, task.id);
    expect(ledger.map(({ seq }) => seq)).toEqual(ledger.map((_, index) => index + 1));
    return { task, asked, ledger };
  }
  const skipRepeats = ({ kind }) => ({ decision: kind === 'repeat' ? 'skip' : 'approve' });

  /** The task ends well, with the old ledger as the start of its own, and with no model call or payment made twice. */
  async function expectToGoOn(name, payments = TWO, decide = undefined) {
    const { task, asked, ledger } = await finish(name, decide);
    expect([task.status, paid(name)]).toEqual(['completed', payments]);
    // The upgrade turns the sentence about changed files into data.
    const oldLedger = left[name].ledger.map(({ changedFiles: _, ...event }) => event);
    expect(ledger.slice(0, oldLedger.length)).toMatchObject(oldLedger);
    // On a busy machine, the old worker misses heartbeats, and sends some calls twice by itself.
    const [all, since] = [entries(name), entries(name, leftInTheBook)].map((some) =>
      some.flatMap((entry) => entry.asked ?? []),
    );
    const calls = [...new Set(all.slice(0, all.length - since.length)), ...since];
    expect(calls).toEqual([...new Set(calls)]);
    expect(task.usage.modelCalls).toBeGreaterThanOrEqual(calls.length);
    expect((await client.history(task.id)).branches).toEqual([]);
    return { task, asked, ledger };
  }

  beforeAll(async () => {
    if (!isWanted) return;
    const postgres = kind === 'Postgres' ? await startPostgres() : undefined;
    const database = postgres ? postgres.url : join(folder(), 'store.db');
    [book, workspace] = [join(folder(), 'book'), folder({ 'note.txt': 'old' })];
    writeFileSync(book, '');
    const { address } = new EmbeddedServer(env).status();
    const settings = JSON.stringify({ queue, book, database, address, workspace });
    const args = [join(root, 'tests/releases/leave.mjs'), await buildRelease(commit), settings];
    const options = { maxBuffer: 1e8, timeout: 150_000, env: process.env };
    // It ends by killing itself.
    const { stdout, stderr } = await promisify(execFile)(process.execPath, args, options).catch((ended) => ended);
    if (!stdout) throw new Error(stderr);
    left = JSON.parse(stdout);
    leftInTheBook = readBook(book).length;

    const store = postgres ? postgresStore(database) : sqliteStore(database);
    client = await TaskClient.connect({ env, queue, store });
    raw = new Client({ connection: await Connection.connect({ address }) });
    const status = async ([name, { id }]) => [name, await client.status(id)];
    before = Object.fromEntries(await Promise.all(Object.entries(left).map(status)));
    before.replay = await cli(['replay', idOf('several')]);

    // The first worker is killed in the middle of upgrading them.
    const program = join(root, 'tests/releases/die-upgrading.mjs');
    await once(spawn(process.execPath, [program, settings], { env: process.env, stdio: 'inherit' }), 'exit');
    before.killed = await Promise.all(Object.values(left).map(({ id }) => client.status(id)));

    const { tools, executor, ...parts } = cast(book);
    const all = [...tools, ...waitTools(), ...workspaceTools(workspace)];
    const workers = await Promise.all([1, 2].map(() => createWorker({ ...parts, env, queue, store, tools: all })));
    workers.push(await createWorker({ ...parts, env, queue: `${queue}-host`, store, executor }));
    cleanUps.push(
      ...workers.map((worker) => () => worker.close(0)),
      () => client.close(),
      () => raw.connection.close(),
    );
    cleanUps.push(store.close, () => postgres?.remove());
  }, 300_000);
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  it('read as they did, before an upgrade and after one that was killed', () => {
    for (const [index, [name, { ledger: _, warnings: _w, changes: _c, ...task }]] of Object.entries(left).entries()) {
      expect(before[name]).toMatchObject(task);
      expect([name, before.killed[index].seq >= task.seq, before.killed[index].reason]).toEqual([
        name,
        true,
        task.reason,
      ]);
    }
    expect(before.replay).toMatchObject({ code: 0, stdout: expect.stringContaining('can be upgraded') });
  });

  it('are upgraded when a worker starts, though nothing has happened to them', async () => {
    const runVersionOf = async (name) => (await raw.workflow.getHandle(idOf(name)).describe()).memo?.version;
    for (const name of ['approval', 'bare', 'paused']) expect(await eventually(() => runVersionOf(name))).toBe(3);
    expect(await runVersionOf('ended')).toBeUndefined();
    await eventually(async () => (await client.list({ queue, inbox: true })).some(({ id }) => id === idOf('bare')));
  });

  it.each(['approval', 'plain', 'bare', 'scheduled', 'child'])('keep the id of an open approval: %s', async (name) => {
    const { task, asked } = await expectToGoOn(name);
    expect(asked.map(({ id }) => id)).toEqual(left[name].requests.map(({ id }) => id));
    if (name === 'bare') expect(task.config.maxSteps).toBe(7);
  });

  it('give a parent workflow its result', async () => {
    const handle = raw.workflow.getHandle(`${queue}-parent`);
    const ended = await eventually(async () =>
      (await handle.fetchHistory()).events.find((event) =>
        Object.keys(event).some((key) => /^childWorkflowExecution(?!Started)/.test(key)),
      ),
    );
    const [result] = ended.childWorkflowExecutionCompletedEventAttributes.result.payloads;
    expect(JSON.parse(Buffer.from(result.data).toString())).toMatchObject({
      status: 'completed',
      answer: 'the answer',
    });
  });

  it('keep what was decided about the later calls of a turn', async () => {
    const { task, asked } = await expectToGoOn('several', ['a', 'b', 'edited', 'd']);
    expect(asked.map(({ args }) => args.to)).toEqual(['a', 'd']);
    expect(task.toolCalls[2]).toMatchObject({ edited: true, by: 'ops' });
  });

  it('count a decision, a steer and a cancellation that were stored with no worker', async () => {
    expect((await client.result(idOf('stored'))).status).toBe('completed');
    expect((await expectToGoOn('stored')).ledger).toContainEqual(
      expect.objectContaining({ verdict: 'approve', by: 'ops' }),
    );

    await eventually(async () => (await client.status(idOf('steered'))).goal.includes('Be brief.'));
    await finish('steered');
    expect(paid('steered')).toEqual(TWO);
    expect(entries('steered').find(({ asked }) => asked === 'execute 2.3').prompt).toContain('Be brief.');

    const task = await client.result(idOf('cancelled'));
    expect([task.status, paid('cancelled'), task.toolCalls.at(-1).outcome]).toEqual([
      'cancelled',
      ['first'],
      'not_run',
    ]);
    expect((await raw.workflow.getHandle(task.id).describe()).status.name).toBe('CANCELLED');
  });

  it('ask before a call that was running is made again, and give it the same key', async () => {
    const { asked } = await expectToGoOn('running', ['hangs', 'hangs']);
    expect(asked).toMatchObject([{ kind: 'repeat', earlier: { same: true } }]);
    expect(asked[0].earlier.result).toBeUndefined();
    expect(new Set(entries('running').flatMap(({ idempotencyKey }) => idempotencyKey ?? [])).size).toBe(1);
  });

  it("do the same for a step by the host's executor, and take the result of one that had ended", async () => {
    const { asked } = await expectToGoOn('host-running', ['step 1', 'step 2', 'step 2']);
    expect(asked).toMatchObject([{ kind: 'repeat', tool: 'executor', step: 2 }]);
    expect((await expectToGoOn('host-late', ['step 1', 'step 2'])).asked).toEqual([]);
  });

  it('take the result of a call that ended while its worker was stopping', async () => {
    const { task, asked } = await expectToGoOn('late-call', ['slow']);
    expect([asked, task.toolCalls]).toMatchObject([[], [{ outcome: 'ok', result: 'paid slow' }]]);
  });

  it('give each of two calls that look alike its own result', async () => {
    const { task } = await expectToGoOn('late-reads', []);
    expect(task.toolCalls.map(({ args, result }) => [args.to, result]).sort()).toEqual([
      ['one', 'echo of one'],
      ['two', 'echo of two'],
    ]);
  });

  sinceSecond('leave out a call that a steer had voided, and do not make the one behind it again', async () => {
    const { task } = await expectToGoOn('voided', ['ahead', 'behind']);
    expect(task.toolCalls.map(({ args, outcome }) => [args.to, outcome])).toEqual([
      ['ahead', 'ok'],
      ['void', 'not_run'],
      ['behind', 'ok'],
    ]);
  });

  sinceSecond('can be rewound to a step that began before any activity', async () => {
    await client.rewind(idOf('direct'), { to: 1, action: 'something else' });
    await requestsOf('direct');
    const { task } = await finish('direct', skipRepeats);
    expect([task.steps[0].action, paid('direct')]).toEqual([
      'something else',
      left.direct.toolCalls.flatMap(({ args }) => args.to ?? []),
    ]);
  });

  it.each(['late-plan', 'late-turn', 'late-check', 'late-answer', 'checking'])(
    'send no finished model call again: %s',
    async (name) => {
      await expectToGoOn(name);
      if (name === 'late-answer') expect(askedSince(name)).toEqual([]);
    },
  );

  it('fail as they were about to', async () => {
    expect(await client.result(idOf('late-failure'))).toMatchObject({ reason: 'unmet', answer: 'the answer' });
    expect(askedSince('late-failure')).toEqual([]);
  });

  it('go on in the middle of a round, with a step or a question open, and from a start', async () => {
    await expectToGoOn('mid-round', ['second']);
    expect((await expectToGoOn('step')).asked[0].id).toBe(left.step.requests[0].id);
    const answer = ({ kind }) =>
      kind === 'question' ? { decision: 'answer', text: 'This.' } : { decision: 'approve' };
    const { task, asked } = await finish('question', answer);
    expect([task.status, asked[0].id]).toEqual(['completed', left.question.requests[0].id]);
    await expectToGoOn('unstarted');
  });

  it('stay paused, and then make the call that was approved', async () => {
    expect([(await client.status(idOf('paused'))).status, paid('paused')]).toEqual(['paused', ['first']]);
    await client.resume(idOf('paused'));
    expect((await expectToGoOn('paused')).asked).toEqual([]);
  });

  it('keep an open request about a repeat, whose yes counts', async () => {
    const { task, asked } = await finish('repeat');
    expect([task.status, paid('repeat'), asked.map(({ id }) => id)]).toEqual([
      'completed',
      [...TWO, 'second'],
      [left.repeat.requests[0].id],
    ]);
  });

  it('take up a rewind and a Reset that no worker had', async () => {
    const rewound = await finish('rewinding', skipRepeats);
    expect([rewound.task.steps[1].action, rewound.task.status, paid('rewinding')]).toEqual([
      'a detour',
      'completed',
      TWO,
    ]);
    expect(askedSince('rewinding')[0]).toBe('execute 2.1');
    expect(entries('rewinding', leftInTheBook)[0].prompt).toMatch(
      /effects still stand.*\n<task_state>\n- old step 2: pay \{"to":"second"\} -> ok/,
    );

    const { task, ledger } = await finish('reset', skipRepeats);
    expect([task.status, paid('reset'), ledger.some(({ kind }) => kind === 'rewound')]).toEqual([
      'completed',
      TWO,
      true,
    ]);
    expect(askedSince('reset')).not.toContain('plan 0');
  });

  it('can be resumed once they have failed', async () => {
    await client.resume(idOf('failed'));
    await expectToGoOn('failed');
  });

  it('can be followed, with the calls that they made', async () => {
    const { id } = await client.reply(idOf('ended'), 'And now?');
    const told = await eventually(() =>
      readBook(book).find(({ task, asked }) => task === id && asked?.startsWith('execute')),
    );
    expect(told.prompt).toMatch(/<goal>\nended[\s\S]*the answer[\s\S]*<goal>\nAnd now\?/);
    expect(told.prompt).toMatch(/first[\s\S]*second/);
    await client.cancel(id).catch(() => undefined);
  });

  it('can be forked, rewound and Reset once they have ended', async () => {
    const id = idOf('ended');
    const { runId } = await raw.workflow.getHandle(id).describe();
    await client.fork(id, { to: 2, id: idOf('fork') });
    expect([(await finish('fork', skipRepeats)).task.status, paid('fork')]).toEqual(['completed', []]);

    for (const to of [2, 1, 2]) {
      expect((await client.rewind(id, { to, action: `again from ${to}` })).cannotUndo.at(-1).args).toEqual({
        to: 'second',
      });
      await requestsOf('ended');
      const { task, asked } = await finish('ended', skipRepeats);
      expect([task.status, task.steps[to - 1].action, asked.at(-1).kind]).toEqual([
        'completed',
        `again from ${to}`,
        'repeat',
      ]);
    }
    expect((await client.history(id)).branches.map(({ status }) => status)).toEqual([
      'completed',
      'completed',
      'completed',
    ]);

    await plainReset(raw, id, runId, (await workflowTasks(raw.workflow.getHandle(id, runId)))[2]);
    await requestsOf('ended');
    expect([(await finish('ended', skipRepeats)).task.status, paid('ended')]).toEqual(['completed', TWO]);
  });

  it('can be rewound to before their upgrade, and replayed', async () => {
    await client.rewind(idOf('approval'), { to: 1 });
    await requestsOf('approval');
    expect([(await finish('approval', skipRepeats)).task.status, paid('approval')]).toEqual(['completed', TWO]);
    expect(await cli(['replay', idOf('bare')])).toMatchObject({ code: 0, stdout: expect.stringContaining('replays') });
  });

  sinceSecond('go on waiting, until the same time, and then make the calls behind the wait', async () => {
    expect((await client.status(idOf('sleeping'))).waits).toEqual(left.sleeping.waits);
    await client.send(idOf('waiting'), 'go', { n: 1 });
    expect((await expectToGoOn('waiting', ['after'])).task.toolCalls[0].result).toContain('{"n":1}');
  });

  sinceSecond("keep all that the store had: restores, business keys and a deleted source's calls", async () => {
    expect((await client.status(idOf('files'))).changes).toEqual([]);
    expect((await eventsOf(client, idOf('files'))).find(({ kind }) => kind === 'tool').changedFiles).toEqual({
      files: [{ path: 'note.txt', status: 'modified' }],
      count: 1,
    });
    await client.undo(idOf('files'), { redo: true, force: true });
    expect((await client.diff(idOf('files'))).patch).toContain('+new');
    expect(existsSync(join(workspace, 'note.txt'))).toBe(true);

    const kindsOf = async (name, options) => {
      if (options) await client.start('keyed', { id: idOf(name), ...options });
      return (await finish(name, skipRepeats)).asked.map(({ kind }) => kind);
    };
    expect(await kindsOf('orphan')).toEqual(['tool', 'repeat']);
    expect(await kindsOf('key-again', { tenant: queue })).toEqual(['tool', 'repeat']);
    await client.delete({ tenant: queue });
    expect(await kindsOf('key-freed', { tenant: queue })).toEqual(['tool']);
  });
});
