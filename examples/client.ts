// Starts a task for workers elsewhere, and follows it. With `task-agent worker --llm fake` running:
//   npx tsx examples/client.ts
import { TaskClient } from 'task-agent';

await using client = await TaskClient.connect();
const { id } = await client.start('Compare two ways to brew coffee', { maxSteps: 5 });
for await (const event of client.events(id, { follow: true })) console.error(event.seq, event.kind);

const task = await client.status(id);
console.log(task.status, task.answer);
