import { loggedId, pagesOf, statusOf } from '../../effects/batches.js';
import type { BatchRow } from '../../store/ports/batches.js';
import { type NamedCall, toNamed } from '../../task/calls.js';
import { MAX_UNSETTLED } from '../../task/unsettled.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';

/** The log may have only a preview of its arguments, and names it by that. */
export async function nameInTheLog(
  { store }: Dependencies,
  batch: string,
  row: BatchRow,
  step: number,
): Promise<NamedCall> {
  return toNamed(
    (await store.effects.get(execution().taskId, loggedId(batch, row.number, 1))) ?? { ...row, step },
    500,
  );
}

/** The first of a batch's calls of unknown outcome, while none is running. */
export async function unsettledOf(
  deps: Dependencies,
  batch: { id: string; total: number },
  step: number,
): Promise<NamedCall[]> {
  const calls: NamedCall[] = [];
  for await (const page of pagesOf(deps.store.batches, batch))
    for (const row of page)
      if (
        statusOf(row.status, true) === 'unknown' &&
        calls.push(await nameInTheLog(deps, batch.id, row, step)) === MAX_UNSETTLED
      )
        return calls;
  return calls;
}
