// A host that has Temporal already, with encrypted payloads. With the address that `task-agent server start` prints:
//   TEMPORAL_ADDRESS=127.0.0.1:7233 npx tsx examples/own-temporal/main.ts
import { randomBytes, randomUUID } from 'node:crypto';
import { fileURLToPath } from 'node:url';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import { createAgent, fakeModel } from 'task-agent';
import { encryptingCodec } from './codec.js';

const { TEMPORAL_ADDRESS: address = 'localhost:7233' } = process.env;
// Yours comes from your key store. Without it, nobody can read these tasks again.
const dataConverter = { payloadCodecs: [encryptingCodec(randomBytes(32))] };

const agent = await createAgent({
  queue: 'onboarding-agent',
  model: fakeModel(),
  temporal: { address, dataConverter },
});

const [connection, workerConnection] = await Promise.all([
  Connection.connect({ address }),
  NativeConnection.connect({ address }),
]);
const workflowsPath = fileURLToPath(new URL('workflows.ts', import.meta.url));
const worker = await Worker.create({
  connection: workerConnection,
  taskQueue: 'onboarding',
  workflowsPath,
  dataConverter,
});
const { workflow } = new Client({ connection, dataConverter });

const workflowId = `onboard-${randomUUID()}`;
console.log(
  await worker.runUntil(workflow.execute('onboard', { workflowId, taskQueue: 'onboarding', args: ['Ingrid'] })),
);

// The child is an ordinary task, which only a client with the codec can read.
const { id, goal } = await agent.client.status(`${workflowId}-welcome`);
const { events } = await workflow.getHandle(id).fetchHistory();
const input = events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
console.log(`Temporal has "${goal}" as ${Buffer.from(input?.metadata?.encoding ?? [])}`);

await agent.client.delete(id);
await Promise.all([agent.close(), connection.close(), workerConnection.close()]);
