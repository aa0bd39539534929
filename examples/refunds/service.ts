// A host's own service with an agent inside. See README.md beside this file.
import { createServer, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { createAgent, UsageError } from 'task-agent';
import { offlineModel } from './offline-model.js';
import { refundTool } from './refund-tool.js';

const { PORT = '3000', REFUND_BOOK = 'refunds.jsonl', TASK_AGENT_OPENAI_MODEL } = process.env;

// A named queue is what makes a restart safe: the new process picks up the tasks that the old one left open.
const agent = await createAgent({
  queue: 'refunds',
  model: TASK_AGENT_OPENAI_MODEL ? undefined : offlineModel,
  tools: [refundTool(REFUND_BOOK)],
  onRequest(request, { taskId }) {
    // Tell an approver here. Returning nothing leaves the request open.
    console.log(`To approve ${request.summary}: POST /approve/${taskId}/${request.id}`);
    return undefined;
  },
});

/** A real service takes the customer and the approver from its own login, not from the URL and a header. */
async function route(request: IncomingMessage): Promise<unknown> {
  const [, verb, name = '', requestId] = (request.url ?? '').split('/');
  if (request.method === 'GET' && verb === 'tasks') return agent.client.status(name);
  if (request.method === 'POST' && verb === 'customers') {
    const { id } = await agent.start(await text(request), { metadata: { customer: name } });
    return { id };
  }
  if (request.method === 'POST' && verb === 'approve') {
    return agent.client.approve(name, { request: requestId, by: String(request.headers['x-approver'] ?? 'support') });
  }
  throw new UsageError('Use POST /customers/NAME, GET /tasks/ID or POST /approve/ID/REQUEST.');
}

const server = createServer((request, response) => {
  route(request).then(
    (body) => response.end(`${JSON.stringify(body, null, 2)}\n`),
    (error: Error) => response.writeHead(error instanceof UsageError ? 400 : 500).end(`${error.message}\n`),
  );
}).listen(Number(PORT), '127.0.0.1', () => console.log(`Listening on http://127.0.0.1:${PORT}`));

for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close(() => void agent.close()));
