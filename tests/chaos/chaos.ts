import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { TaskClient } from '../../src/client.js';
import { EmbeddedServer } from '../../src/temporal/embedded.js';
import { startEndpoint, stepReply, wireCall } from '../support/endpoint.js';

const STEPS = 3;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** A number from 0 to 1 that depends only on the seed and on what it is for, not on the order of events. */
const dice =
  (seed) =>
  (...purpose) =>
    createHash('sha1')
      .update(JSON.stringify([seed, purpose]))
      .digest()
      .readUInt32BE() /
    2 ** 32;

/** Every fifth task can never be done, so its only true end is `failed`. */
const isDoable = (id) => !/[05]$/.test(id);

const FAULTS = [
  ({ send }) => send(429, { error: { message: 'slow down' } }, { 'retry-after': '1' }),
  ({ send }) => send(500, 'oops'),
  () => undefined,
  ({ response }) =>
    void response.write('data: {"choices":[{"delta":{"content":"{\\"done\\": true}"}}]}\n\n', () => response.destroy()),
  ({ response }) => void response.end('<html>garbage'),
];

function faultyEndpoint(roll, served) {
  const tries = new Map();
  return startEndpoint(async (request, io) => {
    const [, id] = /goal of (\S+)/.exec(request.prompt);
    const key = `${id} ${request.call} ${createHash('sha1').update(request.prompt).digest('hex').slice(0, 8)}`;
    tries.set(key, (tries.get(key) ?? 0) + 1);
    const fate = roll('fault', key, tries.get(key));
    if (fate < 0.1) return FAULTS[Math.floor(fate * 10 * FAULTS.length)](io);
    if (fate < 0.12 && request.call === 'check' && request.body.messages.length === 2) return 'I think {"done": tru';
    await sleep(roll('delay', key) * 150);
    served.set(key, [...(served.get(key) ?? []), { from: request.at, to: Date.now() }]);
    if (request.call === 'check' && !isDoable(id)) return { done: false };
    const step = Number(/Your step \((\d+)\)/.exec(request.prompt)?.[1]);
    return request.call === 'execute' && !request.body.messages.some(({ role }) => role === 'tool')
      ? wireCall('pay', { step })
      : stepReply(request, STEPS);
  });
}

/** Tries again through an outage of the server. */
async function persistently(work) {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (tries === 100) throw error;
      await sleep(300);
    }
  }
}

function judge({ id, task, closedAs, followed, ledger }, payments, served, kills) {
  const broken = [];
  const expect = (holds, what) => holds || broken.push(`${id}: ${what}`);
  const expected = isDoable(id) ? 'completed done COMPLETED' : 'failed unmet FAILED';
  expect(
    `${task.status} ${task.reason} ${closedAs}` === expected && task.answer,
    `ended ${task.status} (${task.reason}: ${task.detail}), ${closedAs} in Temporal`,
  );
  expect(
    ledger.every(({ seq }, index) => seq === index + 1),
    'the ledger has a gap or a double',
  );
  expect(JSON.stringify(followed) === JSON.stringify(ledger), 'the follower saw another ledger');

  const requests = new Map(ledger.flatMap(({ request }) => (request ? [[request.id, request]] : [])));
  const decisions = ledger.filter(({ phase }) => phase === 'decided');
  expect(new Set(decisions.map((decision) => decision.id)).size === decisions.length, 'a request was decided twice');
  for (let step = 1; step <= STEPS; step++) {
    const paid = payments.filter(([task, paidStep]) => task === id && Number(paidStep) === step);
    const approval = decisions.find(
      (decision) => decision.verdict === 'approve' && requests.get(decision.id).step === step,
    );
    const outcome = ledger.find((event) => event.kind === 'tool' && event.step === step)?.outcome;
    expect(paid.length <= 1, `step ${step} was paid ${paid.length} times`);
    expect(
      paid.every(([, , at]) => approval && Date.parse(approval.at) <= Number(at)),
      `step ${step} was paid unapproved`,
    );
    expect(
      outcome === 'unknown' || (outcome === 'ok') === (paid.length === 1),
      `step ${step} is on record as ${outcome}`,
    );
  }
  for (const [key, times] of [...served].filter(([key]) => key.startsWith(`${id} `))) {
    // A reply is in flight until the server has recorded it, and a kill lasts until what was killed is back.
    const inFlight = ({ from, to }) => kills.some((kill) => from <= kill.over && to >= kill.at - 1000);
    expect(
      times.slice(0, -1).every(inFlight),
      `the finished call ${key} was paid for again: ${JSON.stringify({ times, kills: kills.filter(({ at }) => Math.abs(at - times[0].to) < 15_000) })}`,
    );
  }
  return broken;
}

