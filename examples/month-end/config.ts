import type { AgentOptions, Model } from 'task-agent';
import { scriptedModel } from 'task-agent/testing';
import { tools } from './tools.js';

const SCRIPT: string = `const passed = [], seen = new Set();
for (const row of table('payables.csv')) {
  if (row.Invoice === 'Total') continue;
  const invoice = row.Invoice, supplier = row['Supplier no.'];
  const amount = Number(row['Amount (EUR)'].replaceAll('.', '').replace(',', '.'));
  const why = row.Status.toLowerCase() !== 'approved' ? row.Status
    : amount <= 0 ? 'a credit note'
    : seen.has(invoice) ? 'listed twice'
    : (await tools.get_supplier({ number: supplier })).blocked && 'a blocked supplier';
  seen.add(invoice);
  if (why) passed.push(invoice + ' (' + why + ')');
  else propose('pay_invoice', { invoice, supplier, amount });
}
return 'Passed over: ' + passed.join(', ');`;

/** Lets the example run with no endpoint. It writes the script above, whatever the goal. */
const offlineModel: Model = scriptedModel({
  execute({ messages }) {
    const result = messages.findLast(({ role }) => role === 'tool')?.content;
    if (result === undefined) return { toolCalls: [{ name: 'run_script', arguments: { code: SCRIPT } }] };
    return `[scripted model] ${/Passed over.*/.exec(result)?.[0] ?? 'Nothing was paid.'}`;
  },
  check: { done: true },
  final: '[scripted model] It ended early.',
});

export default {
  tools,
  model: process.env.TASK_AGENT_OPENAI_MODEL ? undefined : offlineModel,
  defaults: { mode: 'direct' },
} satisfies AgentOptions;
