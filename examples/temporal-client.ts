// A task is an ordinary workflow, so Temporal's own client can start one. With `task-agent worker --llm fake`
// running, and the address that `task-agent server status` prints:
//   TEMPORAL_ADDRESS=127.0.0.1:7233 npx tsx examples/temporal-client.ts
import { randomUUID } from 'node:crypto';
import { Client, Connection } from '@temporalio/client';

const connection = await Connection.connect({ address: process.env.TEMPORAL_ADDRESS });
const task: { status: string; answer: string } = await new Client({ connection }).workflow.execute('taskWorkflow', {
  workflowId: `coffee-${randomUUID()}`,
  taskQueue: 'task-agent',
  args: [{ goal: 'Compare two ways to brew coffee', maxSteps: 5 }],
});
console.log(task.status, task.answer);
await connection.close();
