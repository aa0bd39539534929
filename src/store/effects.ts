import type { Database, Row } from './database.js';
import type { EffectLog, EffectRow } from './ports.js';

function toEffect({ call, outcome }: Row): EffectRow {
  return { ...JSON.parse(String(call)), ...(outcome ? { outcome: JSON.parse(String(outcome)) } : {}) };
}

export function sqlEffects(db: Database): EffectLog {
  const rows = 'SELECT serial, call, outcome, abandoned FROM task_agent_effects WHERE task_id = ?';
  return {
    async get(taskId, id) {
      return (await db.query(`${rows} AND id = ?`, taskId, id)).map(toEffect)[0];
    },
    async abandon(taskId, position) {
      const sql = 'UPDATE task_agent_effects SET abandoned = 1 WHERE task_id = ? AND abandoned = 0 AND position >= ?';
      await db.query(sql, taskId, position);
    },
    async beyond(taskId, position, tool) {
      const sql = `${rows} AND abandoned = 1 AND tool = ?
        UNION ALL ${rows} AND abandoned = 0 AND position >= ? AND tool = ? ORDER BY serial`;
      return (await db.query(sql, taskId, tool, taskId, position, tool)).map(toEffect);
    },
    async insert(row) {
      const sql = `INSERT INTO task_agent_effects (task_id, id, position, tool, call) VALUES (?, ?, ?, ?, ?)
        ON CONFLICT DO NOTHING RETURNING id`;
      return (await db.query(sql, row.taskId, row.id, row.position, row.tool, JSON.stringify(row))).length > 0;
    },
    async finish(taskId, id, outcome) {
      const sql = 'UPDATE task_agent_effects SET outcome = ? WHERE task_id = ? AND id = ?';
      await db.query(sql, JSON.stringify(outcome), taskId, id);
    },
    remove: async (taskId) => void (await db.query('DELETE FROM task_agent_effects WHERE task_id = ?', taskId)),
    async list(taskId) {
      const found = await db.query(`${rows} ORDER BY serial`, taskId);
      return found.map((row) => ({ ...toEffect(row), abandoned: Number(row.abandoned) === 1 }));
    },
  };
}
