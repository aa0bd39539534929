import type { EffectLog, EffectRow } from './ports.js';

/**
 * Adds a row to a list that is kept in the effect log under a made-up task id, unless its id is there. Rows come back oldest
 * first whatever their positions, so any free one will do, and nothing has to be counted.
 */
export async function insertAnywhere(log: EffectLog, given: Pick<EffectRow, 'taskId' | 'id' | 'args'>): Promise<void> {
  const row = { ...given, at: new Date().toISOString(), step: 0, tool: '', argsHash: '', key: '' };
  while (!(await log.insert({ ...row, position: Math.floor(Math.random() * 2 ** 31) })))
    if (await log.get(row.taskId, row.id)) return;
}
