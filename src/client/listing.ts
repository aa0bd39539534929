import { optionalTsToMs } from '@temporalio/common/time';
import proto, { type temporal } from '@temporalio/proto';
import { isObject } from '../task/json.js';
import { hasEnded } from '../task/memory.js';
import { SUMMARY_MEMO, WORKFLOW_TYPE } from '../task/protocol.js';
import type { TaskStatus } from '../task/state.js';
import type { TaskSummary } from '../task/view.js';
import { queryOf } from '../temporal/query.js';
import { ENDED_BY_TEMPORAL, endingIn } from './endings.js';
import { decode } from './folded-run.js';
import { lastEvent } from './recorded-run.js';
import { isNotFound, type Temporal } from './temporal.js';

const Status = proto.temporal.api.enums.v1.WorkflowExecutionStatus;

export interface ListedRun {
  runId: string;
  queue: string;
  /** Infinity while it runs. */
  closedAt: number;
  continued: boolean;
  /** Temporal ended it, and `summary` is from before that. */
  isCutOff: boolean;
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
  const summary: TaskSummary = {
    id,
    name: id,
    status: 'pending',
    stepCount: 0,
    requests: [],
    createdAt,
    ...(isObject(memo) && memo),
  };
  return {
    runId: info.execution?.runId ?? '',
    queue: info.taskQueue ?? '',
    closedAt: optionalTsToMs(info.closeTime) ?? Number.POSITIVE_INFINITY,
    continued: info.status === Status.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW,
    isCutOff: ENDED_BY_TEMPORAL.includes(info.status ?? 0) && !hasEnded(summary.status),
    summary: { ...summary, id },
  };
}

/** Runs of tasks, open ones first and then the last to close. Temporal's listing lags by a moment. */
export async function* listRuns(
  { connection, target }: Temporal,
  filters: Record<string, string>,
): AsyncGenerator<ListedRun> {
  const query = queryOf({ WorkflowType: WORKFLOW_TYPE, ...filters });
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace: target.namespace, query, pageSize: 100, nextPageToken };
    const page = await connection.workflowService.listWorkflowExecutions(request);
    yield* page.executions.map(toListed);
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}

/** The run's summary with Temporal's last word, unless its history has expired since it was listed. */
async function finalSummary(temporal: Temporal, { runId, summary }: ListedRun): Promise<TaskSummary | undefined> {
  const last = await lastEvent(temporal, { workflowId: summary.id, runId }).catch((error: unknown) => {
    if (!isNotFound(error)) throw error;
  });
  const ending = last && endingIn(last);
  return ending ? { ...summary, status: ending.status, reason: ending.reason, requests: [] } : undefined;
}

/** One row for each task, from its newest run; the newest task first. */
export async function listTasks(temporal: Temporal, { status, limit = 100 }: ListOptions): Promise<TaskSummary[]> {
  const seen = new Set<string>();
  const tasks: TaskSummary[] = [];
  for await (const run of listRuns(temporal, status && !hasEnded(status) ? { ExecutionStatus: 'Running' } : {})) {
    if (seen.has(run.summary.id)) continue;
    seen.add(run.summary.id);
    const summary = run.isCutOff ? await finalSummary(temporal, run) : run.summary;
    if (summary && (!status || summary.status === status) && tasks.push(summary) === limit) break;
  }
  return tasks.sort((a, b) => b.createdAt.localeCompare(a.createdAt));
}
