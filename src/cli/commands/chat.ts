import { createInterface } from 'node:readline';
import { readAttachments } from '../../client/attachments.js';
import { howToGetAWorker, isOwnQueue, newOwnQueue } from '../../client/launch.js';
import type { TaskSnapshot } from '../../client/options.js';
import type { TaskClient } from '../../client.js';
import { unlessGone } from '../../temporal/connect.js';
import { UsageError } from '../../util/errors.js';
import { clip, plural } from '../../util/text.js';
import { createWorker } from '../../worker.js';
import { lastChat, noteChat } from '../chat/last-chat.js';
import { ChatSession } from '../chat/session.js';
import { loadConfig } from '../config-file.js';
import { connect, withClient } from '../connect.js';
import { flagName, pickWorkerFlags, type TaskFlags, type WorkerFlags } from '../flags.js';
import { hasKeyboard } from '../input-line.js';
import { onInterrupt, whenAborted } from '../interrupt.js';
import { Progress } from '../render/progress.js';
import { EXIT, note, print } from '../render/terminal.js';
import { readTaskInput } from '../task-input.js';
import { stopWorking } from '../watch-in-terminal.js';
import { announce, setUpAgain, setUpWorker } from '../worker-setup.js';

/** So many turns of a conversation that is taken up go into the prompt's history, and so many of them are shown. */
const RECALLED_TURNS: number = 20;
const SHOWN_TURNS: number = 3;

type ChatFlags = TaskFlags & WorkerFlags & { continue?: boolean };

/** Shows how the conversation has gone, and gives what the person has said in it. */
async function recap(client: TaskClient, id: string): Promise<string[]> {
  const { turns, earlier } = await client.conversations.thread(id, RECALLED_TURNS);
  const tasks = (await Promise.all(turns.map((turn) => unlessGone(client.status(turn.id))))).flatMap(
    (one) => one ?? [],
  );
  const hidden = earlier + Math.max(0, tasks.length - SHOWN_TURNS);
  if (hidden > 0) note(`(${plural(hidden, 'earlier turn')})`, 'dim');
  for (const { goal, answer } of tasks.slice(-SHOWN_TURNS)) {
    note(`› ${clip(goal, 2000)}`, 'cyan');
    if (answer) print(`\n${clip(answer, 4000)}\n`);
  }
  return tasks.map(({ goal }) => goal);
}

/** With no terminal, each line is a message, and is sent when it is the person's turn. */
async function readLines(session: ChatSession, signal: AbortSignal): Promise<void> {
  for await (const text of createInterface({ input: process.stdin, signal }))
    if (text.trim() && !signal.aborted) await session.untilIdle(() => session.take(text.trim()));
}

/** The conversation's newest task. Its queue has the tools and the model. */
function findPresent(id: string, { config }: ChatFlags): Promise<TaskSnapshot> {
  return withClient({ config }, async (client) => client.inspect((await client.conversations.presentOf(id)).id));
}

export async function chat(given: string | undefined, flags: ChatFlags): Promise<number> {
  const { options } = await readTaskInput('any', { interactive: true, ...flags });
  await readAttachments(options.files);
  const { env } = await loadConfig(flags);
  const last = lastChat(env);
  const id = given ?? (flags.continue ? last : undefined);
  if (flags.continue && id === undefined)
    throw new UsageError('No conversation has been held in this folder. Start one with `task-agent chat`.');
  const present = id === undefined ? undefined : await findPresent(id, flags);
  // Other workers serve a shared queue. The queue of a program that has ended has none.
  const isServedElsewhere = present && !present.origin && !(isOwnQueue(present.queue) && present.task.reason);
  const [workerFlag] = Object.keys(pickWorkerFlags(flags));
  if (isServedElsewhere && workerFlag)
    throw new UsageError(`${flagName(workerFlag)} has no effect, since other workers serve this conversation.`);
  const queue = present && (present.origin || isServedElsewhere) ? present.queue : newOwnQueue();
  const setup = isServedElsewhere
    ? undefined
    : await (present?.origin ? setUpAgain(present.origin, flags) : setUpWorker(flags));
  const starting = setup && createWorker({ ...setup.options, queue });
  const [client, worker] = await Promise.all([
    connect({ config: setup?.config ?? flags.config, queue, worker: () => starting }),
    starting,
  ]);
  const leaving = onInterrupt();
  const progress = new Progress(client);
  const session = new ChatSession({ client, progress, env, options, leaving, home: { queue, origin: setup?.origin } });
  try {
    if (setup && worker) announce(setup, worker);
    else if (present)
      note(`Its turns run when a worker takes them. ${howToGetAWorker(present.task.id, present)}`, 'dim');
    note(
      `/help lists the commands.${last && !id ? ' `task-agent chat --continue` takes up the last conversation here.' : ''}\n`,
      'dim',
    );
    const history = id === undefined ? [] : await recap(client, id);
    session.id = id;
    if (id !== undefined) noteChat(env, id);
    const takeUp = async (): Promise<void> => {
      if (present && !present.task.reason) session.watch(present.memory);
    };
    const typing = async (): Promise<void> => {
      const onText = (text: string): void => void session.take(text);
      progress.takeInput({ onText, onLeave: (key) => leaving.abort(key === 'c' ? 'SIGINT' : 'exit') }, history);
      await takeUp();
      await whenAborted(leaving.signal);
    };
    const piped = (): Promise<void> => session.untilIdle(takeUp).then(() => readLines(session, leaving.signal));
    await Promise.race([
      hasKeyboard() ? typing() : piped(),
      whenAborted(leaving.signal),
      ...(worker ? [worker.done] : []),
    ]);
    progress.stop();
    await session.flush();
    if (session.id) note(`The conversation is kept. To go on: task-agent chat ${session.id}`, 'dim');
    const { reason } = leaving.signal;
    leaving.abort('exit');
    await stopWorking(worker, reason);
    return reason === 'SIGINT' || reason === 'SIGTERM' ? EXIT.interrupted : EXIT.ok;
  } finally {
    progress.stop();
    await worker?.close(0);
    await client.close();
  }
}
