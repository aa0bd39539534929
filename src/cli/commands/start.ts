import { isOwnQueue } from '../../client/launch.js';
import { withClient } from '../connect.js';
import type { OutputFlags, TaskFlags } from '../flags.js';
import { note, print, printJson } from '../render/terminal.js';
import { readTaskInput } from '../task-input.js';

export async function start(given: string, flags: TaskFlags & OutputFlags & { queue?: string }): Promise<void> {
  const { goal, options } = await readTaskInput(given, flags);
  await withClient(flags, async (connected) => {
    // The workers of the earlier task have its tools and its model.
    const its =
      options.follows === undefined || flags.queue !== undefined
        ? undefined
        : (await connected.inspect(options.follows)).queue;
    const client = its && !isOwnQueue(its) ? connected.onQueue(its) : connected;
    const task = await client.start(goal, options);
    if (flags.json) printJson(task);
    else print(task.id);
    note(
      `It runs when a worker serves the queue "${client.queue}". To watch: task-agent events ${task.id} --follow`,
      'dim',
    );
  });
}
