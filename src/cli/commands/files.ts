import * as z from 'zod';
import type { UndoOptions } from '../../client/files/restorer.js';
import type { TaskClient } from '../../client.js';
import { count, parse } from '../../task/config.js';
import type { Task } from '../../task/view.js';
import { withTask } from '../connect.js';
import { flagName, type OutputFlags } from '../flags.js';
import { paintDiff, renderChanged, renderRestored } from '../render/files.js';
import { howToRevert, renderSomeEffects } from '../render/task.js';
import { EXIT, indent, note, print, printJson } from '../render/terminal.js';

export function diff(id: string, flags: OutputFlags & { step?: number }): Promise<void> {
  const { step } = parse(z.object({ step: count(1).optional() }), flags, flagName);
  return withTask(id, flags, async (client, { task }) =>
    flags.json ? printJson(await client.diff(id, { step })) : showDiff(client, task, step),
  );
}

export async function showDiff(client: TaskClient, task: Task, step?: number): Promise<void> {
  const { id } = task;
  const { isTTY } = process.stdout;
  const { patch, files, warnings } = await (await client.files(id)).diff({ step }, { binary: !isTTY });
  // Into a file or a pipe it goes byte for byte, or it would not apply.
  process.stdout.write(
    isTTY && patch.length > 0 ? `${paintDiff(patch.toString().trimEnd(), process.stdout)}\n` : patch,
  );
  for (const warning of warnings) note(warning, 'yellow');
  if (files.length > 0 || warnings.length > 0) return;
  note(
    task.workspace
      ? `${step ? `Step ${step} of task` : 'Task'} ${id} has left no file changed.`
      : `Task ${id} has no checkpoints: it had no workspace, or is older than they are.`,
  );
}

/** What a person changed while a command ran cannot be told from the command's work, so they see the files first. */
async function agreesToUndo({ id, changes }: Task, mayAsk: boolean): Promise<boolean> {
  if (!changes?.length) return true;
  note(
    `${renderChanged(changes)}\nThese go back to how they were before the task, with any edit of yours from while its commands ran.`,
  );
  if (!mayAsk || !process.stdin.isTTY || !process.stderr.isTTY) return true;
  const { confirm } = await import('@clack/prompts');
  const message = `Put them back? \`task-agent undo ${id} --redo\` takes that back.`;
  return (await confirm({ output: process.stderr, message })) === true;
}

type UndoFlags = OutputFlags & UndoOptions & { yes?: boolean };

export function undo(id: string, flags: UndoFlags): Promise<number> {
  return withTask(id, flags, (client, { task }) => undoAsking(client, task, flags));
}

export async function undoAsking(
  client: TaskClient,
  task: Task,
  { force, redo, yes, json }: UndoFlags,
): Promise<number> {
  if (!redo && !(await agreesToUndo(task, !yes))) {
    note('Nothing was changed.');
    return EXIT.failed;
  }
  const result = await client.undo(task.id, { force, redo });
  if (json) printJson(result);
  else reportUndo(result, redo);
  return EXIT.ok;
}

function reportUndo(
  { id, restored, warnings, cannotUndo }: Awaited<ReturnType<TaskClient['undo']>>,
  redo?: boolean,
): void {
  print(restored.length > 0 ? renderRestored(restored) : `Task ${id} has no change to files that could be put back.`);
  for (const warning of warnings) note(warning, 'yellow');
  if (redo) return;
  if (cannotUndo.length > 0)
    note(
      `Whatever else these calls did still stands:\n${indent(renderSomeEffects(cannotUndo, id))}${howToRevert(cannotUndo, id)}`,
      'yellow',
    );
  if (restored.length > 0) note(`To take this back: task-agent undo ${id} --redo`, 'dim');
}
