import type { TaskClient } from '../../client.js';
import type { BatchCall } from '../../task/batches.js';
import { UsageError } from '../../util/errors.js';
import { describeBatch } from '../../wording/batches.js';
import { withTask } from '../connect.js';
import type { OutputFlags } from '../flags.js';
import { renderBatchCall } from '../render/batches.js';
import { note, print, printJson } from '../render/terminal.js';

async function list(client: TaskClient, id: string, batch: string, json: boolean | undefined): Promise<void> {
  const { counts } = await client.records.batch(id, batch, { limit: 0 });
  const calls: BatchCall[] = [];
  for await (const call of client.batchCalls(id, batch))
    if (json) calls.push(call);
    else print(renderBatchCall(call));
  if (json) printJson(calls);
  else if (counts) note(describeBatch(counts), 'dim');
}

export function batch(id: string, wanted: string | undefined, flags: OutputFlags): Promise<void> {
  return withTask(id, flags, async (client, { task }) => {
    const asked = task.requests.find((request) => request.kind === 'batch')?.batch;
    const chosen = wanted ?? asked ?? task.batches.at(-1)?.id;
    if (chosen === undefined) throw new UsageError(`Task ${id} has no batch.`, 'not_found');
    await list(client, id, chosen, flags.json);
    const others = task.batches.flatMap((one) => (one.id === chosen ? [] : one.id));
    if (others.length > 0) note(`Its other batches: ${others.join(', ')}`, 'dim');
  });
}
