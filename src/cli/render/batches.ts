import { type BatchCall, isShort } from '../../task/batches.js';
import type { Task } from '../../task/view.js';
import { line } from '../../util/text.js';
import { describeCounts, STATUSES } from '../../wording/batches.js';
import { indent } from './terminal.js';

/** One line, but for what more there is to say of it. The arguments are whole, since an approval is bound to them. */
export function renderBatchCall({ number, tool, args, status, note, preview, result }: BatchCall): string {
  const more = [note, status === 'proposed' && preview].flatMap((text) => (text ? indent(text, '        ') : []));
  const ending = result === undefined ? '' : ` → ${line(result, 200)}`;
  const head = `${String(number).padStart(6)}  ${STATUSES[status].padEnd(11)}  ${tool} ${JSON.stringify(args)}${ending}`;
  return [head, ...more].join('\n');
}

/** A line for each batch, by the record, with the commands that show its calls. */
export function describeBatches({ id, batches }: Task): string[] {
  return batches.map((batch) => {
    const save = batch.artifact ? `   As CSV: task-agent artifact ${batch.artifact} --out results.csv` : '';
    return `${isShort(batch) ? '! ' : ''}${describeCounts(batch)}\n  task-agent batch ${id} ${batch.id}${save}`;
  });
}
