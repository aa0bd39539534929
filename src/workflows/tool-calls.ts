import { isCancellation, uuid4 } from '@temporalio/workflow';
import type { CallResponse } from '../activities/call-tool.js';
import type { Repeat } from '../activities/effects.js';
import type { WantedCall } from '../activities/execute.js';
import type { Approval } from '../activities/inspect.js';
import type { Decision, EventOf } from '../task/events.js';
import { fingerprint } from '../task/fingerprint.js';
import type { JsonObject } from '../task/json.js';
import type { Arguments, Effect } from '../task/state.js';
import { clip, line } from '../task/text.js';
import { inside } from '../task/trace.js';
import { acting, whyFailed } from './proxies.js';
import { type Run, together } from './run.js';

type Ending = Pick<EventOf<'tool'>, 'outcome' | 'result' | 'artifact' | 'logged' | 'file' | 'subject'>;

export function whyDeclined({ verdict, by, text }: Decision): string {
  if (verdict === 'timeout') return 'Nobody approved this in time, so the request timed out.';
  return `A person${by ? ` (${by})` : ''} declined this${text ? `: ${text}` : '.'}`;
}

function describe(tool: string, args: JsonObject): string {
  return `${tool} ${line(JSON.stringify(args), 200)}`;
}

/** Asks whether to make a call that may already have been made. Gives the go-ahead, or what the model is told instead. */
export async function askAboutRepeat(
  run: Run,
  call: Arguments & { step: number; tool: string; schema?: JsonObject },
  { earlier, satisfied }: Repeat,
): Promise<Decision | Ending> {
  const why =
    earlier.result === undefined
      ? 'an earlier call was interrupted, and may have taken effect'
      : 'it was called before';
  const shown = { ...earlier, result: earlier.result && clip(earlier.result, 1500) };
  const summary = `Call again? ${describe(call.tool, call.args)}: ${why}`;
  const decision = await run.ask({ kind: 'repeat', ...call, earlier: shown, summary });
  if (decision.verdict === 'approve' || decision.verdict === 'edit') return decision;

  const head = `This call was not made, as it may repeat an earlier one. ${whyDeclined(decision)}`;
  const before = `The earlier call, ${describe(call.tool, earlier.args)},`;
  if (earlier.result === undefined) {
    return { outcome: 'unknown', result: `${head}\n${before} was interrupted, and its outcome is unknown.` };
  }
  return { outcome: satisfied ? 'ok' : 'skipped', result: `${head}\n${before} gave:\n${earlier.result}` };
}

/** One tool call, from the model's wish to its result in the ledger. */
class PendingCall {
  private readonly seed: string = uuid4();
  private args: Arguments;
  private edited: boolean | undefined;
  private approved: { basis?: string } | undefined;
  effect: Effect;
  /** Set once the call has its result. */
  fingerprint: string | undefined;

  constructor(
    private readonly run: Run,
    private readonly step: number,
    private readonly wanted: WantedCall,
    /** The version of the goal that the call is meant for. */
    private goalVersion: number,
  ) {
    this.args = { args: wanted.args, argsArtifact: wanted.argsArtifact };
    this.effect = wanted.effect;
  }

  /** Turns the call away, or gets it approved where it must be. */
  async clear(): Promise<void> {
    const { problem, approval } = this.wanted;
    if (problem) this.end({ outcome: 'error', result: problem, subject: '' });
    else if (approval) await this.askApproval(approval);
  }

  async make(): Promise<void> {
    while (this.fingerprint === undefined) {
      const response = await (this.effect === 'read' ? this.send() : this.run.inOrder(() => this.send()));
      if (!response) return;
      this.effect = response.effect;
      if (response.approval) await this.askApproval(response.approval);
    }
  }

