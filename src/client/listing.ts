import { optionalTsToMs } from '@temporalio/common/time';
import proto, { type temporal } from '@temporalio/proto';
import * as z from 'zod';
import { ENDED_BY_TEMPORAL, endingIn } from '../history/endings.js';
import { lastEvent, RecordedRun } from '../history/recorded-run.js';
import type { ConversationStore } from '../store/ports/tasks.js';
import { indexedTenant } from '../store/tenants.js';
import { count, label, onOff } from '../task/config.js';
import { ABOUT_MEMO, INDEX, SUMMARY_MEMO, WORKFLOW_TYPE } from '../task/protocol.js';
import { hasEnded } from '../task/reducer.js';
import { TASK_STATUSES } from '../task/status.js';
import { SUBTASK_PREFIX } from '../task/subtasks.js';
import { type About, indexedStateOf, type TaskSummary } from '../task/view.js';
import { isNotFound, type Temporal } from '../temporal/connect.js';
import { decode, Payloads } from '../temporal/payloads.js';
import { queryOf } from '../temporal/query.js';
import { hasIndex } from '../temporal/search-index.js';
import { codeOf, messageOf } from '../util/errors.js';
import { isObject } from '../util/json.js';
import type { Backend } from './launch.js';
import { withoutPrefix } from './tenant-ids.js';

const Status = proto.temporal.api.enums.v1.WorkflowExecutionStatus;
const CURSOR: RegExp = /^(\d{1,15})-(.+)$/s;

export interface ListedRun {
  runId: string;
  startedAt: number;
  /** Infinity while it runs. */
  closedAt: number;
  continued: boolean;
  /** Temporal ended it, and `summary` is from before that. */
  isCutOff: boolean;
  /** Its metadata is too large for a memo, and is not in `summary`. */
  lacksMetadata: boolean;
  indexedTenant: unknown;
  /** The start of its goal, unless its name has it all. */
  goal?: string;
  summary: TaskSummary;
}

export const listSchema = z.object({
  status: z.enum(TASK_STATUSES, `must be one of ${TASK_STATUSES.join(', ')}`).optional(),
  inbox: onOff.optional().describe('only tasks that wait for a person'),
  conversations: onOff.optional().describe('one row for each conversation, that of its newest task'),
  subtasks: onOff.optional().describe('sub-tasks too'),
  search: label.optional().describe('only tasks with all of these words in their id, name, goal or metadata'),
  tenant: label.optional(),
  queue: label.optional(),
  limit: count(1).default(100),
  after: z
    .string('must be text')
    .regex(CURSOR, "must be the cursor of a list's last row")
    .optional()
    .describe("the cursor of the last page's last row"),
});

export type ListOptions = z.input<typeof listSchema>;
type Filter = Omit<ListOptions, 'limit'>;

async function toListed(
  { client }: Temporal,
  info: temporal.api.workflow.v1.IWorkflowExecutionInfo,
): Promise<ListedRun> {
  const id = info.execution?.workflowId ?? '';
  const payloads = new Payloads(client, id);
  const closedAt = optionalTsToMs(info.closeTime) ?? Number.POSITIVE_INFINITY;
  const [memo, about] = await Promise.all(
    [SUMMARY_MEMO, ABOUT_MEMO].map((key) => payloads.read(info.memo?.fields?.[key])),
  ).catch((error: unknown) => {
    const status =
      info.status === Status.WORKFLOW_EXECUTION_STATUS_COMPLETED
        ? 'completed'
        : info.closeTime
          ? 'failed'
          : 'processing';
    return [{ status, error: messageOf(error) }];
  });
  const { tenant, metadata = {}, isLarge = false, goal }: About = isObject(about) ? about : {};
  const startedAt = optionalTsToMs(info.startTime) ?? 0;
  const bare = {
    name: id,
    status: 'pending' as const,
    stepCount: 0,
    requests: [],
    waits: [],
    createdAt: new Date(startedAt).toISOString(),
  };
  const row = { ...bare, ...(isObject(memo) && memo), id, tenant, metadata, queue: info.taskQueue ?? '' };
  return {
    runId: info.execution?.runId ?? '',
    startedAt,
    closedAt,
    lacksMetadata: isLarge,
    goal,
    indexedTenant: decode(id, info.searchAttributes?.indexedFields?.[INDEX.tenant.name]),
    continued: info.status === Status.WORKFLOW_EXECUTION_STATUS_CONTINUED_AS_NEW,
    isCutOff: ENDED_BY_TEMPORAL.includes(info.status ?? 0) && !hasEnded(row.status),
    summary: { ...row, cursor: `${Date.parse(row.createdAt)}-${id}` },
  };
}

