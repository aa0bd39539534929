import { hash } from '../store/artifacts.js';
import type { EffectLog, EffectRow } from '../store/ports.js';
import { insertAnywhere } from '../store/rows.js';

/* The calls of a family's deleted tasks, without their text. A fork must still ask before it repeats one. */

type Remnant = EffectRow & { abandoned: boolean };

export function remainsOf(family: string): string {
  return `remains ${hash(family)}`;
}

export function outcomeOfDeleted(ok: boolean): NonNullable<EffectRow['outcome']> {
  return { ok, text: `It ${ok ? 'succeeded' : 'failed'}. Its task has been deleted, so no more is known.` };
}

export function keepRemnant(
  log: EffectLog,
  family: string,
  { businessKey: _k, tenant: _t, outcome, ...row }: Remnant,
): Promise<void> {
  const remnant: Remnant = { ...row, args: {}, outcome: outcome && outcomeOfDeleted(outcome.ok) };
  return insertAnywhere(log, { taskId: remainsOf(family), id: `${row.taskId} ${row.id}`, args: { ...remnant } });
}

export async function readRemains(log: EffectLog, family: string): Promise<Remnant[]> {
  return (await log.list(remainsOf(family))).map(({ args }): Remnant => JSON.parse(JSON.stringify(args)));
}
