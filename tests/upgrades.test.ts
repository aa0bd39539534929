import { execFileSync } from 'node:child_process';
import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sqliteStore } from '../src/index.js';
import { VERSION } from '../src/settings/version.js';
import { artifactId } from '../src/store/artifacts.js';
import { openSqlite } from '../src/store/sqlite.js';
import { afterTest, folder, root } from './support/harness.js';

const released = join(root, 'tests/fixtures/released');

describe.each(readdirSync(released))('what version %s recorded', (version) => {
  let replays;
  let recorded;
  beforeAll(() => {
    const output = join(folder(), 'read.json');
    execFileSync(process.execPath, [join(root, 'tests/support/read-released.mjs'), join(released, version), output]);
    ({ replays, tasks: recorded } = JSON.parse(readFileSync(output, 'utf8')));
  }, 300_000);

  test('can be replayed or upgraded, so a task in flight would go on', () => {
    expect(replays.length).toBeGreaterThanOrEqual(14);
    expect(replays.filter(({ problem, isOlder }) => problem || Boolean(isOlder) === (version === VERSION))).toEqual([]);
  });

  test('folds to the task that it was', () => {
    for (const { task, folded } of recorded) {
      // A client gets a large answer whole from the store. History has its id.
      const { answer, ...rest } = task;
      expect(folded).toMatchObject(folded.answerArtifact ? { ...rest, answerArtifact: artifactId(answer) } : task);
    }
  });

  test('opens whole as a store', async () => {
    const path = join(folder(), 'store.db');
    copyFileSync(join(released, version, 'store.db'), path);
    const store = sqliteStore(path);
    afterTest(store.close);
    const { artifact } = recorded
      .find(({ task }) => task.id === 'approved')
      .task.toolCalls.find(({ tool }) => tool === 'look');
    expect(await store.artifacts.get(artifact)).toBe('large '.repeat(5000));
    expect(await store.effects.list('rewound')).toMatchObject([
      { tool: 'send', abandoned: false },
      { abandoned: true, outcome: { text: 'sent' } },
    ]);
    expect(await store.sessions.recent('port', 5)).toMatchObject([{ answer: 'The harbour opens at seven.' }]);
    expect(await store.memories.search('harbours')).toMatchObject([{ taskId: 'remembered' }]);
    const db = await openSqlite(path);
    afterTest(db.close);
    expect(await db.query("SELECT task_id FROM task_agent_calls WHERE task_id LIKE '% %'")).toEqual([]);
  });
});
