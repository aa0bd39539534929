import { once } from 'node:events';
import { join } from 'node:path';
import type { Job, Payload, Report } from './contenders/serve.js';
import type { Call, Shape } from './endpoint.js';
import { CLI, type Contender, median, type Rig, type Row, readyWorker, rssMb, spread } from './rig.js';

type Entrant = () => Promise<number>;

/** Measures each entrant in turn, round after round, in rotating order. The first rounds only warm up. */
export async function interleaved<K extends string, T>(
  entrants: Record<K, () => Promise<T>>,
  rounds: number,
  warmUps: number = 1,
): Promise<Record<K, T[]>> {
  const entries = Object.entries<() => Promise<T>>(entrants).map(([name, measure]) => ({
    name,
    measure,
    samples: [] as T[],
  }));
  for (let round = -warmUps; round < rounds; round++) {
    const first = (round + warmUps) % entries.length;
    for (const { measure, samples } of [...entries.slice(first), ...entries.slice(0, first)]) {
      const value = await measure();
      if (round >= 0) samples.push(value);
    }
  }
  return Object.fromEntries(entries.map(({ name, samples }) => [name, samples])) as Record<K, T[]>;
}

export function against(measure: string, ours: number[], theirs: number[], unit: string, target?: Row['target']): Row {
  return {
    measure,
    figures: `${spread(ours, unit)}; ${spread(theirs, unit)}`,
    ratio: median(ours) / median(theirs),
    target,
  };
}

/** Runs tasks of a shape, and makes sure that the contender really executed every step of each. */
async function play(
  rig: Rig,
  contender: Contender,
  shape: Shape,
  job: Partial<Job> = {},
  tasks: number = 1,
): Promise<Report & { calls: Call[] }> {
  const scripts = Array.from({ length: tasks }, () => rig.endpoint.script(shape));
  const report = await contender.ask({ ...job, goals: scripts.map(({ goal }) => goal) });
  const executed = scripts.map(({ calls }) => calls.filter(({ kind }) => kind === 'execute').length);
  if (executed.some((count) => count < shape.steps))
    throw new Error(`A contender executed ${Math.min(...executed)} of ${shape.steps} steps.`);
  return { ...report, calls: scripts[0]?.calls ?? [] };
}

/** The calls of one of task-agent's tasks, with their real sizes and grouped as it overlapped them. */
async function recordWaits(rig: Rig, ours: Contender, shape: Shape): Promise<Payload[][]> {
  const { ids, calls } = await play(rig, ours, { ...shape, delayMs: 30 });
  const [history] = await (await rig.client()).workflowHistories(ids[0] ?? '');
  const events = history?.events ?? [];
  const bytes = (payloads: { data?: Uint8Array | null }[] | null | undefined): number =>
    (payloads ?? []).reduce((sum, { data }) => sum + (data?.length ?? 0), 0);
  const waits = new Map<number, Payload[]>();
  for (const { eventId, activityTaskScheduledEventAttributes: scheduled } of events) {
    if (!scheduled) continue;
    const kind = scheduled.activityType?.name ?? '';
    const completed = events
      .map((event) => event.activityTaskCompletedEventAttributes)
      .find((done) => Number(done?.scheduledEventId) === Number(eventId));
    const [call] = calls.splice(
      calls.findIndex((one) => one.kind === kind),
      1,
    );
    const payload = {
      kind,
      inputBytes: bytes(scheduled.input?.payloads),
      promptBytes: call?.promptBytes ?? 0,
      outputBytes: bytes(completed?.result?.payloads),
    };
    const task = Number(scheduled.workflowTaskCompletedEventId);
    waits.set(task, [...(waits.get(task) ?? []), payload]);
  }
  return [...waits.values()];
}

async function everyone(rig: Rig): Promise<Record<'ours' | 'peer' | 'bare', Contender>> {
  return {
    ours: await rig.contender('task-agent'),
    peer: await rig.contender('langgraph'),
    bare: await rig.contender('bare'),
  };
}

/** One task at a time, with a model that takes 300 ms a call. */
export async function latency(rig: Rig): Promise<Row[]> {
  const { ours, peer, bare } = await everyone(rig);
  const five: Shape = { steps: 5, delayMs: 300 };
  const six: Shape = { steps: 6, delayMs: 300, parallel: true };
  const waits = await recordWaits(rig, ours, five);
  const time =
    (contender: Contender, shape: Shape, job?: Partial<Job>): Entrant =>
    async () =>
      (await play(rig, contender, shape, job)).ms;
  const ms = await interleaved(
    {
      lean: time(ours, { ...five, then: 'continue' }),
      reviewed: time(ours, { ...five, then: 'review' }),
      ours: time(ours, five),
      peer: time(peer, five),
      merged: time(peer, five, { merged: true }),
      bare: time(bare, five, { waits }),
      oursSix: time(ours, six),
      peerSix: time(peer, six),
    },
    5,
  );
  return [
    against('5 dependent steps that continue, against LangGraph', ms.lean, ms.peer, 'ms', { atMost: 0.5 }),
    against(
      '5 dependent steps, all reviewed, the last of which answers, against LangGraph',
      ms.reviewed,
      ms.peer,
      'ms',
    ),
    against('5 dependent steps, against LangGraph', ms.ours, ms.peer, 'ms', { atMost: 0.85 }),
    against('5 dependent steps, against LangGraph with check and replan merged', ms.ours, ms.merged, 'ms'),
    against('5 dependent steps, against bare Temporal', ms.ours, ms.bare, 'ms'),
    against('6 independent steps, against LangGraph in turn', ms.oursSix, ms.peerSix, 'ms', { atMost: 0.35 }),
  ];
}

