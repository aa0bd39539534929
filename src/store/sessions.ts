import type { Database } from '../system/database.js';
import type { SessionStore } from './ports/memory.js';

export function sqlSessions(db: Database): SessionStore {
  return {
    async save(turn) {
      const sql = `INSERT INTO task_agent_sessions (task_id, session, at, body) VALUES (?, ?, ?, ?)
        ON CONFLICT (task_id) DO UPDATE SET session = excluded.session, at = excluded.at, body = excluded.body`;
      await db.query(sql, turn.taskId, turn.session, turn.at, JSON.stringify(turn));
    },
    async recent(session, limit) {
      const sql = `SELECT body FROM task_agent_sessions WHERE session = ? ORDER BY at DESC, task_id LIMIT ${Math.trunc(limit)}`;
      return (await db.query(sql, session)).map(({ body }) => JSON.parse(String(body))).reverse();
    },
    withdraw: async (taskId) => void (await db.query('DELETE FROM task_agent_sessions WHERE task_id = ?', taskId)),
  };
}
