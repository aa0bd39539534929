import {
  type Brief,
  checkBrief,
  compressBrief,
  finalBrief,
  type PlanFacts,
  planBrief,
  verifyBrief,
} from '../context/prompts.js';
import { checkShape, type Plan, planShape, type ReplyShape, type Retry, verifyShape } from '../context/replies.js';
import { describeTools, EXECUTOR_MEANS } from '../context/tool-list.js';
import { readJson } from '../model/json-reply.js';
import { offload } from '../store/artifacts.js';
import type { Card } from '../task/card.js';
import { decode } from '../task/decode.js';
import type { CardNotes } from '../task/events.js';
import type { CheckClaim } from '../task/evidence.js';
import { whyInexact } from '../task/exact-numbers.js';
import type { JsonObject } from '../task/json.js';
import { compileSchema } from '../task/json-schema.js';
import { SUMMARY_CHARS, type TaskEnding } from '../task/limits.js';
import type { Executing } from '../task/state.js';
import { clip, type Text } from '../task/text.js';
import { allFit, rankTools } from '../tools/tool-search.js';
import { type Answered, callModel, type Try, wholeText } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { whoExecutes } from './lifecycle.js';
import { offloadResult } from './offload.js';
import { type Question, roomOf, toolShare } from './prompt.js';

type Call<Input, Output> = (input: Input & { card: Card }, attempt: Try) => Promise<Answered<Output>>;

/** The model calls that only think: they touch nothing. */
export interface ReasoningActivities {
  plan: Call<PlanFacts, Plan & { executor: Executing }>;
  /** `hostCheck` says that the worker has a check of its own, which must pass too. */
  check: Call<object, CheckClaim & CardNotes & { hostCheck: boolean }>;
  verify: Call<{ step: { id: number; action: string }; failure: string; effects: string[] }, Retry>;
  compress: Call<object, string>;
  final: Call<{ ending: TaskEnding; schema?: JsonObject }, Text>;
}

/** A call for JSON. `facts` about the worker go back with the reply, which saves the workflow asking for them. */
function forJson<T, F>(card: Card, brief: Brief, { schema, read }: ReplyShape<T>, facts: F): Question<T & F> {
  return { card, brief: { ...brief, schema }, read: (reply) => ({ ...read(wholeText(reply)), ...facts }) };
}

/** For judging what was done, and not what the planner means to do. */
function withoutPlan(card: Card): Card {
  return { ...card, steps: card.steps.filter((step) => step.status !== 'planned') };
}

async function readOutput(text: string, schema: JsonObject): Promise<string> {
  const validate = await compileSchema(schema, 'The output schema');
  return readJson<string>(text, (given) => {
    const value = whyInexact(given) ? decode(given, schema) : given;
    const problem = whyInexact(value) ?? validate(value);
    return problem ? { problem } : { value: JSON.stringify(value) };
  });
}

export function reasoningActivities(deps: Dependencies): ReasoningActivities {
  const shapes = { asking: planShape(true), silent: planShape(false) };
  return {
    plan: ({ card, ...facts }, attempt) =>
      callModel(deps, 'plan', attempt, async ({ tokens }) => {
        const executing = roomOf((await deps.roster)('execute'), undefined);
        const tools = (await deps.toolbox.list()).host.filter(({ name }) => !executing.refusedTools.has(name));
        const likeliest = (): string[] => rankTools(tools, card.goal.text).map(({ name }) => name);
        const entries = tools.map(({ name, tool }) => ({ name, description: tool.description, source: tool.source }));
        const means =
          deps.executor && tools.length === 0
            ? EXECUTOR_MEANS
            : describeTools(entries, likeliest, tokens / 4, !allFit(tools, toolShare(executing)));
        const brief = planBrief(facts, means);
        return forJson(card, brief, facts.mayAsk ? shapes.asking : shapes.silent, { executor: whoExecutes(deps) });
      }),

    check: ({ card }, attempt) =>
      callModel(deps, 'check', attempt, () =>
        forJson(withoutPlan(card), checkBrief, checkShape, { hostCheck: deps.check !== undefined }),
      ),

    verify: ({ card, step, failure, effects }, attempt) =>
      callModel(deps, 'verify', attempt, () => ({
        ...forJson(card, verifyBrief(step, failure, effects), verifyShape, {}),
        step,
      })),

    compress: ({ card }, attempt) =>
      callModel(deps, 'compress', attempt, () => ({
        card,
        brief: compressBrief,
        read: (reply) => clip(wholeText(reply), SUMMARY_CHARS),
      })),

    final: ({ card, ending, schema }, attempt) =>
      callModel(deps, 'final', attempt, () => ({
        card: withoutPlan(card),
        brief: finalBrief(ending, schema),
        // JSON that is cut short is no JSON, so it waits for a store that is down.
        read: async (reply) =>
          schema
            ? offload(deps.store.artifacts, await readOutput(wholeText(reply), schema))
            : offloadResult(deps, wholeText(reply)),
      })),
  };
}
