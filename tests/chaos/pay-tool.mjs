import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** An effect that nothing but the agent protects: it ignores the idempotency key, and is slow to report back. */
export default {
  name: 'pay',
  description: 'Pays for a step',
  schema: { type: 'object', properties: { step: { type: 'integer' } } },
  async run({ step }, { taskId }) {
    await sleep(100);
    appendFileSync(process.env.CHAOS_PAYMENTS, `${taskId} ${step} ${Date.now()}\n`);
    await sleep(200);
    return `paid ${step}`;
  },
};
