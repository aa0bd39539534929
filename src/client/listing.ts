import { optionalTsToMs } from '@temporalio/common/time';
import proto, { type temporal } from '@temporalio/proto';
import { isObject } from '../task/json.js';
import { hasEnded } from '../task/memory.js';
import { SUMMARY_MEMO, WORKFLOW_TYPE } from '../task/protocol.js';
import type { TaskStatus } from '../task/state.js';
import type { TaskSummary } from '../task/view.js';
import { decode } from './folded-run.js';
import type { Temporal } from './temporal.js';

const Status = proto.temporal.api.enums.v1.WorkflowExecutionStatus;

export interface ListedRun {
  runId: string;
  queue: string;
  /** Infinity while it runs. */
  closedAt: number;
  continued: boolean;
  summary: TaskSummary;
}

export interface ListOptions {
  status?: TaskStatus;
  /** Default: 100. */
  limit?: number;
}

function toListed(info: temporal.api.workflow.v1.IWorkflowExecutionInfo): ListedRun {
  const id = info.execution?.workflowId ?? '';
  const memo = decode(info.memo?.fields?.[SUMMARY_MEMO]);
  const createdAt = new Date(optionalTsToMs(info.startTime) ?? 0).toISOString();
  let summary: TaskSummary = {
    id,
    name: id,
    status: 'pending',
    stepCount: 0,
    requests: [],
    createdAt,
    ...(isObject(memo) && memo),
  };
  const endings: Partial<Record<number, Pick<TaskSummary, 'status' | 'reason'>>> = {
    [Status.WORKFLOW_EXECUTION_STATUS_TERMINATED]: { status: 'cancelled', reason: 'terminated' },
    [Status.WORKFLOW_EXECUTION_STATUS_CANCELED]: { status: 'cancelled', reason: 'cancelled' },
    [Status.WORKFLOW_EXECUTION_STATUS_TIMED_OUT]: { status: 'failed', reason: 'deadline' },
    [Status.WORKFLOW_EXECUTION_STATUS_FAILED]: { status: 'failed', reason: 'invalid_input' },
  };
  const ending = endings[info.status ?? 0];
  if (ending && !hasEnded(summary.status)) summary = { ...summary, ...ending, requests: [] };
  return {
    runId: info.execution?.runId ?? '',
    queue: info.taskQueue ?? '',
    closedAt: optionalTsToMs(info.closeTime) ?? Number.POSITIVE_INFINITY,
    continued: info.status === Status.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW,
    summary: { ...summary, id },
  };
}

/** Runs of tasks, open ones first and then the last to close. Temporal's listing lags by a moment. */
export async function* listRuns(
  { connection, target }: Temporal,
  filters: Record<string, string>,
): AsyncGenerator<ListedRun> {
  const quoted = (value: string): string => `'${value.replace(/['\\]/g, '\\$&')}'`;
  const terms = Object.entries({ WorkflowType: WORKFLOW_TYPE, ...filters }).map(
    ([name, value]) => `${name} = ${quoted(value)}`,
  );
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace: target.namespace, query: terms.join(' AND '), pageSize: 100, nextPageToken };
    const page = await connection.workflowService.listWorkflowExecutions(request);
    yield* page.executions.map(toListed);
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}

/** One row for each task, from its newest run; the newest task first. */
export async function listTasks(temporal: Temporal, { status, limit = 100 }: ListOptions): Promise<TaskSummary[]> {
  const seen = new Set<string>();
  const tasks: TaskSummary[] = [];
  for await (const { summary } of listRuns(
    temporal,
    status && !hasEnded(status) ? { ExecutionStatus: 'Running' } : {},
  )) {
    if (seen.has(summary.id)) continue;
    seen.add(summary.id);
    if ((!status || summary.status === status) && tasks.push(summary) === limit) break;
  }
  return tasks.sort((a, b) => b.createdAt.localeCompare(a.createdAt));
}