  private async askApproval({ basis, ...shown }: Approval): Promise<void> {
    const { run, step } = this;
    const { tool } = this.wanted;
    if (run.memory.allowed.includes(tool)) return;
    const decision = await run.ask({
      kind: 'tool',
      step,
      tool,
      ...this.args,
      ...shown,
      summary: describe(tool, this.args.args),
    });
    if (decision.verdict === 'approve' || decision.verdict === 'edit') this.accept(decision, basis);
    else this.end({ outcome: 'skipped', result: `This call was not made. ${whyDeclined(decision)}` });
  }

  private accept({ args, argsArtifact }: Decision, basis?: string): void {
    this.approved = { basis: args ? undefined : basis };
    this.goalVersion = this.run.goalVersion;
    if (!args) return;
    this.args = { args, argsArtifact };
    this.edited = true;
  }

  /** Makes the call, unless the worker finds that it must be looked at again. */
  private async send(): Promise<(CallResponse & { kind: 'reconsider' }) | undefined> {
    const { run, step } = this;
    const { tool } = this.wanted;
    for (let repeatApproved: number | undefined; ; ) {
      await run.gate();
      // Nobody has wanted this call since the goal changed. The model is told that it was not run.
      if (run.goalVersion !== this.goalVersion) return undefined;
      const response = await this.schedule(repeatApproved);
      if (response?.kind !== 'repeat') return response;
      const ruling = await askAboutRepeat(run, { step, tool, ...this.args, schema: response.schema }, response);
      if ('result' in ruling) return this.end(ruling);
      this.accept(ruling, this.approved?.basis);
      repeatApproved = response.known;
    }
  }

  private async schedule(
    repeatApproved: number | undefined,
  ): Promise<Exclude<CallResponse, { kind: 'ran' }> | undefined> {
    const { run, step, effect, seed, approved } = this;
    const { tool } = this.wanted;
    const { metadata, allowed, effects } = run.memory;
    const summary = describe(tool, this.args.args);
    const lost = effect === 'read' ? 'error' : 'unknown';
    run.record({ kind: 'call', step, tool, summary });
    try {
      const clearance = { ...effects, repeatApproved };
      const response = await acting(run, summary).callTool({
        step,
        tool,
        effect,
        seed,
        metadata,
        allowed,
        approved,
        clearance,
        trace: inside(run.memory, step),
        ...this.args,
      });
      if (response.kind !== 'ran') return response;
      const { ok, text, artifact, logged, file, subject } = response;
      if (logged) run.record({ kind: 'effect', step });
      return this.end({ outcome: ok ? 'ok' : 'error', result: text, artifact, logged, file, subject });
    } catch (error) {
      if (isCancellation(error)) this.end({ outcome: lost, result: 'The task was cancelled during this call.' });
      return this.end({ outcome: lost, result: `The call gave no result: ${clip(whyFailed(error), 1000)}` });
    }
  }

  private end(ending: Ending): undefined {
    const { id, tool } = this.wanted;
    const { step, effect, edited } = this;
    this.run.record({ kind: 'tool', step, call: id, tool, args: this.args.args, effect, edited, ...ending });
    this.fingerprint = fingerprint([tool, this.args, ending.result]);
  }
}

/**
 * Makes a turn's calls. Every approval is asked for at once. Calls run in the model's order, except that reads next
 * to each other run together. Gives a fingerprint of each call that got a result.
 */
export async function runCalls(run: Run, step: number, wanted: WantedCall[], goalVersion: number): Promise<string[]> {
  await run.gate();
  if (run.goalVersion !== goalVersion) return [];
  const calls = wanted.map((call) => new PendingCall(run, step, call, goalVersion));
  const made: Promise<void>[] = [];
  let lastChange: Promise<void>[] = [];
  for (const call of calls) {
    const before = call.effect === 'read' ? lastChange : [...made];
    const done = call.clear().then(async () => {
      await Promise.all(before);
      await call.make();
    });
    made.push(done);
    if (call.effect !== 'read') lastChange = [done];
  }
  await together(run, made);
  return calls.flatMap((call) => call.fingerprint ?? []);
}
