import { earlierCalls, executeBrief, FAILED, REPEATING } from '../context/prompts.js';
import { fit, type Turn, turnMessages } from '../context/step-context.js';
import { readArguments } from '../model/json-reply.js';
import type { Message, ToolCall } from '../model/model.js';
import { readTextCalls } from '../model/text-calls.js';
import { offloadArguments } from '../store/artifacts.js';
import type { Card } from '../task/card.js';
import { decode } from '../task/decode.js';
import { whyInexact } from '../task/exact-numbers.js';
import { isObject, type JsonObject } from '../task/json.js';
import type { Arguments, Effect, StepProgress } from '../task/state.js';
import { clip, line, type Text } from '../task/text.js';
import type { OfferedTool } from '../tools/tool.js';
import { allFit, chooseTools, forSource, namesFound } from '../tools/tool-search.js';
import { findTool, type Tools } from '../tools/toolbox.js';
import { type Answered, callModel, type Try } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { type Approval, inspect } from './inspect.js';
import { offloadResult } from './offload.js';
import { type Reply, type Room, toolShare } from './prompt.js';
import { loadTurns, pairResults, saveTurn, wholeResults } from './transcript.js';

const MAX_CALLS_A_TURN: number = 32;

export interface ExecuteInput extends Pick<StepProgress, 'turns' | 'results' | 'retryOf' | 'effects'> {
  step: { id: number; action: string; source?: string };
  /** Sent with the first turn only. */
  card?: Card;
  guidance: string[];
  importantFiles: string[];
  allowed: string[];
  metadata: JsonObject;
  /** The model is going round in circles, and is to be told. */
  repeating: boolean;
}

/** A call that the model wants made. */
export interface WantedCall extends Arguments {
  id: string;
  tool: string;
  effect: Effect;
  /** Why it cannot be made. */
  problem?: string;
  /** What to show a person, when one must approve it. */
  approval?: Approval;
}

export type Outcome = Text & { ok: boolean };
export type TurnResult = { outcome: Outcome } | { turn: string; calls: WantedCall[] };

/** Some servers send empty or repeated ids. Ours are nine letters and digits, which every server takes. */
function withIds({ toolCalls = [] }: Reply, taken: Set<string>): ToolCall[] {
  return toolCalls.map(({ id: given, name, arguments: args }) => {
    let id = given ?? '';
    for (let n = taken.size; !id || id.length > 200 || taken.has(id); n++) id = `call${String(n).padStart(5, '0')}`;
    taken.add(id);
    return {
      id,
      name: line(name || 'unnamed', 100),
      arguments: typeof args === 'string' ? args : JSON.stringify(args ?? {}),
    };
  });
}

async function toOutcome(deps: Dependencies, { text, cutOff, finishReason }: Reply): Promise<Outcome> {
  if (cutOff) return { ok: false, text: `The reply was cut off (${finishReason}): ${clip(text, 1000)}` };
  if (text === '') return { ok: false, text: 'The executor gave no answer.' };
  return { ok: !FAILED.test(text), ...(await offloadResult(deps, text.replace(FAILED, '') || text)) };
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
  source: string | undefined,
  task: { taskId: string; metadata: JsonObject; allowed: string[] },
  previewing: 'trusted' | 'early',
): Promise<WantedCall> {
  const given = readArguments(call.arguments);
  const bare = { id: call.id, tool: call.name, args: {}, effect: 'read' } as const;
  if (!given) return { ...bare, problem: `The arguments are not one JSON object: ${line(call.arguments, 200)}` };
  const meant = await asMeant(given, findTool(tools, call.name));
  const inexact = whyInexact(meant);
  if (inexact)
    return { ...bare, problem: `The call was not made: ${inexact}. If the tool takes neither, it cannot be made.` };
  const args = call.name === tools.search.name && source ? { ...meant, source } : meant;
  const found = await inspect(deps, tools, call.name, args, task, previewing);
  const offloaded = await offloadArguments(deps.store.artifacts, args);
  if ('problem' in found) return { ...bare, ...offloaded, problem: found.problem };
  return { ...bare, ...offloaded, effect: found.offered.effect, approval: found.approval };
}

