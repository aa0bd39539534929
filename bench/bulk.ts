import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { inParts } from '../dist/util/lists.js';
import type { Report } from './contenders/serve.js';
import { streamReply } from './job-model.js';
import type { Wish } from './jobs.js';
import { type Contender, median, type Rig, type Row, spread } from './rig.js';

const VERDICT: string = JSON.stringify({ needsChange: true, alreadySo: false, evidence: [1], done: true });
const LOOK: string = "const rows = table('payables.csv');\nreturn { count: rows.length, first: rows.slice(0, 3) };";
const PROPOSE: string = `for (const row of table('payables.csv'))
  propose('pay_invoice', { invoice: row.Invoice, supplier: row.Supplier, amount: Number(row.Amount) });`;

type Payment = { invoice: string; supplier: string; amount: number };
/** A model's turns for the payments of the file. */
type Turns = (payments: Payment[]) => Wish[][];

const byScript: Turns = () => [LOOK, PROPOSE].map((code) => [['run_script', { code }]]);
const retyping =
  (atOnce: number): Turns =>
  (payments) => [
    [['read_file', { path: 'payables.csv' }]],
    ...inParts(payments, atOnce).map((some) => some.map((payment): Wish => ['pay_invoice', payment])),
  ];

let runs = 0;

/** Has a contender pay a new file, and checks the bank's book. `written` is what the model wrote, in characters. */
async function pay(
  rig: Rig,
  contender: Contender,
  count: number,
  turnsFor: Turns,
  isPaced: boolean = false,
): Promise<Report & { written: number }> {
  const run = ++runs;
  const payments = Array.from({ length: count }, (_, n) => ({
    invoice: `RE${run}-${n + 1}`,
    supplier: `S-${1000 + (n % 400)}`,
    amount: ((n * 7919) % 500_000) / 100 + 1,
  }));
  const lines = payments.map(({ invoice, supplier, amount }) => `${invoice},${supplier},${amount.toFixed(2)}\n`);
  writeFileSync(join(rig.home, 'work/payables.csv'), `Invoice,Supplier,Amount\n${lines.join('')}`);
  writeFileSync(join(rig.home, 'book'), '');
  const turns = turnsFor(payments);
  let written = 0;
  const { goal } = rig.endpoint.script({
    steps: 0,
    delayMs: 0,
    intercept({ kind }, response) {
      const reply = kind === 'check' ? VERDICT : (turns.shift() ?? `All ${count} invoices are paid.`);
      written += (typeof reply === 'string' ? reply : reply.map(([name, args]) => name + JSON.stringify(args)).join(''))
        .length;
      void streamReply(reply, response, isPaced);
      return true;
    },
  });
  const report = await contender.ask({ goals: [goal] });
  const booked = readFileSync(join(rig.home, 'book'), 'utf8').split('\n').length - 1;
  if (booked !== count) throw new Error(`The bank has ${booked} payments, and not ${count}.`);
  return { ...report, written };
}

function workFolder({ home }: Rig): string {
  mkdirSync(join(home, 'work'));
  return join(home, 'work');
}

export async function bulk(rig: Rig): Promise<Row[]> {
  const folder = workFolder(rig);
  const [ours, plain, single] = [
    await rig.contender('pay', { args: [folder, 'approving'] }),
    await rig.contender('ai-sdk', { args: [folder, 'paying'] }),
    await rig.contender('pay', { args: [folder] }),
  ];
  const sides: [Contender, Turns][] = [
    [ours, byScript],
    [plain, retyping(250)],
    [single, retyping(32)],
  ];
  for (const [contender, turns] of sides) await pay(rig, contender, 20, turns);

  const [batch, loop] = [await pay(rig, ours, 1000, byScript, true), await pay(rig, plain, 1000, retyping(250), true)];
  const [inABatch, inATurn]: [number[], number[]] = [[], []];
  for (let round = 0; round < 3; round++) {
    inABatch.push((await pay(rig, ours, 3200, byScript)).ms / 3200);
    inATurn.push((await pay(rig, single, 160, retyping(32))).ms / 160);
  }
  return [
    {
      measure: '1,000 payments from a CSV, against the plain loop: time',
      figures: `${(batch.ms / 1000).toFixed(1)} s; ${(loop.ms / 1000).toFixed(1)} s`,
      ratio: batch.ms / loop.ms,
      target: { atMost: 0.15 },
    },
    {
      measure: 'Output tokens, at four characters each',
      figures: `${Math.round(batch.written / 4)}; ${Math.round(loop.written / 4)}`,
      ratio: batch.written / loop.written,
      target: { atMost: 0.05 },
    },
    {
      measure: 'Time a call in a batch, against one of 32 in a turn',
      figures: `${spread(inABatch, 'ms')}; ${spread(inATurn, 'ms')}`,
      ratio: median(inABatch) / median(inATurn),
      target: { atMost: 0.15 },
    },
  ];
}

/** Each size has a new worker, so that its peak memory is its own. */
export async function largeBatches(rig: Rig): Promise<Row[]> {
  const args = [workFolder(rig), 'approving'];
  const inANewWorker = async (count: number): Promise<Report> => {
    const contender = await rig.contender('pay', { args });
    await pay(rig, contender, 20, byScript);
    return pay(rig, contender, count, byScript);
  };
  const [small, large] = [await inANewWorker(10_000), await inANewWorker(100_000)];
  const connection = await Connection.connect({ address: rig.env.BENCH_TEMPORAL });
  const { historySize = Number.NaN } = await new Client({ connection }).workflow
    .getHandle(small.ids[0] ?? '')
    .describe();
  await connection.close();
  return [
    {
      measure: '100,000 calls against 10,000: time a call',
      figures: `${(large.ms / 100_000).toFixed(2)} ms; ${(small.ms / 10_000).toFixed(2)} ms`,
      ratio: large.ms / 10 / small.ms,
      target: { atMost: 1.2 },
    },
    {
      measure: "The worker's peak memory",
      figures: `${large.peakMb.toFixed(0)} MB; ${small.peakMb.toFixed(0)} MB`,
      ratio: large.peakMb / small.peakMb,
      target: { atMost: 1.2 },
    },
    {
      measure: 'History for 10,000 calls, against 1 MB',
      figures: `${(historySize / 1000).toFixed(0)} KB`,
      ratio: historySize / 1e6,
      target: { atMost: 1 },
    },
  ];
}
