import { isUtf8 } from 'node:buffer';
import * as z from 'zod';
import { callsOf } from './client/batches.js';
import { revokeBetweenTurns } from './client/conversations/allowances.js';
import { Conversations } from './client/conversations/conversations.js';
import type { Delivered, Replier, ReplyOptions, ReplyTerms } from './client/conversations/reply.js';
import type { Deleted, DeleteTarget, Deletion } from './client/deletion/deleter.js';
import { streamOf, withCursor } from './client/events.js';
import type { FileRestorer, Restored, UndoOptions } from './client/files/restorer.js';
import type { DiffOptions, TaskDiff, TaskFiles } from './client/files/task-files.js';
import { readHistory, type TaskHistory } from './client/history.js';
import { type Backend, queueAfter } from './client/launch.js';
import { type ListOptions, listRuns, listSchema, listTasks } from './client/listing.js';
import type {
  ClientOptions,
  EventOptions,
  RestoreOptions,
  RewindOptions,
  Rewound,
  TaskSnapshot,
} from './client/options.js';
import { type SendOptions, sendEvent } from './client/outside-events.js';
import { rowsOf, stillStanding } from './client/past-effects.js';
import { RecentRuns } from './client/recent-runs.js';
import { RecordReader } from './client/record-reader.js';
import { isWhole, resolveRequest, resolveRun, resolveTask } from './client/resolve-artifacts.js';
import { resume } from './client/resume.js';
import { type RevertOptions, revert } from './client/revert.js';
import type { Schedule, ScheduleOptions } from './client/schedules/schedules.js';
import { type SettleOptions, settle } from './client/settle.js';
import {
  type BatchChoice,
  type Choice,
  cancel,
  type DecisionOptions,
  decide,
  isAttended,
  type Receipt,
  type Sender,
  send,
  senderOf,
} from './client/signals.js';
import { asInput, type Beginning, begin, forTenant, typed, withDefaults } from './client/start.js';
import { assertNotHeld, assertNotReserved, listSubtasks, pauseSubtasks } from './client/subtasks.js';
import { TaskReader } from './client/task-reader.js';
import { asSeenBy, byEitherId } from './client/tenant-ids.js';
import { filesSince, findPoint, fork, type Point, rewind } from './client/time-travel.js';
import { awaitEnd } from './history/await-end.js';
import type { History } from './history/folded-run.js';
import { cursorOf, follow, formatCursor, parseCursor } from './history/follow.js';
import { chainOf } from './history/recorded-run.js';
import { loadEnv } from './settings/env.js';
import { readArtifact } from './store/artifacts.js';
import type { Store } from './store/ports/store.js';
import { storeFor } from './store/store.js';
import type { BatchCall } from './task/batches.js';
import type { FileChange, UnsettledCall } from './task/calls.js';
import { type LimitOptions, label, limitsSchema, onOff, parse, shortText, type TaskOptions } from './task/config.js';
import type { Always, LiveText, TaskEvent } from './task/events.js';
import { admit } from './task/input.js';
import { SHARED_QUEUE } from './task/protocol.js';
import { goBackSchema, rewindSchema, undoSchema } from './task/revision.js';
import type { TaskMemory, TaskRequest } from './task/state.js';
import { isSubtaskId, type SubtaskSummary } from './task/subtasks.js';
import type { Task, TaskSummary } from './task/view.js';
import { connect, reaching, type Temporal } from './temporal/connect.js';
import { findTarget, watchEmbedded } from './temporal/target.js';
import { UsageError } from './util/errors.js';
import { InOrder } from './util/in-order.js';
import { type JsonObject, withoutBlanks } from './util/json.js';

// Every command loads this file. So the large parts that few commands use are imported where they are called.

/** What a client and those for its tenants have in common. */
interface Shared extends Backend, Pick<ClientOptions, 'worker' | 'onStart'> {
  replies: InOrder;
  defaults: TaskOptions;
  recent: RecentRuns;
  closed: AbortSignal;
  close(): Promise<void>;
}

