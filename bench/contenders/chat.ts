import OpenAI from 'openai';

const openai: OpenAI = new OpenAI({ baseURL: process.env.TASK_AGENT_OPENAI_BASE_URL, apiKey: 'none', maxRetries: 0 });

/** One call through the same client library that task-agent uses. */
export async function chat(kind: string, prompt: string): Promise<string> {
  const body = { model: 'mock', messages: [{ role: 'user' as const, content: prompt }] };
  const { choices } = await openai.chat.completions.create(body, { headers: { 'X-Task-Agent-Call': kind } });
  return choices[0]?.message.content ?? '';
}
