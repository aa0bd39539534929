// An MCP server with no SDK, so that it can say what SDKs would not let it. Its argument is a JSON file of
// { pages, results }: the replies to tools/list in order, and the raw text of the reply to each tool's call.
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const { pages, results = {} } = JSON.parse(readFileSync(process.argv[2], 'utf8'));

function reply({ method, params }) {
  if (method === 'initialize') {
    const result = {
      protocolVersion: '2024-11-05',
      capabilities: { tools: {} },
      serverInfo: { name: 'raw', version: '1' },
    };
    return `"result":${JSON.stringify(result)}`;
  }
  if (method === 'tools/list') {
    const index = params?.cursor === undefined ? 0 : pages.findIndex((page) => page.nextCursor === params.cursor) + 1;
    return pages[index] ? `"result":${JSON.stringify(pages[index])}` : '"error":{"code":-32602,"message":"Bad cursor"}';
  }
  const text = `${params.name} got ${JSON.stringify(params.arguments)}`;
  return results[params.name] ?? `"result":${JSON.stringify({ content: [{ type: 'text', text }] })}`;
}

for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  if (message.id !== undefined) console.log(`{"jsonrpc":"2.0","id":${message.id},${reply(message)}}`);
}