/** Starts, reads, signals and rewinds tasks. Only a task's progress needs a worker; nothing here does. */
export class TaskClient implements AsyncDisposable {
  private constructor(
    private readonly shared: Shared,
    readonly queue: string,
    /** The only tenant whose tasks it has. */
    readonly tenant?: string,
  ) {}

  static async connect(options: ClientOptions = {}): Promise<TaskClient> {
    const {
      queue = SHARED_QUEUE,
      env = loadEnv(),
      defaults = {},
      temporal: host = {},
      onNotice,
      worker,
      onStart,
    } = options;
    parse(label, queue, () => 'queue');
    if (options.defaults) await admit({ ...asInput(defaults), goal: 'any' }, 'any', '');
    const { store, ownStore } = storeFor(options, env);
    const temporal = await connect(await findTarget(env, onNotice, host), host);
    const closing = new AbortController();
    const stopWatch = watchEmbedded(temporal.target, (error) => closing.abort(error));
    const close = async (): Promise<void> => {
      stopWatch();
      closing.abort(new UsageError('The client was closed.', 'unavailable'));
      await temporal.connection.close();
      await ownStore?.close();
    };
    const recent = new RecentRuns(temporal);
    const shared = { temporal, store, env, defaults, worker, onStart, recent, replies: new InOrder() };
    return new TaskClient({ ...shared, closed: closing.signal, close }, queue);
  }

  /** This client for one tenant: it starts that tenant's tasks, and no others exist for it. Closing it does nothing. */
  forTenant(tenant: string): TaskClient {
    parse(z.object({ tenant: label }), { tenant });
    forTenant(this.tenant, { tenant });
    return asSeenBy(tenant, new TaskClient({ ...this.shared, close: async () => undefined }, this.queue, tenant));
  }

  /** @internal This client, starting its tasks on another queue. Closing it does nothing. */
  onQueue(queue: string): TaskClient {
    return new TaskClient(
      { ...this.shared, worker: undefined, onStart: undefined, close: async () => undefined },
      queue,
      this.tenant,
    );
  }

  /** @internal The host's settings for every task. */
  get defaults(): TaskOptions {
    return this.shared.defaults;
  }

  /** Starts a task and returns at once. An id that is in use is refused. */
  start(goal: string, options?: TaskOptions): Promise<Task>;
  /** @internal */
  start(goal: string, options: TaskOptions, origin: JsonObject): Promise<Task>;
  async start(goal: string, options: TaskOptions = {}, origin?: JsonObject): Promise<Task> {
    return this.begin(goal, options, { queue: this.queue, origin });
  }

  /**
   * Says something in the conversation that the task is a turn of: it answers the open question, steers the running task, or
   * follows up the ended one. Gives the task that now has the text.
   */
  async reply(id: string, text: string, options: ReplyOptions = {}): Promise<{ id: string }> {
    return { id: (await this.deliver(id, text, options, {})).id };
  }

  /** @internal */
  deliver(id: string, text: string, options: ReplyOptions, terms: ReplyTerms): Promise<Delivered> {
    const { replies, worker } = this.shared;
    const host: Replier = {
      ...this.shared,
      conversations: this.ownConversations,
      servedQueue: worker && this.queue,
      start: (goal, settings, beginning) => this.begin(goal, settings, beginning),
    };
    return replies.run(`${this.tenant} ${id}`, async () => {
      const { reply } = await import('./client/conversations/reply.js');
      return reaching(this.temporal, reply(host, id, text, options, terms));
    });
  }

  /** @internal Starts a task, and notes which message it is. */
  async begin(goal: string, options: TaskOptions, beginning: Beginning): Promise<Task> {
    const checks = {
      read: async (id: string): Promise<TaskMemory> => (await this.reader.read(id)).memory,
      vet: ({ config }: TaskMemory): Promise<void> => this.assertCapHolds(config, beginning.queue),
    };
    const input = { ...this.settingsOf(options), goal };
    return this.reader.withId(options.id, async (id) => {
      const memory = await reaching(this.temporal, begin(this.backend, input, id, beginning, checks));
      if (beginning.queue === this.queue) this.shared.onStart?.(id);
      return resolveTask(this.store.artifacts, memory);
    });
  }

  /** @internal */
  get conversations(): Conversations {
    return asSeenBy(this.tenant, this.ownConversations);
  }

