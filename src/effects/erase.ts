import { hash } from '../store/artifacts.js';
import type { EffectLog, EffectRow, TaskRecord } from '../store/ports.js';
import { insertAnywhere } from '../store/rows.js';
import { SharedList } from './lists.js';
import { keepRemnant, remainsOf } from './remains.js';
import { hashOf } from './rules.js';

/*
 * What a deleted task did must still hold others back: its forks from repeating its calls, and any task from using its
 * business keys. So its entries in shared lists stay, which have ids and hashes and no text. The lists' names are noted, and
 * they go with the last task of the family, or with the tenant.
 */

type Holder = ['family' | 'tenant', string];

function notesOf(holder: Holder): string {
  return `left ${hash(JSON.stringify(holder))}`;
}

async function leave(log: EffectLog, holder: Holder, { name }: SharedList): Promise<void> {
  await insertAnywhere(log, { taskId: notesOf(holder), id: name, args: {} });
}

/** The names of the lists that deleted tasks have left for a holder. */
export async function listsLeft(log: EffectLog, holder: Holder): Promise<string[]> {
  return (await log.list(notesOf(holder))).map(({ id }) => id);
}

export async function eraseLeft(log: EffectLog, holder: Holder): Promise<void> {
  for (const name of await listsLeft(log, holder)) await log.remove?.(name);
  await log.remove?.(notesOf(holder));
}

async function eraseRow(log: EffectLog, row: EffectRow, { family }: TaskRecord): Promise<void> {
  await log.remove?.(new SharedList(log, 'asked', row.taskId, row.id).name);
  const { businessKey, tenant, outcome } = row;
  const list =
    businessKey === undefined
      ? new SharedList(log, 'equal', family, hashOf(row))
      : SharedList.ofKey(log, businessKey, tenant);
  if (outcome) await list.noteDeleted(row, outcome.ok ? 'ok' : 'error');
  if (businessKey === undefined) await leave(log, ['family', family], list);
  else if (tenant !== undefined) await leave(log, ['tenant', tenant], list);
}

/** Removes a task's rows from the effect log. It can be run again from any point. */
export async function eraseEffects(log: EffectLog, task: TaskRecord, isLastOfFamily: boolean): Promise<void> {
  for (const row of await log.list(task.taskId)) {
    if (!isLastOfFamily) await keepRemnant(log, task.family, row);
    await eraseRow(log, row, task);
  }
  await log.remove?.(task.taskId);
  if (!isLastOfFamily) return;
  await log.remove?.(new SharedList(log, 'forks', task.family).name);
  await log.remove?.(remainsOf(task.family));
  await eraseLeft(log, ['family', task.family]);
}
