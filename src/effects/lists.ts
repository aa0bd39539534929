import { randomUUID } from 'node:crypto';
import { hash } from '../store/artifacts.js';
import type { EffectLog, EffectRow } from '../store/ports.js';

/** One entry of a list. */
export interface Entry {
  taskId: string;
  /** A row of that task's, and its position there. */
  id: string;
  position: number;
  tool: string;
  at: string;
  /** The call gave up its place before it was made. */
  withdrawn?: boolean;
  /** How the call ended, once its task has been deleted and its row with it. */
  deleted?: 'ok' | 'error';
}

/**
 * A list that several tasks share: the calls with one business key, say. It is kept as the rows of a made-up task, whose
 * id has a space and so is no real task's. That needs nothing new of a host's own `EffectLog`, and since a position can be
 * taken only once, of two calls that add themselves to the same list only one succeeds.
 */
export class SharedList {
  readonly name: string;

  constructor(
    private readonly log: EffectLog,
    kind: 'key' | 'equal' | 'forks' | 'asked',
    ...about: string[]
  ) {
    this.name = `${kind} ${hash(JSON.stringify(about))}`;
  }

  /** The calls that have one business key. */
  static ofKey(log: EffectLog, key: string, tenant: string | undefined): SharedList {
    return new SharedList(log, 'key', key, ...(tenant === undefined ? [] : [tenant]));
  }

  async read(): Promise<Entry[]> {
    return (await this.log.list(this.name)).map(({ id, key: taskId, step: position, tool, at, outcome }) => ({
      ...{ taskId, position, tool, at },
      id: id.slice(taskId.length + 1),
      withdrawn: outcome?.ok === false,
      deleted: outcome?.ok ? (outcome.text === 'ok' ? 'ok' : 'error') : undefined,
    }));
  }

  /** False when the list has grown since it had `length` entries. */
  add({ taskId, id, position, tool, at }: Entry, length: number): Promise<boolean> {
    const row = { taskId: this.name, id: `${taskId} ${id}`, position: length, step: position, key: taskId };
    return this.log.insert({ ...row, tool, at, args: {}, argsHash: '' });
  }

  /** Adds a task unless it is there. Gives all of the list's tasks. */
  async join(taskId: string): Promise<string[]> {
    for (;;) {
      const tasks = (await this.read()).map((entry) => entry.taskId);
      if (tasks.includes(taskId)) return tasks;
      await this.add({ taskId, id: '', position: 0, tool: '', at: new Date().toISOString() }, tasks.length);
    }
  }

  noteDeleted({ taskId, id }: Pick<Entry, 'taskId' | 'id'>, ending: NonNullable<Entry['deleted']>): Promise<void> {
    return this.log.finish(this.name, `${taskId} ${id}`, { ok: true, text: ending });
  }

  withdraw({ taskId, id }: Pick<Entry, 'taskId' | 'id'>): Promise<void> {
    return this.log.finish(this.name, `${taskId} ${id}`, { ok: false, text: 'It was not made.' });
  }
}

const IDENTITY = { taskId: 'store identity', id: 'identity' } as const;

/** A name that the log was given when it was first used, by which a task can tell its store from an empty one. */
export async function identityOf(log: EffectLog): Promise<string> {
  const known = await log.get(IDENTITY.taskId, IDENTITY.id);
  if (known) return known.key;
  const row: EffectRow = {
    ...IDENTITY,
    position: 0,
    step: 0,
    tool: '',
    args: {},
    argsHash: '',
    key: randomUUID(),
    at: new Date().toISOString(),
  };
  return (await log.insert(row)) ? row.key : ((await log.get(IDENTITY.taskId, IDENTITY.id))?.key ?? row.key);
}
