import { createAgent, workspaceTools } from '../../dist/index.js';
import { pay } from './pay-tools.js';
import { serve } from './serve.js';

// A batch is approved as soon as it is asked about. Single calls have no approval to wait for.
const [folder = '', approving] = process.argv.slice(2);
const agent = await createAgent({
  tools: [...workspaceTools(folder), pay],
  ...(approving ? { onRequest: () => ({ decision: 'approve' }) } : { allow: [pay.name] }),
});

serve(async (goal) => {
  const { id, status, detail } = await agent.run(goal, { mode: 'direct' });
  if (status !== 'completed') throw new Error(`The task ended ${status}: ${detail}`);
  return id;
});
