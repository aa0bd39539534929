import { CancellationScope, CancelledFailure, condition, workflowInfo } from '@temporalio/workflow';
import type { Correction, NamedCall } from '../task/calls.js';
import type { EventBody } from '../task/events.js';
import { deadlineAt, limitReached, type TaskEnding } from '../task/limits.js';
import { type Launch, LEDGER_FIELD, type ResetNews, RUN_VERSION } from '../task/protocol.js';
import { apply } from '../task/reducer.js';
import type { Executing, TaskMemory, WorkerFacts } from '../task/state.js';
import type { JsonObject } from '../util/json.js';
import { inParts } from '../util/lists.js';
import { Arrivals } from './arrivals.js';
import { CarriedResults } from './carried-results.js';
import { Fallbacks } from './fallbacks.js';
import { Goal } from './goal.js';
import { Ledger } from './ledger.js';
import { ModelAccounts } from './model-accounts.js';
import { References } from './references.js';
import { Requests } from './requests.js';
import { Resets } from './resets.js';
import { finishedLast } from './send-last.js';

/** So many fit one write of the ledger. */
const CORRECTIONS_IN_AN_EVENT: number = 20;

/** Ends the task from wherever it is. */
export class Stop extends Error {
  constructor(readonly ending: TaskEnding) {
    super(ending.detail);
  }
}

/** Ends this run, so that the task goes on in a new one with an empty history. */
export class Handover extends Error {}

/** One more turn of the widest round can add 26 MB and 15,000 events, and Temporal ends a run at 50 MB or 51,200. */
function historyIsFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > 10_000 || historySize > 10_000_000;
}

/** One run of a task: its memory, and what every part of the loop does with it: record, send, wait and ask. */
export class Run {
  readonly references: References = new References();
  readonly models: ModelAccounts = new ModelAccounts((event) => this.record(event));
  readonly fallbacks: Fallbacks = new Fallbacks();
  readonly requests: Requests;
  readonly carried: CarriedResults;
  readonly arrivals: Arrivals = new Arrivals(this);
  readonly resets: Resets;
  readonly origin: JsonObject | undefined;
  /** How often a worker with another store has turned a call back. */
  wrongStores: number = 0;
  private readonly ledger: Ledger;
  private state: TaskMemory;
  private executing: Executing | undefined;
  private activities: number = 0;
  /** Set when one step of a round ends the task or the run, so that the others stop too. */
  private stopping: Stop | undefined;
  private handingOver: boolean = false;
  private failure: TaskEnding | undefined;
  private closing: boolean = false;

  constructor(
    { memory, origin, indexedAs, carried }: Launch,
    hasMemo: boolean,
    takeUpReset: (run: Run, news: ResetNews) => Promise<void>,
  ) {
    this.state = memory;
    this.origin = origin;
    this.failure = carried?.ending;
    this.carried = new CarriedResults(carried?.results);
    this.ledger = new Ledger(this, indexedAs, hasMemo);
    this.requests = new Requests(this);
    this.resets = new Resets(this, (news) => takeUpReset(this, news));
  }

  get memory(): TaskMemory {
    return this.state;
  }

  get goal(): Goal {
    return new Goal(this);
  }

  /** Unknown until a worker has said, in this run. */
  get executor(): Executing | undefined {
    return this.executing;
  }

  /** The task's end is settled: nothing can change it any more. */
  get isClosing(): boolean {
    return this.closing;
  }

  get indexedAs(): string | undefined {
    return this.ledger.indexedAs;
  }

  /** Why the task has failed, while it is only winding down. A steer would come too late. */
  get failing(): TaskEnding | undefined {
    return this.stopping?.ending ?? this.failure;
  }

  record(body: EventBody): void {
    const event = { seq: this.state.seq + 1, at: new Date().toISOString(), ...body };
    this.state = apply(this.state, event);
    this.ledger.add(event);
  }

  /**
   * Has a worker do something. The input goes with whose task it is and the ledger's news, and large texts travel by reference both ways. A
   * `tentative` one may be cancelled at once.
   */
  async send<Input, Output>(
    activity: (input: Input) => Promise<Output>,
    input: Input,
    tentative: boolean = false,
  ): Promise<Output> {
    const { tenant, effects, parent } = this.state;
    const owner = { tenant, family: effects.seed, line: parent?.line, runVersion: RUN_VERSION };
    this.activities++;
    try {
      // The worker takes the input out again. One that does not look at the run's version finds none, and does nothing.
      const sent = finishedLast({ input, owner }, (payload) => {
        const isSure = !tentative && !CancellationScope.current().consideredCancelled;
        const packed = this.references.pack(payload.input, tentative);
        return { ...payload, input: packed, [LEDGER_FIELD]: isSure ? this.ledger.take() : undefined };
      });
      return this.references.unpack(await Reflect.apply(activity, undefined, [sent]));
    } finally {
      this.activities--;
    }
  }

