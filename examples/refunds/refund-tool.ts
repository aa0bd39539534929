import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { defineTool, type Tool } from 'task-agent';
import { z } from 'zod';

const ASK_ABOVE: number = 50;

/** Stands in for a payment provider: a file with a line for each refund. */
export function refundTool(book: string): Tool<{ order: string; amount: number }> {
  return defineTool({
    name: 'refund',
    description: "Refunds an amount of one of the customer's orders.",
    schema: z.object({ order: z.string(), amount: z.number().positive() }),
    effect: 'once',
    needsApproval: ({ amount }) => amount > ASK_ABOVE,
    // A second refund of an order asks a person, whichever task wants it and whatever the amount.
    businessKey: ({ order }) => `refund:${order}`,
    // The customer comes from the service, by way of `metadata`. The model cannot name another.
    run({ order, amount }, { metadata: { customer }, idempotencyKey }) {
      const known = existsSync(book) && readFileSync(book, 'utf8').includes(idempotencyKey);
      if (!known) appendFileSync(book, `${JSON.stringify({ customer, order, amount, idempotencyKey })}\n`);
      return `Refunded ${amount} of order ${order} to ${customer}.`;
    },
  });
}
