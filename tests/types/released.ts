// Uses of 0.1.0's types that type parameters and Standard Schema could have broken.
import {
  type AnyTool,
  builtinTools,
  createAgent,
  defineTool,
  type Task,
  type TaskOptions,
  type Tool,
} from 'task-agent';
import { z } from 'zod';

const schema: z.ZodType<{ to: string }> = z.object({ to: z.string() });
const send: Tool<{ to: string }> = { name: 'send', description: 'Sends.', schema, run: ({ to }) => to.length };
const tools: AnyTool[] = [send, defineTool({ ...send, name: 'again' }), ...builtinTools()];
for (const tool of tools) if (tool.schema instanceof z.ZodType) tool.schema.parse({});

interface OwnOptions extends TaskOptions {
  urgent?: boolean;
}
const options: TaskOptions = { outputSchema: { type: 'object' }, metadata: { customer: 7 } };
export const logged: Record<string, unknown> = options;
const own: OwnOptions = { ...options, urgent: true };

const agent = await createAgent({ tools });
const task: Task = await agent.run('goal', own);
export const total: number = (task.output as { total: number }).total;
