import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import fc from 'fast-check';
import { memoryStore, postgresStore, sqliteStore } from '../src/index.js';
import { fileId } from '../src/store/files.js';
import { openPostgres } from '../src/store/postgres.js';
import { openSqlite } from '../src/store/sqlite.js';
import { MEMORIES } from './cases/memories.js';
import { cli, launch } from './support/cli.js';
import { readData, testWithData } from './support/files.js';
import {
  afterTest,
  agentWith,
  call,
  callingOnce,
  env,
  folder,
  root,
  spyTool,
  stepper,
  unique,
} from './support/harness.js';
import { isLong } from './support/long.js';
import { startPostgres, wantPostgres } from './support/postgres.js';

let postgres;
beforeAll(async () => {
  if (wantPostgres) postgres = await startPostgres();
});
afterAll(() => postgres?.remove());
const withPostgres = wantPostgres ? describe : describe.skip;

const AWKWARD = 'nul \0, lone \ud800, quote \' " ? $1, 汉字 😀';
const row = (taskId, id, position, tool = 'send') => ({
  taskId,
  id,
  position,
  step: 1,
  tool,
  args: { text: AWKWARD },
  argsHash: 'h',
  key: 'k',
  at: 'now',
});

for (const [name, group, open] of [
  ['in memory', describe, memoryStore],
  ['on SQLite', describe, () => sqliteStore(join(folder(), 'store.db'))],
  ['on Postgres', withPostgres, () => postgresStore(postgres.url)],
]) {
  group(`the store ${name}`, () => {
    let store;
    beforeAll(() => {
      store = open();
    });
    afterAll(() => store.close());

    test("keeps a file's bytes exactly and once, until the last task that uses them goes", async () => {
      const [data, scaled] = [randomBytes(25_000_000), randomBytes(9)];
      const [id, empty] = await Promise.all([data, Buffer.alloc(0)].map(fileId));
      await Promise.all(['f1', 'f2'].map((taskId) => store.files.keep(taskId, id, data)));
      await store.files.keep('f1', empty, Buffer.alloc(0));
      expect([await store.files.digestOf(id), (await store.files.get(empty)).length]).toEqual([undefined, 0]);
      await store.files.setDigest(id, { digest: { text: AWKWARD }, scaled });
      await store.tasks.remove('f1');
      expect(await store.files.digestOf(id)).toEqual({ text: AWKWARD });
      expect([data.equals(await store.files.get(id)), scaled.equals(await store.files.viewOf(id))]).toEqual([
        true,
        true,
      ]);
      await store.tasks.remove('f2');
      expect(await Promise.all([id, empty, '\0'].map(store.files.get))).toEqual([undefined, undefined, undefined]);
    });

    test('keeps artifacts exactly, under an id that depends on the text alone', async () => {
      const text = AWKWARD.repeat(100_000);
      const [id, again] = await Promise.all([store.artifacts.put(text), store.artifacts.put(text)]);
      expect([id, (await store.artifacts.get(id)) === text, await store.artifacts.get('\0')]).toEqual([
        again,
        true,
        undefined,
      ]);
    });

    test('gives a position of the effect log to one of many who want it, and keeps abandoned rows', async () => {
      const { effects } = store;
      const task = unique();
      const won = await Promise.all(['a', 'b', 'c'].map((id) => effects.insert(row(task, id, 0))));
      expect(won.filter(Boolean)).toHaveLength(1);
      await effects.insert(row(task, 'd', 1));
      await effects.insert(row(task, 'e', 2, 'other'));
      await effects.finish(task, 'd', { ok: true, text: AWKWARD });
      expect(await effects.get(task, 'd')).toEqual({ ...row(task, 'd', 1), outcome: { ok: true, text: AWKWARD } });
      expect([await effects.beyond(task, 1, 'send'), await effects.beyond(task, 2, 'send')]).toMatchObject([
        [{ id: 'd' }],
        [],
      ]);
      await effects.abandon(task, 1);
      expect([await effects.insert(row(task, 'd', 7)), await effects.insert(row(task, 'f', 1))]).toEqual([false, true]);
      expect(await effects.beyond(task, 2, 'send')).toMatchObject([{ id: 'd' }]);
      expect((await effects.list(task)).map(({ abandoned }) => abandoned)).toEqual([false, true, true, false]);
    });

    test('gives a place in a queue to one of many calls, and a row to that one alone', async () => {
      const { effects } = store;
      const [queue, tasks] = [unique(), [unique(), unique(), unique()]];
      const { next } = await effects.queue(queue);
      const won = await Promise.all(tasks.map((task) => effects.insert(row(task, 'a', 0), next)));
      const winner = tasks[won.indexOf(true)];
      expect((await Promise.all(tasks.map(effects.list))).map(({ length }) => length === 1)).toEqual(won);
      expect(won.filter(Boolean)).toHaveLength(1);

      const later = { taskId: winner, position: 1 };
      expect((await effects.queue(queue, later)).entries).toMatchObject([{ taskId: winner, ending: undefined }]);
      await effects.finish(winner, 'a', { ok: false, text: AWKWARD });
      expect(await effects.queue(queue, later)).toEqual({ entries: [], next: { queue, place: 1 } });
      expect((await effects.queue(queue)).entries).toMatchObject([{ taskId: winner, ending: 'error' }]);
    });

    test('gives a lease to one holder at a time', async () => {
      const [name, seen] = [unique(), []];
      const work = async () => {
        seen.push('in');
        await store.identity();
        seen.push('out');
      };
      await Promise.all([1, 2, 3].map(() => store.leases.hold(name, work)));
      expect(seen).toEqual(['in', 'out', 'in', 'out', 'in', 'out']);
    });

    test('keeps sessions apart, in order, with one turn for each task', async () => {
      const session = unique();
      const turn = (n, answer = AWKWARD) => ({
        session,
        taskId: `${session}-${n}`,
        goal: `goal ${n}`,
        answer,
        status: 'completed',
        at: `2030-01-0${n}`,
      });
      for (const entry of [turn(3), turn(1), turn(2), turn(4), turn(2, 'again'), { ...turn(5), session: 'other' }])
        await store.sessions.save(entry);
      await store.sessions.withdraw(`${session}-4`);
      expect(await store.sessions.recent(session, 2)).toEqual([turn(2, 'again'), turn(3)]);
    });

    test('ranks memories by stems and rarity, in English and Chinese, within their scope', async () => {
      const scope = unique();
      const texts = [
        'The customer prefers invoices by email',
        'The customer was running late',
        'The customer visited the Café',
        '客户喜欢用电子邮件接收发票',
        '北京明天会下雨',
      ];
      for (const text of texts) await store.memories.add({ text, scope });
      const search = async (query, options = { scope }) =>
        (await store.memories.search(query, options)).map(({ text }) => text);
      expect([(await search('which customer runs?'))[0], await search('CAFE'), await search('发票怎么发')]).toEqual([
        texts[1],
        [texts[2]],
        [texts[3]],
      ]);
      expect([await search('invoice', {}), await search('invoice', { scope: 'else' }), await search('the')]).toEqual([
        [],
        [],
        [],
      ]);
      expect((await store.memories.list({ scope, limit: 2 })).map(({ text }) => text)).toEqual([texts[4], texts[3]]);
    });

    test('keeps one memory for a task, and forgets it', async () => {
      const { memories } = store;
      const scope = unique();
      await Promise.all([1, 2, 3].map(() => memories.add({ text: 'old apples', scope, taskId: scope })));
      const { id } = await memories.add({ text: `new pears ${AWKWARD}`, scope, taskId: scope });
      expect([await memories.search('apples', { scope }), await memories.list({ scope })]).toMatchObject([
        [],
        [{ id, taskId: scope, text: `new pears ${AWKWARD}` }],
      ]);
      expect([
        await memories.forget(id, { scope: 'else' }),
        await memories.forget(id),
        await memories.forget(id),
      ]).toEqual([false, true, false]);
      expect(await memories.search('pears', { scope })).toEqual([]);
    });

    test('takes any text as a query', async () => {
      const scope = unique();
      await store.memories.add({ text: 'zyxwv constructor', scope });
      const odd = fc.oneof(
        fc.string({ unit: 'binary' }),
        fc.constantFrom(AWKWARD, '" OR * NEAR(', "'; DROP TABLE x; --", '__proto__', '\\'),
      );
      await fc.assert(
        fc.asyncProperty(
          odd,
          async (text) => void expect(await store.memories.search(`zyxwv ${text}`, { scope })).toHaveLength(1),
        ),
        { seed: 5 },
      );
    });

    test('ranks first the memory that answers a question, among others with the same words', async () => {
      const scope = unique();
      for (const [text] of MEMORIES) await store.memories.add({ text, scope });
      const found = [];
      for (const [, question] of MEMORIES)
        found.push([(await store.memories.search(question, { scope }))[0]?.text, question]);
      expect(found).toEqual(MEMORIES);
    });

    for (const file of isLong || name === 'on SQLite' ? ['recall.en.json', 'recall.zh.json'] : []) {
      testWithData(file)(`has a recall@5 of at least 97% on ${file}`, async () => {
        const { passages, questions } = readData(file);
        const ids = [];
        for (const text of passages) ids.push((await store.memories.add({ text, scope: file })).id);
        let hits = 0;
        for (const { text, passage } of questions)
          if ((await store.memories.search(text, { scope: file })).some(({ id }) => id === ids[passage])) hits++;
        process.stdout.write(`recall@5 ${name}, ${file}: ${((100 * hits) / questions.length).toFixed(1)}%\n`);
        expect(hits / questions.length).toBeGreaterThanOrEqual(0.97);
      });
    }
  });
}

