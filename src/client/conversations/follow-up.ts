import {
  loadTurnList,
  sizeOf,
  type TurnList,
  type TurnRecord,
  toEarlierTurn,
} from '../../context/earlier-turns/record.js';
import { correctionsOf, rowsAlong } from '../../effects/outcomes.js';
import { RecordedRun } from '../../history/recorded-run.js';
import type { TurnRow } from '../../store/ports/tasks.js';
import { artifactsFor } from '../../store/registry.js';
import { TextCache } from '../../store/text-cache.js';
import { nameOf } from '../../task/calls.js';
import type { Doubt, Follows, TaskMemory } from '../../task/state.js';
import { applyCorrections } from '../../task/unsettled.js';
import { addUsage, NO_USAGE } from '../../task/usage.js';
import { unknownTask, unlessGone } from '../../temporal/connect.js';
import { codeOf, UsageError } from '../../util/errors.js';
import type { Backend } from '../launch.js';
import { assertNotDeleted } from '../still-there.js';
import { accountOf } from './account.js';

const MAX_DOUBTS: number = 100;
/** Past the first number of turns, the list keeps the second. Dropping one at each turn would move the start of each prompt. */
const LISTED_TURNS = { most: 500, kept: 400 } as const;
/** So many earlier turns that have changed are told of at once. The others follow with the next turn. */
const MAX_CHANGED: number = 10;
/** For a turn's size, a result that is larger counts as its excerpt. */
const LARGE_RESULT_TOKENS: number = 60_000;

/** To try again in a follow-up is to repeat. */
async function doubtsOf({ store }: Backend, source: TaskMemory): Promise<Doubt[] | undefined> {
  const rows = source.unsettled.length > 0 ? await rowsAlong(store, { ...source, taskId: source.id }) : [];
  const own = rows
    .filter((row) => !row.outcome && source.unsettled.some(({ name }) => name === nameOf(row)))
    .map(({ taskId, id, at, tool, key, argsHash, parsedHash, subjectHash }) => ({
      taskId,
      id,
      at,
      tool,
      key,
      argsHash,
      parsedHash,
      subjectHash,
    }));
  const doubts = [...(source.effects.doubts ?? []), ...own].slice(-MAX_DOUBTS);
  return doubts.length > 0 ? doubts : undefined;
}

async function corrected({ store }: Backend, memory: TaskMemory): Promise<TaskMemory> {
  const hasActed = memory.effects.position > 0 || memory.unsettled.length > 0;
  return hasActed ? applyCorrections(memory, await correctionsOf(store, { ...memory, taskId: memory.id })) : memory;
}

function recordOf({
  id,
  goal,
  guidance,
  answers = [],
  attached,
  produced,
  follows,
  conversation,
  steps,
  findings,
  answer,
}: TaskMemory): TurnRecord {
  const cutShort = steps.flatMap(({ progress }) => progress ?? []).find(({ turns }) => turns.length > 0);
  return {
    turnOf: id,
    goal,
    guidance,
    answers,
    attached,
    produced,
    accounts: follows?.accounts ?? [],
    transcript: conversation,
    unfinished: cutShort && { turns: cutShort.turns, results: cutShort.results },
    others: findings.flatMap(({ transcript }) => transcript ?? []),
    answer: answer ?? { text: '' },
  };
}

/** The turns before the source, without what has been deleted. A worker may still have that in its memory. */
async function turnsBefore({ store }: Backend, cache: TextCache, { follows }: TaskMemory): Promise<TurnList> {
  const all = follows?.turns ? await loadTurnList({ cache }, follows.turns) : [];
  const list = all.length < LISTED_TURNS.most ? all : all.slice(-LISTED_TURNS.kept);
  const stored = await store.conversations.stored(list.map(([id]) => id));
  return list.map((turn) => (stored.has(turn[0]) ? turn : ['', 10]));
}

