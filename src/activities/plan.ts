import { type PlanFacts, planBrief } from '../context/briefs.js';
import { paragraphs } from '../context/prompts.js';
import { answerSoFar, type Plan, planShape, type ReplyShape } from '../context/replies.js';
import { budgetOf, toolShare } from '../context/request.js';
import { describeScripts, describeTools, EXECUTOR_MEANS } from '../context/tool-list.js';
import { offloadResult } from '../context/whole-texts.js';
import type { Card } from '../task/card.js';
import { findingsTokensFor } from '../task/limits.js';
import type { WorkerFacts } from '../task/state.js';
import { allFit, rankTools } from '../tools/tool-search.js';
import type { Text } from '../util/text.js';
import { type Answered, callModel, type Try, wholeText } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { describeWorker } from './worker-facts.js';

/** A plan as the workflow gets it. */
export interface Planned extends Omit<Plan, 'answer'> {
  answer?: Text;
  /** How large the findings may grow. */
  findingsTokens?: number;
  worker?: WorkerFacts;
}

const shapes: Map<string, ReplyShape<Plan>> = new Map();

function shapeFor({ mayAsk, mayAnswer = false }: PlanFacts): ReplyShape<Plan> {
  const key = `${mayAsk} ${mayAnswer}`;
  const shape = shapes.get(key) ?? planShape(mayAsk, mayAnswer);
  shapes.set(key, shape);
  return shape;
}

export function plan(
  deps: Dependencies,
  { card, ...facts }: PlanFacts & { card: Card },
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<Planned>> {
  return callModel(deps, 'plan', attempt, signal, async ({ tokens }) => {
    const worker = describeWorker(deps);
    const roster = await deps.roster;
    const executing = budgetOf(roster('execute')[0], undefined);
    const { host, script } = await deps.toolbox.list();
    const tools = host.filter(({ name }) => !executing.refusedTools.has(name));
    const likeliest = (): string[] => rankTools(tools, card.goal.text).map(({ name }) => name);
    const entries = tools.map(({ name, tool }) => ({ name, description: tool.description, source: tool.source }));
    const searches = !allFit(tools, toolShare(executing));
    const means =
      deps.executor && tools.length === 0 ? EXECUTOR_MEANS : describeTools(entries, likeliest, tokens / 4, searches);
    const files =
      card.attached &&
      'Each step is shown the attached files, and can read any part of them. Plan no step just to open one.';
    const { schema, read } = shapeFor(facts);
    const leastRoom = Math.min(tokens, executing.tokens, budgetOf(roster('check')[0], undefined).tokens);
    return {
      card,
      brief: {
        ...planBrief(
          facts,
          paragraphs([means, !deps.executor && script && describeScripts(script.name), files]),
          deps.executor !== undefined,
        ),
        schema,
      },
      // The first plan may be the answer. Later ones go by what the steps have found.
      files: facts.mayAnswer ? (card.attached ?? []) : undefined,
      live: facts.mayAnswer ? answerSoFar : undefined,
      async read(reply) {
        const { answer, ...made } = read(wholeText(reply));
        return {
          ...made,
          answer: answer === undefined ? undefined : await offloadResult(deps, answer),
          findingsTokens: findingsTokensFor(leastRoom),
          worker: await worker,
        };
      },
    };
  });
}
