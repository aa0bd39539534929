import { howToGetAWorker } from '../../client/launch.js';
import { withClient } from '../connect.js';
import type { OutputFlags } from '../flags.js';
import { renderTask } from '../render/task.js';
import { note, print, printJson } from '../render/terminal.js';

export function status(id: string, { json, run, config }: OutputFlags & { run?: string }): Promise<void> {
  return withClient({ config }, async (client) => {
    const inspection = await client.inspect(id);
    const task = run ? await client.status(id, { run }) : inspection.task;
    const link = client.link(id);
    if (json) printJson(task);
    else print(renderTask(task) + (link ? `\n\n${link}` : ''));
    if (run || task.reason || (await client.isAttended(id))) return;
    (json ? note : print)(`\nNobody is working on this task. ${howToGetAWorker(id, inspection)}`);
  });
}
