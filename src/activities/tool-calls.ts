import type { Reply } from '../context/request.js';
import type { Turn } from '../context/step-context.js';
import { loadTurn, type Transcript, toTranscript } from '../context/transcript.js';
import { readArguments } from '../model/json-reply.js';
import type { ToolCall, ToolOffer } from '../model/model.js';
import { readTextCalls } from '../model/text-calls.js';
import { decode } from '../schema/decode.js';
import { offloadArguments } from '../store/artifacts.js';
import type { Arguments, CallResult, Effect, WaitSpec } from '../task/calls.js';
import { EXECUTOR, gistOf, MAX_CALLS_A_TURN, TOO_MANY_CALLS } from '../task/calls.js';
import type { StepProgress } from '../task/state.js';
import type { OfferedTool } from '../tools/tool.js';
import { findTool, type Tools } from '../tools/toolbox.js';
import { whyInexact } from '../util/exact-numbers.js';
import { isObject, type JsonObject } from '../util/json.js';
import { line } from '../util/text.js';
import type { Ran } from './call-runner.js';
import type { Dependencies } from './dependencies.js';
import { contextOf } from './execution.js';
import { type Approval, inspect } from './inspect.js';

/** So many calls of one reply go on record. The model is told of any others that they were not run. */
const MAX_RECORDED: number = 1000;

/** A call that the model wants made. */
export interface WantedCall extends Arguments {
  id: string;
  tool: string;
  effect: Effect;
  /** Why it cannot be made. */
  problem?: string;
  isOneTooMany?: true;
  /** What to show a person, when one must approve it. */
  approval?: Approval;
  /** It is a wait, which the workflow keeps by itself. */
  wait?: WaitSpec;
  /** Without either, it is a call of a tool. */
  kind?: 'script' | 'subtask';
  /** It is a read that the turn's own activity has made, or has begun and got no result for. */
  ran?: Ran;
  wasTried?: true;
}

/** A reply that calls tools: its stored turn, and the calls. */
export interface ToolTurn {
  turn: string;
  calls: WantedCall[];
}

export function toOffers(tools: OfferedTool[]): ToolOffer[] {
  return tools.map(({ name, tool, parameters }) => ({ name, description: tool.description, parameters }));
}

/** The turns so far with their results, and the last turn's results as they are to be stored. */
export async function loadProgress(
  { cache, texts }: Dependencies,
  progress: Pick<StepProgress, 'turns' | 'results'>,
): Promise<{ transcript: Transcript; results: CallResult[] }> {
  // What was cut so that a new run could start, or was made while the store was down, may be in history alone.
  const load = (id: string): ReturnType<typeof loadTurn> =>
    loadTurn(cache, id).catch(async (error: unknown) =>
      (await texts.find([id])).has(id) ? loadTurn(cache, id) : Promise.reject(error),
    );
  const stored = await Promise.all(progress.turns.map(load));
  const found = await texts.find(progress.results.flatMap(({ whole }) => whole ?? []));
  const results = progress.results.map(({ whole = '', ...result }) => ({
    ...result,
    text: found.get(whole) ?? result.text,
  }));
  return { transcript: toTranscript(stored, results), results };
}

/** The reply, with any calls of these tools that it spells as text. */
export function withTextCalls(reply: Reply, tools: OfferedTool[]): Reply {
  if (tools.length === 0 || reply.toolCalls?.length || reply.cutOff) return reply;
  return {
    ...reply,
    ...readTextCalls(
      reply.text,
      tools.map(({ name }) => name),
    ),
  };
}

/** Some servers send empty or repeated ids. Ours are nine letters and digits, which every server takes. */
function withIds({ toolCalls = [] }: Reply, taken: Set<string>): ToolCall[] {
  return toolCalls.map(({ id: given, name, arguments: args }) => {
    let id = given ?? '';
    for (let n = taken.size; !id || id.length > 200 || taken.has(id) || id === EXECUTOR; n++)
      id = `call${String(n).padStart(5, '0')}`;
    taken.add(id);
    return {
      id,
      name: line(name || 'unnamed', 100),
      arguments: typeof args === 'string' ? args : JSON.stringify(args ?? {}),
    };
  });
}

