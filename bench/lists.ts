import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import pLimit from 'p-limit';
import { createWorker, fakeModel, type ListOptions, TaskClient } from '../dist/index.js';
import { median, type Rig, type Row, spread } from './rig.js';

const TASKS: number = 10_000;
const TENANTS: number = 100;
const ASKING: number = 100;
const ROUNDS: number = 9;
const TARGET_MS: number = 1000;

/** Lists among 10,000 tasks of 100 tenants. The oldest 100 wait for a person; of the others, half are open and half have ended. */
export async function lists(rig: Rig): Promise<Row[]> {
  await using served = await TaskClient.connect({ env: rig.env, queue: 'served' });
  await using _worker = await createWorker({ env: rig.env, queue: 'served', model: fakeModel() });
  const client = await rig.client();
  const connection = await Connection.connect({ address: rig.env.BENCH_TEMPORAL });
  const { workflow } = new Client({ connection });
  await pLimit(16).map(Array(TASKS).keys(), async (n) => {
    const options = { tenant: `tenant-${n % TENANTS}`, metadata: { ticket: n }, hitl: n < ASKING };
    const { id } = await (n < ASKING ? served : client).start(`Goal ${n}`, options);
    if (n >= ASKING && Math.floor(n / TENANTS) % 2 === 0) await workflow.getHandle(id).terminate();
  });
  while ((await workflow.count()).count < TASKS || (await client.list({ inbox: true })).length < ASKING)
    await sleep(1000);
  await connection.close();

  const middle = (await client.list({ limit: TASKS / 2 })).at(-1)?.cursor;
  const measures: [string, ListOptions, number][] = [
    ["A tenant's list", { tenant: 'tenant-7' }, 100],
    ['The inbox', { inbox: true }, 100],
    ["A tenant's inbox", { tenant: 'tenant-7', inbox: true }, 1],
    ['The newest 100 of all', {}, 100],
    ['The 100 after the 5,000th', { after: middle }, 100],
  ];
  const times = measures.map((): number[] => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, [, options, rows]] of measures.entries()) {
      const start = performance.now();
      assert.equal((await client.list(options)).length, rows);
      times[index]?.push(performance.now() - start);
    }
  }
  return measures.map(([measure], index) => ({
    measure: `${measure}, against a second`,
    figures: spread(times[index] ?? [], 'ms'),
    ratio: median(times[index] ?? []) / TARGET_MS,
    target: index < 3 ? { atMost: 1 } : undefined,
  }));
}
