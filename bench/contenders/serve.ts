/** The sizes of one of task-agent's calls, so that the bare workflow can move the same bytes. */
export interface Payload {
  kind: string;
  inputBytes: number;
  promptBytes: number;
  outputBytes: number;
}

export interface Job {
  /** Its report has the same. */
  serial?: number;
  /** All are run at once. */
  goals: string[];
  /** For the bare workflow: its calls, those of one inner list at the same time. */
  waits?: Payload[][];
  /** For LangGraph: check and replan in one call. */
  merged?: boolean;
  /** For task-agent. */
  mode?: 'replan' | 'direct';
  tenant?: string;
  batchConcurrency?: number;
  /** The goal is a turn of the conversation with this tag, and its calls return these results. */
  talk?: { tag: string; tools: Record<string, string[]>; results: string[] };
}

export interface Report {
  serial?: number;
  ms: number;
  ids: string[];
  /** For a contender with a workspace: its answer, and the time to that answer's first text. */
  answer?: string;
  firstTextMs?: number;
  peakMb: number;
}

/** Every answer of the mock starts with this, and nothing else that it writes. */
export const ANSWER: string = '§';

export interface Done {
  id: string;
  answer?: string;
  firstTextAt?: number;
}

/** Answers the driver's jobs. `run` takes one task to its end. */
export function serve(run: (goal: string, job: Job) => Promise<string | Done>): void {
  process.on('message', async (job: Job) => {
    const start = performance.now();
    const ends = await Promise.all(job.goals.map((goal) => run(goal, job)));
    const done = ends.map((end): Done => (typeof end === 'string' ? { id: end } : end));
    const { answer, firstTextAt } = done[0] ?? {};
    process.send?.({
      serial: job.serial,
      ms: performance.now() - start,
      ids: done.map(({ id }) => id),
      answer,
      firstTextMs: firstTextAt && firstTextAt - start,
      peakMb: process.resourceUsage().maxRSS / 1024,
    } satisfies Report);
  });
  process.send?.({});
}
