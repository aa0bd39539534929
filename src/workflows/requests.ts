import { CancellationScope, condition, isCancellation, uuid4 } from '@temporalio/workflow';
import type { EditInput } from '../activities/inspect.js';
import type { Arguments, Correction, RequestTerms } from '../task/calls.js';
import { decided, readSignal, whyNotOpen } from '../task/decisions.js';
import type { Decision, EventBody } from '../task/events.js';
import type { TaskEnding } from '../task/limits.js';
import { pendingCall } from '../task/pending-calls.js';
import type { StoredSignal } from '../task/protocol.js';
import { LATE_RESULT, SUBTASK_NEWS } from '../task/signals.js';
import type { RequestBody, TaskMemory, TaskRequest } from '../task/state.js';
import { isObject, type JsonObject } from '../util/json.js';
import { line } from '../util/text.js';
import { hostCalls, whyFailed } from './proxies.js';

/** What requests need of their run. */
interface Host {
  readonly memory: TaskMemory;
  readonly isClosing: boolean;
  readonly failing: TaskEnding | undefined;
  readonly arrivals: { untilDelivered(): Promise<void> };
  record(event: EventBody): void;
  correct(corrections: Correction[]): void;
  send<Input, Output>(activity: (input: Input) => Promise<Output>, input: Input): Promise<Output>;
  idleUntil(ready: () => boolean, until?: number): Promise<void>;
}

type AboutACall = TaskRequest & { kind: 'tool' | 'repeat' };

/** Asks people, and takes their signals. A request and its decision are in TaskMemory, so either may outlive the run. */
export class Requests {
  /** By request, the signals that came while an edit of it is being vetted. The first decision wins. */
  private readonly behindAnEdit: Map<string, StoredSignal[]> = new Map();
  /** Rows of the effect log that have reported back, until a request about one has been withdrawn for it. */
  private readonly lateResults: Set<string> = new Set();
  /** By the seed of the call that started them, the sub-tasks that have news. */
  private readonly subtaskNews: Map<string, Set<string>> = new Map();

  constructor(private readonly run: Host) {}

  /** When a request that opens now times out. A sub-task's are timed by the top task, which gets the decisions. */
  get expiry(): string | undefined {
    const {
      config: { approvalTimeout },
      parent,
    } = this.run.memory;
    return approvalTimeout === undefined || parent
      ? undefined
      : new Date(Math.ceil(Date.now() + approvalTimeout * 1000)).toISOString();
  }

  hasSubtaskNews(call: string): boolean {
    return this.subtaskNews.has(call);
  }

  takeSubtaskNews(call: string): string[] {
    const tasks = [...(this.subtaskNews.get(call) ?? [])];
    this.subtaskNews.delete(call);
    return tasks;
  }

  /**
   * Asks a person. The id is minted only now that the thing asked about is known, and differs after a reset, so no
   * approval of one thing can ever be taken for an approval of another.
   */
  open(body: RequestBody, terms?: RequestTerms): string {
    const id = `r${Number.parseInt(uuid4().slice(-12), 16).toString(36).slice(-6)}`;
    this.run.record({ kind: 'hitl', phase: 'opened', request: { id, ...body, expiresAt: this.expiry }, terms });
    this.withdrawSettled();
    return id;
  }

  /** Waits until a request is decided, withdrawn or out of time. */
  async closed(id: string): Promise<void> {
    const expiresAt = this.find(id)?.expiresAt;
    await this.run.idleUntil(() => !this.find(id), expiresAt ? Date.parse(expiresAt) : undefined);
    await this.run.arrivals.untilDelivered();
    // An edit that was sent in time counts, however long its vetting takes.
    if (this.behindAnEdit.has(id)) await condition(() => !this.behindAnEdit.has(id));
    if (this.find(id)) this.run.record(decided(id, { verdict: 'timeout' }));
  }

  withdrawAll(): void {
    for (const { id } of this.run.memory.requests) this.run.record(decided(id, { verdict: 'withdrawn' }));
  }

  /** An edit is in no TaskMemory until it is vetted, so a run that hands over waits for that. */
  async untilVetted(): Promise<void> {
    await this.run.arrivals.untilDelivered();
    await CancellationScope.nonCancellable(() => condition(() => this.behindAnEdit.size === 0));
  }

  /** Never throws, whatever the payload: a signal handler that did would stop the workflow for good. */
  receive(signal: StoredSignal): void {
    const { name, payload } = signal;
    const { id, decisionId } = isObject(payload) ? payload : { id: payload, decisionId: undefined };
    const failure = name === 'steer' ? this.run.failing : undefined;
    const queue =
      typeof id === 'string' && name !== 'steer' && name !== 'event' ? this.behindAnEdit.get(id) : undefined;
    if (name === LATE_RESULT.name) this.receiveLateResult(payload);
    else if (name === SUBTASK_NEWS.name) this.receiveSubtaskNews(payload);
    else if (this.run.isClosing || failure) this.refuseAsLate(name, decisionId, failure);
    else if (queue) queue.push(signal);
    else this.apply(signal);
  }

