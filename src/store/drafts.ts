import type { Database, Statement } from '../system/database.js';
import type { DraftStore } from './ports/replies.js';

/** How long a draft is kept after its last change: one that is over only until its watchers have read its end. */
const KEEP_MS = { writing: 3_600_000, done: 60_000, withdrawn: 60_000 } as const;

export function sqlDrafts(db: Database): DraftStore {
  const upsert = `INSERT INTO task_agent_drafts (task_id, id, expires, body) VALUES (?, ?, ?, ?)
    ON CONFLICT (task_id, id) DO UPDATE SET expires = excluded.expires, body = excluded.body`;
  return {
    save: (drafts) =>
      db.transaction('drafts', [
        ['DELETE FROM task_agent_drafts WHERE expires < ?', Date.now()],
        ...drafts.map(
          (draft): Statement => [
            upsert,
            draft.taskId,
            draft.id,
            Date.now() + KEEP_MS[draft.state],
            JSON.stringify(draft),
          ],
        ),
      ]),
    remove: async (taskId) => void (await db.query('DELETE FROM task_agent_drafts WHERE task_id = ?', taskId)),
    async read(taskId, known) {
      const sql = `SELECT body FROM task_agent_drafts WHERE task_id = ? AND id NOT IN (SELECT value FROM ${
        db.dialect === 'sqlite' ? 'json_each(?)' : 'json_array_elements_text(?::json)'
      })`;
      return (await db.query(sql, taskId, JSON.stringify(known))).map(({ body }) => JSON.parse(String(body)));
    },
  };
}
