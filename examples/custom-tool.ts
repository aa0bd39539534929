// Tools of your own. From the repository's root:
//   npm start -- run "Is the A-100 in stock?" --tools-from examples/custom-tool.ts
import { defineTool, type Tool } from 'task-agent';
import { z } from 'zod';

const STOCK: Map<string, number> = new Map([
  ['A-100', 12],
  ['B-200', 0],
]);

export const checkStock: Tool<{ sku: string }> = defineTool({
  name: 'check_stock',
  description: 'Gives the number of units of a product that are in stock.',
  schema: z.object({ sku: z.string().describe('The product code, such as A-100') }),
  // A read needs no approval, and is simply retried after a crash.
  effect: 'read',
  source: 'db',
  run({ sku }) {
    const units = STOCK.get(sku);
    if (units === undefined)
      throw new Error(`There is no product ${sku}. The products are ${[...STOCK.keys()].join(', ')}.`);
    return { sku, units };
  },
});
