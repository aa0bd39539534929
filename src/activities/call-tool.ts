import { resolveArguments } from '../store/artifacts.js';
import { type Card, renderCard } from '../task/card.js';
import { messageOf } from '../task/errors.js';
import { isObject, type JsonObject } from '../task/json.js';
import type { Arguments, Effect } from '../task/state.js';
import { clip, line } from '../task/text.js';
import type { TraceKeys } from '../task/trace.js';
import { ToolResult } from '../tools/tool.js';
import type { Dependencies } from './dependencies.js';
import { type Call, type Clearance, perform, type Ran, type Repeat, rowId } from './effects.js';
import { execution, unlessAborted, withHeartbeat } from './heartbeat.js';
import { type Approval, inspect, schemaToShow } from './inspect.js';
import { resolveCard } from './offload.js';

export interface CallInput extends Arguments {
  step: number;
  tool: string;
  /** The effect that the workflow took the call to have. */
  effect: Effect;
  seed: string;
  metadata: JsonObject;
  allowed: string[];
  /** A person approved these arguments, having seen a preview of this basis. */
  approved?: { basis?: string };
  clearance: Clearance;
  trace: TraceKeys;
}

export type CallResponse =
  | (Ran & { subject?: string })
  | (Repeat & { schema?: JsonObject })
  /** Not made: things are not as they were when the call was last looked at. */
  | { kind: 'reconsider'; effect: Effect; approval?: Approval };

export interface DelegateInput {
  step: { id: number; action: string; source?: string };
  card: Card;
  attempt: number;
  advice?: string;
  metadata: JsonObject;
  clearance: Clearance;
  trace: TraceKeys;
}

/** The activities that act on the world. */
export interface ActingActivities {
  callTool(input: CallInput): Promise<CallResponse>;
  /** Has the host's executor carry out a step. */
  delegate(input: DelegateInput): Promise<Ran | Repeat>;
  hostCheck(input: { metadata: JsonObject }): Promise<{ ok: boolean; output: string }>;
}

function withBigInts(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}

function readResult(value: unknown): Awaited<ReturnType<Call['run']>> {
  if (value instanceof ToolResult) return { ok: value.notes.ok ?? true, text: value.text, file: value.notes.file };
  if (value === undefined || value === '') return { ok: true, text: '(done, with no output)' };
  try {
    return {
      ok: true,
      text: typeof value === 'string' ? value : (JSON.stringify(value, withBigInts) ?? String(value)),
    };
  } catch (error) {
    // The call itself worked, and calling that a failure would invite a repeat.
    return { ok: true, text: `(done, but its result is not JSON: ${messageOf(error)})` };
  }
}

async function callTool(deps: Dependencies, input: CallInput, signal: AbortSignal): Promise<CallResponse> {
  const { step, tool: name, seed, metadata, approved } = input;
  const { taskId } = execution();
  const raw = await resolveArguments(deps.store.artifacts, input);
  // A retry must not be judged anew: the world may already show the call's own effect.
  const begun = input.effect !== 'read' && (await deps.store.effects.get(taskId, rowId())) !== undefined;
  const task = { taskId, metadata, allowed: begun ? [name] : input.allowed };
  const found = await inspect(deps, await deps.toolbox.list(), name, raw, task, true);
  if ('problem' in found) return { kind: 'ran', ok: false, text: found.problem, logged: false, subject: '' };

  const { offered, args, approval } = found;
  const { effect, tool } = offered;
  const outdated = approved?.basis !== undefined && approved.basis !== approval?.basis;
  if (!begun && (effect !== input.effect || (approval && (!approved || outdated)))) {
    return { kind: 'reconsider', effect, approval };
  }
  const run: Call['run'] = async (signal, idempotencyKey) =>
    readResult(await tool.run(args, { signal, idempotencyKey, taskId, metadata }));
  const call = {
    step,
    tool: name,
    effect: input.effect,
    args: raw,
    shownArgs: input.args,
    seed,
    timeoutMs: tool.timeoutMs,
    trace: input.trace,
    run,
  };
  const subject = tool.subject && line(tool.subject(args), 300);
  const response = await perform(deps, call, input.clearance, signal);
  return response.kind === 'ran' ? { ...response, subject } : { ...response, schema: schemaToShow(offered) };
}

async function delegate(deps: Dependencies, input: DelegateInput, signal: AbortSignal): Promise<Ran | Repeat> {
  const { executor } = deps;
  if (!executor) throw new Error('This worker has no executor. Every worker of a queue needs the same one.');
  const { step, attempt, advice, metadata } = input;
  const card = await resolveCard(deps, input.card);
  const run: Call['run'] = async (signal, idempotencyKey) => {
    const result: unknown = await executor({
      action: step.action,
      source: step.source,
      step: step.id,
      goal: [card.goal.text, ...card.guidance].join('\n\n'),
      card: [...card.background.map(({ text }) => text), renderCard(card)].join('\n\n'),
      findings: card.findings.map((finding) => finding.text),
      taskId: card.taskId,
      ...{ attempt, advice, metadata, signal, idempotencyKey },
    });
    const { answer, ok } = isObject(result) ? result : { answer: undefined, ok: undefined };
    if (typeof answer === 'string' && answer.trim()) return { ok: ok !== false, text: answer };
    return { ok: false, text: 'The executor gave no answer: it must return { answer: "…" }.' };
  };
  const args = { action: step.action };
  // Only a `once` executor needs the log. Any other is run again: the same action at the same step has the same key.
  const seed = `step ${step.id}`;
  const effect = executor.effect === 'once' ? 'once' : 'read';
  const call = { step: step.id, tool: 'executor', effect, args, shownArgs: args, seed, run } as const;
  return perform(deps, { ...call, timeoutMs: executor.timeoutMs, trace: input.trace }, input.clearance, signal);
}

async function hostCheck(
  deps: Dependencies,
  metadata: JsonObject,
  signal: AbortSignal,
): Promise<{ ok: boolean; output: string }> {
  const { check } = deps;
  if (!check) throw new Error('This worker has no check. Every worker of a queue needs the same one.');
  try {
    const result = await unlessAborted(
      Promise.resolve(check({ taskId: execution().taskId, metadata, signal })),
      signal,
      2000,
    );
    const { ok, output = '' } = typeof result === 'boolean' ? { ok: result } : result;
    return { ok: ok === true, output: clip(deps.redact(output), 4000) };
  } catch (error) {
    if (signal.aborted) throw error;
    return { ok: false, output: clip(deps.redact(messageOf(error)), 4000) };
  }
}

export function actingActivities(deps: Dependencies): ActingActivities {
  return {
    callTool: (input) => withHeartbeat(deps.stopping, (signal) => callTool(deps, input, signal)),
    delegate: (input) => withHeartbeat(deps.stopping, (signal) => delegate(deps, input, signal)),
    hostCheck: ({ metadata }) => withHeartbeat(deps.stopping, (signal) => hostCheck(deps, metadata, signal)),
  };
}
