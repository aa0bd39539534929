import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { assertFewEnough, readAttachments } from '../../client/attachments.js';
import type { TaskClient } from '../../client.js';
import type { NewFile } from '../../task/files.js';
import { addUsage, describeUsage, NO_USAGE } from '../../task/usage.js';
import type { Task } from '../../task/view.js';
import { unlessGone } from '../../temporal/connect.js';
import { UsageError } from '../../util/errors.js';
import { line } from '../../util/text.js';
import { nameFiles } from '../../wording/files.js';
import { showDiff, undoAsking } from '../commands/files.js';
import { readFiles } from '../read-files.js';
import { note, table } from '../render/terminal.js';

/** So many turns back are searched for changes to files. */
const TURNS_BACK: number = 50;

/** What a command can do with its chat. */
export interface ChatControls {
  client: TaskClient;
  /** Its newest task. Throws before the first message. */
  present(): Promise<string>;
  /** The files that go with the next message. */
  files: NewFile[];
  startAfresh(): Promise<void>;
  leave(): void;
}

interface Command {
  about: string;
  /** Its argument may have spaces. */
  takesAPath?: true;
  run(chat: ChatControls, argument: string): unknown;
}

/** The newest turns that have left files changed, newest first. */
async function* changing({ client, present }: ChatControls): AsyncGenerator<Task> {
  for (const { id } of (await client.conversations.thread(await present(), TURNS_BACK)).turns.toReversed()) {
    const task = await unlessGone(client.status(id));
    if (task?.changes?.length) yield task;
  }
}

async function withChanges(chat: ChatControls, isAll: boolean, work: (task: Task) => Promise<unknown>): Promise<void> {
  const tasks: Task[] = [];
  for await (const task of changing(chat)) if (tasks.unshift(task) && !isAll) break;
  if (tasks.length === 0) note('No turn has left a file changed.');
  for (const task of tasks) {
    note(`Turn "${line(task.name, 80)}"`, 'bold');
    await work(task);
  }
}

async function cost({ client, present }: ChatControls): Promise<void> {
  const { usage, spent, follows } = (await client.inspect(await present())).memory;
  const all = addUsage(follows?.usage ?? NO_USAGE, { ...usage, cost: usage.cost === undefined ? undefined : spent });
  note(`Last turn: ${describeUsage(usage, spent)}\nConversation: ${describeUsage(all)}`);
}

/** A terminal quotes or escapes the path of a file that is dropped on it. */
function pathIn(typed: string): string {
  const bare = /^(['"])(.*)\1$/.exec(typed)?.[2] ?? (existsSync(typed) ? typed : typed.replace(/\\(.)/g, '$1'));
  return bare.replace(/^~(?=\/)/, homedir());
}

async function attach(chat: ChatControls, typed: string): Promise<void> {
  const added = typed ? ((await readFiles([pathIn(typed)])) ?? []) : [];
  assertFewEnough([...chat.files, ...added].map(({ name, data }) => ({ name, bytes: data.length })));
  await readAttachments(added);
  chat.files = typed ? [...chat.files, ...added] : [];
  note(typed ? `With your next message: ${nameFiles(chat.files)}` : 'No file goes with your next message.');
}

const COMMANDS: Record<string, Command> = {
  file: {
    about: '"/file PATH" attaches a file to your next message; "/file" takes them all off',
    takesAPath: true,
    run: attach,
  },
  diff: {
    about: 'show the last changes to files; "/diff all" those of each turn',
    run: (chat, argument) => withChanges(chat, argument === 'all', (task) => showDiff(chat.client, task)),
  },
  cost: { about: 'show what the last turn and the conversation have used', run: cost },
  undo: {
    about: 'put back the files of the last turn that changed any',
    run: (chat) => withChanges(chat, false, (task) => undoAsking(chat.client, task, {})),
  },
  stop: {
    about: 'cancel the turn that is running',
    run: async ({ client, present }) => client.cancel(await present()),
  },
  revoke: {
    about: 'take back all that is always allowed, or that of one tool',
    async run({ client, present }, allowed) {
      await client.revoke(await present(), { allowed: allowed || undefined });
      note('Taken back.');
    },
  },
  new: { about: 'start afresh; this conversation is kept', run: (chat) => chat.startAfresh() },
  exit: { about: 'leave; a turn that is running is kept', run: (chat) => chat.leave() },
  help: {
    about: 'show this',
    run() {
      note(table(Object.entries(COMMANDS).map(([name, { about }]) => [`/${name}`, about])));
      note('Enter sends. Alt-Enter, or a backslash before Enter, adds a line. What you send during a turn steers it.');
    },
  },
};

/** The command that a text is, if it is one. A path such as /etc/hosts is none. */
export function commandIn(text: string): ((chat: ChatControls) => Promise<unknown>) | undefined {
  const [, name, argument = ''] = /^\/([a-z]+)(?: +(.+))?$/i.exec(text) ?? [];
  const command = name && Object.hasOwn(COMMANDS, name.toLowerCase()) ? COMMANDS[name.toLowerCase()] : undefined;
  if (name === undefined || (/\s/.test(argument) && !command?.takesAPath)) return undefined;
  return async (chat) => {
    if (!command) throw new UsageError(`There is no command /${name}. /help lists them.`);
    return command.run(chat, argument);
  };
}