  correct(corrections: Correction[] = []): void {
    for (const calls of inParts(corrections, CORRECTIONS_IN_AN_EVENT)) this.record({ kind: 'corrected', calls });
  }

  warn(message: string): void {
    if (!this.state.warnings.includes(message)) this.record({ kind: 'warning', message });
  }

  /** Records a worker's executor, store and workspace, where they are news. The first store is the task's for good. */
  recordWorker({ executor = this.executing, ...facts }: Partial<WorkerFacts>): void {
    this.executing = executor;
    const known = this.state.worker;
    const [store, workspace] = [known?.store ?? facts.store, facts.workspace ?? known?.workspace];
    if (executor && (executor !== known?.executor || store !== known.store || workspace !== known.workspace))
      this.record({ kind: 'worker', executor, store, workspace });
  }

  /** Comes before every call: takes up a reset, waits out a pause, and ends the task at a limit. */
  async gate(planning: boolean = false): Promise<void> {
    await this.resets.notice();
    await this.waitFor(() => !this.state.paused);
    if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('Cancelled');
    this.stopAtLimit(planning);
  }

  /** Records calls of unknown outcome that have no event of their own. */
  recordUnsettled(unsettled: NamedCall[]): void {
    for (const calls of inParts(unsettled, 20)) this.record({ kind: 'unsettled', calls });
  }

  stopAtLimit(planning: boolean = false): void {
    if (this.stopping) throw this.stopping;
    const ending = limitReached(this.state, Date.now(), planning);
    if (ending) throw new Stop(ending);
  }

  /** Comes where nothing would be lost with the run. Runs normally hand over between rounds, or while they are idle. */
  handOverIfFull(): void {
    if (this.mustHandOver()) throw new Handover();
  }

  /** Waits until `ready` or the time `until`, at no cost. The task's deadline ends the wait, and the task. */
  waitFor(ready: () => boolean, until: number = Number.POSITIVE_INFINITY): Promise<void> {
    return this.wait(ready, until, () => this.mustHandOver());
  }

  /** The same, for a wait that is in TaskMemory and may be long. A run that has nothing else to do hands over early. */
  idleUntil(ready: () => boolean, until: number = Number.POSITIVE_INFINITY): Promise<void> {
    return this.wait(
      ready,
      until,
      () => this.mustHandOver() || (workflowInfo().continueAsNewSuggested && this.activities === 0),
    );
  }

  /** Waits for all of the work, so that none is left running. The first to end the task or the run makes the others stop. */
  async together<T>(work: Promise<T>[]): Promise<T[]> {
    const errors: unknown[] = [];
    const watch = (error: unknown): never[] => {
      if (error instanceof Stop) {
        this.stopping ??= error;
        this.requests.withdrawAll();
      }
      this.handingOver ||= error instanceof Handover;
      errors.push(error);
      return [];
    };
    const results = await Promise.all(work.map((item) => item.then((value) => [value], watch)));
    if (errors.length > 0) throw errors.find((error) => !(error instanceof Handover)) ?? errors[0];
    return results.flat();
  }

  /** Whether this is what another step of the round ended the task with. */
  isStoppedBy(error: unknown): boolean {
    return error === this.stopping;
  }

  /** The round that ended the task is over, so the answer may still be written. */
  beginAnswer(ending: TaskEnding): void {
    this.stopping = undefined;
    this.handingOver = false;
    this.failure = ending.reason === 'done' ? undefined : ending;
  }

  beginClosing(): void {
    this.closing = true;
  }

  /** The last thing that a run does. `last` is the task's end, unless it goes on in a new run. */
  close(last?: EventBody): void {
    this.models.writeOff(this.state.usage);
    if (last) this.record(last);
    this.ledger.flush();
  }

  /** Why the task fails is not in TaskMemory until it has, so a failing one stays in its run. */
  private mustHandOver(): boolean {
    return !this.failure && (this.handingOver || historyIsFull());
  }

  private async wait(ready: () => boolean, until: number, handsOver: () => boolean): Promise<void> {
    while (!ready() && Date.now() < until) {
      const deadline = deadlineAt(this.state);
      if (this.stopping || Date.now() >= deadline) this.stopAtLimit();
      if (handsOver()) throw new Handover();
      const woken = (): boolean =>
        ready() || this.stopping !== undefined || deadlineAt(this.state) !== deadline || handsOver();
      const ms = Math.min(until, deadline) - Date.now();
      await (Number.isFinite(ms) ? condition(woken, Math.ceil(ms)) : condition(woken));
    }
  }
}
