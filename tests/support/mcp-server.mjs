// A small MCP server whose behaviour tests choose. It lists one tool a page.
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { ListToolsRequestSchema } from '@modelcontextprotocol/sdk/types.js';

appendFileSync('starts', 'x');
const text = (value) => ({ content: [{ type: 'text', text: value }] });
const tools = {
  'get.thing': () => text('dotted'),
  get_thing: () => text('plain'),
  天气: () => ({ content: [], structuredContent: { degrees: 21 } }),
  fail: () => ({ ...text('it went wrong'), isError: true }),
  settings: () => text(`${process.env.SERVICE_TOKEN} ${process.env.PLAIN} ${process.env.TASK_AGENT_OPENAI_API_KEY}`),
  odd: () => ({ content: [{ type: 'future', n: 1 }] }),
  hang: () => new Promise(() => {}),
  ...(!existsSync('died') && { die: () => writeFileSync('died', '') ?? process.exit(1) }),
};
const names = Object.keys(tools);

const server = new Server({ name: 'test', version: '1' }, { capabilities: { tools: {} } });
server.setRequestHandler(ListToolsRequestSchema, ({ params }) => {
  const page = Number(params?.cursor ?? 0);
  const inputSchema = { type: 'object', properties: names[page] === 'fail' ? { a: { type: 'nonsense' } } : {} };
  return {
    tools: [{ name: names[page], inputSchema }],
    nextCursor: page + 1 < names.length ? `${page + 1}` : undefined,
  };
});
// As the fallback, the handler's replies go out unchecked.
server.fallbackRequestHandler = async ({ params }) => tools[params.name]();
await server.connect(new StdioServerTransport());
