import { defineTool, type Tool, ToolResult } from 'task-agent/tools';
import { z } from 'zod';
import type { Bank } from './bank.js';

const ASK_ABOVE: number = 50;

// Types `metadata` for every task, tool and handler of this program.
declare module 'task-agent' {
  interface Register {
    metadata: { ticket?: string };
  }
}

function accepted(order: string): string {
  return `The bank has the refund. It is not settled until the bank sends the event settled:${order}.`;
}

export function refundTool(bank: Bank): Tool<{ order: string; amount: number }> {
  return defineTool({
    name: 'refund',
    description: "Asks the bank to refund an amount of one of the shop's orders.",
    schema: z.object({ order: z.string().regex(/^[\w-]{1,40}$/), amount: z.number().positive() }),
    effect: 'once',
    needsApproval: ({ amount }) => amount > ASK_ABOVE,
    // A second refund of one shop's order asks a person, whichever task wants it and whatever the amount.
    businessKey: ({ order }) => `refund:${order}`,
    // The shop comes from the login, by way of `tenant`. Neither the model nor a request can name another.
    async run({ order, amount }, { tenant: shop, taskId: task, metadata: { ticket }, idempotencyKey }) {
      // A timeout is left to throw: the bank may have booked the refund, so its outcome is unknown.
      const { refused } = await bank.refund({ shop, task, ticket, order, amount, idempotencyKey });
      // A refusal is an answer. It says that nothing was paid, and frees the business key.
      return refused ? new ToolResult(`The bank refused: ${refused}.`, { ok: false }) : accepted(order);
    },
    // After a timeout or a crash, the bank is asked before a person is.
    // "Not made" is safe here only because this bank books a key once, however late a first request arrives.
    reconcile: async ({ order }, { idempotencyKey }) =>
      (await bank.has(idempotencyKey)) ? { made: true, result: accepted(order) } : { made: false },
  });
}