/** Pages of runs: open ones first, the last to start first, and then the last to close. Temporal's listing lags by a moment. */
async function* pagesOf(temporal: Temporal, clauses: string[]): AsyncGenerator<ListedRun[], undefined> {
  const query = [queryOf({ WorkflowType: WORKFLOW_TYPE }), ...clauses].filter(Boolean).join(' AND ');
  let nextPageToken: Uint8Array | undefined;
  // Most lists end on their first page. One that does not has far to go.
  for (let pageSize = 120; ; pageSize = 1000) {
    const request = { namespace: temporal.target.namespace, query, pageSize, nextPageToken };
    const page = await temporal.connection.workflowService.listWorkflowExecutions(request);
    yield await Promise.all(page.executions.map((info) => toListed(temporal, info)));
    nextPageToken = page.nextPageToken;
    if (nextPageToken.length === 0) return;
  }
}

export async function* listRuns(
  temporal: Temporal,
  filters: Record<string, string>,
  ...clauses: string[]
): AsyncGenerator<ListedRun> {
  for await (const page of pagesOf(temporal, [queryOf(filters), ...clauses])) yield* page;
}

function order(a: Pick<TaskSummary, 'createdAt' | 'id'>, b: Pick<TaskSummary, 'createdAt' | 'id'>): number {
  return Date.parse(b.createdAt) - Date.parse(a.createdAt) || (a.id < b.id ? -1 : Number(a.id > b.id));
}

/**
 * Each task's newest run, the newest task first. Temporal cannot sort by that. But no run starts or closes before its task was
 * made, so a task is next once both the open and the closed runs have been read back to its time.
 */
async function* newestFirst(temporal: Temporal, clauses: string[], openOnly: boolean): AsyncGenerator<ListedRun> {
  const streams = ["ExecutionStatus = 'Running'", ...(openOnly ? [] : ["ExecutionStatus != 'Running'"])].map(
    (status) => ({
      pages: pagesOf(temporal, [...clauses, status]),
      readTo: Number.POSITIVE_INFINITY,
    }),
  );
  const found = new Map<string, ListedRun>();
  const given = new Set<string>();
  for (let readTo = Number.POSITIVE_INFINITY; readTo > Number.NEGATIVE_INFINITY; ) {
    const stream = streams.find((one) => one.readTo === readTo);
    if (!stream) return;
    const { value: page } = await stream.pages.next();
    for (const run of page ?? []) {
      const { id } = run.summary;
      const known = found.get(id);
      if (!given.has(id) && (!known || run.closedAt > known.closedAt || run.runId === known.runId)) found.set(id, run);
      stream.readTo = Number.isFinite(run.closedAt) ? run.closedAt : run.startedAt;
    }
    if (!page) stream.readTo = Number.NEGATIVE_INFINITY;
    readTo = Math.max(...streams.map((one) => one.readTo));
    const due = [...found.values()].filter(({ summary }) => Date.parse(summary.createdAt) > readTo);
    for (const run of due.sort((a, b) => order(a.summary, b.summary))) {
      found.delete(run.summary.id);
      given.add(run.summary.id);
      yield run;
    }
  }
}

/** The run's summary with Temporal's last word and all of its metadata, unless it has expired since it was listed. */
async function complete(
  temporal: Temporal,
  { runId, summary, isCutOff, lacksMetadata }: ListedRun,
): Promise<TaskSummary | undefined> {
  try {
    const last = isCutOff ? await lastEvent(temporal, { workflowId: summary.id, runId }) : undefined;
    const ending = last && endingIn(last);
    const { metadata } = lacksMetadata ? (await RecordedRun.read(temporal, summary.id, runId)).memory : summary;
    return {
      ...summary,
      metadata,
      ...(ending && { status: ending.status, reason: ending.reason, requests: [], waits: [] }),
    };
  } catch (error) {
    if (isNotFound(error) || codeOf(error) === 'not_found') return undefined;
    throw error;
  }
}

