import { join } from 'node:path';
import { folder, root } from './harness.js';

/** The entry of a server that lists these pages. */
export function rawServer(pages, results = {}, entry = {}) {
  const script = join(folder({ 'script.json': JSON.stringify({ pages, results }) }), 'script.json');
  return { command: process.execPath, args: [join(root, 'tests/support/raw-mcp.mjs'), script], ...entry };
}

export function mcpFile(servers, rest = {}) {
  return join(folder({ 'mcp.json': JSON.stringify({ mcpServers: servers, ...rest }) }), 'mcp.json');
}

const VERBS = ['list', 'get', 'create', 'update', 'delete', 'archive', 'export', 'search', 'assign', 'merge'];
const THINGS =
  `invoice ticket customer order shipment product coupon contract lead campaign report dashboard alert incident
  release branch comment label project sprint meeting document folder channel message contact device licence refund
  subscription warehouse supplier budget expense payslip candidate course survey review article video podcast vehicle
  route booking room event venue sponsor grant`.split(/\s+/);

/** Up to 500 tools, each with a schema of its own at the size of a real server's. */
export function manyTools(count) {
  return THINGS.flatMap((thing) =>
    VERBS.map((verb) => ({
      name: `${verb}_${thing}`,
      description: `Use it to ${verb} a ${thing} in the company's system. Gives the record as JSON, with its id and its dates.`,
      annotations: { readOnlyHint: true },
      inputSchema: {
        type: 'object',
        properties: {
          id: { type: 'string', pattern: '^[a-z0-9-]+$', description: `The id of the ${thing}` },
          [`${thing}_fields`]: { type: 'array', description: 'The fields to give' },
          filter: { $ref: '#/$defs/filter' },
        },
        $defs: {
          filter: { type: 'object', properties: { since: { type: ['string', 'null'] }, limit: { type: 'integer' } } },
        },
      },
    })),
  ).slice(0, count);
}
