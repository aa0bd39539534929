import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { Client } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { BareActivities } from './bare-workflow.js';
import { chat } from './chat.js';
import { type Payload, serve } from './serve.js';

Runtime.install({ logger: new DefaultLogger('ERROR') });
const connection = await NativeConnection.connect({ address: process.env.BENCH_TEMPORAL });
const taskQueue = randomUUID();
const activities: BareActivities = {
  call: async (goal, { kind, promptBytes, outputBytes }) =>
    (kind === 'read' ? '' : await chat(kind, goal.padEnd(promptBytes))).padEnd(outputBytes),
};
const worker = await Worker.create({
  connection,
  taskQueue,
  activities,
  workflowBundle: { codePath: join(import.meta.dirname, 'bare-bundle.js') },
});
void worker.run();
const client = new Client({ connection });

async function run(goal: string, waits: Payload[][]): Promise<string> {
  const workflowId = randomUUID();
  await client.workflow.execute('bare', { workflowId, taskQueue, args: [goal, waits] });
  return workflowId;
}

// With a goal on the command line, this is the bare counterpart of `task-agent run`.
const [, , goal] = process.argv;
if (goal)
  await run(goal, [[{ kind: 'plan', inputBytes: 0, promptBytes: 0, outputBytes: 0 }]]).then(() => process.exit());
else serve((goal, { waits = [] }) => run(goal, waits));
