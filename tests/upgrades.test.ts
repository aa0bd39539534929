import { copyFileSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { historyFromJSON } from '@temporalio/common/proto-utils';
import proto from '@temporalio/proto';
import { FoldedRun } from '../src/client/folded-run.js';
import { sqliteStore } from '../src/index.js';
import { replayHistories } from '../src/replay.js';
import { viewOf } from '../src/task/view.js';
import { afterTest, folder, root } from './support/harness.js';

const released = join(root, 'tests/fixtures/released');

describe.each(readdirSync(released))('what version %s recorded', (version) => {
  const recorded = readdirSync(join(released, version))
    .filter((name) => name.endsWith('.json.gz'))
    .map((name) => JSON.parse(gunzipSync(readFileSync(join(released, version, name))).toString()));

  test('replays on this code, so a task in flight would go on', async () => {
    expect(recorded.length).toBeGreaterThanOrEqual(14);
    expect(
      (await replayHistories(recorded.flatMap(({ histories }) => histories))).filter(({ problem }) => problem),
    ).toEqual([]);
  }, 300_000);

  test('folds to the task that it was', async () => {
    for (const { task, histories } of recorded) {
      const run = new FoldedRun(task.id);
      const { History } = proto.temporal.api.history.v1;
      const { events } = History.decode(History.encode(historyFromJSON(histories.at(-1))).finish());
      for (const event of events) await run.take(event);
      expect(viewOf(run.memory)).toMatchObject(task);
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
  });
});
