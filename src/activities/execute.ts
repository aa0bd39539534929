import { earlierCalls, executeBrief, FAILED, REPEATING } from '../context/prompts.js';
import { fit, turnMessages } from '../context/step-context.js';
import { readArguments } from '../model/json-reply.js';
import type { Message, ToolCall } from '../model/model.js';
import { stowArguments } from '../store/artifacts.js';
import type { Card } from '../task/card.js';
import type { Arguments, Effect, StepProgress } from '../task/state.js';
import { clip, type JsonObject, line, type Text } from '../task/text.js';
import { READ_ARTIFACT } from '../tools/read-artifact.js';
import { forSource, type OfferedTool } from '../tools/toolbox.js';
import { type Answered, ask, type Reply, type Try } from './ask.js';
import type { Dependencies } from './dependencies.js';
import { type Approval, inspect } from './inspect.js';
import { keep } from './texts.js';
import { loadTurns, pairResults, saveTurn } from './transcript.js';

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
  return { ok: !FAILED.test(text), ...(await keep(deps, text.replace(FAILED, '') || text)) };
}

async function toWanted(
  deps: Dependencies,
  call: ToolCall,
  tools: OfferedTool[],
  task: { taskId: string; metadata: JsonObject; allowed: string[] },
  trustPreview: boolean,
): Promise<WantedCall> {
  const args = readArguments(call.arguments);
  const bare = { id: call.id, tool: call.name, args: {}, effect: 'read' } as const;
  if (!args) return { ...bare, problem: `The arguments are not one JSON object: ${line(call.arguments, 200)}` };
  const found = await inspect(deps, tools, call.name, args, task, trustPreview);
  const stowed = await stowArguments(deps.store.artifacts, args);
  if ('problem' in found) return { ...bare, ...stowed, problem: found.problem };
  return { ...bare, ...stowed, effect: found.offered.effect, approval: found.approval };
}

/** One turn of the default executor: the step's outcome, or the calls that the model wants made first. */
export function execute(deps: Dependencies, input: ExecuteInput, attempt: Try): Promise<Answered<TurnResult>> {
  return ask<TurnResult>(deps, 'execute', attempt, async () => {
    const { step, results, guidance, importantFiles } = input;
    const stored = await loadTurns(deps.store.artifacts, input.turns);
    const turns = pairResults(stored, results);
    const opening = input.card ?? stored[0]?.card;
    if (!opening) throw new Error("The step's transcript has lost its card.");
    const card = { ...opening, guidance };

    const seen = [
      ...card.findings.map(({ text }) => text),
      ...card.calls,
      ...turns.flatMap(({ calls }) => calls.map(({ result }) => result)),
    ];
    const hasArtifact = [card.summary, ...seen].some((text) => /artifact [0-9a-f]{24}/.test(text));
    const tools = forSource(await deps.toolbox.list(), step.source).filter(
      ({ name }) => name !== READ_ARTIFACT || hasArtifact,
    );
    const offers = tools.map(({ name, tool, parameters }) => ({ name, description: tool.description, parameters }));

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

    const read = async (reply: Reply): Promise<TurnResult> => {
      if (!reply.toolCalls?.length) return { outcome: await toOutcome(deps, reply) };
      const calls = withIds(reply, new Set(stored.flatMap((turn) => turn.calls.map(({ id }) => id))));
      const task = { taskId: card.taskId, metadata: input.metadata, allowed: input.allowed };
      const wanted: WantedCall[] = [];
      for (const call of calls.slice(0, MAX_CALLS_A_TURN)) {
        const problem = 'The reply was cut off, so this call was not run. Make it again, with shorter arguments.';
        // After a call that changes something, a preview made now may be out of date, so its failure proves nothing.
        const trustPreview = wanted.every(({ effect }) => effect === 'read');
        wanted.push(
          reply.cutOff
            ? { id: call.id, tool: call.name, args: {}, effect: 'read', problem }
            : await toWanted(deps, call, tools, task, trustPreview),
        );
      }
      const turn = { card: input.card, results, text: reply.text, calls, echo: reply.echo };
      return { turn: await saveTurn(deps.store.artifacts, turn), calls: wanted };
    };

    const brief = { ...executeBrief(step, input), tools: offers.length > 0 ? offers : undefined };
    return { card, brief, step: { id: step.id, action: step.action }, extend, read };
  });
}
