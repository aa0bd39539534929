import { renderCard } from '../context/card-sections.js';
import { asText } from '../context/earlier-turns/render.js';
import { loadEarlier } from '../context/earlier-turns/room.js';
import { resolveCard } from '../context/whole-texts.js';
import { hash } from '../store/artifacts.js';
import type { Arguments, Effect } from '../task/calls.js';
import { EXECUTOR } from '../task/calls.js';
import type { Card } from '../task/card.js';
import type { Then } from '../task/state.js';
import { goalAsAction } from '../task/steps.js';
import { type Guards, guards } from '../tools/guards.js';
import { type AnyTool, type TaskContext, ToolInterrupted } from '../tools/tool.js';
import { findTool, type Tools } from '../tools/toolbox.js';
import { messageOf } from '../util/errors.js';
import { isObject, type JsonObject } from '../util/json.js';
import { line } from '../util/text.js';
import type { CallRunner, Prepared, Refused } from './call-runner.js';
import { type Changing, checkpointed } from './checkpointed.js';
import type { Dependencies } from './dependencies.js';
import { contextOf } from './execution.js';
import { type Inspection, inspect, schemaToShow } from './inspect.js';
import { askTool } from './reconcile.js';
import { resultOf } from './results.js';
import { type FileScope, findFile, withData } from './task-files.js';

const MAX_KEY_CHARS: number = 500;
/** The most that large findings add to what a host's executor is given. */
const EXECUTOR_TOKENS: number = 100_000;

type Common = Pick<CallRunner, 'claimContext' | 'trace' | 'seed' | 'by' | 'edited'> & { metadata: JsonObject };

export interface ToolInput extends Arguments, Common, FileScope {
  step: number;
  tool: string;
  /** The effect that the workflow took the call to have. */
  effect: Effect;
  allowed: string[];
  /** A person approved the call, having seen a preview of this basis. If they `edited` it, the preview was of the old arguments. */
  approved?: { basis?: string; edited?: boolean };
  /** It lies between two checkpoints already, with other calls. */
  isWatched?: boolean;
}

export interface ExecutorStepInput extends Common {
  step: { id: number; action: string; source?: string; then: Then };
  card: Card;
  attempt: number;
  advice?: string;
  /** The workflow expects the executor's effect to be `once`. */
  once: boolean;
}

async function businessKeyOf(tool: AnyTool, args: unknown, context: TaskContext): Promise<string | undefined> {
  const key: unknown = await tool.businessKey?.(args, context);
  if (key === undefined || key === null) return undefined;
  if (typeof key === 'string' && key !== '' && key.length <= MAX_KEY_CHARS) return key;
  throw new Error(`it must be a text of 1 to ${MAX_KEY_CHARS} characters, or undefined`);
}

function guardsOf(deps: Dependencies, { host }: Tools, scope: FileScope): Guards {
  const { workspaces, toolbox } = deps;
  // A search must not show what a rule keeps from being read, by that tool or any other.
  const readers = host.filter(({ tool }) => tool.touches === 'read path');
  return {
    confine: workspaces[0]?.sandbox?.confine,
    unreadable: readers.flatMap((reader) => toolbox.rules.patterns('deny', reader)),
    findFile: (wanted) => findFile(deps, scope, wanted),
  };
}

/** A call that `inspect` has passed, ready to be claimed and run. */
export async function toPrepared(
  deps: Dependencies,
  tools: Tools,
  input: ToolInput,
  raw: JsonObject,
  { offered, args, subject, waived }: Exclude<Inspection, { problem: string }>,
): Promise<Prepared | Refused> {
  const { step, effect, claimContext, metadata, approved } = input;
  const context = contextOf(metadata);
  const { tool } = offered;
  let businessKey: string | undefined;
  try {
    businessKey = effect === 'read' ? undefined : await businessKeyOf(tool, args, context);
  } catch (error) {
    return {
      kind: 'refused',
      problem: `The call was not made, because the tool's businessKey failed: ${line(deps.redact(messageOf(error)), 400)}`,
    };
  }
  return {
    kind: 'prepared',
    parsed: args,
    shownArgs: input.args,
    businessKey,
    timeoutMs: tool.timeoutMs,
    subject: subject && (tool.anySuccessResolves ? '' : line(subject.text, 300)),
    schema: schemaToShow(offered),
    subjectHash: subject?.text ? hash(subject.text) : undefined,
    isRepeatable: tool.repeatable,
    reconciler: tool.reconcile && { metadata, ask: (row, signal) => askTool(offered, row, { args, raw }, signal) },
    hasTool: (other) => findTool(tools, other) !== undefined,
    preview: async () => (await tool.preview?.(args, context))?.text,
    run(signal, { id, key: idempotencyKey }) {
      const call = (): unknown => tool.run(args, { signal, idempotencyKey, ...context });
      const work = (): ReturnType<Prepared['run']> =>
        resultOf(() => guards.run(guardsOf(deps, tools, input), call), signal);
      if (effect === 'read') return deps.quickTools.timed(input.tool, work);
      if (input.isWatched) return work();
      const reach: Changing['reach'] = (workspace) => workspace.reachOf(tool, subject);
      return checkpointed(
        deps,
        { seed: claimContext.seed, call: id, step, reach, mustBeUndoable: waived && !approved },
        signal,
        work,
      );
    },
  };
}