/** With a model that takes no time, all that is left is each one's own cost. */
export async function overhead(rig: Rig): Promise<Row[]> {
  const { ours, peer, bare } = await everyone(rig);
  const shape: Shape = { steps: 10, delayMs: 0 };
  const waits = await recordWaits(rig, ours, shape);
  const perCall =
    (contender: Contender, job?: Partial<Job>): Entrant =>
    async () => {
      const { ms, calls } = await play(rig, contender, shape, job);
      return ms / calls.length;
    };
  const ms = await interleaved({ ours: perCall(ours), bare: perCall(bare, { waits }), peer: perCall(peer) }, 15, 4);
  return [
    against('Time a call at 0 ms, against bare Temporal', ms.ours, ms.bare, 'ms', { atMost: 1.25 }),
    against('Time a call at 0 ms, against LangGraph', ms.ours, ms.peer, 'ms'),
  ];
}

/** A hundred five-step tasks at once, with a model that takes no time. */
export async function throughput(rig: Rig): Promise<Row[]> {
  const worker = await readyWorker(rig);
  const [ours, peer, bare] = [
    await rig.contender('task-agent', { args: ['client'] }),
    await rig.contender('langgraph'),
    await rig.contender('bare'),
  ];
  const shape: Shape = { steps: 5, delayMs: 0 };
  let workerMb = 0;
  const sampler = setInterval(() => {
    workerMb = Math.max(workerMb, rssMb(worker));
  }, 500);
  const waits = await recordWaits(rig, ours, shape);
  const peaks = new Map<Contender, number>();
  const rate =
    (contender: Contender, job?: Partial<Job>, then?: Shape['then']): Entrant =>
    async () => {
      const { ms, peakMb } = await play(rig, contender, { ...shape, then }, job, 100);
      peaks.set(contender, Math.round(peakMb));
      return 100_000 / ms;
    };
  const rates = await interleaved(
    { ours: rate(ours), lean: rate(ours, {}, 'continue'), bare: rate(bare, { waits }), peer: rate(peer) },
    5,
  );
  clearInterval(sampler);
  return [
    against('100 tasks at once, against bare Temporal', rates.ours, rates.bare, 'tasks/s', { atLeast: 0.8 }),
    against('100 tasks at once, against LangGraph', rates.ours, rates.peer, 'tasks/s'),
    against('100 tasks at once whose steps continue, against LangGraph', rates.lean, rates.peer, 'tasks/s', {
      atLeast: 0.35,
    }),
    {
      measure: "100 tasks at once: the worker's peak memory, in MB",
      figures: `with their clients: bare Temporal ${peaks.get(bare)} MB, LangGraph ${peaks.get(peer)} MB`,
      ratio: workerMb,
      target: { atMost: 400 },
    },
  ];
}

/** The peak memory of a host that embeds the library, over three lots of a hundred five-step tasks. */
export async function hostMemory(rig: Rig): Promise<Row[]> {
  const peakMb = async (nodeFlags: string[]): Promise<Entrant> => {
    const host = await rig.contender('task-agent', { nodeFlags });
    return async () => (await play(rig, host, { steps: 5, delayMs: 0 }, {}, 100)).peakMb;
  };
  const mb = await interleaved(
    { held: await peakMb(['--max-semi-space-size=4', '--heap-growing-percent=30']), free: await peakMb([]) },
    1,
    2,
  );
  return [against("A host's peak memory with the heap flags, against without", mb.held, mb.free, 'MB')];
}

/** The peer's loop passes all findings to every call. */
export async function prompts(rig: Rig): Promise<Row[]> {
  const megabytes = async (contender: Contender): Promise<number> => {
    const { calls } = await play(rig, contender, { steps: 200, delayMs: 0, findingBytes: 2048 });
    return calls.reduce((sum, { promptBytes }) => sum + promptBytes, 0) / 1e6;
  };
  const ours = await megabytes(await rig.contender('task-agent'));
  const peer = await megabytes(await rig.contender('langgraph'));
  const figures = `${ours.toFixed(1)} MB; ${peer.toFixed(1)} MB`;
  return [
    {
      measure: 'Prompt bytes over 200 steps, against passing all findings',
      figures,
      ratio: ours / peer,
      target: { atMost: 0.15 },
    },
  ];
}

/** From starting the process to the endpoint's first request, with the server up. */
export async function startUp(rig: Rig): Promise<Row[]> {
  const toFirstCall =
    (...command: string[]): Entrant =>
    async () => {
      const { goal, calls } = rig.endpoint.script({ steps: 1, delayMs: 0 });
      const start = performance.now();
      await once(rig.start(...command, goal), 'exit');
      return (calls[0]?.at ?? Number.NaN) - start;
    };
  const ms = await interleaved(
    { ours: toFirstCall(CLI, 'run'), bare: toFirstCall(join(import.meta.dirname, 'build/bare.js')) },
    11,
  );
  return [against("`run` to its first model call, against a bare worker's", ms.ours, ms.bare, 'ms', { atMost: 1.2 })];
}

/** From starting the process to its end, for a five-step task that has ended. */
export async function statusTime(rig: Rig): Promise<Row[]> {
  const { ids } = await play(rig, await rig.contender('task-agent'), { steps: 5, delayMs: 0 });
  const toExit =
    (...command: string[]): Entrant =>
    async () => {
      const start = performance.now();
      const [code] = await once(rig.start(...command, ids[0] ?? ''), 'exit');
      if (code !== 0) throw new Error(`${command.join(' ')} exited with ${code}.`);
      return performance.now() - start;
    };
  const ms = await interleaved(
    { ours: toExit(CLI, 'status'), bare: toExit(join(import.meta.dirname, 'build/describe.js')) },
    15,
  );
  return [against('`status`, against a script that describes the workflow', ms.ours, ms.bare, 'ms', { atMost: 1.3 })];
}
