import { appendFileSync, readFileSync } from 'node:fs';
import { z } from 'zod';
import { defineTool, ToolResult } from '../../dist/entries/tools.js';

const BOOK = process.env.CHAOS_BOOK;

/** The bank takes no notice of idempotency keys, so whatever is sent twice is in its book twice. */
export const pay = defineTool({
  name: 'pay',
  description: 'Pays an invoice.',
  schema: z.object({ invoice: z.number(), amount: z.string() }),
  businessKey: ({ invoice }) => `invoice ${invoice}`,
  run({ invoice }, { taskId }) {
    if (invoice % 211 === 0) return new ToolResult('Refused.', { ok: false });
    if (invoice % 307 !== 0) appendFileSync(BOOK, `${invoice} ${taskId}\n`);
    if (invoice % 307 === 0 || invoice % 401 === 0) throw new Error('The bank did not answer.');
    return 'Paid.';
  },
  // For some invoices it cannot tell, and a person has to.
  reconcile: ({ invoice }) =>
    invoice % 2 === 0 ? undefined : { made: readFileSync(BOOK, 'utf8').includes(`\n${invoice} `), result: 'Paid.' },
});
