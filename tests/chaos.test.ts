import { runChaos } from './chaos/chaos.js';
import { folder } from './support/harness.js';

test('through kills, freezes, time travel, a faulty endpoint and doubled signals, no invariant breaks', async () => {
  const report = await runChaos({ home: folder(), seed: 1, tasks: 10, kills: 4, atOnce: 5 });
  expect(report).toMatchObject({ broken: [], tasks: 10, rewind: 1, reset: 1, fork: 1 });
  expect([report.kills >= 2, report.payments > 10, report.repeats > 5]).toEqual([true, true, true]);
}, 400_000);

test('with a rule taken out, the world shows it', async () => {
  const { broken } = await runChaos({ home: folder(), seed: 1, tasks: 2, kills: 0, rule: 'a-no-stands' });
  expect(broken).toContainEqual(expect.stringMatching(/was paid by .*, and again by/));
}, 300_000);
