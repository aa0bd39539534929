import { mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Job } from './contenders/serve.js';
import { answer, promptBytes } from './job-model.js';
import { JOBS, LONG_JOB, REVIEW, type ToolJob } from './jobs.js';
import { median, type Rig, type Row } from './rig.js';
import { against, interleaved } from './speed.js';

const MODES = ['replan', 'direct'] as const;
type Name = 'plain' | (typeof MODES)[number];

interface Played extends ReturnType<typeof promptBytes> {
  ms: number;
  firstTextMs: number;
  calls: number;
  /** The last request: task-agent's is its check. */
  last: string;
}

type Player = (job: ToolJob) => Promise<Played>;
type Targets = { replan?: number; direct?: number; firstText?: number; fresh?: number };

const TARGETS: Map<ToolJob, Targets> = new Map([
  [JOBS.question, { replan: 2.4, direct: 2.2, firstText: 1.2 }],
  [JOBS.repair, { replan: 1.67, direct: 1.27, firstText: 1.2, fresh: 1.75 }],
  [LONG_JOB, { direct: 1.12 }],
  [JOBS.table, { replan: 1.25, direct: 1.15, firstText: 1.2 }],
]);

/** A contender with a workspace of its own, which each job finds fresh. Its answer must be the right one. */
async function player(rig: Rig, name: Name, mode?: Job['mode']): Promise<Player> {
  const folder = join(rig.home, `workspace-${name}`);
  mkdirSync(folder);
  const contender = await rig.contender(mode ? 'with-tools' : 'ai-sdk', { args: [folder] });
  return async (job) => {
    for (const old of readdirSync(folder)) rmSync(join(folder, old));
    for (const [path, content] of Object.entries(job.files)) writeFileSync(join(folder, path), content);
    const bodies: string[] = [];
    const { goal: tag } = rig.endpoint.script({
      ...{ steps: 0, delayMs: 0 },
      intercept({ kind }, response, body) {
        bodies.push(body);
        void answer(job, kind, body, response);
        return true;
      },
    });
    const {
      ms,
      firstTextMs = Number.NaN,
      answer: given,
    } = await contender.ask({ goals: [`${job.goal} (${tag})`], mode });
    if (given !== job.answer) throw new Error(`${name} gave a wrong answer to "${job.name}": ${given}`);
    return { ms, firstTextMs, calls: bodies.length, last: bodies.at(-1) ?? '', ...promptBytes(bodies) };
  };
}

async function players(rig: Rig): Promise<Record<Name, Player>> {
  return {
    plain: await player(rig, 'plain'),
    replan: await player(rig, 'replan', 'replan'),
    direct: await player(rig, 'direct', 'direct'),
  };
}

function rowsOf(job: ToolJob, played: Record<Name, Played[]>): Row[] {
  const targets = TARGETS.get(job) ?? {};
  return MODES.flatMap((mode) => {
    const row = (what: string, field: Exclude<keyof Played, 'last'>, unit: string, atMost?: number): Row => {
      const of = (name: Name): number[] => played[name].map((one) => one[field] / (unit === 'KB' ? 1000 : 1));
      const made = against(
        `${job.name}, ${mode}: ${what}`,
        of(mode),
        of('plain'),
        unit,
        atMost ? { atMost } : undefined,
      );
      return unit === 'ms'
        ? made
        : { ...made, figures: [of(mode), of('plain')].map((all) => `${+median(all).toFixed(1)} ${unit}`).join('; ') };
    };
    return [
      row('time', 'ms', 'ms', targets[mode]),
      row("time to the answer's first text", 'firstTextMs', 'ms', mode === 'direct' ? targets.firstText : undefined),
      row('model calls', 'calls', 'calls'),
      row('new prompt bytes', 'fresh', 'KB', targets.fresh),
      ...(job === LONG_JOB ? [row('all prompt bytes', 'all', 'KB'), row('largest prompt', 'largest', 'KB')] : []),
    ];
  });
}

/** Everyday jobs and a wide one, against the AI SDK's tool loop. */
export async function ordinaryJobs(rig: Rig): Promise<Row[]> {
  const { plain, replan, direct } = await players(rig);
  const rows: Row[] = [];
  for (const job of Object.values(JOBS)) {
    const entrants = { plain: () => plain(job), replan: () => replan(job), direct: () => direct(job) };
    const rounds = job === JOBS.question ? 7 : 3;
    // The question and the repair have warmed up all that the others use.
    rows.push(
      ...rowsOf(job, await interleaved(entrants, rounds, job === JOBS.question || job === JOBS.repair ? 2 : 0)),
    );
  }
  return rows;
}

/** The size of the check's prompt after work that only read. */
export async function reviewCheck(rig: Rig): Promise<Row[]> {
  const { last } = await (await player(rig, 'direct', 'direct'))(REVIEW);
  const count = (pattern: RegExp): number => last.match(pattern)?.length ?? 0;
  return [
    {
      measure: "The check's prompt for a review of 40 files that changed nothing, in KB",
      figures: `${count(/\/\/ end of module/g)} files whole, and ${count(/left out \(no room\), and kept whole as/g)} named with an id`,
      ratio: promptBytes([last]).largest / 1000,
      target: { atMost: 60 },
    },
  ];
}

/** A job of 200 turns. The three run it once, at the same time, since each mostly waits. */
export async function longJob(rig: Rig): Promise<Row[]> {
  const all = await players(rig);
  const [plain, replan, direct] = await Promise.all([all.plain(LONG_JOB), all.replan(LONG_JOB), all.direct(LONG_JOB)]);
  return rowsOf(LONG_JOB, { plain: [plain], replan: [replan], direct: [direct] });
}
