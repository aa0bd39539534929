import { randomUUID } from 'node:crypto';
import { userInfo } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { QueryNotRegisteredError } from '@temporalio/client';
import * as z from 'zod';
import { cursorOf, follow } from '../history/follow.js';
import { RecordedRun } from '../history/recorded-run.js';
import { whyUnknownKeys } from '../schema/decode.js';
import { compileSchema } from '../schema/json-schema.js';
import { offloadArguments } from '../store/artifacts.js';
import { artifactsFor } from '../store/registry.js';
import type { Selection } from '../task/batches.js';
import { label, parse } from '../task/config.js';
import { readSignal, whyNotOpen } from '../task/decisions.js';
import type { Always, EventBody } from '../task/events.js';
import { OTHER_VERSION, PING_QUERY } from '../task/protocol.js';
import { SIGNALS, type SignalName, type SignalPayloads } from '../task/signals.js';
import type { TaskMemory, TaskRequest } from '../task/state.js';
import { isNotFound, type Temporal, unlessGone } from '../temporal/connect.js';
import { messageOf, rootCause, UsageError } from '../util/errors.js';
import { isTooDeep, type JsonObject, TOO_DEEP } from '../util/json.js';
import { vetSelection } from './batches.js';
import type { Backend } from './launch.js';

/** A live worker answers a query in milliseconds, but Temporal first waits two seconds for a dead one that had the task. */
const PING_PATIENCE_MS: number = 3000;
const ACK_PATIENCE_MS: number = 20_000;

export interface Receipt {
  /** False when no worker is running: the signal is stored, and is judged when one runs. */
  accepted: boolean;
  /** The request that was decided. */
  request?: string;
  /** An event with that id had come before. */
  duplicate?: true;
}

/** For a batch: the numbers of the calls to leave out, and of those to make though they may have been made before. */
export type BatchChoice = Pick<Selection, 'except' | 'again'>;

export type Choice =
  /** `always` approves the like requests that are open too, but for those in `leave`. If it `lasts`, it holds for later replies. */
  | ({ decision: 'approve'; always?: Always; leave?: string[]; lasts?: boolean } & BatchChoice)
  | { decision: 'edit'; action?: string; args?: JsonObject }
  | { decision: 'skip'; reason?: string }
  | { decision: 'answer'; text: string };

export interface Sender {
  /** Default: the operating system's user. */
  by?: string;
}

export interface DecisionOptions extends Sender {
  /** Needed only when several requests are open. */
  request?: string;
}

function currentUser(): string {
  try {
    return userInfo().username;
  } catch {
    return process.env.USER ?? 'unknown';
  }
}

/** Who does something, for the record. */
export function senderOf({ by }: Sender): string {
  return by ? parse(z.object({ by: label }), { by }).by : (by ?? currentUser());
}

/** Whether any worker serves the task. Temporal lists a killed worker for minutes, so only an answer counts. */
export async function isAttended({ client, connection }: Temporal, id: string): Promise<boolean> {
  try {
    await connection.withDeadline(Date.now() + PING_PATIENCE_MS, () => client.workflow.getHandle(id).query(PING_QUERY));
    return true;
  } catch (error) {
    return error instanceof QueryNotRegisteredError || messageOf(rootCause(error)).includes(OTHER_VERSION);
  }
}

export function assertOpen({ memory }: RecordedRun): void {
  if (memory.reason) throw new UsageError(`Task ${memory.id} has already ended: ${memory.status}.`, 'conflict');
}

/** A signal came when the task's end was settled. */
export class TaskIsEnding extends UsageError {}

function refusal(event: EventBody | undefined): string | undefined {
  return event?.kind === 'hitl' && event.phase === 'refused' ? event.why : undefined;
}

/** Waits for the ledger to show an event, unless it turns out that nobody is there to write it. */
async function awaitEvent(
  temporal: Temporal,
  run: RecordedRun,
  before: TaskMemory,
  wanted: (event: EventBody) => boolean | Promise<boolean>,
): Promise<EventBody | 'ended' | 'unattended'> {
  const done = new AbortController();
  const { signal } = done;
  const watch = async (): Promise<EventBody | 'ended'> => {
    for await (const { event } of follow(temporal, run, { after: cursorOf(before), live: true, signal })) {
      if (await wanted(event)) return event;
    }
    return 'ended';
  };
  const giveUp = async (): Promise<'unattended'> => {
    await sleep(200, undefined, { signal });
    if (await isAttended(temporal, run.taskId)) await sleep(ACK_PATIENCE_MS, undefined, { signal });
    return 'unattended';
  };
  try {
    return await Promise.race([watch(), giveUp()]);
  } finally {
    done.abort();
  }
}

