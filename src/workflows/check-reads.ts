import type { LookingInput } from '../activities/looking.js';
import type { ToolTurn, WantedCall } from '../activities/tool-calls.js';
import { type CallResult, summarizeCall } from '../task/calls.js';
import { cardOf } from '../task/card.js';
import type { LookingCall } from '../task/events.js';
import { NOT_A_LOOK } from '../task/protocol.js';
import { inside } from '../task/trace.js';
import { clip, line } from '../util/text.js';
import { hostCalls, whyFailed } from './proxies.js';
import type { Run } from './run.js';
import { type CallEnding, endingOf, filesFor } from './send-call.js';

/** The turns of reads that each may take. The answer may have to page through a long text. */
const MAX_TURNS: Record<LookingCall, number> = { check: 4, final: 8 };

/**
 * The reads of one check, or of one answer. They belong to no step, change nothing and ask nobody, so they are no part of
 * TaskMemory: a new run reads again.
 */
export class CheckReads {
  private turns: string[] = [];
  private results: CallResult[] = [];

  constructor(
    private readonly run: Run,
    private readonly call: LookingCall,
  ) {}

  /** What the call is shown, with the results of the steps after `resultsAfter`. */
  input(resultsAfter: number): LookingInput {
    const { memory } = this.run;
    const { turns, results } = this;
    const { done: _d, hasChanged: _c, ...work } = memory.record;
    const { seed, position, reserved, sources } = memory.effects;
    return {
      card: cardOf(memory),
      work: { ...work, effects: { seed, position, reserved, sources }, resultsAfter },
      looks: { turns, results, left: MAX_TURNS[this.call] - turns.length },
    };
  }

  async make({ turn, calls }: ToolTurn): Promise<void> {
    const { run, call } = this;
    [this.turns, this.results] = [[...this.turns, turn], []];
    const read = async (wanted: WantedCall): Promise<void> => {
      const { id, tool, args } = wanted;
      const { outcome, result, artifact, files } = await this.read(wanted);
      run.record({ kind: 'look', call, tool, summary: summarizeCall(tool, args), outcome, result: line(result, 150) });
      this.results.push({ call: id, text: result, artifact, files });
    };
    await run.together(calls.map(read));
  }

  private async read({ id, tool, args, argsArtifact, problem }: WantedCall): Promise<CallEnding> {
    const { run } = this;
    if (problem) return { outcome: 'error', result: problem };
    await run.gate();
    const { metadata, lastStep: step, effects } = run.memory;
    try {
      const response = await run.send(hostCalls(run, summarizeCall(tool, args)).callTool, {
        step,
        tool,
        args,
        argsArtifact,
        metadata,
        effect: 'read',
        seed: `${this.call} ${id}`,
        allowed: [],
        ...filesFor(run, args),
        claimContext: { ...effects, settled: [] },
        trace: inside(run.memory),
      });
      return response.kind === 'ran' ? endingOf(run, response) : { outcome: 'error', result: NOT_A_LOOK };
    } catch (error) {
      return { outcome: 'error', result: `The call gave no result: ${clip(whyFailed(error), 1000)}` };
    }
  }
}