/** `known` are its arguments whole, where the caller has them. */
export function toolRunner(deps: Dependencies, input: ToolInput, known?: JsonObject): CallRunner {
  const { step, tool: name, argsArtifact, effect, seed, claimContext, trace, metadata, approved, by, edited } = input;
  const whole = async (): Promise<JsonObject> => known ?? deps.texts.argumentsOf(input);
  const prepare: CallRunner['prepare'] = async (begun) => {
    const [raw, tools] = await Promise.all([whole(), deps.toolbox.list()]);
    const found = await inspect(
      deps,
      tools,
      name,
      raw,
      { ...contextOf(metadata), allowed: begun ? [name] : input.allowed },
      'trusted',
    );
    if ('problem' in found) return { kind: 'refused', problem: found.problem };

    const { offered, approval } = found;
    const wasShown = approved?.edited ? approval?.basis !== undefined : approved?.basis !== undefined;
    const isOutdated = wasShown && approved?.basis !== approval?.basis;
    if (!begun && (offered.effect !== effect || (approval && (!approved || isOutdated)))) {
      const cause = approved?.edited
        ? 'As it was edited, and as things stand now,'
        : 'Things have changed since it was approved, so';
      const why = `${cause} it would do something other than what was shown.`;
      return {
        kind: 'reconsider',
        effect: offered.effect,
        approval: approval && { ...approval, why: isOutdated ? why : approval.why },
      };
    }
    return toPrepared(deps, tools, input, raw, found);
  };
  return { step, name, argsArtifact, effect, seed, by, edited, claimContext, trace, args: whole, prepare };
}

/** Has the host's executor carry out a step. */
export function executorRunner(deps: Dependencies, input: ExecutorStepInput): CallRunner {
  const { executor } = deps;
  const { step, attempt, advice, metadata, claimContext, trace, once, seed } = input;
  const args = { action: step.action };
  const prepare: CallRunner['prepare'] = async (begun) => {
    const problem = 'This worker has no executor. Every worker of a queue needs the same one.';
    if (!executor && begun) return { kind: 'refused', problem };
    if (!executor) throw new Error(problem);
    const card = await resolveCard(deps, input.card, EXECUTOR_TOKENS);
    const earlier = card.earlier ? [asText(await loadEarlier(deps, card.earlier, EXECUTOR_TOKENS / 2))] : [];
    const files = await withData(deps, card.attached);
    const work = async (signal: AbortSignal, idempotencyKey: string): ReturnType<Prepared['run']> => {
      const result: unknown = await executor({
        action: step.action === goalAsAction(input.card.goal) ? card.goal.text : step.action,
        source: step.source,
        step: step.id,
        isAnswer: step.then === 'answer' || undefined,
        goal: [card.goal.text, ...card.guidance].join('\n\n'),
        card: [...earlier, ...card.background.map(({ text }) => text), renderCard(card)].join('\n\n'),
        findings: card.findings.map((finding) => finding.text),
        ...(files.length > 0 && { files }),
        ...contextOf(metadata),
        attempt,
        advice,
        signal,
        idempotencyKey,
      });
      const { answer, ok } = isObject(result) ? result : { answer: undefined, ok: undefined };
      if (typeof answer === 'string' && answer.trim()) return { ok: ok !== false, text: answer };
      return { ok: false, text: 'The executor gave no answer: it must return { answer: "…" }.' };
    };
    // A throw fails the step. A `once` executor's next try is then a repeat, whatever it threw.
    const failing = (signal: AbortSignal, key: string): ReturnType<Prepared['run']> =>
      work(signal, key).catch((error: unknown) => {
        if (signal.aborted || error instanceof ToolInterrupted) throw error;
        return { ok: false, text: `Error: ${messageOf(error)}` };
      });
    const run: Prepared['run'] = (signal, { id: call, key }) =>
      executor.effect === 'read'
        ? failing(signal, key)
        : checkpointed(deps, { seed: claimContext.seed, call, step: step.id }, signal, () => failing(signal, key));
    return { kind: 'prepared', shownArgs: args, timeoutMs: executor.timeoutMs, hasTool: () => true, run };
  };
  // Only a `once` executor needs the log. Any other is run again: the same action at the same step has the same key.
  const effect = once || executor?.effect === 'once' ? 'once' : 'read';
  return { step: step.id, name: EXECUTOR, effect, seed, claimContext, trace, args: async () => args, prepare };
}
