import { Context } from '@temporalio/activity';
import { RecordedRun } from '../../history/recorded-run.js';
import type { SubtaskResult, SubtaskRow } from '../../store/ports/subtasks.js';
import { isAlwaysAllowed } from '../../task/decisions.js';
import { deadlineAt } from '../../task/limits.js';
import { pendingCalls } from '../../task/pending-calls.js';
import type { SignalName } from '../../task/signals.js';
import type { TaskMemory, TaskRequest } from '../../task/state.js';
import type { Forwarded } from '../../task/subtasks.js';
import { NO_USAGE, type Usage } from '../../task/usage.js';
import { ignoreNotFound, unlessGone } from '../../temporal/connect.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';
import { LOST, resultOf } from './results.js';

/** `finish` takes on no more of a batch. `stop` lets a call that changes something end first, and `cancel` does not. */
export type Course = 'go' | 'finish' | 'pause' | 'stop' | 'cancel';

/** What a parent wants of its running sub-tasks. */
export interface Orders {
  course: Course;
  decisions: Forwarded[];
  allowed: string[];
  deadline?: number;
}

export interface Sighting {
  /** Those that its parent must show, and how its recent ones were decided. */
  requests: TaskRequest[];
  decided: TaskMemory['decided'];
  ending?: { result: SubtaskResult; usage: Usage };
}

export function isEnding(course: Course): boolean {
  return course === 'stop' || course === 'cancel';
}

export function cancelTask(id: string): Promise<unknown> {
  return Context.current().client.workflow.getHandle(id).cancel().catch(ignoreNotFound);
}

function signal(id: string, name: SignalName, payload: object): Promise<void> {
  const by = `task ${execution().taskId}`;
  return Context.current()
    .client.workflow.getHandle(id)
    .signal(name, { by, ...payload })
    .catch(ignoreNotFound);
}

function isAllowed(request: TaskRequest, allowed: string[]): boolean {
  if (request.kind !== 'tool' || request.insists || request.why) return false;
  return isAlwaysAllowed(allowed, request.tool, request.subject);
}

/** Brings its pause, its deadline and its end into line with its parent's. Gives whether the parent holds it paused. */
async function applyOrders(
  { id, isHeld }: SubtaskRow,
  run: RecordedRun,
  { course, deadline }: Orders,
): Promise<boolean> {
  const { memory } = run.foreseen;
  const isActing = pendingCalls(memory).some(({ call }) => call.state === 'running' && call.effect !== 'read');
  if (course === 'cancel' || (course === 'stop' && !isActing)) {
    if (!run.cancelRequested) await cancelTask(id);
    return isHeld;
  }
  if (course === 'pause' || course === 'stop') {
    if (!memory.paused) await signal(id, 'pause', {});
    return isHeld || !memory.paused;
  }
  const isRaised = deadline !== undefined && deadline > deadlineAt(memory) + 1000;
  const limits = isRaised ? { deadline: (deadline - Date.parse(memory.clockStart)) / 1000 } : undefined;
  if (memory.paused ? isHeld : limits) await signal(id, 'resume', { limits });
  return false;
}

/** Looks at a sub-task that has been started, and passes on what its parent wants. */
export async function supervise(deps: Dependencies, row: SubtaskRow, orders: Orders): Promise<Sighting> {
  const { id } = row;
  const run = await unlessGone(RecordedRun.read(Context.current(), id));
  if (!run) return { requests: [], decided: [], ending: { result: LOST, usage: NO_USAGE } };
  if (run.memory.reason)
    return { requests: [], decided: run.memory.decided, ending: await resultOf(deps, run.memory, row.usage) };

  const { memory } = run.foreseen;
  // An approval must not get ahead of a pause or a cancellation.
  const isHeld = await applyOrders(row, run, orders);
  const requests: TaskRequest[] = [];
  for (const request of isEnding(orders.course) ? [] : memory.requests) {
    const { verdict, ...decision } = orders.decisions.find((one) => one.id === request.id)?.decision ?? {
      verdict: isAllowed(request, orders.allowed) ? ('approve' as const) : undefined,
    };
    const reason = 'text' in decision ? decision.text : undefined;
    if (verdict) await signal(id, verdict, { ...decision, reason, id: request.id });
    else requests.push(request);
  }
  const status = memory.status === 'pending' ? 'processing' : memory.status;
  if (status !== row.status || isHeld !== row.isHeld) await deps.store.subtasks.setStatus(id, status, isHeld);
  return { requests, decided: memory.decided };
}