  async status(id: string, { run }: { run?: string } = {}): Promise<Task> {
    return resolveRun(this.backend, await this.reader.read(id, run));
  }

  /** @internal */
  async inspect(id: string): Promise<TaskSnapshot> {
    const run = await this.reader.read(id);
    const { memory, initial, queue, origin } = run;
    return {
      task: await resolveRun(this.backend, run),
      memory,
      initial,
      cursor: formatCursor(cursorOf(memory)),
      queue,
      origin,
    };
  }

  /** @internal What a page shows of a task. */
  get records(): RecordReader {
    const { recent } = this.shared;
    return asSeenBy(
      this.tenant,
      new RecordReader(this.backend, recent, (id, run) => this.reader.read(id, run, recent)),
    );
  }

  /** The task's sub-tasks, in the order in which they began, each with its own. */
  async subtasks(id: string): Promise<SubtaskSummary[]> {
    return listSubtasks(this.store, (await this.reader.read(id, undefined, this.shared.recent)).taskId);
  }

  /** Newest first, and without sub-tasks unless they are asked for. */
  async list(options: ListOptions = {}): Promise<TaskSummary[]> {
    return reaching(this.temporal, listTasks(this.backend, parse(listSchema, forTenant(this.tenant, options))));
  }

  /** @internal The ids of the tasks that are open on this client's queue. */
  async open(): Promise<string[]> {
    const ids: string[] = [];
    for await (const { summary } of listRuns(this.temporal, { TaskQueue: this.queue, ExecutionStatus: 'Running' })) {
      if (!isSubtaskId(summary.id)) ids.push(summary.id);
    }
    return ids;
  }

  /** The task's ledger, each event once and in order. A follower is pushed new events, and follows rewinds. */
  async *events(id: string, options: EventOptions = {}): AsyncGenerator<TaskEvent & { cursor: string }> {
    const after = parseCursor(options.after ?? 0);
    const live = options.follow === true && options.run === undefined;
    const run = await this.reader.read(id, options.run);
    for await (const update of follow(this.temporal, run, { after, live, signal: this.untilClosed(options.signal) }))
      yield withCursor(update);
  }

  /** The task's events to its end, as `events` follows them, with the text that its models are writing among them. */
  async *stream(
    id: string,
    options: Pick<EventOptions, 'after' | 'signal'> = {},
  ): AsyncGenerator<(TaskEvent & { cursor: string }) | LiveText> {
    const after = parseCursor(options.after ?? 0);
    yield* streamOf(this.backend, await this.reader.read(id), after, this.untilClosed(options.signal));
  }

  /** Waits for the task to end, however it ends. With the task's `outputSchema`, its `output` has that type. */
  async result<Output = unknown>(
    id: string,
    { signal, outputSchema }: { signal?: AbortSignal } & Pick<TaskOptions<Output>, 'outputSchema'> = {},
  ): Promise<Task<Output>> {
    const carried = await awaitEnd(this.temporal, await this.reader.locate(id), this.untilClosed(signal));
    return typed(carried && isWhole(carried) ? carried : await this.status(id), outputSchema);
  }

  /** @internal Whether Temporal answers. */
  isReachable(): Promise<boolean> {
    const { connection } = this.temporal;
    const answer = connection.withDeadline(Date.now() + 2000, () => connection.workflowService.getSystemInfo({}));
    return answer.then(Boolean, () => false);
  }

  /** Whether a worker is there for the task. Takes three seconds when none is. */
  async isAttended(id: string): Promise<boolean> {
    return isAttended(this.temporal, await this.reader.locate(id));
  }

  /** Decides an open request. Rejects when another decision came first, naming whose. */
  async decide(id: string, choice: Choice & DecisionOptions): Promise<Receipt> {
    return this.reader.withRun(id, (run) => decide(this.backend, run, choice));
  }

  approve(
    id: string,
    options: DecisionOptions & BatchChoice & { always?: Always; lasts?: boolean } = {},
  ): Promise<Receipt> {
    return this.decide(id, { ...options, decision: 'approve' });
  }

