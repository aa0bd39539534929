/** The sizes of one of task-agent's calls, so that the bare workflow can move the same bytes. */
export interface Payload {
  kind: string;
  inputBytes: number;
  promptBytes: number;
  outputBytes: number;
}

export interface Job {
  /** All are run at once. */
  goals: string[];
  /** For the bare workflow: its calls, those of one inner list at the same time. */
  waits?: Payload[][];
  /** For LangGraph: check and replan in one call. */
  merged?: boolean;
}

export interface Report {
  ms: number;
  ids: string[];
  peakMb: number;
}

/** Answers the driver's jobs. `run` takes one task to its end, and gives its id. */
export function serve(run: (goal: string, job: Job) => Promise<string>): void {
  process.on('message', async (job: Job) => {
    const start = performance.now();
    const ids = await Promise.all(job.goals.map((goal) => run(goal, job)));
    process.send?.({
      ms: performance.now() - start,
      ids,
      peakMb: process.resourceUsage().maxRSS / 1024,
    } satisfies Report);
  });
  process.send?.({});
}
