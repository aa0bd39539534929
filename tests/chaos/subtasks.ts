import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { TaskClient } from '../../src/client.js';
import { EmbeddedServer } from '../../src/temporal/embedded.js';
import { watchTask } from '../../src/watch-task.js';
import { resultCount, startEndpoint, wireCall } from '../support/endpoint.js';
import { dice } from './cast.js';
import { payrollSite } from './payroll-site.js';

const PARENT = 'parent';

/**
 * Has a sub-task pay each of `rows` invoices, while workers are killed, and the parent and its sub-tasks are rewound, Reset and
 * terminated. Gives the invariants that broke, by the bank's book and by Temporal's own list.
 */
export async function runSubtaskChaos({ home, seed, rows, kills, log = () => undefined }) {
  const roll = dice(seed);
  // The bank of payroll.mjs fails for none of these.
  const invoiceOf = (item) => item * 211 * 307 * 401 + 1;
  const code = `for (let n = 1; n <= ${rows}; n++) propose('run_task', { goal: 'item ' + n });`;
  const model = await startEndpoint(async (request) => {
    if (request.call !== 'execute') return { done: true };
    const [, item] = /<goal>\nitem (\d+)/.exec(request.prompt) ?? [];
    await sleep(100);
    if (item)
      return resultCount(request) === 0
        ? wireCall('pay', { invoice: invoiceOf(item), amount: item })
        : `Item ${item} is done.`;
    // It proposes them all again for as long as any has failed.
    return / (\d+) of \1 calls made/.test(request.body.messages.at(-1).content)
      ? 'All are done.'
      : wireCall('run_script', { code });
  });
  const { env, readBook, startWorker } = payrollSite(home, model.env, ['--subtasks']);
  const booked = () => readBook().map(({ invoice }) => invoice);
  const [server, client] = [new EmbeddedServer(env), await TaskClient.connect({ env })];
  const raw = new Client({ connection: await Connection.connect({ address: server.status().address }) });
  let worker = startWorker();

  const reset = async (workflowId, index) => {
    const handle = raw.workflow.getHandle(workflowId);
    const [{ runId }, { events }] = [await handle.describe(), await handle.fetchHistory()];
    const points = events.filter((event) => event.workflowTaskCompletedEventAttributes);
    const { eventId } = points[Math.floor(roll('point', index) * points.length)];
    const request = {
      namespace: 'default',
      workflowExecution: { workflowId, runId },
      requestId: randomUUID(),
      reason: 'chaos',
    };
    await raw.workflowService.resetWorkflowExecution({ ...request, workflowTaskFinishEventId: eventId });
  };
  const running = async () =>
    (await client.subtasks(PARENT)).find(({ status }) => status === 'processing' || status === 'waiting').id;
  const faults = {
    kills() {
      worker.kill('SIGKILL');
      worker = startWorker();
    },
    rewinds: () => client.rewind(PARENT, { to: 1 }),
    subtaskResets: async (index) => reset(await running(), index),
    resets: (index) => reset(PARENT, index),
    subtaskRewinds: async () => client.rewind(await running(), { to: 1 }),
    terminations: async () => raw.workflow.getHandle(await running()).terminate(),
  };
  const order = Array(kills).fill(Object.keys(faults)).flat();
  const report = { rows, ...Object.fromEntries(order.map((fault) => [fault, 0])) };
  let hasEnded = false;
  const harass = async () => {
    for (const [index, fault] of order.entries()) {
      while (booked().length < ((index + 1) / order.length) * rows * 0.8 && !hasEnded) await sleep(20);
      // A sub-task may end just before its fault comes.
      for (let isDone = false; !isDone && !hasEnded; await sleep(50))
        isDone = await Promise.resolve(index)
          .then(faults[fault])
          .then(
            () => ++report[fault],
            () => false,
          );
      log(`${fault}, after ${booked().length} payments`);
    }
  };

  // The person looks in the bank's book before they have a call made again.
  const onRequest = ({ kind, args }) => ({
    decision: kind === 'repeat' && booked().includes(args.invoice) ? 'skip' : 'approve',
  });
  const watch = async () => {
    await watchTask(client, (await client.inspect(PARENT)).initial, {
      onRequest,
      onError: (error) => log(error.message),
    });
    hasEnded = true;
  };
  try {
    await client.start('Pay them', { id: PARENT, mode: 'direct', toolHeartbeat: 4, batchConcurrency: 4 });
    await Promise.all([watch(), harass()]);
    const [task, broken] = [await client.status(PARENT), []];
    if (task.status !== 'completed') broken.push(`The parent has ended ${task.status}: ${task.detail}`);
    for await (const { workflowId } of raw.workflow.list({ query: "ExecutionStatus = 'Running'" }))
      if (!(await client.status(workflowId)).reason) broken.push(`${workflowId} has outlived its parent.`);
    const answers = [];
    for await (const { result } of client.batchCalls(PARENT, task.batches.at(-1).id))
      answers.push(JSON.parse(result).answer);
    const book = booked();
    for (let item = 1; item <= rows; item++) {
      const times = book.filter((invoice) => invoice === invoiceOf(item)).length;
      if (times !== 1) broken.push(`Item ${item} was paid ${times} times.`);
      if (!answers[item - 1]?.startsWith(`Item ${item} is done.`))
        broken.push(`Item ${item} has the result ${answers[item - 1]}.`);
    }
    return { ...report, broken };
  } finally {
    worker.kill('SIGKILL');
    await Promise.all([client.close(), model.close(), raw.connection.close()]);
    await server.stop();
  }
}
