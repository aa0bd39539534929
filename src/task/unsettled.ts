import {
  type CallRecord,
  COUNTED_WITH_ITS_REPEAT,
  type Correction,
  isAChange,
  type NamedCall,
  nameOf,
  toNamed,
} from './calls.js';
import { resolveErrors } from './notes.js';
import { withCount } from './record.js';
import type { TaskMemory, TaskRequest } from './state.js';

/* Calls of unknown outcome, and what is learnt of calls after they were recorded. */

/** The effect log has all of them, and guards against a repeat of any. */
export const MAX_UNSETTLED: number = 100;
const ARGS_BYTES: number = 2000;
const SHOWN_IN_A_REQUEST: number = 3;

/** Whoever is asked about a call sees the unsettled calls of its tool, also those that come while they are being asked. */
export function showUnsettled({ unsettled }: TaskMemory, request: TaskRequest): TaskRequest {
  if (request.kind !== 'tool' || request.subtask) return request;
  const calls = unsettled
    .filter(({ tool }) => tool === request.tool)
    .slice(-SHOWN_IN_A_REQUEST)
    .map(({ step, tool, args }) => ({ step, tool, args }));
  return { ...request, unsettled: calls.length > 0 ? calls : undefined };
}

function withList(before: TaskMemory, unsettled: NamedCall[]): TaskMemory {
  const memory = { ...before, unsettled: unsettled.slice(-MAX_UNSETTLED) };
  return { ...memory, requests: memory.requests.map((request) => showUnsettled(memory, request)) };
}

export function addUnsettled(memory: TaskMemory, calls: Parameters<typeof toNamed>[0][]): TaskMemory {
  const added = calls
    .map((call) => toNamed(call, ARGS_BYTES))
    .filter(({ name }) => !memory.unsettled.some((known) => known.name === name));
  return added.length > 0 ? withList(memory, [...memory.unsettled, ...added]) : memory;
}

/** A call that succeeds takes the place of equal ones of unknown outcome, whose idempotency key it had. */
export function supersede(memory: TaskMemory, call: CallRecord): TaskMemory {
  if (memory.unsettled.length === 0) return memory;
  const withoutStep = (name: string): string => name.slice(name.indexOf('-'));
  const own = withoutStep(nameOf(call));
  return withList(
    memory,
    memory.unsettled.filter(({ name }) => withoutStep(name) !== own),
  );
}

function corrected<Call extends CallRecord>(call: Call, correction: Correction | undefined, isRepeated: boolean): Call {
  if (!correction || !call.acted) return call;
  const { made, result = '', ruledBy, filesRestored, undone, notRestored } = correction;
  const restored = filesRestored ? { ...call, filesRestored, undone, notRestored } : call;
  if (made === undefined || call.outcome !== 'unknown') return restored;
  if (made && isRepeated)
    return { ...restored, outcome: 'error', result: COUNTED_WITH_ITS_REPEAT, artifact: undefined };
  return { ...restored, outcome: made ? 'ok' : 'error', result, artifact: undefined, ruledBy };
}

export function applyCorrections(before: TaskMemory, calls: Correction[]): TaskMemory {
  const corrections = new Map(calls.map((correction) => [correction.name, correction]));
  const correct = <Call extends CallRecord>(call: Call, index: number, all: Call[]): Call => {
    const name = nameOf(call);
    const isRepeat = (other: Call): boolean => other.outcome === 'unknown' && nameOf(other) === name;
    return corrected(call, corrections.get(name), corrections.has(name) && all.slice(index + 1).some(isRepeat));
  };
  const changes = before.record.changes.map(correct);
  let record = { ...before.record, changes };
  for (const [index, { tool, outcome }] of changes.entries())
    if (outcome !== before.record.changes[index]?.outcome)
      record = withCount(withCount(record, tool, 'unknown', -1), tool, outcome);
  const hasChanged =
    changes.some(isAChange) || calls.some(({ made }) => made) || (record.hasChanged && record.earlierChanges > 0);

  const settled = calls.flatMap(({ name, made }) => (made === undefined ? [] : name));
  const memory: TaskMemory = {
    ...resolveErrors(before, ({ call = '' }) => settled.includes(call), 'its outcome is known now'),
    record: { ...record, hasChanged },
    toolCalls: before.toolCalls.map(correct),
    standing: before.standing && { ...before.standing, calls: before.standing.calls.map(correct) },
    steps: before.steps.map(({ progress, ...step }) =>
      progress ? { ...step, progress: { ...progress, changes: progress.changes.map(correct) } } : step,
    ),
    // The conversation takes the undone changes for granted, so the next step starts from the card.
    conversation: calls.some(({ filesRestored }) => filesRestored) ? undefined : before.conversation,
  };
  return withList(
    memory,
    memory.unsettled.filter(({ name }) => !settled.includes(name)),
  );
}
