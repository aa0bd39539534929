import type { Database, Statement } from '../system/database.js';
import { nameOf } from '../task/calls.js';
import { hash } from './artifacts.js';
import type { EffectLog, FamilyStore, LoggedRow } from './ports/effects.js';

/*
 * What a deleted task did must still hold others back: its forks from repeating its calls, and any task from using its
 * business keys. So its claims stay, which have ids and hashes and no text, and so do its calls without their text. Each
 * claim is given a holder, its family or its tenant, and goes when that does.
 */

function holderOf(tenant: string): string {
  return hash(JSON.stringify(['tenant', tenant]));
}

function release(holder: string): Statement {
  return [
    'DELETE FROM task_agent_claims WHERE queue IN (SELECT queue FROM task_agent_claims WHERE holder = ?)',
    holder,
  ];
}

export function outcomeOfDeleted(ok: boolean): NonNullable<LoggedRow['outcome']> {
  return { ok, text: `It ${ok ? 'succeeded' : 'failed'}. Its task has been deleted, so no more is known.` };
}

function keepRemnant(family: string, whole: LoggedRow): Statement {
  const { businessKey: _k, tenant: _t, metadata: _m, argsArtifact: _a, thrown: _e, outcome, ...row } = whole;
  const remnant: LoggedRow = {
    ...row,
    args: {},
    name: nameOf(whole),
    outcome: outcome && outcomeOfDeleted(outcome.ok),
  };
  const sql = 'INSERT INTO task_agent_remains (family, task_id, id, body) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING';
  return [sql, family, row.taskId, row.id, JSON.stringify(remnant)];
}

function handOver(family: string, { taskId, id, businessKey, tenant }: LoggedRow): Statement {
  const holder = businessKey === undefined ? family : tenant === undefined ? null : holderOf(tenant);
  return ['UPDATE task_agent_claims SET holder = ? WHERE task_id = ? AND call_id = ?', holder, taskId, id];
}

export function sqlFamilies(db: Database, log: EffectLog): FamilyStore {
  return {
    async addFork(family, taskId) {
      await db.query(
        'INSERT INTO task_agent_forks (family, task_id) VALUES (?, ?) ON CONFLICT DO NOTHING',
        family,
        taskId,
      );
    },

    async forksOf(family) {
      const rows = await db.query('SELECT task_id FROM task_agent_forks WHERE family = ? ORDER BY task_id', family);
      return rows.map(({ task_id }) => String(task_id));
    },

    async remainsOf(family) {
      const rows = await db.query('SELECT body FROM task_agent_remains WHERE family = ? ORDER BY serial', family);
      return rows.map(({ body }) => JSON.parse(String(body)));
    },

    async finishRemnant(family, row, ok) {
      const sql = 'UPDATE task_agent_remains SET body = ? WHERE family = ? AND task_id = ? AND id = ?';
      const outcome = { ...outcomeOfDeleted(ok), isInferred: true };
      await db.query(sql, JSON.stringify({ ...row, outcome }), family, row.taskId, row.id);
    },

    async erase({ taskId, family }, isLastOfFamily) {
      const rows = await log.list(taskId);
      const ofTheFamily: Statement[] = isLastOfFamily
        ? [
            ['DELETE FROM task_agent_forks WHERE family = ?', family],
            ['DELETE FROM task_agent_remains WHERE family = ?', family],
            release(family),
          ]
        : rows.map((row) => keepRemnant(family, row));
      await db.transaction(taskId, [
        ...rows.map((row) => handOver(family, row)),
        ...ofTheFamily,
        ['DELETE FROM task_agent_askers WHERE task_id = ?', taskId],
        ['DELETE FROM task_agent_askers WHERE asker = ?', taskId],
        ['DELETE FROM task_agent_calls WHERE task_id = ?', taskId],
      ]);
    },

    holdsKeys: async (tenant) =>
      (await db.query('SELECT 1 FROM task_agent_claims WHERE holder = ? LIMIT 1', holderOf(tenant))).length > 0,

    releaseKeys: async (tenant) => void (await db.query(...release(holderOf(tenant)))),
  };
}
