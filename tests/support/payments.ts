import { z } from 'zod';
import { defineTool, ToolResult } from '../../src/index.js';
import { agentWith, call, openRequests, unique } from './harness.js';
import { talking } from './talking.js';

export const script = (code) => call('run_script', { code });

/** Proposes a payment of N for each invoice N from `first` to `last`. */
export const paying = (last, first = 1) =>
  script(`for (let n = ${first}; n <= ${last}; n++) propose('pay', { invoice: 'i' + n, amount: n });`);

export const UNASKED = { needsApproval: () => false };

export const refusal = (text) => new ToolResult(text, { ok: false });

/** A bank and its book. `before` may give a result in place of paying, and `after` runs once it has paid. */
export function bankWith({ before, after, ...traits } = {}) {
  const [name, book, refunds] = [unique('bank'), [], []];
  const pay = defineTool({
    name: 'pay',
    description: 'Pays an invoice.',
    schema: z.object({ invoice: z.string(), amount: z.number().positive() }),
    businessKey: ({ invoice }) => `${name} ${invoice}`,
    revert: (_, { payment }) => ({ tool: 'refund', args: { payment } }),
    async run(args, context) {
      const instead = await before?.(args, context);
      if (instead) return instead;
      const payment = book.push({ ...args, key: context.idempotencyKey });
      await after?.(args, context);
      return { payment };
    },
    ...traits,
  });
  const refund = defineTool({
    name: 'refund',
    description: 'Takes a payment back.',
    schema: z.object({ payment: z.number() }),
    run: ({ payment }) => `refund ${refunds.push(payment)}`,
  });
  return { book, refunds, tools: [pay, refund], paid: () => book.map(({ amount }) => amount) };
}

export const upTo = (last, first = 1) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

/** An agent whose model makes these calls for the goal "go". */
export async function agentFor(bank, turns, options = {}) {
  const model = talking(Array.isArray(turns) ? { go: turns } : turns);
  const agent = await agentWith({ model, tools: bank.tools, defaults: { mode: 'direct' }, ...options });
  const { client } = agent;
  const seen = [];
  /** Waits for the task's next request. */
  const asked = async (id) => {
    const [request] = await openRequests(client, id, 1, seen);
    seen.push(request.id);
    return request;
  };
  const callsIn = async (id, batch, options) => {
    const calls = [];
    for await (const one of client.batchCalls(id, batch, options)) calls.push(one);
    return calls;
  };
  /** Starts a task, and waits for its first request. */
  const begin = async (goal = 'go', settings) => {
    const { id } = await agent.start(goal, settings);
    return { id, request: await asked(id) };
  };
  const approve = async (id, choice) => {
    await client.approve(id, choice);
    return client.result(id);
  };
  return { agent, client, model, asked, begin, approve, callsIn };
}
