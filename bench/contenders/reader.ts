import { createAgent } from '../../dist/index.js';
import { getTicket } from './judge-tools.js';
import { serve } from './serve.js';

const { client } = await createAgent({ tools: [getTicket] });

serve(async (goal) => {
  const { id, status, detail, toolCalls } = await client.result((await client.start(goal, { mode: 'direct' })).id);
  if (status !== 'completed' || toolCalls.some(({ outcome }) => outcome !== 'ok'))
    throw new Error(`The task ended ${status}: ${detail}`);
  return id;
});
