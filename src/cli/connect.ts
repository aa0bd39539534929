import { isOwnQueue } from '../client/launching.js';
import { type ClientOptions, type Inspection, TaskClient } from '../client.js';
import { SHARED_QUEUE } from '../task/protocol.js';
import { note } from './render/terminal.js';

export async function withClient<T>(work: (client: TaskClient) => Promise<T>, options: ClientOptions = {}): Promise<T> {
  await using client = await TaskClient.connect({ onNotice: note, ...options });
  return await work(client);
}

/** What to run so that somebody works on the task. */
export function howToAttend({
  task,
  queue,
  origin,
}: Pick<Inspection, 'queue' | 'origin'> & { task: { id: string } }): string {
  if (origin) return `Run: task-agent resume ${task.id}`;
  if (isOwnQueue(queue)) return `The program that started it can go on with agent.resume('${task.id}').`;
  return queue === SHARED_QUEUE
    ? 'Run: task-agent worker'
    : `Start a worker of the queue "${queue}", such as: task-agent worker --queue ${queue}`;
}
