// Your own code carries out the steps; task-agent plans, checks and delivers:  npx tsx examples/custom-executor.ts
import { createAgent, type Executor, fakeModel } from 'task-agent';

const executor: Executor = async ({ action, source, idempotencyKey }) => {
  // Call your retrieval service or another agent here. The key is the same for every retry of this step.
  console.error(`${idempotencyKey}: ${action}`);
  return { answer: `The ${source ?? 'default'} backend handled "${action}".` };
};

// Leave `model` out to use the endpoint in TASK_AGENT_OPENAI_*.
await using agent = await createAgent({ model: fakeModel(), executor });
const task = await agent.run('Summarise the returns policy');
console.log(task.status, task.findings);
