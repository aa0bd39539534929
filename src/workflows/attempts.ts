import { workflowInfo } from '@temporalio/workflow';
import { cardOf } from '../task/card.js';
import { progressOf, stepOf } from '../task/steps.js';
import { line, plural } from '../task/text.js';
import { inside } from '../task/trace.js';
import { callModel } from './call-model.js';
import { acting, whyFailed } from './proxies.js';
import { Handover, type Run } from './run.js';
import { askAboutRepeat, runCalls } from './tool-calls.js';

/** How one attempt at a step ended. */
export type AttemptEnding =
  | { kind: 'execute'; ok: boolean; result: string; artifact?: string; changed?: boolean }
  | { kind: 'skipped'; result: string };

/** Turns in a row that only repeat earlier calls with the same results: when the model is told, and when the step fails. */
const STALE_TURNS = { warn: 2, fail: 4 } as const;

function failed(result: string): AttemptEnding {
  return { kind: 'execute', ok: false, result };
}

/** Runs normally hand over between rounds. One round that nears Temporal's own limits hands over between turns. */
function historyIsFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > 25_000 || historySize > 25_000_000;
}

/** The default executor: the model, calling tools until it has an answer. `made` collects fingerprints of the calls. */
export async function attemptByModel(run: Run, id: number, made: Set<string>): Promise<AttemptEnding> {
  const { action, source } = stepOf(run.memory, id);
  const { maxTurns } = run.memory.config;
  const seen = new Set<string>();
  let stale = 0;
  while (progressOf(run.memory, id).turns.length < maxTurns) {
    if (historyIsFull()) throw new Handover();
    let { goalVersion } = run;
    const turn = await callModel(run, 'execute', { summary: `Step ${id}: ${action}`, step: id }, () => {
      const { guidance, importantFiles, allowed, metadata } = run.memory;
      const { turns, results, retryOf, effects } = progressOf(run.memory, id);
      goalVersion = run.goalVersion;
      return {
        step: { id, action, source },
        card: turns.length === 0 ? cardOf(run.memory) : undefined,
        effects: retryOf ? effects : [],
        repeating: stale >= STALE_TURNS.warn,
        ...{ turns, results, retryOf, guidance, importantFiles, allowed, metadata },
      };
    });
    if ('outcome' in turn) {
      const { ok, text, artifact } = turn.outcome;
      return { kind: 'execute', ok, result: text, artifact };
    }
    run.record({ kind: 'turn', step: id, turn: turn.turn });
    const prints = await runCalls(run, id, turn.calls, goalVersion);
    stale = prints.length > 0 && prints.every((print) => seen.has(print)) ? stale + 1 : 0;
    for (const print of prints) {
      seen.add(print);
      made.add(print);
    }
    if (stale >= STALE_TURNS.fail) {
      return failed(
        `The model kept making the same call (${line(turn.calls[0]?.tool ?? '', 80)}) with the same result.`,
      );
    }
  }
  return failed(`The step had no answer after ${plural(maxTurns, 'turn')} (--max-turns).`);
}

/** The host's executor. One that declares itself `once` goes through the effect log, like a tool. */
export function attemptByHost(run: Run, id: number): Promise<AttemptEnding> {
  const attempt = async (): Promise<AttemptEnding> => {
    const { action, source } = stepOf(run.memory, id);
    const { attempt, retryOf } = progressOf(run.memory, id);
    const changed = run.executor !== 'read';
    let step = { id, action, source };
    for (let repeatApproved: number | undefined; ; ) {
      await run.gate();
      const { metadata, effects } = run.memory;
      const input = { step, card: cardOf(run.memory), attempt, advice: retryOf?.advice, metadata };
      const response = await acting(run, `Step ${id}: ${step.action}`)
        .delegate({ ...input, trace: inside(run.memory, id), clearance: { ...effects, repeatApproved } })
        .catch((error: unknown) => whyFailed(error));
      if (typeof response === 'string') return failed(response);
      if (response.kind === 'ran') {
        // A failed attempt keeps its place in the log open, so that its retry counts as a repeat.
        if (response.logged && response.ok) run.record({ kind: 'effect', step: id });
        return { kind: 'execute', ok: response.ok, result: response.text, artifact: response.artifact, changed };
      }
      const ruling = await askAboutRepeat(run, { step: id, tool: 'executor', args: { action: step.action } }, response);
      if ('result' in ruling) {
        const { outcome, result } = ruling;
        return outcome === 'ok' ? { kind: 'execute', ok: true, result, changed } : { kind: 'skipped', result };
      }
      if (typeof ruling.args?.action === 'string') step = { ...step, action: ruling.args.action };
      repeatApproved = response.known;
    }
  };
  return run.executor === 'once' ? run.inOrder(attempt) : attempt();
}
