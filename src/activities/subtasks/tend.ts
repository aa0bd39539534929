import { Context } from '@temporalio/activity';
import pLimit from 'p-limit';
import { offloadResult } from '../../context/whole-texts.js';
import { countsOf } from '../../effects/batches.js';
import { unsettledAmong } from '../../effects/standing.js';
import { describe } from '../../history/recorded-run.js';
import type { Budget, SubtaskRow } from '../../store/ports/subtasks.js';
import { type BatchAdvance, type BatchCounts, type BatchOrders, MAX_FAILURES_IN_A_ROW } from '../../task/batches.js';
import { type Arguments, type NamedCall, toNamed } from '../../task/calls.js';
import type { Decision } from '../../task/events.js';
import { MAX_PRODUCED, type TaskFile } from '../../task/files.js';
import type { TaskRequest } from '../../task/state.js';
import type { SubtaskSums } from '../../task/subtasks.js';
import { MAX_UNSETTLED } from '../../task/unsettled.js';
import { NO_USAGE } from '../../task/usage.js';
import { line, type Text } from '../../util/text.js';
import { reviewOf, storeDecision } from '../batches/review.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';
import { asJson, LOST } from './results.js';
import { enlist, type Heritage, launch, originOf } from './start.js';
import { isEnding, type Orders, type Sighting, supervise } from './supervise.js';

/*
 * One activity brings the sub-tasks of a call into line with their parent: it takes in those that have ended, passes decisions
 * and pauses on, and starts the next. It goes by how things stand, so it can be run at any time, and again.
 */

const LOOKS_AT_ONCE: number = 8;
/** An activity starts, or finds old results for, at most so many. */
const MAX_STARTS: number = 500;

export interface TendInput extends Omit<Orders, 'deadline'> {
  heritage: Heritage;
  /** One call of `run_task`, or a batch of them. */
  work: Arguments | { batch: BatchOrders; concurrency: number };
  /** The sub-tasks that have news. Without it, all are looked at. */
  changed?: string[];
  /** Their requests that the parent shows. */
  shown: { id: string; via: string }[];
  /** What the top task's limits leave for all of its sub-tasks. */
  budget?: Budget;
}

export interface Tended {
  sums: SubtaskSums;
  left: string[];
  opened: TaskRequest[];
  closed: ({ id: string } & Decision)[];
  batch?: { counts: BatchCounts; progress: BatchAdvance };
  /** It could start more at once. */
  hasMore?: boolean;
  /** None is running, and none will be started. A single call has its `result`. */
  over?: { unsettled: NamedCall[]; files: TaskFile[]; result?: Text & { ok: boolean; isOld?: true } };
}

/** The sub-tasks of one call, for one activity. */
class CallSubtasks {
  readonly sightings: Map<string, Sighting & { row: SubtaskRow }> = new Map();
  failures: number;
  lastFailure: string;
  private left: Promise<string[]> | undefined;

  constructor(
    private readonly deps: Dependencies,
    private readonly input: TendInput,
  ) {
    const { failures = 0, lastFailure = '' } = 'batch' in input.work ? input.work.batch : {};
    [this.failures, this.lastFailure] = [failures, lastFailure];
  }

  get mayStart(): boolean {
    return this.input.course === 'go' && this.failures < MAX_FAILURES_IN_A_ROW;
  }

  /** Gives whether it is still open. */
  async lookAt(row: SubtaskRow): Promise<boolean> {
    const { deps, input } = this;
    if (row.status === 'pending' && !isEnding(input.course)) {
      if (input.course !== 'pause') await this.start([row]);
      return true;
    }
    const sighting = await supervise(deps, row, { ...input, deadline: input.heritage.deadline });
    this.sightings.set(row.id, { ...sighting, row });
    const { result, usage = NO_USAGE } = sighting.ending ?? {};
    if (!result) return true;
    await this.note({ ...row, result });
    await deps.store.subtasks.end(row.id, result, usage);
    return false;
  }

  /** Puts a sub-task's state into its batch. */
  async note({ number, result }: SubtaskRow): Promise<void> {
    const { work } = this.input;
    if (!('batch' in work)) return;
    const { batches } = this.deps.store;
    const [row] = await batches.rows(work.batch.id, { from: number, to: number });
    const state = result ? (result.status === 'completed' ? 'made' : 'failed') : 'running';
    if (row)
      await batches.update(work.batch.id, [
        { state, row: { ...row, result: result && asJson({ result }), note: result?.isOld && 'An earlier result' } },
      ]);
    if (state === 'made' && this.failures < MAX_FAILURES_IN_A_ROW) this.failures = 0;
    if (state === 'failed') [this.failures, this.lastFailure] = [this.failures + 1, line(result?.detail ?? '', 300)];
  }

  /** Their rows come first. So a reset either finds those, or is seen here. */
  async start(rows: SubtaskRow[]): Promise<void> {
    if (rows.length === 0) return;
    const { deps, input } = this;
    const { taskId, runId } = execution();
    if ((await describe(Context.current(), taskId)).runId !== runId)
      throw new Error('The task has gone on in another run.');
    const left = await this.leftBehind();
    await pLimit(LOOKS_AT_ONCE).map(rows, (row) => launch(deps, input.heritage, row, left));
  }

  leftBehind(): Promise<string[]> {
    this.left ??= this.deps.store.subtasks.left(execution().family, originOf(this.input.heritage).root);
    return this.left;
  }
}

