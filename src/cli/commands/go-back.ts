import { newOwnQueue } from '../../client/launch.js';
import type { RewindOptions, Rewound } from '../../client.js';
import { parse } from '../../task/config.js';
import { goBackSchema } from '../../task/revision.js';
import { withTask } from '../connect.js';
import { flagName } from '../flags.js';
import { renderEffects } from '../render/task.js';
import { indent, note } from '../render/terminal.js';
import { carryOn, type ResumeFlags, readLimits } from './resume.js';

type Flags = ResumeFlags & RewindOptions & { id?: string };

function readOptions(flags: Flags): RewindOptions {
  const { to, action, steer, by } = flags;
  return { ...parse(goBackSchema, { to, action, steer, by }, flagName), ...readLimits(flags) };
}

function warn({ cannotUndo }: Rewound): void {
  if (cannotUndo.length === 0) return;
  note(`Going back does not undo these calls:\n${indent(renderEffects(cannotUndo))}`, 'yellow');
  const files = new Set(cannotUndo.flatMap(({ file }) => file ?? []));
  if (files.size > 0) note(`These files were changed, and are not restored: ${[...files].join(', ')}`, 'yellow');
}

export function rewind(id: string, flags: Flags): Promise<number> {
  const options = readOptions(flags);
  return withTask(id, flags, async (client, inspection) => {
    return carryOn(client, inspection, inspection.queue, flags, async () => {
      const rewound = await client.rewind(id, options);
      warn(rewound);
      // A reader that starts from the abandoned branch is told of the rewind, like any other.
      return inspection.memory;
    });
  });
}

export function fork(id: string, flags: Flags): Promise<number> {
  const options = readOptions(flags);
  return withTask(id, flags, async (client, inspection) => {
    const queue = inspection.origin ? newOwnQueue() : inspection.queue;
    return carryOn(client, inspection, queue, flags, async () => {
      const forked = await client.fork(id, { ...options, id: flags.id }, queue);
      warn(forked);
      return (await client.inspect(forked.id)).initial;
    });
  });
}