/** Runs tasks while workers and the server are killed and the endpoint misbehaves. Gives the invariants that broke. */
export async function runChaos({ home, seed, tasks, kills: wanted, atOnce = 8, log = () => undefined }) {
  const roll = dice(seed);
  const served = new Map();
  const model = await faultyEndpoint(roll, served);
  const env = {
    TASK_AGENT_HOME: home,
    TASK_AGENT_TEMPORAL_BIN: process.env.TASK_AGENT_TEMPORAL_BIN,
    CHAOS_PAYMENTS: join(home, 'payments'),
    ...model.env,
  };
  writeFileSync(env.CHAOS_PAYMENTS, '');
  const server = new EmbeddedServer(env);
  const client = await TaskClient.connect({ env });
  const raw = new Client({ connection: await Connection.connect({ address: server.status().address }) });
  const startWorker = () =>
    spawn(process.execPath, [here('../../dist/cli/main.js'), 'worker', '--tools-from', here('pay-tool.mjs')], {
      cwd: home,
      env: { PATH: process.env.PATH, HOME: process.env.HOME, ...env },
      stdio: 'ignore',
    });
  const workers = [startWorker(), startWorker()];
  const kills = [];
  const results = [];
  const late = [];

  const killer = async () => {
    for (let n = 0; n < wanted; n++) {
      // Kills are spread over the tasks, so that each one hits work in progress.
      while (results.length < Math.floor((n * (tasks - atOnce)) / wanted) || served.size === 0) await sleep(50);
      await sleep(500 + roll('pause', n) * 1500);
      const at = Date.now();
      if (n % 4 === 1) {
        process.kill(server.status().pid, 'SIGKILL');
        await sleep(100 + roll('outage', n) * 2000);
        await server.start();
      } else {
        const which = Math.floor(roll('victim', n) * workers.length);
        workers[which].kill('SIGKILL');
        workers[which] = startWorker();
      }
      kills.push({
        at,
        over: n % 4 === 1 ? Date.now() + 1000 : at + 100,
        server: n % 4 === 1,
        busy: results.length < tasks,
      });
      log(`kill ${n + 1}, after ${results.length} tasks`);
    }
  };

  /** A clumsy person: sends each decision twice, and once more much later. A repeat is never approved. */
  const decide = async (id, { id: request, kind, step }) => {
    const handle = raw.workflow.getHandle(id);
    const signal = kind === 'repeat' || roll('decline', id, step) < 0.15 ? 'skip' : 'approve';
    await sleep(roll('think', id, step) * 200);
    await persistently(() =>
      handle.signal(signal, request).catch((error) => error.name === 'WorkflowNotFoundError' || Promise.reject(error)),
    );
    await handle.signal(signal, request).catch(() => undefined);
    await sleep(roll('late', id, step) * 3000);
    await handle.signal('approve', request).catch(() => undefined);
  };

  let next = 0;
  const runner = async () => {
    while (next < tasks) {
      const id = `chaos-${++next}`;
      const options = { id, llmTimeout: 2, toolHeartbeat: 8 };
      await persistently(() =>
        client.start(`goal of ${id}`, options).catch((error) => error.code === 'conflict' || Promise.reject(error)),
      );
      const followed = [];
      await persistently(async () => {
        for await (const event of client.events(id, {
          follow: true,
          after: followed.at(-1)?.cursor,
          signal: AbortSignal.timeout(300_000),
        })) {
          followed.push(event);
          if (event.request) late.push(decide(id, event.request));
        }
      });
      results.push({ id, followed });
    }
  };

  try {
    await Promise.all([killer(), ...Array.from({ length: atOnce }, runner)]);
    await Promise.all(late);
    const payments = readFileSync(env.CHAOS_PAYMENTS, 'utf8')
      .trim()
      .split('\n')
      .map((line) => line.split(' '));
    const broken = [];
    let repeats = 0;
    for (const { id, followed } of results) {
      const ledger = [];
      const task = await persistently(() => client.status(id));
      for await (const event of client.events(id)) ledger.push(event);
      const closedAs = (await persistently(() => raw.workflow.getHandle(id).describe())).status.name;
      broken.push(...judge({ id, task, closedAs, followed, ledger }, payments, served, kills));
      repeats += ledger.filter(({ request }) => request?.kind === 'repeat').length;
    }
    const paidAgain = [...served.values()].reduce((sum, times) => sum + times.length - 1, 0);
    return {
      broken,
      tasks: results.length,
      kills: kills.filter(({ busy }) => busy).length,
      payments: payments.length,
      repeats,
      requests: model.requests.length,
      paidAgain,
    };
  } finally {
    await Promise.all(workers.map((worker) => worker.kill('SIGKILL') && once(worker, 'exit')));
    await Promise.all([client.close(), raw.connection.close(), model.close()]);
    await server.stop();
  }
}
