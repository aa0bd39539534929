import { isOwnQueue } from '../../client/launch.js';
import { withClient } from '../connect.js';
import type { OutputFlags, TaskFlags } from '../flags.js';
import { note, print, printJson } from '../render/terminal.js';
import { readTaskInput } from '../task-input.js';

export async function start(given: string, flags: TaskFlags & OutputFlags & { queue?: string }): Promise<void> {
  const { goal, options } = await readTaskInput(given, flags);
  const { follows } = options;
  const its =
    follows === undefined
      ? undefined
      : await withClient(flags, async (client) => (await client.inspect(follows)).queue);
  // The workers of the earlier task have its tools and its model.
  const queue = flags.queue ?? (its && !isOwnQueue(its) ? its : undefined);
  await withClient({ ...flags, queue }, async (client) => {
    const task = await client.start(goal, options);
    if (flags.json) printJson(task);
    else print(task.id);
    note(
      `It runs when a worker serves the queue "${client.queue}". To watch: task-agent events ${task.id} --follow`,
      'dim',
    );
  });
}
