import type { Bill } from '../activities/call-model.js';
import type { EventBody, ModelCall } from '../task/events.js';
import { type CallSize, reservedFor } from '../task/limits.js';
import type { TaskMemory } from '../task/state.js';
import { hasSubtasksUnderWay } from '../task/subtask-events.js';
import { lostCall, totalTokens, type Usage } from '../task/usage.js';

interface KnownModel {
  largest?: CallSize;
  name?: string;
  /** US dollars for one token of a prompt. */
  inputPrice?: number;
  /** The prompt size that its endpoint has shown it can take. */
  promptCap?: number;
}

/** What a run has learnt of the models behind each kind of call, and which calls have not yet been counted. */
export class ModelAccounts {
  private readonly known: Record<string, KnownModel> = {};
  private readonly inFlight: Set<{ call: ModelCall; key: string; tokens(): number; isDropped?: boolean }> = new Set();

  constructor(private readonly record: (event: EventBody) => void) {}

  promptCap(call: ModelCall, rank: number): number | undefined {
    return this.known[`${call} ${rank}`]?.promptCap;
  }

  capPrompts(calls: readonly ModelCall[], rank: number, promptCap: number): void {
    for (const key of calls.map((call) => `${call} ${rank}`)) this.known[key] = { ...this.known[key], promptCap };
  }

  get isIdle(): boolean {
    return [...this.inFlight].every(({ isDropped }) => isDropped);
  }

  /** Whether another call may go now. It waits for those in flight, and for sub-tasks, if they could use up a limit. */
  hasRoom(memory: TaskMemory): boolean {
    const {
      config: { maxTokens, maxCost },
      usage,
      spent = 0,
    } = memory;
    if ((maxTokens ?? maxCost) !== undefined && hasSubtasksUnderWay(memory)) return false;
    if (this.isIdle) return true;
    const reserved = (of: keyof CallSize): number =>
      [...this.inFlight].reduce((sum, { key }) => sum + reservedFor(this.known[key]?.largest)[of], 0);
    return (
      (maxTokens === undefined || totalTokens(usage) + reserved('tokens') < maxTokens) &&
      (maxCost === undefined || spent + reserved('cost') < maxCost)
    );
  }

  /**
   * Notes a call that is being sent, with an estimate of its prompt. The result counts it, once its bill has come. With no
   * bill, it notes that none will.
   */
  open(call: ModelCall, rank: number, step: number | undefined, tokens: () => number): (bill?: Bill) => void {
    const key = `${call} ${rank}`;
    const flight = { call, key, tokens, isDropped: false };
    this.inFlight.add(flight);
    return (bill) => {
      flight.isDropped = true;
      if (!bill) return;
      const { usage, model, inputPrice, resent, ms, remark } = bill;
      if (model !== undefined) this.known[key] = { ...this.known[key], name: model, inputPrice };
      if (!this.inFlight.delete(flight) || usage.modelCalls === 0) return;
      this.record({ kind: 'model', call, step, model, usage, resent, ms, remark });
      const { tokens = 0, cost = 0 } = this.known[key]?.largest ?? {};
      const largest = { tokens: Math.max(tokens, totalTokens(usage)), cost: Math.max(cost, usage.cost ?? 0) };
      // A call that was refused says nothing of what one costs.
      if (totalTokens(usage) > 0) this.known[key] = { ...this.known[key], largest };
    };
  }

  /** Counts the calls that will never report back, since they are paid for all the same. */
  writeOff(sofar: Usage): void {
    for (const { call, key, tokens } of this.inFlight) {
      const { name: model, inputPrice } = this.known[key] ?? {};
      this.record({ kind: 'model', call, model, usage: lostCall(tokens(), sofar, inputPrice) });
    }
    this.inFlight.clear();
  }
}