  edit(id: string, options: DecisionOptions & ({ action: string } | { args: JsonObject })): Promise<Receipt> {
    return this.decide(id, { ...options, decision: 'edit' });
  }

  skip(id: string, options: DecisionOptions & { reason?: string } = {}): Promise<Receipt> {
    return this.decide(id, { ...options, decision: 'skip' });
  }

  answer(id: string, text: string, options: DecisionOptions = {}): Promise<Receipt> {
    return this.decide(id, { ...options, decision: 'answer', text });
  }

  /** The calls of one of the task's batches, as they stand now. With a request's `review`, only those that it asks about. */
  async *batchCalls(id: string, batch: string, { review }: { review?: number } = {}): AsyncGenerator<BatchCall> {
    yield* callsOf(this.store, (await this.reader.read(id)).memory, batch, review);
  }

  /** Takes back what was always allowed: an entry of the task's `allowed`, all of a tool's, or else all. */
  async revoke(id: string, { allowed, by }: Sender & { allowed?: string } = {}): Promise<Receipt> {
    const run = await this.reader.read(id);
    const present = run.memory.lasting?.length ? await this.ownConversations.presentOf(run.taskId) : run.memory;
    if (present.reason && present.lasting?.length) {
      await revokeBetweenTurns(this.store, present, allowed);
      return { accepted: true };
    }
    const its = present.id === run.taskId ? run : await this.reader.readOwn(present.id);
    return reaching(this.temporal, send(this.temporal, its, 'revoke', { allowed, by }));
  }

  /** Says whether one of the task's `unsettled` calls took effect, and gives that call. The task may have ended. */
  async settle(id: string, options: SettleOptions): Promise<UnsettledCall> {
    parse(z.object({ made: onOff, note: shortText.optional() }), options);
    return this.reader.withRun(id, (run) => settle(this.backend, run, { ...options, by: senderOf(options) }));
  }

  /** Adds to the goal. A plan made before this is not used. */
  async steer(id: string, text: string, { by }: Sender = {}): Promise<Receipt> {
    return this.reader.withRun(id, (run) => send(this.temporal, run, 'steer', { text, by }));
  }

  /** Gives the task an outside event, such as a webhook's. One that it does not wait for yet is kept. */
  async send(id: string, name: string, data?: unknown, options: SendOptions = {}): Promise<Receipt> {
    return this.reader.withRun(id, (run) => sendEvent(this.backend, run, name, data, options));
  }

  /** Stops the task before its next call. */
  async pause(id: string, { by }: Sender = {}): Promise<Receipt> {
    const run = await this.reader.read(id);
    const receipt = await reaching(this.temporal, send(this.temporal, run, 'pause', { by }));
    if (!receipt.accepted) await reaching(this.temporal, pauseSubtasks(this.backend, run.memory));
    return receipt;
  }

  /** Lifts a pause, raises limits, or continues a failed task from where it stopped. */
  async resume(id: string, { by, ...raised }: LimitOptions & Sender = {}): Promise<Receipt> {
    const limits = withoutBlanks(parse(limitsSchema, raised));
    const run = await this.reader.read(id);
    await this.assertCapHolds(limits, run.queue);
    await assertNotHeld(this.store, run.memory);
    return reaching(this.temporal, resume(this.backend, run, limits, senderOf({ by })));
  }

  /** Ends the task. Calls in flight are aborted, and what was found is delivered. */
  async cancel(id: string): Promise<Receipt> {
    return this.reader.withRun(id, (run) => cancel(this.temporal, run));
  }

  /** The steps that one can go back to, what cannot be undone after each, and earlier branches. */
  async history(id: string): Promise<TaskHistory> {
    return this.reader.withRun(id, (run) => readHistory(this.backend, run));
  }

  /** Takes the task, running or ended, back to just before a step ran. */
  async rewind(id: string, { restoreFiles, force, ...options }: RewindOptions & RestoreOptions): Promise<Rewound> {
    parse(rewindSchema.pick({ restoreFiles: true, force: true }), { restoreFiles, force });
    const point = await this.lookBack(id, options);
    const reset = (): Promise<void> => reaching(this.temporal, rewind(this.backend, point));
    if (!restoreFiles) {
      const filesKept = await filesSince(this.backend, point);
      await reset();
      return { id, cannotUndo: point.cannotUndo, filesKept };
    }
    const restorer = await this.restorerOf(point.latest);
    const { restored, warnings } = await restorer.rewind(point.entry.since, force === true, reset);
    return { id, cannotUndo: await point.standing(), restored, warnings };
  }

