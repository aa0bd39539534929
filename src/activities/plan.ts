import { type PlanFacts, planBrief } from '../context/prompts.js';
import { type Plan, planShape } from '../context/replies.js';
import { describeTools, EXECUTOR_MEANS } from '../context/tool-list.js';
import type { Card } from '../task/card.js';
import type { WorkerFacts } from '../task/state.js';
import { allFit, rankTools } from '../tools/tool-search.js';
import { type Answered, callModel, forJson, type Try } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { roomOf, toolShare } from './prompt.js';
import { describeWorker } from './worker-facts.js';

const SHAPES = { asking: planShape(true), silent: planShape(false) };

export function plan(
  deps: Dependencies,
  { card, ...facts }: PlanFacts & { card: Card },
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<Plan & { worker: WorkerFacts }>> {
  return callModel(deps, 'plan', attempt, signal, async ({ tokens }) => {
    const executing = roomOf((await deps.roster)('execute'), undefined);
    const tools = (await deps.toolbox.list()).host.filter(({ name }) => !executing.refusedTools.has(name));
    const likeliest = (): string[] => rankTools(tools, card.goal.text).map(({ name }) => name);
    const entries = tools.map(({ name, tool }) => ({ name, description: tool.description, source: tool.source }));
    const searches = !allFit(tools, toolShare(executing));
    const means =
      deps.executor && tools.length === 0 ? EXECUTOR_MEANS : describeTools(entries, likeliest, tokens / 4, searches);
    return forJson(card, planBrief(facts, means), facts.mayAsk ? SHAPES.asking : SHAPES.silent, describeWorker(deps));
  });
}
