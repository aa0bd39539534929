import { once } from 'node:events';
import { createServer } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { z } from 'zod';
import { createApp } from '../../http/app.js';
import { isLoopback } from '../../http/guard.js';
import { loadEnv } from '../../settings/env.js';
import { count, label, parse } from '../../task/config.js';
import { messageOf, UsageError } from '../../task/errors.js';
import { createWorker } from '../../worker.js';
import { withClient } from '../connect.js';
import { flagName, pickWorkerFlags } from '../flags.js';
import { onInterrupt } from '../interrupt.js';
import { print } from '../render/terminal.js';
import { announce, setUpWorker } from '../worker-setup.js';
import { keepHeapSmall, workUntilStopped } from './worker.js';

const address = z.object({ host: label.default('127.0.0.1'), port: count(0, 65_535).default(7280) });

export async function serve(flags: { queue?: string; worker: boolean }): Promise<number> {
  const { host, port } = parse(address, flags, flagName);
  const env = loadEnv();
  const token = env.TASK_AGENT_TOKEN?.trim();
  if (!token && !isLoopback(host))
    throw new UsageError(`Anybody who reaches ${host} could start and approve tasks. Set TASK_AGENT_TOKEN first.`);
  const [workerFlag] = Object.keys(pickWorkerFlags(flags));
  if (!flags.worker && workerFlag)
    throw new UsageError(`${flagName(workerFlag)} has no effect with --no-worker. Give it to the workers.`);
  keepHeapSmall();
  const setup = flags.worker ? await setUpWorker(pickWorkerFlags(flags), env) : undefined;

  return withClient(
    async (client) => {
      const server = createServer(getRequestListener(createApp({ client, token }).fetch));
      await once(server.listen(port, host), 'listening').catch((error: unknown) => {
        throw new UsageError(
          `Cannot listen on ${host}:${port} (${messageOf(error)}). Choose another --host or --port.`,
        );
      });
      const worker = setup && (await createWorker({ ...setup.options, queue: flags.queue }));
      const { signal } = onInterrupt();
      signal.addEventListener('abort', () => server.close().closeAllConnections());
      const bound = server.address();
      print(`http://${host.includes(':') ? `[${host}]` : host}:${typeof bound === 'object' ? bound?.port : port}`);
      if (setup && worker) announce(setup, worker);
      return workUntilStopped(worker, signal);
    },
    { env, queue: flags.queue },
  );
}
