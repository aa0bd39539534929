import type { Outcome } from '../activities/execute.js';
import { EXECUTOR } from '../task/calls.js';
import { cardOf, ruledCalls } from '../task/card.js';
import { progressOf, stepOf } from '../task/steps.js';
import { line, plural } from '../util/text.js';
import { callModel } from './call-model.js';
import { beginTurn, driveCall, type MadeCall, makeCalls } from './calls.js';
import type { Run } from './run.js';
import type { CallEnding } from './send-call.js';

/** How an attempt at a step ended. */
export type AttemptEnding = CallEnding & Pick<Outcome, 'transcript' | 'parallel'>;

/** Turns in a row that only repeat earlier calls with the same results: when the model is told, and when the step fails. */
const STALE_TURNS = { warn: 2, fail: 4 } as const;
/** The most turns of all the steps of a round together, whose ids must fit a payload. */
const ROUND_TURNS: number = 20_000;

/** Asks the model for its next turn: the attempt's end, or calls. Those that it does not give as made are then pending. */
async function takeTurn(run: Run, id: number, width: number, repeating: boolean): Promise<AttemptEnding | MadeCall[]> {
  const { action, source, then } = stepOf(run.memory, id);
  let seen = run.memory.guidance.length;
  const turn = await callModel(run, 'execute', { summary: `Step ${id}: ${action}`, step: id }, () => {
    const { guidance, attached, produced, allowed, metadata, conversation, config, follows } = run.memory;
    const { turns, results, retryOf, changes } = progressOf(run.memory, id);
    const isFirst = turns.length === 0;
    seen = guidance.length;
    return {
      step: { id, action, source, then },
      parallel: width > 1,
      fixed: config.mode === 'fixed',
      interactive: config.interactive || undefined,
      schema: then === 'answer' ? config.outputSchema : undefined,
      conversation: isFirst ? conversation : undefined,
      card: isFirst ? cardOf(run.memory) : undefined,
      changes: retryOf ? changes : [],
      turns,
      results,
      retryOf,
      repeating,
      guidance,
      attached,
      hasProduced: produced && true,
      earlierTurns: follows?.turns,
      ruled: ruledCalls(run.memory),
      allowed,
      metadata,
    };
  });
  if (!('outcome' in turn)) return beginTurn(run, id, turn, seen);
  const { ok, text, ...notes } = turn.outcome;
  return { outcome: ok ? 'ok' : 'error', result: text, ...notes };
}

/** One attempt by the default executor: the model, calling tools until it has an answer. `made` collects the calls' fingerprints. */
export async function attemptByModel(run: Run, id: number, made: Set<string>, width: number): Promise<AttemptEnding> {
  const fail = (result: string): AttemptEnding => ({ outcome: 'error', result });
  const maxTurns = Math.min(run.memory.config.maxTurns, Math.floor(ROUND_TURNS / width));
  const seen = new Set<string>();

  let early: MadeCall[] = [];
  for (let stale = 0; ; ) {
    const calls = [...early, ...(await makeCalls(run, id))];
    const prints = calls.map(({ print }) => print);
    stale = prints.length > 0 && prints.every((print) => seen.has(print)) ? stale + 1 : 0;
    for (const print of prints) {
      seen.add(print);
      made.add(print);
    }
    if (stale >= STALE_TURNS.fail)
      return fail(`The model kept making the same call (${line(calls[0]?.tool ?? '', 80)}) with the same result.`);
    if (progressOf(run.memory, id).turns.length >= maxTurns)
      return fail(`The step had no answer after ${plural(maxTurns, 'turn')} (--max-turns).`);

    run.handOverIfFull();
    const turn = await takeTurn(run, id, width, stale >= STALE_TURNS.warn);
    if (!Array.isArray(turn)) return turn;
    early = turn;
  }
}

/** One attempt by the host's executor. One that declares itself `once` goes through the effect log, like a tool. */
export async function attemptByHost(run: Run, id: number): Promise<AttemptEnding> {
  const { ending } = await driveCall(run, id, EXECUTOR);
  // A failed attempt keeps its place in the log open, so that its retry counts as a repeat.
  if (ending.logged && ending.outcome === 'ok') run.record({ kind: 'effect', step: id });
  return ending;
}
