import { EventEmitter, once } from 'node:events';
import { optionalTsToMs } from '@temporalio/common/time';
import proto from '@temporalio/proto';
import type { Call } from './endpoint.js';
import { median, Rig, type Row, readyWorker, rssMb } from './rig.js';
import { interleaved } from './speed.js';

/** How many steps are compared, and how many of them a task takes before it is the other's turn. */
const WINDOW: number = 100;
const TURN: number = 10;
const EARLY: number = 50;
const FLAT: Row['target'] = { atMost: 1.2 };

/** A task on a worker of its own, whose model holds its reply until the task is told to go on. */
interface PacedTask {
  calls: Call[];
  memory: { step: number; mb: number }[];
  /** Gives the milliseconds that these steps took. */
  advance(steps: number): Promise<number>;
  /** Gives the task's id. */
  finish(): Promise<string>;
}

async function pacedTask(rig: Rig, steps: number, then?: 'continue'): Promise<PacedTask> {
  const worker = await readyWorker(rig);
  const client = await rig.client();
  const memory: PacedTask['memory'] = [];
  const gate = new EventEmitter();
  let stopAt = 0;
  const hold = async ({ kind, step }: Call): Promise<void> => {
    if (kind !== 'execute' || step % TURN !== 0) return;
    if (step === stopAt) gate.emit('reached', performance.now());
    if (step % (2 * TURN) === 0) memory.push({ step, mb: rssMb(worker) });
    if (step === stopAt) await once(gate, 'open');
  };
  const { goal, calls } = rig.endpoint.script({ steps, delayMs: 0, findingBytes: 2048, then, hold });
  const [, { id }] = await Promise.all([once(gate, 'reached'), client.start(goal, { maxSteps: steps })]);
  const ended = client.result(id).then(({ status, stepCount, detail }) => {
    if (status !== 'completed' || stepCount !== steps) throw new Error(`The task ended ${status}: ${detail}`);
    return id;
  });
  const open = (more: number): void => {
    stopAt += more;
    gate.emit('open');
  };
  return {
    calls,
    memory,
    async advance(more) {
      const start = performance.now();
      open(more);
      const [at] = await Promise.race([once(gate, 'reached'), ended.then(() => [Number.NaN])]);
      return at - start;
    },
    finish() {
      open(steps);
      return ended;
    },
  };
}

/**
 * The hundred steps up to step `last`, against the hundred around step 100. A machine's speed drifts in the minutes between
 * them, so the early steps that are timed are a second task's, on a new server and worker, and the two take turns.
 */
export async function longTask(rig: Rig, last: number, then?: 'continue'): Promise<Row[]> {
  const name = `${last.toLocaleString('en-US')} steps${then ? ' that continue' : ''}`;
  const old = await pacedTask(rig, last + 1, then);
  await old.advance(last - WINDOW);
  const fresh = new Rig();
  let ms: Record<'early' | 'late', number[]>;
  try {
    await fresh.open();
    const young = await pacedTask(fresh, 2 * WINDOW, then);
    await young.advance(EARLY);
    ms = await interleaved({ early: () => young.advance(TURN), late: () => old.advance(TURN) }, WINDOW / TURN, 0);
    await young.finish();
  } finally {
    await fresh.close();
  }
  const [early = 0, late = 0] = [ms.early, ms.late].map((turns) => turns.reduce((a, b) => a + b) / WINDOW);

  const id = await old.finish();
  const events = (await (await rig.client()).workflowHistories(id)).flatMap((history) => history.events ?? []);
  const { calls, memory } = old;
  const timeOf = (step: number): number => calls.find((call) => call.step >= step)?.at ?? 0;
  const { HistoryEvent } = proto.temporal.api.history.v1;
  const measures: Record<string, (from: number) => number> = {
    'largest prompt, KB': (from) =>
      Math.max(...calls.flatMap(({ step, promptBytes }) => (step >= from && step < from + WINDOW ? promptBytes : []))) /
      1000,
    'history a step, KB': (from) => {
      const [start, end] = [timeOf(from), timeOf(from + WINDOW)];
      const within = (at: number): boolean => at >= start && at < end;
      const written = events.filter((event) => within((optionalTsToMs(event.eventTime) ?? 0) - performance.timeOrigin));
      return written.reduce((sum, event) => sum + HistoryEvent.encode(event).finish().length, 0) / WINDOW / 1000;
    },
    "worker's memory, MB": (from) =>
      median(memory.flatMap(({ step, mb }) => (step >= from && step <= from + WINDOW ? mb : []))),
  };
  return [
    {
      measure: `${name}: time a step, ms`,
      figures: `steps 50 to 150: ${early.toFixed(1)}; last 100: ${late.toFixed(1)}`,
      ratio: late / early,
      target: FLAT,
    },
    ...Object.entries(measures).map(([what, measure]) => ({
      measure: `${name}: ${what}`,
      figures: `steps 50 to 150: ${measure(EARLY).toFixed(1)}; halfway: ${measure(last / 2).toFixed(1)}; last 100: ${measure(last - WINDOW).toFixed(1)}`,
      ratio: measure(last - WINDOW) / measure(EARLY),
      target: FLAT,
    })),
  ];
}
