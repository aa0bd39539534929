import { createAgent, workspaceTools } from '../../dist/index.js';
import { ANSWER, serve } from './serve.js';

let firstTextAt: number | undefined;
const agent = await createAgent({
  tools: workspaceTools(process.argv[2] ?? ''),
  allow: ['*'],
  onDelta(delta) {
    if (delta.kind === 'delta' && delta.text.includes(ANSWER)) firstTextAt ??= performance.now();
  },
});

serve(async (goal, { mode }) => {
  firstTextAt = undefined;
  const { id, status, detail, answer } = await agent.run(goal, { mode, maxTurns: 256 });
  if (status !== 'completed') throw new Error(`The task ended ${status}: ${detail}`);
  return { id, answer, firstTextAt };
});
