import type { Database } from '../system/database.js';
import type { JournalStore } from './ports/effects.js';

export function sqlJournals(db: Database): JournalStore {
  // Under the owner's lock, so that its entries' serials are in the order of their commits.
  const add = (table: string, owner: string, id: string, body: string): Promise<void> =>
    db.transaction(owner, [
      [`INSERT INTO ${table} (owner, id, body) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, owner, id, body],
    ]);

  return {
    addChanges: (owner, id, body) => add('task_agent_file_changes', owner, id, body),
    addRestore: (owner, id, body) => add('task_agent_restores', owner, id, body),

    async finishRestore(owner, id) {
      await db.query('UPDATE task_agent_restores SET finished = 1 WHERE owner = ? AND id = ?', owner, id);
    },

    async changes(owner, after = 0) {
      const sql = 'SELECT serial, body FROM task_agent_file_changes WHERE owner = ? AND serial > ? ORDER BY serial';
      return (await db.query(sql, owner, after)).map(({ serial, body }) => ({
        serial: Number(serial),
        body: String(body),
      }));
    },

    async restores(owner) {
      const rows = await db.query(
        'SELECT finished, body FROM task_agent_restores WHERE owner = ? ORDER BY serial',
        owner,
      );
      return rows.map(({ finished, body }) => ({ finished: Number(finished) === 1, body: String(body) }));
    },

    async summary(owner) {
      const [row] = await db.query('SELECT body FROM task_agent_change_summaries WHERE owner = ?', owner);
      return row && String(row.body);
    },

    async saveSummary(owner, body) {
      const sql = `INSERT INTO task_agent_change_summaries (owner, body) VALUES (?, ?)
        ON CONFLICT (owner) DO UPDATE SET body = excluded.body`;
      await db.query(sql, owner, body);
    },

    erase: (owner) =>
      db.transaction(owner, [
        ['DELETE FROM task_agent_change_summaries WHERE owner = ?', owner],
        ['DELETE FROM task_agent_restores WHERE owner = ?', owner],
        ['DELETE FROM task_agent_file_changes WHERE owner = ?', owner],
      ]),
  };
}
