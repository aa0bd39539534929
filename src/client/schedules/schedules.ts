import { randomBytes } from 'node:crypto';
import {
  ScheduleAlreadyRunning,
  type ScheduleDescription,
  ScheduleNotFoundError,
  type ScheduleOverlapPolicy,
} from '@temporalio/client';
import * as z from 'zod';
import { label, parse, type TaskOptions, taskId } from '../../task/config.js';
import { admit } from '../../task/input.js';
import { ABOUT_MEMO, WORKFLOW_TYPE } from '../../task/protocol.js';
import { aboutOf } from '../../task/view.js';
import type { Temporal } from '../../temporal/connect.js';
import { GRPC } from '../../temporal/grpc-codes.js';
import { queryOf } from '../../temporal/query.js';
import { codeOf, messageOf, rootCause, UsageError } from '../../util/errors.js';
import { isObject, withoutBlanks } from '../../util/json.js';
import { line } from '../../util/text.js';
import { isOwnQueue } from '../launch.js';
import { underFreeId } from '../tenant-ids.js';
import { exceptionsFor } from './clock-changes.js';
import { badCron, readCron } from './cron.js';

/** Tells our schedules from the host's own, without decoding either. */
const PREFIX: string = 'task-agent:';

/** The least that Temporal takes, and a year. */
const MIN_CATCHUP_MS: number = 10_000;
const MAX_CATCHUP_MS: number = 365 * 86_400_000;

const OVERLAPS = { skip: 'SKIP', buffer: 'BUFFER_ONE', allow: 'ALLOW_ALL' } as const satisfies Record<
  string,
  ScheduleOverlapPolicy
>;

/** The zone as the time zone database spells it, since Temporal takes no other letter case. */
function toZone(name: string, context: z.RefinementCtx): string {
  try {
    if (/^[a-z]/i.test(name)) {
      const { timeZone } = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions();
      return timeZone.toLowerCase() === name.toLowerCase() ? timeZone : name;
    }
  } catch {
    // It is no zone.
  }
  context.addIssue({ code: 'custom', message: 'must be a time zone such as Europe/Oslo or UTC' });
  return z.NEVER;
}

export const timingSchema = z.object({
  id: taskId.max(100, 'must be at most 100 characters').optional(),
  cron: z.preprocess((cron) => (typeof cron === 'string' ? cron.trim().replace(/\s+/g, ' ') : cron), label),
  timezone: label.transform(toZone).default('UTC'),
  overlap: z.enum(['skip', 'buffer', 'allow'], 'must be skip, buffer or allow').default('skip'),
});

export interface ScheduleOptions extends Omit<TaskOptions, 'follows' | 'files'> {
  /** The schedule's. A task's id is this and the time that it was due. */
  id?: string;
  /** Such as `0 9 * * MON-FRI`. */
  cron: string;
  /** Such as `Europe/Oslo`. Default: UTC. */
  timezone?: string;
  /** When a task is due while the last has not ended: `skip` it (the default), `buffer` one until then, or `allow` both. */
  overlap?: 'skip' | 'buffer' | 'allow';
}

export interface Schedule extends Required<Pick<ScheduleOptions, 'id' | 'cron' | 'timezone' | 'overlap'>> {
  goal: string;
  queue: string;
  tenant?: string;
  paused: boolean;
  /** When the next tasks are due, and the ids of the last ones. */
  next: string[];
  recent: string[];
}

function toSchedule({ scheduleId, memo, spec, action, policies, state, info }: ScheduleDescription): Schedule {
  const [input] = action.args ?? [];
  const { goal, tenant } = isObject(input) ? input : { goal: '', tenant: undefined };
  return {
    id: scheduleId.slice(PREFIX.length),
    goal: String(goal),
    cron: String(memo?.cron),
    timezone: spec.timezone || 'UTC',
    overlap: policies.overlap === 'SKIP' ? 'skip' : policies.overlap === 'ALLOW_ALL' ? 'allow' : 'buffer',
    queue: action.taskQueue,
    tenant: typeof tenant === 'string' ? tenant : undefined,
    paused: state.paused,
    next: info.nextActionTimes.slice(0, 3).map((time) => time.toISOString()),
    recent: info.recentActions.map((run) => run.action.workflow.workflowId),
  };
}

async function describe({ client }: Temporal, id: string): Promise<Schedule | undefined> {
  return client.schedule
    .getHandle(PREFIX + id)
    .describe()
    .then(toSchedule, (error: unknown) => {
      if (error instanceof ScheduleNotFoundError) return undefined;
      if (error instanceof Error && error.name !== 'ServiceError')
        throw new UsageError(
          `Schedule ${id} cannot be decoded (${line(error.message, 200)}). Use the data converter that it was written with.`,
        );
      throw error;
    });
}