function placeOf(cursor: string | undefined): Pick<TaskSummary, 'createdAt' | 'id'> | undefined {
  const [, time, id] = CURSOR.exec(cursor ?? '') ?? [];
  return id === undefined ? undefined : { createdAt: new Date(Math.min(Number(time), 2e14)).toISOString(), id };
}

/** What Temporal can filter by itself. Tasks that began without the search attributes always come along. */
async function clausesOf(
  { client }: Temporal,
  { status, inbox, tenant, queue, after, subtasks }: Filter,
): Promise<string[]> {
  const states = inbox
    ? ['asking']
    : status === 'waiting'
      ? ['asking', 'waiting']
      : status && !hasEnded(status)
        ? [indexedStateOf({ status, requests: [] })]
        : [];
  const indexed = [
    tenant !== undefined && queryOf({ [INDEX.tenant.name]: indexedTenant(tenant) }),
    states.length > 0 && `${INDEX.state.name} IN ('${states.join("', '")}')`,
    after !== undefined && `${INDEX.created.name} <= '${placeOf(after)?.createdAt}'`,
  ].filter(Boolean);
  const narrowed =
    indexed.length > 0 && (await hasIndex(client))
      ? `((${indexed.join(' AND ')}) OR ${INDEX.created.name} IS NULL)`
      : '';
  return [
    narrowed,
    subtasks ? '' : `WorkflowId NOT STARTS_WITH '${SUBTASK_PREFIX}'`,
    queue === undefined ? '' : queryOf({ TaskQueue: queue }),
  ];
}

/** Letter case and accents do not count. */
function searchable(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .toLowerCase();
}

function hasWords({ goal = '', summary: { id, name, metadata, tenant } }: ListedRun, words: string[]): boolean {
  const text = searchable([withoutPrefix(tenant, id), name, goal, JSON.stringify(Object.values(metadata))].join('\n'));
  return words.every((word) => text.includes(word));
}

/** One row for each task that fits, the newest first. */
export async function* findTasks(temporal: Temporal, filter: Filter): AsyncGenerator<TaskSummary> {
  const { status, inbox, tenant } = filter;
  const place = placeOf(filter.after);
  const words = filter.search && searchable(filter.search).split(/\s+/);
  const openOnly = inbox === true || (status !== undefined && !hasEnded(status));
  for await (const run of newestFirst(temporal, await clausesOf(temporal, filter), openOnly)) {
    if ((place && order(run.summary, place) <= 0) || (words && !hasWords(run, words))) continue;
    if (
      tenant !== undefined &&
      (run.summary.error ? run.indexedTenant !== indexedTenant(tenant) : run.summary.tenant !== tenant)
    )
      continue;
    const summary = await complete(temporal, run);
    const fits = summary && (!status || summary.status === status) && (!inbox || indexedStateOf(summary) === 'asking');
    if (fits) yield summary;
  }
}

/** The newest row of each conversation, under the name of its first. A search finds a conversation by any of its turns. */
async function* oneForEach({ temporal, store }: Backend, filter: Filter): AsyncGenerator<TaskSummary> {
  const summaries = new Map<string, Awaited<ReturnType<ConversationStore['summary']>>>();
  const listed = new Set<string>();
  for await (const task of findTasks(temporal, filter)) {
    const turn = await store.conversations.turnOf(task.id).catch(() => undefined);
    if (!turn) yield task;
    if (!turn || listed.has(turn.conversation)) continue;
    const summary = summaries.get(turn.conversation) ?? (await store.conversations.summary(turn.conversation));
    summaries.set(turn.conversation, summary);
    const isNewest = filter.search !== undefined || (filter.status === undefined && filter.after === undefined);
    if (!summary || !(isNewest || turn.place === summary.last || !hasEnded(task.status))) continue;
    listed.add(turn.conversation);
    yield { ...task, name: summary.first.name, turns: summary.turns };
  }
}

export async function listTasks(
  backend: Backend,
  { limit, ...filter }: z.output<typeof listSchema>,
): Promise<TaskSummary[]> {
  const tasks: TaskSummary[] = [];
  for await (const task of filter.conversations ? oneForEach(backend, filter) : findTasks(backend.temporal, filter))
    if (tasks.push(task) === limit) break;
  return tasks;
}