  /** @internal The files that a rewind to this step could put back. */
  async filesSince(id: string, to: number): Promise<FileChange[] | undefined> {
    return filesSince(this.backend, await this.lookBack(id, { to }));
  }

  /** What the task has changed in its workspace and not put back, on any branch. */
  async diff(id: string, options: DiffOptions = {}): Promise<TaskDiff> {
    const { patch, ...rest } = await (await this.files(id)).diff(options, { binary: true });
    const lossy = isUtf8(patch)
      ? []
      : ['Some file is not UTF-8, so this patch would damage it. `task-agent diff ID > FILE` gives the exact bytes.'];
    return { ...rest, patch: patch.toString(), warnings: [...rest.warnings, ...lossy] };
  }

  /** Puts the workspace's files back as they were before the task. It refuses to overwrite anybody else's work. */
  async undo(id: string, options: UndoOptions = {}): Promise<Restored & Pick<Rewound, 'cannotUndo'>> {
    const { memory } = await this.reader.read(id);
    const restored = await (await this.restorerOf(memory)).undo(parse(undoSchema, options));
    return { ...restored, cannotUndo: stillStanding(await rowsOf(this.store, memory)) };
  }

  /** @internal */
  async files(id: string): Promise<TaskFiles> {
    const { TaskFiles } = await import('./client/files/task-files.js');
    return new TaskFiles(this.backend, (await this.reader.read(id)).memory);
  }

  /** Starts a new task from this one's state just before a step ran. This one is untouched. */
  fork(id: string, options: RewindOptions & { id?: string }): Promise<Rewound>;
  /** @internal */
  fork(id: string, options: RewindOptions & { id?: string }, queue: string): Promise<Rewound>;
  async fork(
    id: string,
    { id: chosen, ...options }: RewindOptions & { id?: string },
    queue?: string,
  ): Promise<Rewound> {
    const point = await this.lookBack(id, options);
    return this.reader.withId(chosen, async (newId) => {
      await reaching(this.temporal, fork(this.backend, point, newId, queue));
      return { id: newId, cannotUndo: point.cannotUndo, filesKept: await filesSince(this.backend, point) };
    });
  }

  /** Starts a task, with no model, that proposes the calls which make up for this one's. A person approves them as a batch. */
  revert(id: string, options?: RevertOptions): Promise<{ id: string }>;
  /** @internal */
  revert(id: string, options: RevertOptions, queue: string): Promise<{ id: string }>;
  async revert(id: string, options: RevertOptions = {}, queue?: string): Promise<{ id: string }> {
    const source = await this.reader.read(id);
    const its = queue ?? queueAfter(source, this.shared.worker && this.queue);
    return this.reader.withId(options.id, async (newId) => {
      await reaching(this.temporal, revert(this.backend, source, newId, its));
      if (its === this.queue) this.shared.onStart?.(newId);
      return { id: newId };
    });
  }

  /** Has Temporal start a task with this goal on the client's queue, again and again. */
  async addSchedule(goal: string, { id, cron, timezone, overlap, ...options }: ScheduleOptions): Promise<Schedule> {
    if (typeof id === 'string') assertNotReserved(id);
    const { addSchedule } = await import('./client/schedules/schedules.js');
    const settings = { ...asInput(this.settingsOf(options)), goal };
    return reaching(
      this.temporal,
      addSchedule(this.temporal, this.queue, { id, cron, timezone, overlap }, settings, this.tenant),
    );
  }

  async listSchedules(options: { tenant?: string } = {}): Promise<Schedule[]> {
    const { listSchedules } = await import('./client/schedules/schedules.js');
    return reaching(this.temporal, listSchedules(this.temporal, forTenant(this.tenant, options).tenant));
  }