/** Temporal keeps a schedule as a workflow of its own, whose history would go on holding the goal. Gives that one's runs. */
async function erase({ client, connection, target: { namespace } }: Temporal, id: string): Promise<string[]> {
  const workflowId = `temporal-sys-scheduler:${PREFIX}${id}`;
  const service = connection.workflowService;
  const runs = new Set<string>();
  // A server that keeps schedules otherwise, or hides that workflow, has nothing here for us to remove.
  const current = await service
    .describeWorkflowExecution({ namespace, execution: { workflowId } })
    .catch(() => undefined);
  await client.schedule.getHandle(PREFIX + id).delete();
  if (!current) return [];
  const query = queryOf({ TemporalNamespaceDivision: 'TemporalScheduler', WorkflowId: workflowId });
  for await (const { runId } of client.workflow.list({ query })) runs.add(runId);
  for (const runId of runs.add(current.workflowExecutionInfo?.execution?.runId ?? ''))
    await service
      .deleteWorkflowExecution({ namespace, workflowExecution: { workflowId, runId } })
      .catch(() => undefined);
  return [...runs];
}

/** `settings` are those of each task, as a bare workflow input has them. */
export async function addSchedule(
  temporal: Temporal,
  queue: string,
  timing: z.input<typeof timingSchema>,
  settings: { goal: string },
  tenant: string | undefined,
): Promise<Schedule> {
  const { id = `schedule-${randomBytes(4).toString('hex')}`, ...when } = parse(timingSchema, timing);
  const isOwn = async (one: string): Promise<boolean> => (await describe(temporal, one))?.tenant === tenant;
  return underFreeId(tenant, id, isOwn, (free) => create(temporal, queue, { ...when, id: free }, settings));
}

/** Temporal starts every tick that it missed within this window, so the window has room for just one. */
function catchupWindowOf({ nextActionTimes: times }: ScheduleDescription['info']): number {
  const gaps = times.slice(1).map((time, index) => time.getTime() - (times[index]?.getTime() ?? 0));
  return Math.max(MIN_CATCHUP_MS, Math.min(MAX_CATCHUP_MS, ...gaps) - 1000);
}

async function create(
  temporal: Temporal,
  queue: string,
  { id, cron, timezone, overlap }: Required<z.output<typeof timingSchema>>,
  settings: { goal: string },
): Promise<Schedule> {
  if (isOwnQueue(queue))
    throw new UsageError(
      'A schedule outlives this process, so its tasks need a queue with a name. Give the agent a `queue`.',
    );
  const input = withoutBlanks(settings);
  const about = aboutOf(await admit(input, id, new Date().toISOString()));
  const { expressions, hasFixedTimes } = readCron(cron);
  const handle = await temporal.client.schedule
    .create({
      scheduleId: PREFIX + id,
      spec: { cronExpressions: expressions, timezone },
      action: {
        type: 'startWorkflow',
        workflowType: WORKFLOW_TYPE,
        workflowId: id,
        taskQueue: queue,
        args: [input],
        memo: { [ABOUT_MEMO]: about },
      },
      policies: { overlap: OVERLAPS[overlap], catchupWindow: MIN_CATCHUP_MS },
      memo: { cron },
    })
    .catch((error: unknown) => {
      if (error instanceof ScheduleAlreadyRunning)
        throw new UsageError(`There is a schedule "${id}" already. Remove it first, or choose another id.`, 'conflict');
      const isInvalid = error instanceof TypeError || codeOf(rootCause(error)) === GRPC.invalidArgument;
      throw isInvalid
        ? badCron(
            cron,
            `is not valid: ${line(messageOf(rootCause(error)).replace(/^.*Invalid schedule spec: /i, ''), 200)}`,
          )
        : error;
    });
  const described = await handle.describe();
  if (described.info.nextActionTimes.length === 0) {
    await erase(temporal, id);
    throw badCron(cron, 'is never due');
  }
  const catchupWindow = catchupWindowOf(described.info);
  const { intervals, skip } = exceptionsFor(described.spec.calendars ?? [], timezone, hasFixedTimes, Date.now());
  await handle.update((before) => ({
    ...before,
    spec: { ...before.spec, skip, intervals: [...(before.spec.intervals ?? []), ...intervals] },
    policies: { ...before.policies, catchupWindow },
  }));
  return toSchedule(await handle.describe());
}

/** Temporal's listing lags by a moment. */
export async function listSchedules(temporal: Temporal, tenant: string | undefined): Promise<Schedule[]> {
  const found: (Schedule | undefined)[] = [];
  let nextPageToken: Uint8Array | undefined;
  do {
    const request = { namespace: temporal.target.namespace, maximumPageSize: 50, nextPageToken };
    const page = await temporal.connection.workflowService.listSchedules(request);
    const ids = page.schedules.flatMap(({ scheduleId }) =>
      scheduleId?.startsWith(PREFIX) ? scheduleId.slice(PREFIX.length) : [],
    );
    found.push(...(await Promise.all(ids.map((id) => describe(temporal, id)))));
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
  return found
    .filter((schedule) => schedule !== undefined)
    .filter((schedule) => tenant === undefined || schedule.tenant === tenant)
    .sort((a, b) => a.id.localeCompare(b.id));
}

/** Its tasks stay, and those that are running go on. */
export async function removeSchedule(temporal: Temporal, id: string, tenant: string | undefined): Promise<string[]> {
  const schedule = taskId.safeParse(id).success ? await describe(temporal, id) : undefined;
  if (!schedule || (tenant !== undefined && schedule.tenant !== tenant))
    throw new UsageError(
      `There is no schedule "${line(id, 140)}". \`task-agent schedule list\` shows them.`,
      'not_found',
    );
  return erase(temporal, id);
}
