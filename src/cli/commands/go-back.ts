import { queueAfter } from '../../client/launch.js';
import type { RestoreOptions, RewindOptions, Rewound } from '../../client/options.js';
import type { TaskClient } from '../../client.js';
import { parse } from '../../task/config.js';
import { goBackSchema } from '../../task/revision.js';
import { someOf } from '../../util/text.js';
import { withTask } from '../connect.js';
import { flagName } from '../flags.js';
import { renderChanged, renderRestored } from '../render/files.js';
import { howToRevert, renderSomeEffects } from '../render/task.js';
import { EXIT, indent, note } from '../render/terminal.js';
import { carryOn, type ResumeFlags, readLimits } from './resume.js';

const NAMED: number = 30;

type Flags = ResumeFlags & RewindOptions & { id?: string };

function readOptions(flags: Flags): RewindOptions {
  const { to, action, steer, afresh, by } = flags;
  return { ...parse(goBackSchema, { to, action, steer, afresh, by }, flagName), ...readLimits(flags) };
}

/** `source` is the task that made the calls. */
function report(
  source: string,
  { id, cannotUndo, restored, filesKept, warnings = [] }: Rewound,
  remedy: string = '',
): void {
  if (restored) note(restored.length > 0 ? renderRestored(restored) : 'No file had to be put back.');
  for (const warning of warnings) note(warning, 'yellow');
  if (restored?.length) note(`To take that back, once the task has ended: task-agent undo ${id} --redo`, 'dim');
  if (cannotUndo.length > 0)
    note(
      `Going back does not undo these calls:\n${indent(renderSomeEffects(cannotUndo, source))}${howToRevert(cannotUndo, source)}`,
      'yellow',
    );
  // Without checkpoints, only the file tools' own changes are known.
  const files = filesKept?.map(({ path }) => path) ?? cannotUndo.flatMap(({ file }) => (file && !restored ? file : []));
  if (files.length > 0)
    note(
      `These files were changed, and are not restored: ${someOf([...new Set(files)], NAMED)}${filesKept ? remedy : ''}`,
      'yellow',
    );
}

/** At a terminal, offers to put back the files that were changed since the step. Nothing if the question is closed. */
async function wantsFilesBack(client: TaskClient, id: string, to: number): Promise<boolean | undefined> {
  const files = process.stdin.isTTY && process.stderr.isTTY ? await client.filesSince(id, to) : undefined;
  if (!files?.length) return false;
  note(renderChanged(files));
  const { confirm } = await import('@clack/prompts');
  const answer = await confirm({ output: process.stderr, message: `Put them back as they were before step ${to}?` });
  return typeof answer === 'symbol' ? undefined : answer;
}

export function rewind(id: string, flags: Flags & RestoreOptions): Promise<number> {
  const options = readOptions(flags);
  return withTask(id, flags, async (client, snapshot) => {
    const restoreFiles = flags.restoreFiles ?? (await wantsFilesBack(client, id, options.to));
    if (restoreFiles === undefined) return EXIT.interrupted;
    return carryOn(client, snapshot, snapshot.queue, flags, async () => {
      report(
        id,
        await client.rewind(id, { ...options, restoreFiles, force: flags.force }),
        '. --restore-files would put them back.',
      );
      // A reader that starts from the abandoned branch is told of the rewind, like any other.
      return snapshot.memory;
    });
  });
}

export function fork(id: string, flags: Flags): Promise<number> {
  const options = readOptions(flags);
  return withTask(id, flags, async (client, snapshot) => {
    const queue = queueAfter(snapshot);
    return carryOn(client, snapshot, queue, flags, async () => {
      const forked = await client.fork(id, { ...options, id: flags.id }, queue);
      report(id, forked);
      return (await client.inspect(forked.id)).initial;
    });
  });
}
