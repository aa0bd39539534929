import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** An effect that nothing but the agent protects: it ignores the idempotency key, and is slow to report back. */
const pay = {
  name: 'pay',
  description: 'Pays an invoice',
  schema: { type: 'object', properties: { invoice: { type: 'string' }, memo: { type: 'string' } } },
  async run({ invoice }, { taskId }) {
    await sleep(100);
    appendFileSync(process.env.CHAOS_PAYMENTS, `${JSON.stringify({ invoice, taskId, at: Date.now() })}\n`);
    await sleep(200);
    return `paid ${invoice}`;
  },
};

const read = {
  name: 'read',
  description: 'Reads a document',
  schema: { type: 'object', properties: { name: { type: 'string' } } },
  effect: 'read',
  run: ({ name }) => `A line of ${name}.\n`.repeat(1000).slice(0, 14_000),
};

export default [pay, { ...pay, name: 'refund', businessKey: ({ invoice }) => `refund:${invoice}` }, read];
