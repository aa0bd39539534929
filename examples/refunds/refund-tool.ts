import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { defineTool, type Tool } from 'task-agent/tools';
import { z } from 'zod';

const ASK_ABOVE: number = 50;

// Types `metadata` for every task, tool and handler of this program.
declare module 'task-agent' {
  interface Register {
    metadata: { ticket?: string };
  }
}

/** Stands in for a bank: a file with a line for each refund. The bank later calls the webhook with that line's `task` and `order`. */
export function refundTool(book: string): Tool<{ order: string; amount: number }> {
  return defineTool({
    name: 'refund',
    description: "Asks the bank to refund an amount of one of the shop's orders.",
    schema: z.object({ order: z.string().regex(/^[\w-]{1,40}$/), amount: z.number().positive() }),
    effect: 'once',
    needsApproval: ({ amount }) => amount > ASK_ABOVE,
    // A second refund of one shop's order asks a person, whichever task wants it and whatever the amount.
    businessKey: ({ order }) => `refund:${order}`,
    // The shop comes from the login, by way of `tenant`. Neither the model nor a request can name another.
    run({ order, amount }, { tenant: shop, taskId: task, metadata: { ticket }, idempotencyKey }) {
      const known = existsSync(book) && readFileSync(book, 'utf8').includes(idempotencyKey);
      if (!known) appendFileSync(book, `${JSON.stringify({ shop, task, ticket, order, amount, idempotencyKey })}\n`);
      return `The bank has the refund. It is not settled until the bank sends the event settled:${order}.`;
    },
  });
}