/** The step's tools: all of its source if they fit, or else the search tool, the likeliest, and those that it found. */
function toolsOfStep(
  tools: Tools,
  { step }: ExecuteInput,
  turns: Turn[],
  hasArtifact: boolean,
  room: Room,
): OfferedTool[] {
  const usable = forSource(tools.host, step.source).filter(({ name }) => !room.refusedTools.has(name));
  const reader = hasArtifact ? [tools.readArtifact] : [];
  const share = toolShare(room);
  if (usable.length === 0 || allFit([...usable, ...reader], share)) return [...usable, ...reader];
  const wants = turns
    .toReversed()
    .flatMap(({ calls }) =>
      calls.flatMap(({ name, result }) => (name === tools.search.name ? namesFound(result) : [name])),
    );
  return chooseTools(usable, { always: [tools.search, ...reader], action: step.action, wants }, share);
}

/** One turn of the default executor: the step's outcome, or the calls that the model wants made first. */
export function execute(
  deps: Dependencies,
  input: ExecuteInput,
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<TurnResult>> {
  return callModel<TurnResult>(deps, 'execute', attempt, signal, async (room) => {
    const { step, guidance, importantFiles } = input;
    const [stored, results] = await Promise.all([loadTurns(deps, input.turns), wholeResults(deps, input.results)]);
    const turns = pairResults(stored, results);
    const opening = input.card ?? stored[0]?.card;
    if (!opening) throw new Error("The step's transcript has lost its card.");
    const card = { ...opening, guidance, metadata: input.metadata };

    const seen = [
      ...card.findings.map(({ text }) => text),
      ...card.calls,
      ...turns.flatMap(({ calls }) => calls.map(({ result }) => result)),
    ];
    const hasArtifact = [card.summary, ...seen].some((text) => /artifact [0-9a-f]{24}/.test(text));
    const tools = await deps.toolbox.list();
    const offered = toolsOfStep(tools, input, turns, hasArtifact, room);
    const offers = offered.map(({ name, tool, parameters }) => ({ name, description: tool.description, parameters }));

    const extend = async (messages: Message[], tokens: number): Promise<Message[]> => {
      const budget = { tokens: tokens - 100, importantFiles };
      const chosen = await deps.stepContext(turns, budget);
      const { summary, turns: shown } = attempt.promptCap ? fit(chosen, budget) : chosen;
      const addTo = (message: Message, note: string | false | undefined): Message =>
        note ? { ...message, content: `${message.content}\n\n${note}` } : message;
      // Notes join a message that is there anyway: some servers refuse a user message right after a tool's.
      const start = messages.map((message) =>
        addTo(message, message.role === 'user' && summary && earlierCalls(summary)),
      );
      const all = [...start, ...shown.flatMap(turnMessages)];
      return all.map((message, index) => addTo(message, input.repeating && index === all.length - 1 && REPEATING));
    };

    const tidy = (reply: Reply): Reply => {
      if (offers.length === 0 || reply.toolCalls?.length || reply.cutOff) return reply;
      return {
        ...reply,
        ...readTextCalls(
          reply.text,
          [...offered, ...tools.host].map(({ name }) => name),
        ),
      };
    };

    const read = async (reply: Reply): Promise<TurnResult> => {
      if (!reply.toolCalls?.length) return { outcome: await toOutcome(deps, reply) };
      const calls = withIds(reply, new Set(stored.flatMap((turn) => turn.calls.map(({ id }) => id))));
      const task = { taskId: card.taskId, metadata: input.metadata, allowed: input.allowed };
      const wanted: WantedCall[] = [];
      for (const call of calls.slice(0, MAX_CALLS_A_TURN)) {
        const problem = 'The reply was cut off, so this call was not run. Make it again, with shorter arguments.';
        const previewing = wanted.every(({ effect }) => effect === 'read') ? 'trusted' : 'early';
        wanted.push(
          reply.cutOff
            ? { id: call.id, tool: call.name, args: {}, effect: 'read', problem }
            : await toWanted(deps, call, tools, step.source, task, previewing),
        );
      }
      const turn = { card: input.card, results, text: reply.text, calls, echo: reply.echo };
      return { turn: await saveTurn(deps.store.artifacts, turn), calls: wanted };
    };

    const brief = { ...executeBrief(step, input), tools: offers.length > 0 ? offers : undefined };
    return { card, brief, step: { id: step.id, action: step.action }, extend, tidy, read };
  });
}
