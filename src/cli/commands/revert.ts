import { queueAfter } from '../../client/launch.js';
import { withTask } from '../connect.js';
import { carryOn, type ResumeFlags } from './resume.js';

export function revert(id: string, flags: ResumeFlags & { id?: string }): Promise<number> {
  return withTask(id, flags, async (client, snapshot) => {
    const queue = queueAfter(snapshot);
    return carryOn(client, snapshot, queue, { ...flags, llm: snapshot.origin && 'none' }, async () => {
      const started = await client.revert(id, { id: flags.id }, queue);
      return (await client.inspect(started.id)).initial;
    });
  });
}
