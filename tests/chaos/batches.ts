import { setTimeout as sleep } from 'node:timers/promises';
import { TaskClient } from '../../src/client.js';
import { EmbeddedServer } from '../../src/temporal/embedded.js';
import { watchTask } from '../../src/watch-task.js';
import { resultCount, startEndpoint, wireCall } from '../support/endpoint.js';
import { startPostgres } from '../support/postgres.js';
import { dice } from './cast.js';
import { payrollSite } from './payroll-site.js';

const CODE =
  "for (const row of table('pay.csv')) propose('pay', { invoice: Number(row.Invoice), amount: row.Amount });";

const isLeftOut = (invoice) => invoice % 97 === 0;
/** As in payroll.mjs. */
const canBePaid = (invoice) => invoice % 211 !== 0 && invoice % 307 !== 0;

/**
 * Pays a file of `rows` invoices while workers are killed, Postgres goes down and the task is rewound, and then runs the same
 * file again. Gives the invariants that broke, by the bank's book.
 */
export async function runBatchChaos({ home, seed, rows, kills, log = () => undefined }) {
  const roll = dice(seed);
  const postgres = await startPostgres();
  const model = await startEndpoint((request) => {
    if (request.call !== 'execute') return { done: true };
    return resultCount(request) === 0 ? wireCall('run_script', { code: CODE }) : 'All were paid.';
  });
  const { env, readBook, startWorker } = payrollSite(home, { TASK_AGENT_DATABASE_URL: postgres.url, ...model.env });
  const client = await TaskClient.connect({ env });
  let worker = startWorker();
  const broken = [];
  const report = { rows, kills: 0, outages: 0, rewinds: 0, reviews: 0 };

  // The person looks in the bank's book before they have a call of unknown outcome made again, and tries that once.
  const retried = new Set();
  const onRequest = async (_, { calls }) => {
    const [all, booked] = [await calls(), new Set(readBook().map(({ invoice }) => invoice))];
    const except = all.flatMap(({ number }) => (isLeftOut(number) ? number : []));
    const isMissing = ({ number, status }) =>
      status !== 'proposed' && !booked.has(number) && !isLeftOut(number) && (canBePaid(number) || !retried.has(number));
    const again = all.filter(isMissing).map(({ number }) => number);
    for (const number of again) retried.add(number);
    report.reviews++;
    return { decision: 'approve', except, again };
  };
  const invoices = Array.from({ length: rows }, (_, index) => index + 1);
  const data = Buffer.from(`Invoice;Amount\r\n${invoices.map((n) => `${n};${n},50\r\n`).join('')}`);
  const run = async (id, concurrency) => {
    const settings = { id, mode: 'direct', toolHeartbeat: 4, batchConcurrency: concurrency };
    await client.start('Pay them', { ...settings, files: [{ name: 'pay.csv', data }] });
    await watchTask(client, (await client.inspect(id)).initial, { onRequest, onError: (error) => log(error.message) });
    return client.status(id);
  };

  const faults = {
    kills() {
      worker.kill('SIGKILL');
      worker = startWorker();
    },
    async outages() {
      postgres.stop();
      await sleep(3000);
      postgres.start();
    },
    rewinds: () => client.rewind('first', { to: 1 }),
  };
  const order = Array(kills)
    .fill('kills')
    .toSpliced(1, 0, 'outages')
    .toSpliced(Math.ceil(kills / 2) + 1, 0, 'rewinds');
  const harass = async () => {
    for (const [index, fault] of order.entries()) {
      const due = Math.max(readBook().length + 1, ((index + roll('when', index)) / order.length) * rows * 0.8);
      while (readBook().length < due) await sleep(20);
      await faults[fault]();
      report[fault]++;
      log(`${fault}, after ${readBook().length} payments`);
    }
  };

  const judge = async (task) => {
    const own = new Set(readBook().flatMap(({ invoice, taskId }) => (taskId === task.id ? invoice : [])));
    const batches = [];
    for (const { run } of [{}, ...(await client.history(task.id)).branches])
      batches.push(...(await client.status(task.id, { run })).batches);
    const [made, unknown] = [[], new Set()];
    for (const batch of batches) {
      const calls = [];
      for await (const call of client.batchCalls(task.id, batch.id)) calls.push(call);
      const having = (status) => calls.flatMap((call) => (call.status === status ? call.number : []));
      if (['made', 'failed', 'unknown'].some((status) => having(status).length !== batch[status]))
        broken.push(`The counts of batch ${batch.id} are not those of its calls.`);
      made.push(...having('made'));
      for (const number of having('unknown')) unknown.add(number);
    }
    const [counted, isAccountedFor] = [new Set(made), (n) => counted.has(n) || unknown.has(n)];
    if (counted.size < made.length) broken.push(`Task ${task.id} counts a payment twice.`);
    for (const n of made) if (!own.has(n)) broken.push(`Task ${task.id} counts invoice ${n}, which it has not paid.`);
    for (const n of own)
      if (!isAccountedFor(n)) broken.push(`Task ${task.id} has paid invoice ${n}, and does not say so.`);
    if (task.status !== 'completed' || !task.answer.includes('Not every call was made'))
      broken.push(`Task ${task.id} has ended ${task.status}: ${task.answer}`);
    return {
      booked: own.size,
      made: made.length,
      unknownButBooked: [...unknown].filter((n) => own.has(n) && !counted.has(n)).length,
    };
  };

  try {
    const [first] = await Promise.all([run('first', seed % 2 === 0 ? 4 : 1), harass()]);
    const accounts = { first: await judge(first), second: await judge(await run('second', 1)) };
    const times = new Map();
    for (const { invoice } of readBook()) times.set(invoice, (times.get(invoice) ?? 0) + 1);
    for (const n of invoices) {
      const due = Number(canBePaid(n) && !isLeftOut(n));
      if ((times.get(n) ?? 0) !== due) broken.push(`Invoice ${n} was paid ${times.get(n) ?? 0} times, and not ${due}.`);
    }
    return { ...report, ...accounts, broken };
  } finally {
    worker.kill('SIGKILL');
    await Promise.all([client.close(), model.close()]);
    await new EmbeddedServer(env).stop();
    postgres.remove();
  }
}
