import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { sqliteStore } from '../dist/store/store.js';
import type { Call } from './endpoint.js';
import { median, type Rig, type Row, readyWorker, rssMb, spread } from './rig.js';

/** A thousand tasks wait for approval. The worker's memory is taken at each quarter of them. */
export async function waiting(rig: Rig): Promise<Row[]> {
  const worker = await readyWorker(rig);
  const client = await rig.client();
  const scripts = Array.from({ length: 1000 }, () => rig.endpoint.script({ steps: 1, delayMs: 0 }));
  const memory: number[] = [];
  for (let started = 0; started < scripts.length; started += 25) {
    const reachRequest = async ({ goal }: { goal: string }): Promise<void> => {
      const { id } = await client.start(goal, { hitl: true });
      for await (const { kind } of client.events(id, { follow: true })) if (kind === 'hitl') return;
    };
    await Promise.all(scripts.slice(started, started + 25).map(reachRequest));
    if ((started + 25) % 250 === 0) memory.push(rssMb(worker));
  }
  await sleep(30_000);
  const extraCalls = scripts.reduce((sum, { calls }) => sum + calls.length - 1, 0);
  const [first = 0] = memory;
  return [
    {
      measure: '1,000 tasks waiting: model calls beyond their plans',
      figures: `${extraCalls} in 30 s`,
      ratio: extraCalls,
      target: { atMost: 0 },
    },
    {
      measure: "1,000 tasks waiting: worker's memory, against that at 250",
      figures: `${memory.map(Math.round).join(', ')} MB at 250, 500, 750 and 1,000; ${Math.round(rssMb(worker))} MB 30 s later`,
      ratio: (memory.at(-1) ?? 0) / first,
      target: { atMost: 1.2 },
    },
  ];
}

/** A worker is killed in a model call while another stands by; then the endpoint is down for a minute. */
export async function recovery(rig: Rig): Promise<Row[]> {
  const client = await rig.client();
  const seconds: number[] = [];
  let victim = await readyWorker(rig);
  for (let round = 0; round < 5; round++) {
    let executes = 0;
    const hangOnce = ({ kind }: Call): boolean => kind === 'execute' && ++executes === 1;
    const { goal, calls } = rig.endpoint.script({ steps: 1, delayMs: 0, intercept: hangOnce });
    const { id } = await client.start(goal);
    while (executes === 0) await sleep(20);
    const standby = await readyWorker(rig);
    await sleep(200 * round);
    victim.kill('SIGKILL');
    const killedAt = performance.now();
    await client.result(id);
    seconds.push(((calls.find(({ at }) => at > killedAt)?.at ?? Number.NaN) - killedAt) / 1000);
    victim = standby;
  }
  const backAt = performance.now() + 60_000;
  const { goal } = rig.endpoint.script({
    steps: 1,
    delayMs: 0,
    intercept: ({ at }, response) => at < backAt && Boolean(response.destroy()),
  });
  const { status } = await client.result((await client.start(goal)).id);
  return [
    {
      measure: 'From a killed worker to the next call, slowest, in s',
      figures: spread(seconds, 's'),
      ratio: Math.max(...seconds),
      target: { atMost: 5 },
    },
    { measure: 'A task whose endpoint is down for a minute', figures: status },
  ];
}

/** Searches among 100,000 memories against 10,000. Words are drawn as in real text: a few are common, most are rare. */
export async function recall(rig: Rig): Promise<Row[]> {
  const { memories, close } = sqliteStore(join(rig.home, 'recall.db'));
  let seed = 1;
  const word = (): string => {
    seed = (seed * 48_271) % 2_147_483_647;
    return `w${Math.floor(50_000 ** (seed / 2_147_483_647))}`;
  };
  const words = (count: number): string => Array.from({ length: count }, word).join(' ');
  const times: number[][] = [];
  for (const more of [10_000, 90_000]) {
    for (let i = 0; i < more; i++) await memories.add({ text: words(20) });
    const samples: number[] = [];
    for (let i = 0; i < 200; i++) {
      const start = performance.now();
      await memories.search(words(8));
      samples.push(performance.now() - start);
    }
    times.push(samples);
  }
  await close();
  const [few = [], many = []] = times;
  return [
    {
      measure: 'A search of 100,000 memories, against 10,000',
      figures: `${spread(many, 'ms')}; ${spread(few, 'ms')}`,
      ratio: median(many) / median(few),
    },
  ];
}