async function sharedByProcesses(opener, place) {
  const script = `const { ${opener} } = await import(${JSON.stringify(join(root, 'dist/store/store.js'))});
    const store = ${opener}(${JSON.stringify(place)});
    for (let i = 0; i < 50; i++) await store.memories.add({ text: 'shared ' + i, scope: 'shared' });`;
  const runs = await Promise.all(
    [1, 2, 3, 4].map(() => launch(process.execPath, ['--input-type=module', '-e', script]).exited),
  );
  expect(runs.map(({ code, stderr }) => [code, stderr])).toEqual(Array(4).fill([0, '']));
}

test('several processes can create and share one SQLite file', async () => {
  const path = join(folder(), 'store.db');
  await sharedByProcesses('sqliteStore', path);
  const store = sqliteStore(path);
  afterTest(store.close);
  expect(await store.memories.list({ scope: 'shared', limit: 999 })).toHaveLength(200);
});

test('a store newer than the code is refused, not damaged', async () => {
  const home = { TASK_AGENT_HOME: folder() };
  await cli(['memory', 'add', 'kept'], { env: home });
  const db = await openSqlite(join(home.TASK_AGENT_HOME, 'store.db'));
  afterTest(db.close);
  await db.query('INSERT INTO task_agent_versions VALUES (99)');
  for (const args of [
    ['memory', 'add', 'more'],
    ['worker', '--llm', 'fake'],
  ]) {
    expect(await cli(args, { env: home })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('has version 99'),
    });
  }
  expect(await db.query('SELECT id FROM task_agent_memories')).toHaveLength(1);
});

