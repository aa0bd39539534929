import { createAgent, TaskClient } from '../../dist/index.js';
import { serve } from './serve.js';

// As `client`, it leaves the work to a `task-agent worker`.
const client: TaskClient = process.argv[2] === 'client' ? await TaskClient.connect() : (await createAgent()).client;

serve(async (goal) => {
  const { id, status, detail } = await client.result((await client.start(goal, { maxSteps: 1000 })).id);
  if (status !== 'completed') throw new Error(`The task ended ${status}: ${detail}`);
  return id;
});
