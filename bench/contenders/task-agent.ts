import { createAgent } from '../../dist/index.js';
import { serve } from './serve.js';

const agent = await createAgent();

serve(async (goal) => {
  const { id, status, detail } = await agent.run(goal, { maxSteps: 1000 });
  if (status !== 'completed') throw new Error(`The task ended ${status}: ${detail}`);
  return id;
});
