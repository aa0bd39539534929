import { setImmediate } from 'node:timers/promises';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import type { BatchRow, BatchStatus, BatchStore } from '../store/ports/batches.js';
import type { BatchCall, BatchCounts } from '../task/batches.js';

/* A batch as the store has it, for whoever reads one. */

const PAGE: number = 500;

/** The id that the effect log has one try of a batch's call under. */
export function loggedId(batch: string, number: number, tries: number): string {
  return `${batch}/${number}/${tries}`;
}

export function isOfBatch(id: string, batch: string): boolean {
  return id.startsWith(`${batch}/`);
}

/** Once a batch `isOver`, no call of it is waiting or running. */
export function statusOf(status: BatchStatus, isOver: boolean): BatchStatus {
  if (!isOver) return status;
  return status === 'running' ? 'unknown' : status === 'proposed' || status === 'approved' ? 'not_run' : status;
}

/** People are shown the arguments that the tool will get. */
export function toCall(
  { number, tool, args, parsed = args, status, note, preview, result }: BatchRow,
  isOver: boolean,
): BatchCall {
  return { number, tool, args: parsed, status: statusOf(status, isOver), note, preview, result };
}

export function withWholeResults(artifacts: ArtifactStore, rows: BatchRow[]): Promise<BatchRow[]> {
  return Promise.all(
    rows.map(async (row) =>
      row.resultArtifact ? { ...row, result: (await artifacts.get(row.resultArtifact)) ?? row.result } : row,
    ),
  );
}

/** The rows, a page at a time, so that a batch of any size takes as much memory. */
export async function* pagesOf(
  batches: BatchStore,
  { id, total }: { id: string; total: number },
  review?: number,
): AsyncGenerator<BatchRow[]> {
  for (let from = 1; from <= total; from += PAGE) {
    yield await batches.rows(id, { from, to: from + PAGE - 1, review });
    // SQLite answers at once, and would leave no turn for heartbeats.
    await setImmediate();
  }
}

export function countsOf(id: string, groups: Awaited<ReturnType<BatchStore['counts']>>, isOver: boolean): BatchCounts {
  const sum = (...statuses: BatchStatus[]): number =>
    groups.reduce((all, { status, count }) => all + (statuses.includes(statusOf(status, isOver)) ? count : 0), 0);
  return {
    id,
    total: groups.reduce((all, { count }) => all + count, 0),
    made: sum('made'),
    failed: sum('failed'),
    unknown: sum('unknown'),
    skipped: sum('repeat', 'left_out', 'not_run'),
    repeats: sum('repeat'),
    leftOut: sum('left_out'),
  };
}
