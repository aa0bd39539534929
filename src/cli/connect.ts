import type { ClientOptions, TaskSnapshot } from '../client/options.js';
import { TaskClient } from '../client.js';
import { isObject } from '../util/json.js';
import { type ConfigFlag, loadConfig } from './config-file.js';
import { note } from './render/terminal.js';

/** A client with the store, the variables and the queue that `--config` and `--queue` name. */
export async function connect(flags: ConfigFlag & Pick<ClientOptions, 'queue' | 'worker'>): Promise<TaskClient> {
  const config = await loadConfig(flags);
  return TaskClient.connect({ ...config, onNotice: note, queue: flags.queue ?? config.queue, worker: flags.worker });
}

export async function withClient<T>(
  { config, queue }: ConfigFlag & { queue?: string },
  work: (client: TaskClient) => Promise<T>,
): Promise<T> {
  await using client = await connect({ config, queue });
  return await work(client);
}

/** For a command that works on a task again: its client gets the config module that `run` was given. */
export async function withTask<T>(
  id: string,
  flags: ConfigFlag,
  work: (client: TaskClient, snapshot: TaskSnapshot) => Promise<T>,
): Promise<T> {
  await using client = await connect({ config: flags.config });
  const snapshot = await client.inspect(id);
  const { config } = isObject(snapshot.origin?.flags) ? snapshot.origin.flags : {};
  if (flags.config !== undefined || typeof config !== 'string') return await work(client, snapshot);
  return await withTask(id, { config }, work);
}
