import type { Decision, EventOf } from './events.js';
import { pendingCalls, withCall } from './pending-calls.js';
import type { TaskMemory, TaskRequest } from './state.js';
import { addUsage, NO_USAGE, roundCost, type Usage } from './usage.js';

export function parentOf({ parent }: Pick<TaskMemory, 'parent'>): string | undefined {
  return parent?.line.at(-1)?.taskId;
}

export function hasSubtasksUnderWay(memory: TaskMemory): boolean {
  return pendingCalls(memory).some(({ call }) => call.ordinal !== undefined);
}

export function usageSince(before: Usage, now: Usage): Usage {
  const more = (name: keyof Usage): number | undefined =>
    now[name] === undefined ? undefined : now[name] - (before[name] ?? 0);
  return {
    modelCalls: more('modelCalls') ?? 0,
    inputTokens: more('inputTokens') ?? 0,
    outputTokens: more('outputTokens') ?? 0,
    cachedInputTokens: more('cachedInputTokens'),
    reasoningTokens: more('reasoningTokens'),
    cost: more('cost'),
  };
}

export function applySubtasks(memory: TaskMemory, event: EventOf<'subtasks'>): TaskMemory {
  const { effects, subtasks: before } = memory;
  if (event.phase === 'began') {
    const { subtaskCalls: ordinal = 0 } = effects;
    const counted = { ...memory, effects: { ...effects, subtaskCalls: ordinal + 1 } };
    return withCall(counted, event.step, event.call, (call) => ({ ...call, ordinal }));
  }
  const { sums, forwarded = [], left } = event;
  const more = sums.spent === undefined ? undefined : sums.spent - (before?.spent ?? 0);
  return {
    ...memory,
    subtasks: sums,
    usage: addUsage(memory.usage, usageSince(before?.usage ?? NO_USAGE, sums.usage)),
    spent: more === undefined ? memory.spent : roundCost((memory.spent ?? 0) + more),
    outbox: memory.outbox?.filter(({ id }) => !forwarded.includes(id)),
    effects: left && !memory.parent ? { ...effects, others: left.map((taskId) => ({ taskId, position: 0 })) } : effects,
    record: {
      ...memory.record,
      bySubtasks: memory.record.bySubtasks || sums.calls.length > 0 || undefined,
      hasChanged: memory.record.hasChanged || sums.calls.some(({ outcome }) => outcome === 'ok'),
    },
  };
}

/** Keeps what a person has decided about a sub-task's request, until a worker has passed it on. */
export function withForwarded(memory: TaskMemory, { id, subtask }: TaskRequest, decision: Decision): TaskMemory {
  const { verdict, by, action, args, argsArtifact, text, files, except, again, selectionArtifact, inSubtask } =
    decision;
  if (!subtask || inSubtask || verdict === 'withdrawn') return memory;
  const { via, call } = subtask;
  const how = verdict === 'timeout' ? ({ verdict: 'skip', isTimeout: true } as const) : { verdict };
  const kept = { ...how, by, action, args, argsArtifact, text, files, except, again, selectionArtifact };
  return { ...memory, outbox: [...(memory.outbox ?? []), { id, via, call, decision: kept }] };
}
