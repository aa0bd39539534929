import { randomUUID } from 'node:crypto';
import type { Database, Row } from '../system/database.js';
import type { ConversationStore, TurnRow } from './ports/tasks.js';

function toTurn({ task_id, conversation, place, tenant, name, revoked }: Row): TurnRow {
  return {
    taskId: String(task_id),
    conversation: String(conversation),
    place: Number(place),
    tenant: tenant === null ? undefined : String(tenant),
    name: JSON.parse(String(name)),
    revoked: JSON.parse(String(revoked)),
  };
}

export function sqlConversations(db: Database): ConversationStore {
  const select = async (rest: string, ...values: (string | number)[]): Promise<TurnRow[]> =>
    (await db.query(`SELECT * FROM task_agent_turns WHERE ${rest}`, ...values)).map(toTurn);
  const turnOf = async (taskId: string): Promise<TurnRow | undefined> => (await select('task_id = ?', taskId))[0];
  const add: ConversationStore['add'] = async ({ taskId, conversation, place, tenant, name }) => {
    const sql = `INSERT INTO task_agent_turns (task_id, conversation, place, tenant, name) VALUES (?, ?, ?, ?, ?)
      ON CONFLICT DO NOTHING RETURNING place`;
    return (await db.query(sql, taskId, conversation, place, tenant ?? null, JSON.stringify(name))).length > 0;
  };
  return {
    turnOf,
    add,
    async open(task) {
      const first = { ...task, conversation: randomUUID(), place: 1, revoked: [] };
      return (await turnOf(task.taskId)) ?? ((await add(first)) ? first : ((await turnOf(task.taskId)) ?? first));
    },
    newest: (conversation, limit) => select('conversation = ? ORDER BY place DESC LIMIT ?', conversation, limit),
    async summary(conversation) {
      const sql = 'SELECT count(*) AS turns, max(place) AS last FROM task_agent_turns WHERE conversation = ?';
      const [[sums], [first]] = await Promise.all([
        db.query(sql, conversation),
        select('conversation = ? ORDER BY place LIMIT 1', conversation),
      ]);
      return first && { first, turns: Number(sums?.turns), last: Number(sums?.last) };
    },
    async setChanged(taskId, isChanged) {
      await db.query('UPDATE task_agent_turns SET changed = ? WHERE task_id = ?', Number(isChanged), taskId);
    },
    changed: (conversation) => select('conversation = ? AND changed = 1 ORDER BY place', conversation),
    async setRevoked(taskId, allowed) {
      await db.query('UPDATE task_agent_turns SET revoked = ? WHERE task_id = ?', JSON.stringify(allowed), taskId);
    },
    async noteMessage(conversation, id, taskId) {
      const sql = `INSERT INTO task_agent_messages (conversation, id, task_id) VALUES (?, ?, ?)
        ON CONFLICT (conversation, id) DO UPDATE SET task_id = excluded.task_id`;
      await db.query(sql, conversation, id, taskId);
    },
    async addresseeOf(conversation, id) {
      const sql = 'SELECT task_id FROM task_agent_messages WHERE conversation = ? AND id = ?';
      const [row] = await db.query(sql, conversation, id);
      return row && String(row.task_id);
    },
    async stored(ids) {
      const sql = `SELECT id FROM task_agent_artifacts WHERE id IN (${ids.map(() => '?').join()})`;
      return new Set(ids.length > 0 ? (await db.query(sql, ...ids)).map(({ id }) => String(id)) : []);
    },
    remove: (taskId) =>
      db.transaction(taskId, [
        ['DELETE FROM task_agent_messages WHERE task_id = ?', taskId],
        ['DELETE FROM task_agent_turns WHERE task_id = ?', taskId],
      ]),
  };
}
