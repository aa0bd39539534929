import { type Model, scriptedModel } from 'task-agent';

/** Lets the example run with no endpoint. It understands only "Refund AMOUNT on order NUMBER". */
export const offlineModel: Model = scriptedModel({
  plan: ({ task }) => ({ steps: task.stepCount === 0 ? [{ action: task.goal }] : [] }),
  execute({ task, messages }) {
    const last = messages.at(-1);
    if (last?.role === 'tool') return last.content.replace(/<\/?tool_output>/g, '').trim();
    const [, amount, order] = /([\d.]+) on order (\w+)/.exec(task.goal) ?? [];
    return { toolCalls: [{ name: 'refund', arguments: { order, amount: Number(amount) } }] };
  },
  check: ({ task }) => ({ done: task.findings.some((finding) => finding.startsWith('Refunded')) }),
  verify: { retry: false },
  final: ({ task }) => `[scripted model] ${task.findings.join(' ')}`,
});
