import { runBatchChaos } from './chaos/batches.js';
import { runChaos } from './chaos/chaos.js';
import { runSubtaskChaos } from './chaos/subtasks.js';
import { folder } from './support/harness.js';
import { longTest } from './support/long.js';
import { wantPostgres } from './support/postgres.js';

test('through kills, freezes, time travel, a faulty endpoint and doubled signals, no invariant breaks', async () => {
  const report = await runChaos({ home: folder(), seed: 1, tasks: 12, kills: 4, atOnce: 6 });
  expect(report).toMatchObject({ broken: [], tasks: 12, rewind: 2, reset: 1, fork: 2, deletes: 1, undos: 1 });
  expect([report.kills >= 2, report.payments > 10, report.repeats > 5]).toEqual([true, true, true]);
}, 400_000);

longTest(
  'with a rule taken out, the world shows it',
  async () => {
    const { broken } = await runChaos({ home: folder(), seed: 1, tasks: 4, kills: 0, rule: 'a-throw-is-unknown' });
    expect(broken).toContainEqual(expect.stringMatching(/was paid by .*, and again by/));
  },
  300_000,
);

(wantPostgres ? longTest : test.skip)(
  'through kills, an outage of the store, a rewind and a second run, each approved row of a batch is paid once, and no other',
  async () => {
    const report = await runBatchChaos({
      home: folder(),
      seed: 1,
      rows: 10_000,
      kills: 6,
    });
    expect(report).toMatchObject({ broken: [], outages: 1, rewinds: 1, second: { booked: 0 } });
  },
  900_000,
);

longTest(
  'through kills, rewinds and Resets of a parent and its sub-tasks, each item has one result, and none outlives its parent',
  async () => {
    const report = await runSubtaskChaos({
      home: folder(),
      seed: 1,
      rows: 200,
      kills: 4,
    });
    expect([report.broken, report.kills > 0, report.rewinds > 0]).toEqual([[], true, true]);
  },
  900_000,
);
