import { howToGetAWorker } from '../../client/launch.js';
import { withClient } from '../connect.js';
import type { OutputFlags } from '../flags.js';
import { renderSubtasks } from '../render/subtasks.js';
import { renderTask } from '../render/task.js';
import { note, print, printJson } from '../render/terminal.js';

export function status(
  id: string,
  { json, run, config, subtasks }: OutputFlags & { run?: string; subtasks?: true },
): Promise<void> {
  return withClient({ config }, async (client) => {
    if (subtasks)
      return json ? printJson(await client.subtasks(id)) : print(renderSubtasks(await client.subtasks(id)).join('\n'));
    const snapshot = await client.inspect(id);
    const task = run ? await client.status(id, { run }) : snapshot.task;
    const link = client.link(id);
    if (json) printJson(task);
    else print(renderTask(task, task.subtasks && !run ? await client.subtasks(id) : []) + (link ? `\n\n${link}` : ''));
    if (run || task.reason || (await client.isAttended(id))) return;
    (json ? note : print)(`\nNobody is working on this task. ${howToGetAWorker(id, snapshot)}`);
  });
}
