import { runChaos } from './chaos/chaos.js';
import { folder } from './support/harness.js';

test('with workers and the server killed, a faulty endpoint and doubled signals, no invariant breaks', async () => {
  const report = await runChaos({ home: folder(), seed: 1, tasks: 10, kills: 4, atOnce: 5 });
  expect(report).toMatchObject({ broken: [], tasks: 10 });
  expect([report.kills >= 2, report.payments > 10]).toEqual([true, true]);
}, 300_000);