/** Starts up to so many of a batch's next. Gives how many it has. */
async function fill(
  deps: Dependencies,
  ofCall: CallSubtasks,
  heritage: Heritage,
  id: string,
  free: number,
): Promise<number> {
  const started: SubtaskRow[] = [];
  for (let taken = 0; started.length < free && taken < MAX_STARTS && ofCall.mayStart; taken++) {
    const [next] = await deps.store.batches.nextApproved(id);
    if (!next) break;
    const row = await enlist(deps, heritage, next.number, next.args);
    await ofCall.note(row.isAbandoned ? { ...row, result: LOST } : row);
    if (row.status === 'pending') started.push(row);
  }
  await ofCall.start(started);
  return started.length;
}

function requestsOf(
  { sightings }: CallSubtasks,
  { shown, heritage }: TendInput,
  open: string[],
): Pick<Tended, 'opened' | 'closed'> {
  const { step, call } = originOf(heritage);
  const opened = [...sightings.values()].flatMap(({ row: { id, name }, requests }) =>
    requests
      .filter((request) => !shown.some((one) => one.id === request.id))
      .map((request): TaskRequest => {
        const summary = request.subtask ? request.summary : `Sub-task "${line(name, 40)}": ${request.summary}`;
        return {
          ...request,
          ...('step' in request && { step }),
          summary,
          subtask: { id, name, ...request.subtask, via: id, call },
        };
      }),
  );
  const closed = shown.flatMap(({ id, via }): Tended['closed'] => {
    const { requests, decided = [] } = sightings.get(via) ?? {};
    if (requests ? requests.some((request) => request.id === id) : open.includes(via)) return [];
    return [{ id, verdict: 'withdrawn', ...decided.find((one) => one.id === id), inSubtask: true }];
  });
  return { opened, closed };
}

async function endingOf(deps: Dependencies, { heritage, work }: TendInput): Promise<Tended['over']> {
  const { subtasks } = deps.store;
  const { taskId } = execution();
  const rows = await subtasks.ofCall(taskId, originOf(heritage).call);
  const calls = (await subtasks.callsUnder(taskId)).filter(
    ({ ordinal, abandoned }) => ordinal === heritage.ordinal && !abandoned,
  );
  const unsettled = unsettledAmong(calls).slice(0, MAX_UNSETTLED);
  const [{ result = LOST } = {}] = rows;
  return {
    unsettled: unsettled.map((row) => toNamed(row, 500)),
    files: rows.flatMap((row) => row.result?.files ?? []).slice(-MAX_PRODUCED),
    result:
      'batch' in work
        ? undefined
        : {
            ...(await offloadResult(deps, asJson({ result }))),
            ok: result.status === 'completed',
            isOld: result.isOld,
          },
  };
}

export async function tendSubtasks(deps: Dependencies, input: TendInput): Promise<Tended> {
  const { heritage, work, decisions, budget, course } = input;
  const { subtasks, batches } = deps.store;
  const { taskId } = execution();
  const store = heritage.worker?.store;
  if (store !== undefined && store !== (await deps.store.identity()))
    throw new Error("This worker has another store than the task's.");
  if (budget) await subtasks.setBudget(taskId, budget);
  if ('batch' in work) await storeDecision(deps, work.batch);
  else if (course === 'go' || course === 'pause') await enlist(deps, heritage, 1, await deps.texts.argumentsOf(work));

  const ofCall = new CallSubtasks(deps, input);
  // What an earlier try of this activity had seen is lost.
  const changed = Context.current().info.attempt === 1 ? input.changed : undefined;
  const isDue = ({ id, status }: SubtaskRow): boolean =>
    !changed || changed.includes(id) || status === 'pending' || decisions.some(({ via }) => via === id);
  const rows = await subtasks.open(taskId, originOf(heritage).call);
  const areOpen = await pLimit(LOOKS_AT_ONCE).map(rows, (row) => !isDue(row) || ofCall.lookAt(row));
  const open = rows.flatMap(({ id }, index) => (areOpen[index] ? id : []));

  let [running, isWaiting] = [open.length, false];
  let batch: Tended['batch'];
  if ('batch' in work) {
    const { id, next, decision } = work.batch;
    running += await fill(deps, ofCall, heritage, id, work.concurrency - running);
    const { failures, lastFailure } = ofCall;
    const hasStopped = failures >= MAX_FAILURES_IN_A_ROW;
    isWaiting = (course === 'pause' || ofCall.mayStart) && (await batches.nextApproved(id)).length > 0;
    const isThrough = (running === 0 && !isWaiting) || undefined;
    const mustAsk = isThrough && hasStopped && (course === 'go' || course === 'pause');
    if (mustAsk) await batches.holdRest(id, decision.review + 1);
    const why = `The batch has stopped, since ${failures} sub-tasks in a row failed. ${lastFailure}`;
    const toAsk = mustAsk ? await reviewOf(batches, work.batch, decision.review + 1, [why]) : undefined;
    batch = {
      counts: countsOf(id, await batches.counts(id), false),
      progress: { next, failures, lastFailure, toAsk, isThrough },
    };
  }
  return {
    ...requestsOf(ofCall, input, open),
    sums: await subtasks.sums(taskId),
    left: await ofCall.leftBehind(),
    batch,
    hasMore: isWaiting && ofCall.mayStart && 'batch' in work && running < work.concurrency,
    over: running === 0 && !isWaiting ? await endingOf(deps, input) : undefined,
  };
}
