import { Context } from '@temporalio/activity';
import { listChanges } from '../checkpoints/changes.js';
import { type Upcoming, type Watched, withoutCheckpoints } from '../checkpoints/checkpoints.js';
import { type CallEntry, Journal } from '../checkpoints/journal.js';
import type { FileNotes } from '../task/events.js';
import { NotMade } from '../tools/tool.js';
import type { Reach, Workspace } from '../tools/workspace/workspace.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './execution.js';
import { isWanted } from './subtasks/gate.js';

/** A call that may change files. */
export interface Changing extends Pick<Upcoming, 'call' | 'step'> {
  seed: string;
  /** What is known of its reach in a workspace. */
  reach?(workspace: Workspace): Reach | Promise<Reach>;
  /** Nobody approved it, on the grounds that it can be undone. */
  mustBeUndoable?: boolean;
}

/** A call's record goes into history, so it names only so many files. Its checkpoint has them all. */
const NAMED_FILES: number = 12;
const MAX_PATH_CHARS: number = 200;

async function isAbandoned(): Promise<boolean> {
  const { taskId, runId } = execution();
  return (await Context.current().client.workflow.getHandle(taskId).describe()).runId !== runId;
}

function notesOf(entries: CallEntry[]): FileNotes {
  const missed = entries.find((entry) => entry.missed);
  const all = listChanges(entries);
  const files = all.slice(0, NAMED_FILES).filter(({ path }) => path.length <= MAX_PATH_CHARS);
  return {
    changedFiles: all.length > 0 ? { files, count: all.length } : undefined,
    warning: missed?.missed && withoutCheckpoints(missed.root, missed.missed),
  };
}

/** Does work between two checkpoints of each of the worker's workspaces, however the work ends. */
export async function checkpointed<T extends object>(
  deps: Dependencies,
  { seed, reach, mustBeUndoable, ...call }: Changing,
  signal: AbortSignal,
  work: () => Promise<T>,
): Promise<T & FileNotes> {
  const { workspaces, store } = deps;
  if (workspaces.length === 0) return work();
  const journal = new Journal(store.journals, { taskId: execution().taskId, seed, line: execution().line });
  const at = new Date(Context.current().info.scheduledTimestampMs).toISOString();
  const watched: Watched[] = [];
  const end = (): Promise<CallEntry[]> => Promise.all(watched.map((one) => one.end()));
  let result: T;
  try {
    for (const workspace of workspaces)
      watched.push(await workspace.checkpoints.watch(journal, { ...call, ...(await reach?.(workspace)), at }, signal));
    const missed = watched.find((one) => one.missed)?.missed ?? workspaces[0]?.whyUnguardable();
    if (missed && mustBeUndoable)
      throw new NotMade(
        `The call was not made, since no checkpoint could be taken: ${missed}. Make it again, and a person will be asked.`,
      );
    if (watched.some(({ waited }) => waited) && ((await isAbandoned()) || !(await isWanted(deps))))
      throw new NotMade('The call was not made: the task was rewound.');
    result = await work();
  } catch (error) {
    await end();
    throw error;
  }
  return { ...result, ...notesOf(await end()) };
}
