import { randomUUID } from 'node:crypto';
import { Annotation, END, START, StateGraph } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { chat } from './chat.js';
import { serve } from './serve.js';

// LangGraph's plan-and-execute pattern: a state with an appending reducer, a node for each call, conditional edges
// and a checkpointer, with its default durability.
const State = Annotation.Root({
  goal: Annotation<string>,
  plan: Annotation<string[]>,
  findings: Annotation<string[]>({ reducer: (all, more) => all.concat(more), default: () => [] }),
  done: Annotation<boolean>,
  answer: Annotation<string>,
});
type Now = typeof State.State;

function ask(kind: string, { goal, findings }: Now, more: string = ''): Promise<string> {
  return chat(kind, [`Your part is: ${kind}. The goal is: ${goal}`, ...findings, more].join('\n'));
}

const planWith =
  (kind: string) =>
  async (state: Now): Promise<Partial<Now>> => {
    const { steps, done = false }: { steps: { action: string }[]; done?: boolean } = JSON.parse(await ask(kind, state));
    return { plan: steps.map(({ action }) => action), done };
  };

const checkpointer: SqliteSaver = SqliteSaver.fromConnString('langgraph.db');

/** Replan, execute and check in turn; or, merged, with one call that both checks and replans. */
function build(merged: boolean): { invoke(input: Partial<Now>, config: object): Promise<Now> } {
  return new StateGraph(State)
    .addNode('planner', planWith('plan'))
    .addNode('execute', async (state) => ({ findings: [await ask('execute', state, state.plan[0])] }))
    .addNode(
      'check',
      merged ? planWith('replan') : async (state) => ({ done: JSON.parse(await ask('check', state)).done }),
    )
    .addNode('final', async (state) => ({ answer: await ask('final', state) }))
    .addEdge(START, 'planner')
    .addEdge('planner', 'execute')
    .addEdge('execute', 'check')
    .addConditionalEdges('check', ({ done }) => (done ? 'final' : merged ? 'execute' : 'planner'))
    .addEdge('final', END)
    .compile({ checkpointer });
}

const graphs = { inTurn: build(false), merged: build(true) };

serve(async (goal, { merged }) => {
  const id = randomUUID();
  const { answer } = await graphs[merged ? 'merged' : 'inTurn'].invoke(
    { goal },
    { configurable: { thread_id: id }, recursionLimit: 10_000 },
  );
  if (!answer) throw new Error('The graph gave no answer.');
  return id;
});