  async removeSchedule(id: string): Promise<void> {
    const { removeSchedule } = await import('./client/schedules/schedules.js');
    await reaching(
      this.temporal,
      byEitherId(this.tenant, id, (one) => removeSchedule(this.temporal, one, this.tenant)),
    );
  }

  /** Removes ended tasks from Temporal and the store, for good. If it is cut short, call it again. */
  async delete(target: DeleteTarget): Promise<Deleted> {
    return (await this.planDeletion(target)).carryOut();
  }

  /** @internal */
  async planDeletion(target: DeleteTarget): Promise<Deletion> {
    const { Deleter } = await import('./client/deletion/deleter.js');
    const deleter = new Deleter(this.backend, this.tenant);
    const plan =
      typeof target === 'string' ? byEitherId(this.tenant, target, (id) => deleter.plan(id)) : deleter.plan(target);
    const { carryOut, ...what } = await reaching(this.temporal, plan);
    return { ...what, carryOut: () => reaching(this.temporal, carryOut()) };
  }

  /** @internal Temporal's own history of each run of the task's current branch, oldest first. */
  async workflowHistories(id: string): Promise<History[]> {
    const chain = await chainOf(this.temporal, await this.reader.read(id));
    const histories: History[] = [];
    for (const { taskId, runId } of chain)
      histories.push(await this.temporal.client.workflow.getHandle(taskId, runId).fetchHistory());
    return histories;
  }

  /** @internal A request from an event, with its arguments and preview whole. Those of `status` already are. */
  resolveRequest(request: TaskRequest): Promise<TaskRequest> {
    return resolveRequest(this.store.artifacts, request);
  }

  /** A large text that the task keeps outside its history. */
  async artifact(id: string): Promise<string> {
    const found = await readArtifact(this.store, id, this.tenant);
    if (typeof found === 'string' || isUtf8(found)) return found.toString();
    throw new UsageError(`Artifact ${id} is a file, and not text. Get its bytes with download().`);
  }

  /** The bytes of an artifact, such as one of a task's `files`. */
  async download(id: string): Promise<Buffer> {
    const found = await readArtifact(this.store, id, this.tenant);
    return typeof found === 'string' ? Buffer.from(found) : found;
  }

  /** The task's page in Temporal's Web UI, where the UI's address is known. That shows all tenants' tasks, so a tenant gets none. */
  link(id: string): string | undefined {
    const { ui, namespace } = this.temporal.target;
    if (this.tenant !== undefined) return undefined;
    return ui && `${ui}/namespaces/${encodeURIComponent(namespace)}/workflows/${encodeURIComponent(id)}`;
  }

  close(): Promise<void> {
    return this.shared.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private get ownConversations(): Conversations {
    return new Conversations(this.backend, this.tenant, (id) => this.reader.readOwn(id), this.shared.closed);
  }

  private get reader(): TaskReader {
    return new TaskReader(this.temporal, this.tenant);
  }

  private untilClosed(signal: AbortSignal | undefined): AbortSignal {
    return AbortSignal.any([this.shared.closed, ...(signal ? [signal] : [])]);
  }

  private get backend(): Backend {
    return this.shared;
  }

  private get temporal(): Temporal {
    return this.shared.temporal;
  }

  private get store(): Store {
    return this.shared.store;
  }

  private settingsOf(options: TaskOptions): TaskOptions {
    return withDefaults(this.shared.defaults, forTenant(this.tenant, options));
  }

  private async restorerOf(memory: TaskMemory): Promise<FileRestorer> {
    const { FileRestorer } = await import('./client/files/restorer.js');
    return new FileRestorer(this.backend, memory);
  }

  private async lookBack(id: string, options: RewindOptions): Promise<Point> {
    const revision = parse(goBackSchema, { by: senderOf({}), ...withoutBlanks(options) });
    const point = await this.reader.withRun(id, (run) => findPoint(this.backend, run, revision));
    await this.assertCapHolds(revision, point.run.queue);
    return point;
  }

  private async assertCapHolds({ maxCost }: { maxCost?: number }, queue: string): Promise<void> {
    if (maxCost !== undefined && queue === this.queue) await (await this.shared.worker?.())?.assertPriced();
  }
}
