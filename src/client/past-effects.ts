import { type TakenBack, withUndone } from '../checkpoints/journal.js';
import { isBeyond, type PastEffect, rowsWithSubtasks, toPastEffect } from '../effects/standing.js';
import type { Entry } from '../history/folded-run.js';
import type { EffectRow, LoggedRow } from '../store/ports/effects.js';
import type { Store } from '../store/ports/store.js';
import { EXECUTOR } from '../task/calls.js';
import type { TaskMemory } from '../task/state.js';
import { clip, line } from '../util/text.js';

/** A list of past calls can be long, and the ledger has each result whole. */
const RESULT_CHARS: number = 200;

export type PastRow = LoggedRow & TakenBack;

export async function rowsOf(store: Store, { id, effects: { seed } }: TaskMemory): Promise<PastRow[]> {
  return withUndone(store.journals, seed, await rowsWithSubtasks(store, id, seed));
}

function shortened(effect: PastEffect): PastEffect {
  return { ...effect, result: clip(effect.result, RESULT_CHARS) };
}

/** The calls that no restore or revert has wholly taken back. */
export function stillStanding(rows: PastRow[]): PastEffect[] {
  return rows.flatMap((row) => (row.undone === 'whole' || row.isReverted ? [] : shortened(toPastEffect(row))));
}

/**
 * What the ledger shows and these rows do not: steps by a host's executor that is neither `read` nor `once`, and calls
 * whose rows are in another store. Each comes with the `seq` of its event.
 */
export function unlogged(entries: Entry[], rows: EffectRow[]): { seq: number; effect: PastEffect }[] {
  const logged = new Set(rows.map(({ step, tool }) => `${step} ${tool}`));
  const found = new Map<string, { seq: number; effect: PastEffect }>();
  for (const { event, memory } of entries) {
    const { seq, at } = event;
    const byExecutor = (step: number, action: string, outcome: PastEffect['outcome']): void => {
      const effect = { step, tool: EXECUTOR, args: { action: line(action, 500) }, at, outcome, result: '' };
      if (!logged.has(`${step} ${EXECUTOR}`)) found.set(`step ${step}`, { seq, effect });
    };
    if (event.kind === 'step' && event.status === 'running' && memory.worker?.executor === 'idempotent') {
      byExecutor(event.step, event.action ?? '', 'unknown');
    } else if (event.kind === 'execute' && event.changed) {
      byExecutor(event.step, event.action, event.ok ? 'ok' : 'error');
    } else if (event.kind === 'tool' && event.logged && !logged.has(`${event.step} ${event.tool}`)) {
      const { step, tool, args, result, by, edited, file, changedFiles } = event;
      const outcome = event.outcome === 'skipped' ? 'unknown' : event.outcome;
      found.set(`call ${seq}`, {
        seq,
        effect: shortened({ step, tool, args, at, outcome, result, by, edited, file, changedFiles }),
      });
    }
  }
  return [...found.values()];
}

/** Gives the effects of a branch from any point of it on, oldest first. */
export function effectsAlong(entries: Entry[], rows: PastRow[]): (from: TaskMemory) => PastEffect[] {
  const all = [
    ...rows.flatMap((row) =>
      stillStanding([row]).map((effect) => ({
        effect,
        isSince: ({ effects }: TaskMemory) => isBeyond(row, effects),
      })),
    ),
    ...unlogged(entries, rows).map(({ seq, effect }) => ({ effect, isSince: (from: TaskMemory) => seq > from.seq })),
  ].sort((a, b) => a.effect.at.localeCompare(b.effect.at));
  return (from) => all.filter(({ isSince }) => isSince(from)).map(({ effect }) => effect);
}
