import { appendFileSync } from 'node:fs';
import * as z from 'zod';
import { defineTool, type Tool } from '../../dist/entries/tools.js';

const schema = z.object({ invoice: z.string(), supplier: z.string(), amount: z.number().positive() });

/** It adds a line to a book, and so takes next to no time. */
export const pay: Tool<z.output<typeof schema>> = defineTool({
  name: 'pay_invoice',
  description: "Pays a supplier's invoice.",
  schema,
  businessKey: ({ invoice }) => invoice,
  run({ invoice }) {
    appendFileSync('book', `${invoice}\n`);
    return { reference: `PAY-${invoice}` };
  },
});
