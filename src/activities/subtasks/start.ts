import { Context } from '@temporalio/activity';
import { withUndone } from '../../checkpoints/journal.js';
import { standingEffects } from '../../effects/standing.js';
import { startRun } from '../../start-run.js';
import { hash, offload } from '../../store/artifacts.js';
import type { SubtaskResult, SubtaskRow } from '../../store/ports/subtasks.js';
import { artifactsFor } from '../../store/registry.js';
import type { TaskConfig } from '../../task/config.js';
import { namedIn } from '../../task/files.js';
import { createMemory } from '../../task/reducer.js';
import type { TaskMemory } from '../../task/state.js';
import { type Parentage, SUBTASK_LIMITS, SUBTASK_PREFIX } from '../../task/subtasks.js';
import type { SubtaskArguments } from '../../tools/subtasks.js';
import { canonicalJson, isObject, type JsonObject } from '../../util/json.js';
import { grouped, line, wellFormed } from '../../util/text.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';

const ROLE: string =
  'This task is one piece of a larger one, whose agent gets the answer as the result of a call. Do only this piece.';

/** What the sub-tasks of one call have from their parent. */
export interface Heritage extends Pick<TaskMemory, 'config' | 'metadata' | 'attached' | 'worker'> {
  parent: Parentage;
  ordinal: number;
  /** The call's batch, and the parent's earlier ones that did not get through all of their calls. */
  batch?: string;
  unfinished: string[];
  /** The branches whose calls the parent's own might repeat. */
  others: { taskId: string; position: number }[];
  /** When the parent's deadline ends. */
  deadline?: number;
}

/** The step and the call of the current task that they come from, and the task at the top. */
export function originOf({ parent: { line: ancestors } }: Heritage): { step: number; call: string; root: string } {
  const { step = 0, call = '' } = ancestors.at(-1) ?? {};
  return { step, call, root: ancestors[0]?.taskId ?? execution().taskId };
}

/** The store keeps a family to its limits on tokens and money. Its parent tells a session or a memory what came of it. */
function configOf({ config, deadline }: Heritage, { outputSchema }: SubtaskArguments, now: number): TaskConfig {
  const { session: _s, memoryScope: _m, ...inherited } = config;
  return {
    ...inherited,
    mode: 'direct',
    memory: false,
    outputSchema: outputSchema ?? undefined,
    deadline: deadline && Math.max(0.001, (deadline - now) / 1000),
  };
}

/** Many goals begin with the same rules, and end with their item. */
function nameOf(goal: string): string {
  const all = line(goal, goal.length);
  return all.length > 80 ? wellFormed(`${all.slice(0, 38)} … ${all.slice(-39)}`) : all;
}

/** A result holds only as long as what its sub-task did still stands. */
async function stillHolds({ store }: Dependencies, { id, result }: SubtaskRow): Promise<boolean> {
  if (result?.status !== 'completed' || result.wasDeclined) return false;
  const ran = result.task ?? id;
  const rows = [...(await store.effects.list(ran)), ...(await store.subtasks.callsUnder(ran))];
  return !(await withUndone(store.journals, execution().family, rows)).some((row) => row.undone ?? row.isReverted);
}

async function resultWithoutRunning(
  deps: Dependencies,
  { parent, unfinished }: Heritage,
  identity: string,
  root: string,
): Promise<SubtaskResult | undefined> {
  const { subtasks, tasks } = deps.store;
  const { taskId, family } = execution();
  const refused = (detail: string): SubtaskResult => ({ status: 'failed', detail });
  if (parent.line.length > SUBTASK_LIMITS.depth)
    return refused(`Sub-tasks go only ${SUBTASK_LIMITS.depth} deep. Do it yourself.`);
  if ((await subtasks.countAll(root)) >= SUBTASK_LIMITS.count)
    return refused(`A task can have ${grouped(SUBTASK_LIMITS.count)} sub-tasks.`);
  for (const earlier of await subtasks.equal(family, identity)) {
    // On one branch, an equal call is meant to look again, unless it only takes up a batch that fell short.
    const isRepeat = earlier.isAbandoned || earlier.root !== root || unfinished.includes(earlier.batch ?? '');
    if (!isRepeat || !earlier.result || !(await stillHolds(deps, earlier))) continue;
    await tasks.share(taskId, earlier.result.files?.map(({ artifact }) => artifact) ?? []);
    return { ...earlier.result, isOld: true };
  }
  return undefined;
}

/** Puts a sub-task on record, once. It has its result at once if an equal one has completed, or if it cannot be started. */
export async function enlist(
  deps: Dependencies,
  heritage: Heritage,
  number: number,
  given: JsonObject,
): Promise<SubtaskRow> {
  const { subtasks } = deps.store;
  const { taskId, family } = execution();
  const { ordinal, batch, attached = [] } = heritage;
  const { step, call, root } = originOf(heritage);
  const id = SUBTASK_PREFIX + hash(`${family} ${taskId} ${call} ${number}`).slice(0, 16);
  const known = await subtasks.get(id);
  if (known) return known;

  const args = {
    goal: String(given.goal).trim(),
    outputSchema: isObject(given.outputSchema) ? given.outputSchema : undefined,
  };
  const identity = hash(canonicalJson([args, namedIn(args.goal, attached)]));
  const result = await resultWithoutRunning(deps, heritage, identity, root);
  const status = result?.status ?? 'pending';
  await subtasks.add({
    id,
    parent: taskId,
    root,
    family,
    call,
    ordinal,
    identity,
    status,
    result,
    step,
    batch,
    number,
    args,
    name: nameOf(args.goal),
  });
  return enlist(deps, heritage, number, given);
}

/** Starts its workflow, unless that has been done. `left` are the sub-tasks of other branches whose calls stand. */
export async function launch(
  { store }: Dependencies,
  heritage: Heritage,
  { id, name, args, identity }: SubtaskRow,
  left: string[],
): Promise<void> {
  const { tenant, family: seed } = execution();
  const { client, info } = Context.current();
  const { metadata, parent, worker } = heritage;
  const at = new Date();
  const own = { ...store, artifacts: artifactsFor(store, () => id) };
  await store.tasks.register({ taskId: id, family: seed, tenant, namespace: info.namespace, at: at.toISOString() });
  const attached = namedIn(args.goal, heritage.attached ?? []);
  if (attached)
    await store.tasks.share(
      id,
      attached.map(({ artifact }) => artifact),
    );

  // It goes on from what equal ones did before they failed or were stopped, as a task does after a rewind.
  const equal = (await store.subtasks.equal(seed, identity)).flatMap((row) => (row.id === id ? [] : row.id));
  const places = (ids: string[]): { taskId: string; position: number }[] =>
    ids.map((taskId) => ({ taskId, position: 0 }));
  const standing =
    equal.length > 0 ? await standingEffects(own, id, { position: 0, seed, sources: places(equal) }) : undefined;
  const others = [...heritage.others, ...places(equal.length > 0 ? equal : left)];
  const config = configOf(heritage, args, at.getTime());
  const fresh = createMemory({
    id,
    name,
    goal: await offload(own.artifacts, args.goal),
    config,
    metadata,
    tenant,
    at: at.toISOString(),
  });
  const memory = {
    ...fresh,
    background: [{ text: ROLE }],
    parent,
    attached,
    worker,
    standing,
    effects: { ...fresh.effects, seed, others },
  };
  await startRun({ client }, store, info.taskQueue, { cause: 'start', memory });
  await store.subtasks.setStatus(id, 'processing', false);
}
