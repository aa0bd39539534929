import { appendFileSync, readFileSync } from 'node:fs';
import { type AnyTool, defineTool, ToolResult } from 'task-agent/tools';
import { z } from 'zod';

/** Stands in for a bank: a file with a line for each booking. */
const BOOK: string = process.env.BANK_BOOK ?? 'bank.jsonl';
const BLOCKED: string[] = ['00045'];
const CLOSED_ACCOUNT: string = 'RE-26004';

function book(entry: object): void {
  appendFileSync(BOOK, `${JSON.stringify(entry)}\n`);
}

function referenceOf(idempotencyKey: string): string {
  return `PAY-${idempotencyKey.slice(0, 10)}`;
}

const receipt: z.ZodType<{ reference: string }> = z.object({ reference: z.string() });

const supplier: AnyTool = defineTool({
  name: 'get_supplier',
  description: 'Looks a supplier up. One that is blocked must not be paid.',
  schema: z.object({ number: z.string().regex(/^\d{5}$/) }),
  effect: 'read',
  run: ({ number }) => ({ number, blocked: BLOCKED.includes(number) }),
});

const pay: AnyTool = defineTool({
  name: 'pay_invoice',
  description: "Pays a supplier's invoice, in euros.",
  schema: z.object({ invoice: z.string(), supplier: z.string().regex(/^\d{5}$/), amount: z.number().positive() }),
  // No invoice is paid twice, however often the file is run.
  businessKey: ({ supplier, invoice }) => `invoice ${supplier} ${invoice}`,
  run(payment, { idempotencyKey }) {
    if (payment.invoice === CLOSED_ACCOUNT) return new ToolResult('The account is closed.', { ok: false });
    const reference = referenceOf(idempotencyKey);
    book({ reference, ...payment });
    return { reference };
  },
  reconcile(_, { idempotencyKey }) {
    const reference = referenceOf(idempotencyKey);
    const isBooked = readFileSync(BOOK, { encoding: 'utf8', flag: 'a+' }).includes(reference);
    return isBooked ? { made: true, result: { reference } } : { made: false };
  },
  revert: ({ amount }, result) => ({ tool: 'recall_payment', args: { ...receipt.parse(result), amount } }),
});

const recall: AnyTool = defineTool({
  name: 'recall_payment',
  description: 'Has the bank take a payment back.',
  schema: z.object({ reference: z.string(), amount: z.number().positive() }),
  run({ reference, amount }) {
    book({ recalls: reference, amount: -amount });
    return 'Recalled.';
  },
});

export const tools: AnyTool[] = [supplier, pay, recall];