  private receiveSubtaskNews(payload: unknown): void {
    const { call, task } = isObject(payload) ? payload : { call: undefined, task: undefined };
    if (typeof call === 'string' && typeof task === 'string')
      this.subtaskNews.set(call, (this.subtaskNews.get(call) ?? new Set<string>()).add(task));
  }

  private refuseAsLate(signal: string, decisionId: unknown, failure: TaskEnding | undefined): void {
    this.run.record({
      kind: 'hitl',
      phase: 'refused',
      signal: signal.slice(0, 80),
      isEnding: true,
      why: failure
        ? `The task is ending (${failure.reason}). Once it has, resume it and steer again, or rewind it with guidance.`
        : 'The task is ending.',
      decisionId: typeof decisionId === 'string' ? decisionId.slice(0, 200) : undefined,
    });
  }

  private apply(signal: StoredSignal): void {
    const { run } = this;
    for (const event of readSignal(run.memory, signal)) {
      const decision = event.kind === 'hitl' && event.phase === 'decided' ? event : undefined;
      // "Always" approves the tool's other open requests, but not one that a person has just edited.
      if (decision && this.behindAnEdit.has(decision.id)) continue;
      const request = decision?.args && this.find(decision.id);
      if (decision?.args && request && this.isAboutATool(request))
        void this.vet(request, { ...decision, args: decision.args });
      else run.record(event);
    }
  }

  private find(id: string): TaskRequest | undefined {
    return this.run.memory.requests.find((request) => request.id === id);
  }

  private isAboutATool(request: TaskRequest): request is AboutACall {
    return 'call' in request && pendingCall(this.run.memory, request.step, request.call)?.kind !== 'executor';
  }

  /** The outcome of an unsettled call is known, so the record is corrected, and a `repeat` request about it withdrawn. */
  private receiveLateResult(payload: unknown): void {
    const { id, family, name, made, result, ruledBy }: JsonObject = isObject(payload) ? payload : { id: payload };
    if (typeof id !== 'string' || id.length > 200) return;
    const { effects, unsettled } = this.run.memory;
    const call = unsettled.find((one) => one.name === name && (family ?? effects.seed) === effects.seed);
    const short = (text: unknown): string | undefined => (typeof text === 'string' ? line(text, 300) : undefined);
    if (call && typeof made === 'boolean' && !this.run.isClosing)
      this.run.correct([{ name: call.name, made, result: short(result), ruledBy: short(ruledBy) }]);
    this.lateResults.add(id);
    this.withdrawSettled();
  }

  private withdrawSettled(): void {
    for (const request of this.lateResults.size > 0 ? this.run.memory.requests : []) {
      if (
        request.kind === 'repeat' &&
        request.earlier.result === undefined &&
        this.lateResults.delete(request.earlier.id)
      )
        this.run.record(
          decided(request.id, { verdict: 'withdrawn', text: "The earlier call's outcome is known now." }),
        );
    }
  }

  /** Has a worker check edited arguments while their request is still open. */
  private async vet({ id, tool, ...request }: AboutACall, edit: Decision & Arguments): Promise<void> {
    const { run } = this;
    const { args, argsArtifact, by, decisionId } = edit;
    const { metadata, guidance } = run.memory;
    const later: StoredSignal[] = [];
    this.behindAnEdit.set(id, later);
    const before = { args: request.args, argsArtifact: request.argsArtifact };
    const input: EditInput = { tool, args, argsArtifact, metadata, before };
    const { problem } = await run
      .send(hostCalls(run, `Check an edit of ${tool}`, 3).vetEdit, input)
      .catch((error: unknown) => ({ problem: isCancellation(error) ? 'the task was cancelled' : whyFailed(error) }));
    this.behindAnEdit.delete(id);

    const stale = guidance === run.memory.guidance ? undefined : 'the goal was changed just after it';
    const reason = (problem ?? stale)?.replace(/\.$/, '');
    const stillOpen = this.find(id) !== undefined;
    const why = stillOpen
      ? reason && `The edit is refused: ${reason}. The request is still open.`
      : whyNotOpen(run.memory, id);
    run.record(
      why ? { kind: 'hitl', phase: 'refused', signal: 'edit', id, why, stillOpen, by, decisionId } : decided(id, edit),
    );
    for (const signal of later) this.receive(signal);
  }
}