/** Whose calls they are. `source` is that of their step. */
interface Caller {
  metadata: JsonObject;
  allowed: string[];
  source?: string;
  interactive?: boolean;
}

/** The arguments as given if they are valid, or else decoded if that makes them so. */
async function asMeant(given: JsonObject, offered: OfferedTool | undefined): Promise<JsonObject> {
  const decoded = offered && decode(given, offered.parameters);
  if (!offered || !isObject(decoded)) return given;
  if (whyInexact(given)) return decoded;
  if (JSON.stringify(decoded) === JSON.stringify(given)) return given;
  const isValid = (args: JsonObject): Promise<boolean> =>
    offered.check(args).then(
      (checked) => 'args' in checked,
      () => false,
    );
  return (await isValid(given)) ? given : decoded;
}

async function toWanted(
  deps: Dependencies,
  call: ToolCall,
  tools: Tools,
  { source, metadata, allowed, interactive }: Caller,
  previewing: 'trusted' | 'early',
): Promise<WantedCall> {
  const given = readArguments(call.arguments);
  const bare = { id: call.id, tool: call.name, args: {}, effect: 'read' } as const;
  if (!given) return { ...bare, problem: `The arguments are not one JSON object: ${line(call.arguments, 200)}` };
  if (call.name === tools.ask.name && !interactive)
    return { ...bare, problem: 'Nobody can answer questions. Make a sensible assumption, and state it.' };
  const meant = await asMeant(given, findTool(tools, call.name));
  const inexact = whyInexact(meant);
  if (inexact)
    return { ...bare, problem: `The call was not made: ${inexact}. If the tool takes neither, it cannot be made.` };
  const args = call.name === tools.search.name && source ? { ...meant, source } : meant;
  const found = await inspect(deps, tools, call.name, args, { ...contextOf(metadata), allowed }, previewing);
  const offloaded = await offloadArguments(deps.store.artifacts, args);
  if ('problem' in found) return { ...bare, ...offloaded, problem: found.problem };
  return {
    ...bare,
    ...offloaded,
    effect: found.offered.effect,
    approval: found.approval,
    kind: found.offered === tools.script ? 'script' : found.offered.tool.startsATask && 'subtask',
    wait: found.offered.tool.wait?.(found.args),
  };
}

/** A reply's calls as they are stored, and as the workflow is to make them. Their ids differ from those of `earlier` turns. */
export async function readCalls(
  deps: Dependencies,
  reply: Reply,
  tools: Tools,
  caller: Caller,
  earlier: Turn[],
): Promise<{ calls: ToolCall[]; wanted: WantedCall[] }> {
  const calls = withIds(reply, new Set(earlier.flatMap((turn) => turn.calls.map(({ id }) => id))));
  const wanted: WantedCall[] = [];
  for (const call of calls.slice(0, MAX_CALLS_A_TURN)) {
    const problem = 'The reply was cut off, so this call was not run. Make it again, with shorter arguments.';
    const previewing = wanted.every(({ effect }) => effect === 'read') ? 'trusted' : 'early';
    wanted.push(
      reply.cutOff
        ? { id: call.id, tool: call.name, args: {}, effect: 'read', problem }
        : await toWanted(deps, call, tools, caller, previewing),
    );
  }
  for (const { id, name: tool, arguments: given } of calls.slice(MAX_CALLS_A_TURN, MAX_RECORDED)) {
    const args = gistOf(readArguments(given) ?? {}, 60);
    wanted.push({ id, tool, args, effect: 'read', problem: TOO_MANY_CALLS, isOneTooMany: true });
  }
  return { calls, wanted };
}
