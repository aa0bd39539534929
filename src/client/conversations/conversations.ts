import { follow } from '../../history/follow.js';
import { describe, type RecordedRun } from '../../history/recorded-run.js';
import { withLiveText } from '../../live/with-live-text.js';
import { hash } from '../../store/artifacts.js';
import type { TurnRow } from '../../store/ports/tasks.js';
import type { LiveText, TaskEvent } from '../../task/events.js';
import type { TaskMemory } from '../../task/state.js';
import { unknownTask, unlessGone } from '../../temporal/connect.js';
import type { Backend } from '../launch.js';
import { byEitherId } from '../tenant-ids.js';

/** A start that was cut short leaves a turn with no task. So many of those in a row are looked past. */
const MAX_GAPS: number = 20;

/** Stands in the place of a conversation, among the messages. */
const CHATS: string = 'chats';

/** A conversation's turns, oldest first. */
export interface Thread {
  turns: { id: string; name: string }[];
  /** How many came before these. */
  earlier: number;
}

/** Finds a conversation's tasks. Any of them names it, also one that Temporal's retention has removed. */
export class Conversations {
  constructor(
    private readonly backend: Backend,
    private readonly tenant: string | undefined,
    /** Reads a task of this tenant's, by its id in Temporal. */
    private readonly read: (taskId: string) => Promise<RecordedRun>,
    private readonly closed: AbortSignal,
  ) {}

  /** The turn that the id names. A task that has none is the only one of its conversation, which has no name yet. */
  find(id: string): Promise<TurnRow> {
    return byEitherId(this.tenant, id, async (taskId) => {
      const row = /^\P{Cc}+$/u.test(taskId) ? await this.backend.store.conversations.turnOf(taskId) : undefined;
      if (row && (this.tenant === undefined || row.tenant === this.tenant)) return row;
      const { tenant, name } = (await this.read(taskId)).memory;
      return { taskId, conversation: '', place: 1, tenant, name, revoked: [] };
    });
  }

  /** The task that a reply goes to, and the conversation's last place. That is the last turn, or the named one if it is running again. */
  async present(named: TurnRow): Promise<{ run: RecordedRun; turn: TurnRow; place: number }> {
    const { store, temporal } = this.backend;
    const rows = named.conversation ? await store.conversations.newest(named.conversation, MAX_GAPS) : [named];
    const [last = named] = rows;
    const [isOpen, newest] = await Promise.all([
      last.taskId !== named.taskId && unlessGone(describe(temporal, named.taskId)).then((info) => info?.isOpen),
      unlessGone(this.read(last.taskId)),
    ]);
    for (const turn of isOpen ? [named] : rows) {
      const run = turn === last ? newest : await unlessGone(this.read(turn.taskId));
      if (run) return { run, turn, place: last.place };
    }
    throw unknownTask(named.taskId);
  }

  /** The id and state of the task that a reply would go to. */
  async presentOf(id: string): Promise<TaskMemory> {
    return (await this.present(await this.find(id))).run.memory;
  }

  /** A chat's id is that of its first task. So that it outlives that one, this notes a later task under it. */
  async noteChat(id: string, taskId: string): Promise<void> {
    if (taskId !== id) await this.backend.store.conversations.noteMessage(CHATS, this.chatKey(id), taskId);
  }

  /** A task that names the chat, if there is such a chat. */
  async ofChat(id: string): Promise<string | undefined> {
    if (await unlessGone(this.find(id))) return id;
    return this.backend.store.conversations.addresseeOf(CHATS, this.chatKey(id));
  }

  private chatKey(id: string): string {
    return hash(JSON.stringify([this.tenant, id]));
  }

  /** The id of the conversation's first task, as far as the store knows. */
  async firstOf(id: string): Promise<string> {
    const { conversations } = this.backend.store;
    const { conversation } = (await unlessGone(this.find(id))) ?? {};
    return (conversation && (await conversations.summary(conversation))?.first.taskId) || id;
  }

  async thread(id: string, limit: number): Promise<Thread> {
    const { conversations } = this.backend.store;
    const named = await this.find(id);
    const [rows, summary] = named.conversation
      ? await Promise.all([conversations.newest(named.conversation, limit), conversations.summary(named.conversation)])
      : [[named]];
    const turns = rows.toReversed().map(({ taskId, name }) => ({ id: taskId, name }));
    return { turns, earlier: Math.max(0, (summary?.turns ?? 0) - turns.length) };
  }

  /** One task's events from its start, each with the state after it. With a signal, it goes on to the end, with live text. */
  async *updates(
    id: string,
    signal?: AbortSignal,
  ): AsyncGenerator<{ event: TaskEvent; memory: TaskMemory } | LiveText> {
    const { temporal, store } = this.backend;
    const run = await byEitherId(this.tenant, id, this.read);
    const options = {
      after: { seq: 0 },
      live: Boolean(signal),
      signal: signal && AbortSignal.any([signal, this.closed]),
    };
    const updates = follow(temporal, run, options);
    yield* signal ? withLiveText(updates, { taskId: run.taskId, start: 0, store: store.drafts }) : updates;
  }
}