/** What a new task is told of the conversation so far, and the changed turns that this brings it up to date on. */
async function tell(
  backend: Backend,
  id: string,
  source: TaskMemory,
  { conversation }: TurnRow,
): Promise<{ follows: Follows; told: string[] }> {
  const { store, temporal } = backend;
  const cache = new TextCache(store.artifacts);
  const record = recordOf(source);
  const [turn, before, changed, recordId] = await Promise.all([
    toEarlierTurn({ cache }, record, LARGE_RESULT_TOKENS),
    turnsBefore(backend, cache, source),
    store.conversations.changed(conversation),
    store.tasks.keep(source.id, JSON.stringify(record)),
  ]);
  const others = changed.filter(({ taskId }) => taskId !== source.id).slice(0, MAX_CHANGED);
  const runs = await Promise.all(others.map(({ taskId }) => unlessGone(RecordedRun.read(temporal, taskId))));
  const earlier = runs.flatMap((run) => (run && run.memory.tenant === source.tenant ? run.memory : []));
  const [turns, ...accounts] = await Promise.all([
    artifactsFor(store, () => id).put(JSON.stringify({ earlierTurns: [...before, [recordId, sizeOf(turn)]] })),
    ...earlier.map(async (memory) => accountOf(backend, await corrected(backend, memory))),
    corrected(backend, source).then((memory) => accountOf(backend, memory, turn)),
  ]);
  const cost = source.usage.cost === undefined ? undefined : source.spent;
  const usage = addUsage(source.follows?.usage ?? NO_USAGE, { ...source.usage, cost });
  const isRunning = (taskId: string): boolean => earlier.some((one) => one.id === taskId && !one.reason);
  const told = changed.filter((one) => one.taskId === source.id || (others.includes(one) && !isRunning(one.taskId)));
  return {
    follows: { id: source.id, turns, accounts: accounts.flat(), usage },
    told: told.map(({ taskId }) => taskId),
  };
}

/** A follow-up that is ready to start. */
export interface FollowUp {
  memory: TaskMemory;
  /** The place in the conversation of the task that it follows. */
  after: TurnRow;
  /** The turns whose changes it is told of. */
  told: string[];
}

/** A new task's memory, with what it takes over from the task that it follows. */
export async function following(backend: Backend, fresh: TaskMemory, source: TaskMemory): Promise<FollowUp> {
  if (!source.reason)
    throw new UsageError(
      `Task ${source.id} has not ended, so nothing can follow it yet. Wait for it, or add to its goal with \`task-agent reply\`.`,
      'conflict',
    );
  if (fresh.tenant !== undefined && fresh.tenant !== source.tenant) throw unknownTask(source.id);
  const { tenant, name } = source;
  const after = await backend.store.conversations.open({ taskId: source.id, tenant, name });
  const [{ follows, told }, doubts] = await Promise.all([
    tell(backend, fresh.id, source, after),
    doubtsOf(backend, source),
  ]);
  await assertNotDeleted(backend, source.id).catch(async (error: unknown) => {
    // A deletion that is past the store would leave what was just put there.
    if (codeOf(error) === 'not_found')
      for (const id of [source.id, fresh.id])
        await Promise.all([backend.store.conversations.remove(id), backend.store.tasks.remove(id)]);
    throw error;
  });
  const { instructions = source.config.instructions, session = source.config.session } = fresh.config;
  const memory = {
    ...fresh,
    tenant,
    follows,
    effects: { ...fresh.effects, doubts },
    config: { ...fresh.config, instructions, session },
    metadata: { ...source.metadata, ...fresh.metadata },
  };
  return { memory, after, told };
}

/**
 * Starts a follow-up as the next turn. If another task has that place, it starts a conversation of its own that branches
 * off there, unless it `mustJoin`.
 */
export async function takeTurn(
  { store: { conversations } }: Backend,
  { memory, after: { conversation, place }, told }: FollowUp,
  mustJoin: boolean,
  launch: () => Promise<void>,
): Promise<void> {
  const { id: taskId, tenant, name, message } = memory;
  const hasJoined = await conversations.add({ taskId, conversation, place: place + 1, tenant, name });
  if (!hasJoined && mustJoin) throw new UsageError('Somebody else has just replied.', 'conflict');
  if (hasJoined && message) await conversations.noteMessage(conversation, message, taskId);
  await launch().catch(async (error: unknown) => {
    // After any other failure, Temporal may have started it all the same.
    if (hasJoined && codeOf(error) === 'conflict') await conversations.remove(taskId);
    throw error;
  });
  if (hasJoined) await Promise.allSettled(told.map((id) => conversations.setChanged(id, false)));
}
