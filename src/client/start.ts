import { describe } from '../history/recorded-run.js';
import { isStandard, type StandardSchema, validate } from '../schema/standard-schema.js';
import { offload } from '../store/artifacts.js';
import { artifactsFor } from '../store/registry.js';
import { parse, type TaskOptions, taskInputSchema } from '../task/config.js';
import { admit } from '../task/input.js';
import type { TaskMemory } from '../task/state.js';
import type { Task } from '../task/view.js';
import { unlessGone } from '../temporal/connect.js';
import { lendSchema, outputJsonOf } from '../tools/output-schemas.js';
import { unlessAborted } from '../util/abort.js';
import { UsageError } from '../util/errors.js';
import { isObject, type JsonObject, jsonBytes } from '../util/json.js';
import { INLINE_BYTES } from '../util/text.js';
import { type Attachment, readAttachments, withStored } from './attachments.js';
import { type Backend, idInUse, launch, registryEntryOf } from './launch.js';

/** A task can start while the store is down. */
const STORE_PATIENCE_MS: number = 1000;

/** A task's own settings over the defaults. `metadata` is merged key by key. */
export function withDefaults<Options extends TaskOptions>(defaults: TaskOptions, options: Options): Options {
  const given = Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
  const metadata = isObject(options.metadata) ? { metadata: { ...defaults.metadata, ...options.metadata } } : {};
  return { ...options, ...defaults, ...given, ...metadata };
}

/** Settings as a workflow's input has them: all JSON. */
export function asInput({ outputSchema, ...options }: TaskOptions): JsonObject {
  if (!isStandard(outputSchema)) return { ...options, outputSchema };
  return { ...options, outputSchema: outputJsonOf(outputSchema), outputKey: lendSchema(outputSchema) };
}

/** A client for one tenant gives each task that tenant, and takes no other. */
export function forTenant<Options extends { tenant?: string }>(tenant: string | undefined, options: Options): Options {
  if (tenant === undefined) return options;
  if (options.tenant !== undefined && options.tenant !== tenant)
    throw new UsageError('tenant cannot be chosen here. Leave it out.');
  return { ...options, tenant };
}

/** What is stored for a task is noted under its id, so that must be free first: also of what another tenant's task has left. */
export async function assertFree({ temporal, store }: Backend, { id, tenant }: TaskMemory): Promise<void> {
  const [taken, left] = await Promise.all([unlessGone(describe(temporal, id)), store.tasks.find({ taskId: id })]);
  if (taken || left.some((record) => record.tenant !== tenant)) throw idInUse(id);
}

/** Where and how a task starts, beside its settings. */
export interface Beginning {
  queue: string;
  origin?: JsonObject;
  /** Names the reply that it is. */
  message?: string;
  /** Its files, where they have been read already. */
  attachments?: Attachment[];
  /** It must be the turn after this place, and has what was allowed for the conversation. */
  turnOf?: { source: TaskMemory; place: number; allowed: string[] };
}

/** Starts a task, and gives its first memory with the goal whole. `vet` may refuse it, before anything is stored. */
export async function begin(
  backend: Backend,
  { goal, follows, files, ...options }: TaskOptions & { goal: string },
  id: string,
  { queue, origin, message, turnOf, attachments: given }: Beginning,
  { read, vet }: { read(id: string): Promise<TaskMemory>; vet(memory: TaskMemory): Promise<void> },
): Promise<TaskMemory> {
  const { temporal, store } = backend;
  parse(taskInputSchema.pick({ follows: true }), { follows });
  const at = new Date().toISOString();
  const admitted = await admit({ ...asInput(options), goal }, id, at, Boolean(temporal.target.embedded));
  const allowed = turnOf?.allowed.length ? { allowed: turnOf.allowed, lasting: turnOf.allowed } : {};
  const attachments = given ?? (await readAttachments(files));
  const attached = attachments.length > 0 ? attachments.map(({ file }) => file) : undefined;
  const fresh = { ...admitted, ...allowed, message, attached };
  const source = turnOf?.source ?? (follows === undefined ? undefined : await read(follows));
  await vet(fresh);
  const isChosen = options.id !== undefined;
  if (isChosen && (source || attached || fresh.tenant !== undefined || jsonBytes(goal) > INLINE_BYTES))
    await assertFree(backend, { ...fresh, tenant: fresh.tenant ?? source?.tenant });
  // An earlier task of this id may have outlived Temporal's retention as a turn of a conversation.
  const dropStaleTurn = (): Promise<unknown> => store.conversations.remove(id).catch(() => undefined);
  if (isChosen && source) await dropStaleTurn();

  const readyToStart = async (whole: TaskMemory): Promise<() => Promise<void>> => {
    const artifacts = artifactsFor(store, () => id);
    const memory = { ...whole, goal: await offload(artifacts, goal) };
    return async () => {
      // If this program ends before the launch, a deletion or a pruning still finds the files.
      if (attached) await store.tasks.reserve(registryEntryOf(temporal, memory));
      await withStored(backend, id, attachments, () => launch(backend, queue, { cause: 'start', memory, origin }));
    };
  };
  if (source) {
    const { following, takeTurn } = await import('./conversations/follow-up.js');
    const followUp = await following(backend, fresh, source);
    const after = { ...followUp.after, place: turnOf?.place ?? followUp.after.place };
    await takeTurn(backend, { ...followUp, after }, turnOf !== undefined, await readyToStart(followUp.memory));
    return followUp.memory;
  }
  const start = await readyToStart(fresh);
  const found = isChosen ? store.conversations.turnOf(id) : Promise.resolve(undefined);
  const isStale = await unlessAborted(found, AbortSignal.timeout(STORE_PATIENCE_MS)).catch(() => undefined);
  await start();
  if (isStale) await dropStaleTurn();
  return fresh;
}

/** The task with its output as the schema reads it, so with the schema's defaults and transforms. */
export function typed<Output>(
  task: Task,
  schema: StandardSchema<Output> | JsonObject | undefined,
): Promise<Task<Output>>;
export async function typed(task: Task, schema: StandardSchema | JsonObject | undefined): Promise<Task> {
  if (task.output === undefined || !isStandard(schema)) return task;
  const read = await validate(schema, task.output);
  if ('value' in read) return { ...task, output: read.value };
  throw new UsageError(
    `The output of task ${task.id} does not fit this schema: ${read.problem}. Give the schema to its workers, in outputSchemas.`,
    'conflict',
  );
}