withPostgres('with Postgres', () => {
  test('several processes can create the tables at once', async () => {
    const admin = await openPostgres(postgres.url, '');
    afterTest(admin.close);
    await admin.query('CREATE DATABASE raced');
    await sharedByProcesses('postgresStore', postgres.url.replace(/postgres$/, 'raced'));
  });

  test('a store that is down costs a task its recall, with a warning, and is used again once it is back', async () => {
    const model = stepper(1, { execute: callingOnce(call('look')) });
    const agent = await agentWith({
      model,
      tools: [spyTool('look', { effect: 'read' })],
      env: { ...env, TASK_AGENT_DATABASE_URL: postgres.url },
    });
    await expect(agent.client.artifact('ab')).rejects.toMatchObject({ code: 'not_found' });
    postgres.stop();
    await expect(agent.client.artifact('ab')).rejects.toMatchObject({ code: 'unavailable' });
    const task = await agent.run('goal', { memory: true, session: 's' }).finally(postgres.start);
    expect(task).toMatchObject({
      status: 'completed',
      warnings: [/without its session/, /without long-term memory/, /could not be updated/].map((text) =>
        expect.stringMatching(text),
      ),
    });
    expect(JSON.stringify(task)).not.toContain('pass-w0rd');
    expect((await agent.run('goal', { memory: true })).warnings).toEqual([]);
  });
});

test("a store of the host's own making is refused, with what to do instead", async () => {
  const { artifacts, effects, sessions, memories, close } = memoryStore();
  await expect(
    agentWith({ model: stepper(1), store: { artifacts, effects, sessions, memories, close } }),
  ).rejects.toThrow(/must come from sqliteStore.*pass `sessions` or `memories`/);
});

test('with no row in the effect log there is no call', async () => {
  const store = memoryStore();
  let refusals = 0;
  const send = spyTool('send', { run: () => `after ${refusals} refusals` });
  const insert = (...args) => (++refusals <= 2 ? Promise.reject(new Error('down')) : store.effects.insert(...args));
  const agent = await agentWith({
    model: stepper(1, { execute: callingOnce(call('send', { to: 'a' })) }),
    tools: [send],
    allow: ['*'],
    store: { ...store, effects: { ...store.effects, insert } },
  });
  expect([(await agent.run('goal')).toolCalls[0].result, send.calls.length]).toEqual(['after 3 refusals', 1]);
});