/** Sends a signal, and learns from the ledger what became of this very one. A refusal is a `UsageError`. */
export async function send<Name extends SignalName>(
  temporal: Temporal,
  run: RecordedRun,
  name: Name,
  fields: SignalPayloads[Name],
): Promise<Receipt> {
  assertOpen(run);
  const { memory } = run;
  const { decisionId = randomUUID() } = fields;
  const payload = { ...fields, by: senderOf(fields), decisionId, sentAt: new Date().toISOString() };
  // The workflow's own rules, tried here first, refuse a hopeless signal even when no worker is running.
  const refusalBy = (state: TaskMemory): [why: string | undefined, isLate: boolean] => {
    const events = readSignal(state, { name, payload, time: Date.now() });
    return [refusal(events.at(-1)), events.length > 1];
  };
  const [hopeless, isLate] = refusalBy(run.foreseen.memory);
  if (hopeless) {
    const isOvertaken = isLate || refusalBy(memory)[0] === undefined;
    throw new UsageError(
      `The ${name} is refused. ${hopeless}`,
      isOvertaken && name !== 'event' ? 'conflict' : 'invalid',
    );
  }
  const isOwn = (event: EventBody): boolean => 'decisionId' in event && event.decisionId === decisionId;

  // If the task has ended meanwhile, its ledger says below who was quicker.
  await temporal.client.workflow
    .getHandle(run.taskId)
    .signal(SIGNALS[name].name, payload)
    .catch((error: unknown) => {
      if (!isNotFound(error)) throw error;
    });
  // A rewind brings outside events along. Any other signal goes with the branch that it came to.
  const isOwnOrLost = async (event: EventBody): Promise<boolean> => {
    if (isOwn(event) || name === 'event' || event.kind !== 'rewound' || !event.state) return isOwn(event);
    const now = await RecordedRun.read(temporal, run.taskId);
    if (now.entries.some((entry) => isOwn(entry.event)) || now.foreseen.events.some(isOwn)) return false;
    throw new UsageError(
      `Task ${run.taskId} was rewound just then, so the ${name} was not taken. Look at it again.`,
      'conflict',
    );
  };
  const outcome = await awaitEvent(temporal, run, memory, isOwnOrLost);
  if (outcome === 'unattended') {
    // Another signal may have been stored just before this one.
    const overtaken = refusal(run.foreseen.events.find(isOwn));
    if (overtaken) throw new UsageError(overtaken, 'conflict');
    return { accepted: false };
  }
  const late =
    name !== 'event' && 'id' in fields && fields.id
      ? whyNotOpen(run.memory, fields.id)
      : `Task ${run.taskId} ended first.`;
  const why = outcome === 'ended' ? late : refusal(outcome);
  const isStillOpen = outcome !== 'ended' && 'stillOpen' in outcome && outcome.stillOpen;
  if (why && outcome !== 'ended' && 'isEnding' in outcome) throw new TaskIsEnding(why, 'conflict');
  if (why) throw new UsageError(why, isStillOpen ? 'invalid' : 'conflict');
  return outcome !== 'ended' && outcome.kind === 'event' && !outcome.event
    ? { accepted: true, duplicate: true }
    : { accepted: true };
}

export async function cancel(temporal: Temporal, run: RecordedRun): Promise<Receipt> {
  assertOpen(run);
  await temporal.client.workflow.getHandle(run.taskId).cancel();
  const end = await awaitEvent(temporal, run, run.memory, ({ kind }) => kind === 'final');
  if (end === 'unattended') return { accepted: false };
  if (end !== 'ended' && end.kind === 'final' && end.status === 'cancelled') return { accepted: true };
  throw new UsageError(`Task ${run.taskId} ended by itself before it could be cancelled.`, 'conflict');
}

function pickRequest(run: RecordedRun, id: string | undefined): TaskRequest {
  const { memory } = run;
  const { requests } = memory;
  const request = id === undefined && requests.length === 1 ? requests[0] : requests.find((open) => open.id === id);
  if (request) return request;
  if (id !== undefined) throw new UsageError(whyNotOpen(memory, id), 'conflict');
  if (requests.length > 1) {
    throw new UsageError(
      `Task ${memory.id} has ${requests.length} open requests. Name one with --request: ${requests.map((open) => open.id).join(', ')}.`,
    );
  }
  const last = memory.decided.at(-1);
  throw new UsageError(
    `Task ${memory.id} has no open request: it is ${memory.status}.${last ? ` ${whyNotOpen(memory, last.id)}` : ''}`,
    'conflict',
  );
}

export async function decide(backend: Backend, run: RecordedRun, choice: Choice & DecisionOptions): Promise<Receipt> {
  const { decision, request: id, ...fields } = choice;
  const request = pickRequest(run, id);
  const { temporal, store } = backend;
  // One task takes all the decisions on a request, so that only the first counts.
  const [top] = run.memory.parent?.line ?? [];
  const above = top && (await unlessGone(RecordedRun.read(temporal, top.taskId)));
  const { requests = [], decided = [] } = above?.memory ?? {};
  if (above && [...requests, ...decided].some((one) => one.id === request.id))
    return decide(backend, above, { ...choice, request: request.id });
  const artifacts = artifactsFor(store, () => run.taskId);
  if (request.kind === 'batch' && choice.decision === 'approve') {
    const selection = await vetSelection({ ...store, artifacts }, run.memory, request, choice);
    return {
      ...(await send(temporal, run, 'approve', { ...selection, id: request.id, by: choice.by })),
      request: request.id,
    };
  }
  const args = 'args' in fields ? fields.args : undefined;
  if (isTooDeep(args)) throw new UsageError(`The edited arguments ${TOO_DEEP}. The request is still open.`);
  if (args && 'schema' in request && request.schema) {
    const validate = await compileSchema(request.schema, "The tool's schema");
    const problem =
      (request.argsArtifact ? undefined : whyUnknownKeys(args, request.schema, request.args)) ?? validate(args);
    if (problem)
      throw new UsageError(`The edited arguments do not fit ${request.tool}: ${problem}. The request is still open.`);
  }
  const payload = { ...fields, ...(args && (await offloadArguments(artifacts, args))), id: request.id };
  return { ...(await send(temporal, run, decision, payload)), request: request.id };
}
