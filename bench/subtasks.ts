import { setTimeout as sleep } from 'node:timers/promises';
import { inParts } from '../dist/util/lists.js';
import { promptBytes, READ_VERDICT, streamReply } from './job-model.js';
import type { Wish } from './jobs.js';
import { type Contender, median, type Rig, type Row, spread } from './rig.js';

const [ITEMS, REPLY_MS, AT_ONCE] = [200, 2000, 16];
/** So many tickets fill four fifths of a context of 128,000 tokens. */
const IN_A_CONTEXT: number = 100;

interface Judged {
  ms: number;
  /** The requests of each task, the top one's first. */
  bodies: string[][];
}

/** A goal for which the mock says these things in turn, each after `replyMs`. */
function scripted(
  rig: Rig,
  replyMs: number,
  next: (body: string, turn: number, item?: string) => string | Wish[],
): { goal: string; bodies: Map<string | undefined, string[]> } {
  const bodies = new Map<string | undefined, string[]>();
  const { goal } = rig.endpoint.script({
    steps: 0,
    delayMs: 0,
    intercept({ kind }, response, body) {
      const item = /<goal>\\nJudge ticket (\d+)/.exec(body)?.[1];
      const turn = (bodies.get(item) ?? bodies.set(item, []).get(item))?.push(body) ?? 0;
      void sleep(replyMs).then(() =>
        streamReply(kind === 'check' ? READ_VERDICT : next(body, turn, item), response, false),
      );
      return true;
    },
  });
  return { goal, bodies };
}

async function bySubtasks(
  rig: Rig,
  contender: Contender,
  count: number,
  replyMs: number,
  batchConcurrency: number,
): Promise<Judged> {
  const { goal, bodies } = scripted(rig, replyMs, (_, turn, item) => {
    if (turn > 1) return item ? 'It is about billing.' : 'All are sorted.';
    const code = `for (let n = 1; n <= ${count}; n++) propose('run_task', { goal: 'Judge ticket ' + n + '. ${goal}' });`;
    return [item ? ['get_ticket', { id: Number(item) }] : ['run_script', { code }]];
  });
  const { ms } = await contender.ask({ goals: [goal], tenant: 'bulk', batchConcurrency });
  return { ms, bodies: [...bodies.values()] };
}

/** The plain loop's user cuts the items into as many as a context takes, and runs those side by side. */
async function byPlainLoops(rig: Rig, contender: Contender): Promise<Judged> {
  const parts = inParts(
    Array.from({ length: ITEMS }, (_, index) => index + 1),
    IN_A_CONTEXT,
  ).map((ids) =>
    scripted(rig, REPLY_MS, (_, turn) =>
      turn === 1 ? ids.map((id): Wish => ['get_ticket', { id }]) : ids.map((id) => `${id}: billing`).join('\n'),
    ),
  );
  const { ms } = await contender.ask({ goals: parts.map(({ goal }) => goal) });
  return { ms, bodies: parts.flatMap(({ bodies }) => [...bodies.values()]) };
}

function largest({ bodies }: Judged): number {
  return Math.max(...bodies.map((some) => promptBytes(some).largest));
}

function kilobytes({ bodies }: Judged): number {
  return bodies.reduce((sum, some) => sum + promptBytes(some).all, 0) / 1000;
}

export async function subtasks(rig: Rig): Promise<Row[]> {
  const ours = await rig.contender('judge', { args: [String(AT_ONCE)] });
  const question = async (): Promise<number> =>
    (await ours.ask({ goals: [scripted(rig, REPLY_MS, () => 'Yes.').goal], tenant: 'other' })).ms;
  const few = await bySubtasks(rig, ours, 20, 0, AT_ONCE);
  const usual = await question();
  const many = await bySubtasks(rig, ours, ITEMS, REPLY_MS, AT_ONCE);
  const plain = await byPlainLoops(rig, await rig.contender('ai-sdk', { args: [rig.home, 'judging'] }));
  const waits = (Math.ceil(ITEMS / AT_ONCE) * 3 + 3) * REPLY_MS;

  // Four times as many are open as the worker lets call the model.
  const crowding = bySubtasks(rig, ours, 96, REPLY_MS, AT_ONCE * 4);
  const meanwhile: number[] = [];
  for (await sleep(3 * REPLY_MS); meanwhile.length < 4; ) meanwhile.push(await question());
  await crowding;
  return [
    {
      measure: `${ITEMS} items, against the model's own waits`,
      figures: `${(many.ms / 1000).toFixed(1)} s; ${waits / 1000} s`,
      ratio: many.ms / waits,
      target: { atMost: 1.25 },
    },
    {
      measure: `The largest prompt, against that with 20 items`,
      figures: `${largest(many)} bytes; ${largest(few)}`,
      ratio: largest(many) / largest(few),
      target: { atMost: 1.01 },
    },
    {
      measure: `Time, against plain loops of ${IN_A_CONTEXT} items each`,
      figures: `the same; ${(plain.ms / 1000).toFixed(1)} s`,
      ratio: many.ms / plain.ms,
    },
    {
      measure: 'Prompt bytes, against those',
      figures: `${kilobytes(many).toFixed(0)} KB; ${kilobytes(plain).toFixed(0)} KB`,
      ratio: kilobytes(many) / kilobytes(plain),
    },
    {
      measure: "Another tenant's question meanwhile, against alone",
      figures: `${spread(meanwhile, 'ms')}; ${usual.toFixed(0)} ms`,
      ratio: median(meanwhile) / usual,
      target: { atMost: 2 },
    },
  ];
}

/** How many sub-tasks a second this machine ends, where the limit on model calls is out of the way. */
export async function manySubtasks(rig: Rig): Promise<Row[]> {
  const first = await rig.contender('judge', { args: ['256'] });
  await bySubtasks(rig, first, 20, 0, AT_ONCE);
  const measure = async (what: string, atOnce: number): Promise<Row> => {
    const { ms } = await bySubtasks(rig, first, 256, REPLY_MS, atOnce);
    const waits = ((256 / atOnce) * 3 + 3) * REPLY_MS;
    return {
      measure: `256 items, ${atOnce} at once, ${what}, against the model's waits`,
      figures: `${(ms / 1000).toFixed(1)} s; ${waits / 1000} s`,
      ratio: ms / waits,
    };
  };
  const alone = [await measure('one worker', 64), await measure('one worker', 128)];
  await rig.contender('judge', { args: ['256'] });
  return [...alone, await measure('two workers', 128)];
}
