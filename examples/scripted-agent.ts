// An agent in one process, tested offline with the scripted model:  npx tsx examples/scripted-agent.ts
import { createAgent, scriptedModel } from 'task-agent';
import { checkStock } from './custom-tool.js';

const model = scriptedModel({
  plan: [{ steps: [{ action: 'Look up the stock of A-100', then: 'answer' }] }],
  execute: [{ toolCalls: [{ name: 'check_stock', arguments: { sku: 'A-100' } }] }, 'Yes: 12 units.'],
  check: [{ done: true }],
});

await using agent = await createAgent({ model, tools: [checkStock], onEvent: ({ kind }) => console.error(kind) });
const task = await agent.run('Is the A-100 in stock?');
model.assertDone();
console.log(task.status, task.toolCalls[0]?.result);
