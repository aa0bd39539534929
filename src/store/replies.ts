import type { Database } from '../system/database.js';
import type { ReplyStore } from './ports/replies.js';

export function sqlReplies(db: Database): ReplyStore {
  return {
    async keep({ taskId, step, activity }, json) {
      const sql = `INSERT INTO task_agent_replies (task_id, step, activity, body) VALUES (?, ?, ?, ?)
        ON CONFLICT (task_id, step) DO UPDATE SET activity = excluded.activity, body = excluded.body`;
      await db.query(sql, taskId, step, activity, json);
    },
    async find({ taskId, step, activity }) {
      const sql = 'SELECT body FROM task_agent_replies WHERE task_id = ? AND step = ? AND activity = ?';
      const [row] = await db.query(sql, taskId, step, activity);
      return row && String(row.body);
    },
    erase: async (taskId) => void (await db.query('DELETE FROM task_agent_replies WHERE task_id = ?', taskId)),
  };
}
