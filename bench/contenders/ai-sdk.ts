import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { jsonSchema, stepCountIs, ToolLoopAgent, tool } from 'ai';
import { ToolResult, workspaceTools } from '../../dist/index.js';
import { Toolbox } from '../../dist/tools/toolbox.js';
import { getTicket } from './judge-tools.js';
import { pay } from './pay-tools.js';
import { ANSWER, serve } from './serve.js';

// The AI SDK's own tool loop, with task-agent's very tools and their schemas, and no instructions.
const [folder = '', job] = process.argv.slice(2);
const { host } = await new Toolbox(
  job === 'judging' ? [getTicket] : [...workspaceTools(folder), ...(job === 'paying' ? [pay] : [])],
  {
    get: async () => undefined,
  },
).list();
const context = { taskId: '', metadata: {}, idempotencyKey: '', signal: new AbortController().signal };
const tools = host.map(({ name, parameters, tool: own }) => {
  const execute = async (args: unknown): Promise<unknown> => {
    const result = await own.run(args, context);
    return result instanceof ToolResult ? result.text : result;
  };
  return [name, tool({ description: own.description, inputSchema: jsonSchema(parameters), execute })];
});
const provider = createOpenAICompatible({ name: 'mock', baseURL: process.env.TASK_AGENT_OPENAI_BASE_URL ?? '' });
const agent = new ToolLoopAgent({
  model: provider('mock'),
  tools: Object.fromEntries(tools),
  stopWhen: stepCountIs(256),
});

serve(async (goal) => {
  const result = await agent.stream({ prompt: goal });
  let firstTextAt: number | undefined;
  for await (const text of result.textStream) if (text.includes(ANSWER)) firstTextAt ??= performance.now();
  return { id: '', answer: await result.text, firstTextAt };
});
