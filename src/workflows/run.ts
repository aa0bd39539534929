import { condition, uuid4, workflowInfo } from '@temporalio/workflow';
import { decided } from '../task/decisions.js';
import type { Decision, EventBody, ModelCall } from '../task/events.js';
import type { JsonObject } from '../task/json.js';
import { deadlineAt, limitReached, type TaskEnding } from '../task/limits.js';
import { apply } from '../task/memory.js';
import type { Executing, RequestBody, TaskMemory } from '../task/state.js';
import { roundCost, totalTokens } from '../task/usage.js';
import { Ledger } from './ledger.js';

/** Ends the task from wherever it is. */
export class Stop extends Error {
  constructor(readonly ending: TaskEnding) {
    super(ending.detail);
  }
}

/** Ends this run, so that the task goes on in a new one with an empty history. */
export class Handover extends Error {}

export interface KnownModel {
  name?: string;
  /** US dollars for one token of a prompt. */
  inputPrice?: number;
  /** The prompt size that its endpoint has shown it can take. */
  promptCap?: number;
}

/** One run of a task: its memory, and the three things that every part of the loop does: record, wait and ask. */
export class Run {
  private readonly ledger: Ledger = new Ledger(() => this.memory);
  private readonly decisions: Map<string, Decision> = new Map();
  private effectQueue: Promise<unknown> = Promise.resolve();

  /** The run id as of the last round's start. Another one means that the workflow was reset. */
  knownRun: string = workflowInfo().originalExecutionRunId;
  rounds: number = 0;
  executor: Executing | undefined;
  /** Set when one step of a round ends the task, so that the others stop too. */
  stopping: Stop | undefined;
  /** The task's end is settled: nothing can change it any more. */
  closing: boolean = false;
  /** What this run has learnt of the model behind each kind of call. */
  readonly models: Partial<Record<ModelCall, KnownModel>> = {};
  /** Model calls that have not come back, each with an estimate of its prompt. */
  readonly inFlight: Set<{ call: ModelCall; tokens(): number }> = new Set();

  constructor(
    public memory: TaskMemory,
    readonly origin: JsonObject | undefined,
  ) {}

  /** Goes up whenever a person changes the goal. Whatever was decided for an earlier version is void. */
  get goalVersion(): number {
    return this.memory.guidance.length;
  }

  record(body: EventBody): void {
    const event = { seq: this.memory.seq + 1, at: new Date().toISOString(), ...body };
    this.memory = apply(this.memory, event);
    this.ledger.add(event);
    if (event.kind === 'hitl' && event.phase === 'decided') this.decisions.set(event.id, event);
  }

  /** Counts the calls that will never report back, since they are paid for all the same. */
  writeOffCalls(): void {
    for (const { call, tokens } of this.inFlight) {
      const { usage: sofar } = this.memory;
      const mean = sofar.cost === undefined ? undefined : sofar.cost / Math.max(1, totalTokens(sofar));
      const { name: model, inputPrice = mean } = this.models[call] ?? {};
      const inputTokens = tokens();
      const cost = inputPrice === undefined ? undefined : roundCost(inputTokens * inputPrice);
      this.record({ kind: 'model', call, model, usage: { modelCalls: 1, inputTokens, outputTokens: 0, cost } });
    }
    this.inFlight.clear();
  }

  /** The last thing that a run does. */
  close(): void {
    this.writeOffCalls();
    this.ledger.flush();
  }

  /** Comes before every call: waits out a pause, and ends the task at a limit. */
  async gate(planning: boolean = false): Promise<void> {
    await this.waitFor(() => !this.memory.paused);
    this.stopAtLimit(planning);
  }

  private stopAtLimit(planning: boolean): void {
    if (this.stopping) throw this.stopping;
    const ending = limitReached(this.memory, Date.now(), planning);
    if (ending) throw new Stop(ending);
  }

  /** Waits until `ready` or the time `until`, at no cost. The task's deadline ends the wait, and the task. */
  async waitFor(ready: () => boolean, until: number = Number.POSITIVE_INFINITY): Promise<void> {
    while (!ready() && Date.now() < until) {
      const deadline = deadlineAt(this.memory);
      if (this.stopping || Date.now() >= deadline) this.stopAtLimit(false);
      const woken = (): boolean => ready() || this.stopping !== undefined || deadlineAt(this.memory) !== deadline;
      const ms = Math.min(until, deadline) - Date.now();
      await (Number.isFinite(ms) ? condition(woken, Math.ceil(ms)) : condition(woken));
    }
  }

  /**
   * Asks a person. The id is minted only now that the thing asked about is known, and differs after a reset, so no
   * approval of one thing can ever be taken for an approval of another.
   */
  async ask(body: RequestBody): Promise<Decision> {
    const id = `r${Number.parseInt(uuid4().slice(-12), 16).toString(36).slice(-6)}`;
    const { approvalTimeout } = this.memory.config;
    const expires = approvalTimeout === undefined ? undefined : Math.ceil(Date.now() + approvalTimeout * 1000);
    const expiresAt = expires === undefined ? undefined : new Date(expires).toISOString();
    this.record({ kind: 'hitl', phase: 'opened', request: { id, ...body, expiresAt } });
    try {
      await this.waitFor(() => this.decisions.has(id), expires);
      const decision = this.decisions.get(id) ?? { verdict: 'timeout' };
      if (!this.decisions.has(id)) this.record(decided(id, decision));
      return decision;
    } finally {
      if (!this.decisions.has(id) && !this.memory.reason) this.record(decided(id, { verdict: 'withdrawn' }));
      this.decisions.delete(id);
    }
  }

  /** Runs work that changes the world after all such work before it, which gives the effect log its order. */
  inOrder<T>(work: () => Promise<T>): Promise<T> {
    const result = this.effectQueue.then(work);
    this.effectQueue = result.catch(() => undefined);
    return result;
  }
}

/** Waits for all of the work, so that none is left running. The first to end the task makes the others stop. */
export async function together<T>(run: Run, work: Promise<T>[]): Promise<T[]> {
  const errors: unknown[] = [];
  const watch = (error: unknown): never[] => {
    if (error instanceof Stop) run.stopping ??= error;
    errors.push(error);
    return [];
  };
  const results = await Promise.all(work.map((item) => item.then((value) => [value], watch)));
  if (errors.length > 0) throw errors.find((error) => !(error instanceof Handover)) ?? errors[0];
  return results.flat();
}
