import type { Database, Row, Statement } from '../system/database.js';
import { codeOf, messageOf } from '../util/errors.js';
import type { EffectLog, EffectRow, LoggedRow, QueueEntry } from './ports/effects.js';

const CALLS: string =
  'SELECT serial, call, outcome, thrown, abandoned, reverted FROM task_agent_calls WHERE task_id = ?';
const ABANDON: string = 'UPDATE task_agent_calls SET abandoned = 1 WHERE task_id = ? AND abandoned = 0';
const CLAIMS: string =
  'SELECT place, task_id, call_id, position, tool, at, ending FROM task_agent_claims WHERE queue = ?';

function toEffect({ call, outcome, thrown, reverted }: Row): EffectRow {
  const row: EffectRow = JSON.parse(String(call));
  if (outcome) row.outcome = JSON.parse(String(outcome));
  if (thrown) row.thrown = JSON.parse(String(thrown));
  if (Number(reverted) === 1) row.isReverted = true;
  return row;
}

export function toLogged(row: Row): LoggedRow {
  return { ...toEffect(row), abandoned: Number(row.abandoned) === 1 };
}

function toEntry({ task_id, call_id, position, tool, at, ending }: Row): QueueEntry {
  return {
    taskId: String(task_id),
    id: String(call_id),
    position: Number(position),
    tool: String(tool),
    at: String(at),
    ending: ending === 'ok' || ending === 'error' || ending === 'reverted' ? ending : undefined,
  };
}

/** Postgres's code, and SQLite's words. */
function isTaken(error: unknown): boolean {
  return codeOf(error) === '23505' || messageOf(error).includes('UNIQUE constraint failed');
}

export function sqlEffects(db: Database): EffectLog {
  return {
    get: async (taskId, id) => (await db.query(`${CALLS} AND id = ?`, taskId, id)).map(toEffect)[0],

    at: async (taskId, position) =>
      (await db.query(`${CALLS} AND abandoned = 0 AND position = ?`, taskId, position)).map(toEffect)[0],

    list: async (taskId) => (await db.query(`${CALLS} ORDER BY serial`, taskId)).map(toLogged),

    async beyond(taskId, position, tool) {
      const [filter, ...values] = tool === undefined ? [''] : ['AND tool = ?', tool];
      const sql = `${CALLS} AND abandoned = 1 ${filter}
        UNION ALL ${CALLS} AND abandoned = 0 AND position >= ? ${filter} ORDER BY serial`;
      return (await db.query(sql, taskId, ...values, taskId, position, ...values)).map(toEffect);
    },

    async doubted(taskId) {
      const asked = 'SELECT call_id FROM task_agent_askers WHERE task_id = ?';
      const sql = `${CALLS} AND (outcome IS NULL OR thrown IS NOT NULL) UNION ${CALLS} AND id IN (${asked}) ORDER BY serial`;
      return (await db.query(sql, taskId, taskId, taskId)).map(toLogged);
    },

    async withKey(taskId, key) {
      const sql = `${CALLS} AND idempotency_key = ? UNION ALL ${CALLS} AND idempotency_key IS NULL`;
      return (await db.query(sql, taskId, key, taskId)).map(toEffect);
    },

    async countReverted(taskId) {
      const [row] = await db.query(
        `SELECT count(*) AS count FROM task_agent_calls WHERE reverted = 1
          AND task_id IN (SELECT id FROM task_agent_subtasks WHERE root = ? UNION ALL SELECT CAST(? AS TEXT))`,
        taskId,
        taskId,
      );
      return Number(row?.count);
    },

    async abandon(taskId, position, butFor = '') {
      await db.query(`${ABANDON} AND position >= ? AND id NOT LIKE ?`, taskId, position, `${butFor}/%`);
    },

    vacate: async (taskId, position) => void (await db.query(`${ABANDON} AND position = ?`, taskId, position)),

    async queue(name, own) {
      // The place is read first, so that a call which joins after that takes it, whether or not its entry is seen.
      const [last] = await db.query('SELECT max(place) AS place FROM task_agent_claims WHERE queue = ?', name);
      const parts: Statement[] = own
        ? [
            [`${CLAIMS} AND task_id < ?`, name, own.taskId],
            [`${CLAIMS} AND task_id > ?`, name, own.taskId],
            [`${CLAIMS} AND task_id = ? AND position >= ?`, name, own.taskId, own.position],
            [`${CLAIMS} AND ending IS NULL`, name],
          ]
        : [[CLAIMS, name]];
      const sql = `${parts.map(([part]) => part).join(' UNION ')} ORDER BY place`;
      const rows = await db.query(sql, ...parts.flatMap(([, ...values]) => values));
      return { next: { queue: name, place: Number(last?.place ?? -1) + 1 }, entries: rows.map(toEntry) };
    },

    async insert(row, ...places) {
      const { taskId, id, position, tool, at, key, reverts } = row;
      const call = `INSERT INTO task_agent_calls (task_id, id, position, tool, call, idempotency_key, reverts_task, reverts_id)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;
      const claim = `INSERT INTO task_agent_claims (queue, place, task_id, call_id, position, tool, at)
        VALUES (?, ?, ?, ?, ?, ?, ?)`;
      const statements: Statement[] = [
        [call, taskId, id, position, tool, JSON.stringify(row), key, reverts?.taskId ?? null, reverts?.id ?? null],
      ];
      for (const { queue, place } of places) statements.push([claim, queue, place, taskId, id, position, tool, at]);
      return db.transaction(taskId, statements).then(
        () => true,
        (error: unknown) => (isTaken(error) ? false : Promise.reject(error)),
      );
    },

    finish(taskId, id, outcome) {
      const unlessThere = (column: string): string => (outcome.isInferred ? ` AND ${column} IS NULL` : '');
      const reverted = 'SELECT reverts_task, reverts_id FROM task_agent_calls WHERE task_id = ? AND id = ? AND ok = 1';
      return db.transaction(taskId, [
        [
          `UPDATE task_agent_calls SET outcome = ?, ok = ? WHERE task_id = ? AND id = ?${unlessThere('outcome')}`,
          JSON.stringify(outcome),
          Number(outcome.ok),
          taskId,
          id,
        ],
        [
          `UPDATE task_agent_claims SET ending = ? WHERE task_id = ? AND call_id = ?${unlessThere('ending')}`,
          outcome.ok ? 'ok' : 'error',
          taskId,
          id,
        ],
        [`UPDATE task_agent_calls SET reverted = 1 WHERE (task_id, id) IN (${reverted})`, taskId, id],
        [`UPDATE task_agent_claims SET ending = 'reverted' WHERE (task_id, call_id) IN (${reverted})`, taskId, id],
      ]);
    },

    async noteThrown(taskId, id, thrown) {
      const sql = 'UPDATE task_agent_calls SET thrown = ? WHERE task_id = ? AND id = ?';
      await db.query(sql, JSON.stringify(thrown), taskId, id);
    },

    async addAsker({ taskId, id }, asker) {
      const sql = 'INSERT INTO task_agent_askers (task_id, call_id, asker) VALUES (?, ?, ?) ON CONFLICT DO NOTHING';
      await db.query(sql, taskId, id, asker);
    },

    async askersOf({ taskId, id }) {
      const rows = await db.query('SELECT asker FROM task_agent_askers WHERE task_id = ? AND call_id = ?', taskId, id);
      return rows.map(({ asker }) => String(asker));
    },
  };
}
