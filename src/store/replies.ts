import type { Database } from '../system/database.js';

/** One model activity of a step. */
export interface ReplyKey {
  taskId: string;
  step: number;
  activity: string;
}

/** Replies that Temporal does not have yet, because their activity went on to make their reads. A step keeps only its last. */
export interface ReplyStore {
  keep(key: ReplyKey, json: string): Promise<void>;
  find(key: ReplyKey): Promise<string | undefined>;
  erase(taskId: string): Promise<void>;
}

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
