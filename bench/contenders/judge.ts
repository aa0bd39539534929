import { createAgent, subtaskTools } from '../../dist/index.js';
import { getTicket } from './judge-tools.js';
import { serve } from './serve.js';

// Several of these serve one queue.
const agent = await createAgent({
  queue: 'judging',
  tools: [getTicket, ...subtaskTools()],
  llmConcurrency: Number(process.argv[2]),
});

serve(async (goal, { tenant, batchConcurrency }) => {
  const { id, status, detail, batches } = await agent.run(goal, { mode: 'direct', tenant, batchConcurrency });
  if (status !== 'completed' || batches.some(({ made, total }) => made < total))
    throw new Error(`The task ended ${status}: ${detail ?? JSON.stringify(batches)}`);
  return id;
});
