import type { VNode } from 'preact';
import type { Responses } from '../../http/responses.js';
import { type BatchRecord, isShort, resultsFileOf } from '../../task/batches.js';
import { ANY_BYTES } from '../../task/files.js';
import { batchesUnderWay } from '../../task/pending-calls.js';
import type { TaskMemory } from '../../task/state.js';
import { describeCounts } from '../../wording/batches.js';
import { getBytes } from '../api.js';
import { useAction } from '../hooks/action.js';
import { useLoaded } from '../hooks/loading.js';
import { Button, Fold, Problem, Said } from '../parts/basics.js';
import { saveAs } from '../parts/text.js';
import { batchPath, useSheet } from './batch-calls.js';
import { BatchTable } from './batch-table.js';
import { useFeed } from './context.js';

function Calls({ id, version }: { id: string; version: string }): VNode {
  const { data, problem } = useSheet(id, undefined, version);
  return data ? <BatchTable sheet={data} /> : problem ? <Problem text={problem} /> : <p class="quiet">Loading…</p>;
}

/** The ledger has a batch's counts only now and then, and never hears of a call that is settled after the task's end. */
function Batch({ record, isUnderWay }: { record: BatchRecord; isUnderWay: boolean }): VNode {
  const { id, total, artifact, step } = record;
  const feed = useFeed();
  const action = useAction();
  const isFinal = artifact !== undefined && record.unknown === 0;
  const version = `${describeCounts(record)} ${feed.state.pending?.unsettled.length}`;
  const { data } = useLoaded<Responses['BatchPage']>(isFinal ? undefined : `${batchPath(feed.id, id)}?limit=0`, {
    everyMs: isUnderWay ? 1000 + total / 20 : undefined,
    version,
  });
  const counts = data?.counts ?? record;
  const download = async (): Promise<undefined> => {
    const bytes = await getBytes(feed.pathOf(`/artifacts/${artifact}`));
    saveAs(new Blob([bytes], { type: ANY_BYTES }), resultsFileOf(record).name);
  };
  return (
    <section class="card" aria-label="Batch">
      <header>
        <h2>The batch of step {step}</h2>
        {artifact && (
          <Button class="plain" onClick={() => action.run(download)}>
            Download as CSV
          </Button>
        )}
      </header>
      {isUnderWay && (
        <progress
          aria-label="Calls done"
          max={total}
          value={counts.made + counts.failed + counts.unknown + counts.skipped}
        />
      )}
      <p class={isUnderWay ? undefined : isShort(counts) ? 'notice' : 'notice good'}>{describeCounts(counts)}</p>
      <Said action={action} />
      <Fold class="entry" summary="Its calls">
        <Calls id={id} version={version} />
      </Fold>
    </section>
  );
}

/** What has become of each batch, by the record. One that nobody has decided yet is only a request. */
export function Batches({ memory }: { memory: TaskMemory }): VNode {
  const underWay = memory.reason ? [] : batchesUnderWay(memory);
  const isNew = (id: string): boolean =>
    memory.requests.some((request) => request.kind === 'batch' && request.batch === id && request.review === 1);
  return (
    <>
      {memory.batches?.map(
        (record) =>
          !isNew(record.id) && <Batch key={record.id} record={record} isUnderWay={underWay.includes(record.id)} />,
      )}
    </>
  );
}
