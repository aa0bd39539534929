import type { Database, Row, Statement, Value } from '../system/database.js';
import { BATCH_CALL_STATUSES } from '../task/batches.js';
import { inParts } from '../util/lists.js';
import type { BatchRow, BatchStatus, BatchStore } from './ports/batches.js';

/*
 * A row says what was proposed and decided. What became of it is not copied here: it is read from the effect log, which has
 * the call under the id `BATCH/NUMBER/TRY`. So no crash can make the counts differ from the log.
 */

const LOGGED = (as: string, tries: string): string =>
  `LEFT JOIN task_agent_calls ${as} ON ${as}.task_id = b.task_id AND ${as}.id = b.batch || '/' || b.number || '/' || ${tries}`;
/** `c` is its present try, and `p` the last one before that whose outcome was unknown. */
const JOINED: string = `task_agent_batch_calls b ${LOGGED('c', 'b.tries')} ${LOGGED('p', 'b.doubted')}`;
const STATUS: string = `CASE
  WHEN c.ok = 1 OR p.ok = 1 THEN 'made'
  WHEN b.state = 'approved' AND c.ok IS NULL THEN CASE WHEN c.id IS NULL AND p.id IS NULL THEN 'approved' ELSE 'running' END
  WHEN (c.id IS NOT NULL AND c.ok IS NULL AND b.state <> 'failed') OR (p.id IS NOT NULL AND p.ok IS NULL) THEN 'unknown'
  WHEN c.ok = 0 OR p.ok = 0 OR b.state = 'failed' THEN 'failed'
  WHEN b.is_repeat = 1 AND b.state <> 'made' THEN 'repeat'
  ELSE b.state END`;
/** It lacks its closing bracket, for a further condition. */
const HAS_A_ROW: string = `EXISTS (SELECT 1 FROM task_agent_calls c WHERE c.task_id = task_agent_batch_calls.task_id
  AND c.id = task_agent_batch_calls.batch || '/' || task_agent_batch_calls.number || '/' || task_agent_batch_calls.tries`;
/** Statements are prepared once for each text, so lists have this length, or are padded to it. */
const IN_A_STATEMENT: number = 100;

function toStatus(stored: unknown): BatchStatus {
  return BATCH_CALL_STATUSES.find((status) => status === stored) ?? 'unknown';
}

function marks(count: number, each: string = '?'): string {
  return Array(count).fill(each).join(', ');
}

function toRow({ number, tool, args, tries, status, is_repeat, details, outcome }: Row): BatchRow {
  const ending = typeof outcome === 'string' && JSON.parse(outcome);
  return {
    ...JSON.parse(String(details)),
    number: Number(number),
    tool: String(tool),
    args: JSON.parse(String(args)),
    tries: Number(tries),
    status: toStatus(status),
    isRepeat: Number(is_repeat) === 1,
    ...(ending && { result: ending.text, resultArtifact: ending.artifact }),
  };
}

export function sqlBatches(db: Database): BatchStore {
  const setHeader = async (change: string, where: string, ...values: Value[]): Promise<boolean> =>
    (await db.query(`UPDATE task_agent_batches SET ${change} WHERE ${where} RETURNING id`, ...values)).length > 0;
  const remove = (where: 'id' | 'task_id', value: string): Promise<void> =>
    db.transaction(value, [
      [
        `DELETE FROM task_agent_batch_calls WHERE batch IN (SELECT id FROM task_agent_batches WHERE ${where} = ?)`,
        value,
      ],
      [`DELETE FROM task_agent_batches WHERE ${where} = ?`, value],
    ]);
  return {
    create: async (id, taskId) =>
      void (await db.query('INSERT INTO task_agent_batches (id, task_id) VALUES (?, ?)', id, taskId)),

    add: (id, taskId, rows) =>
      db.transaction(
        id,
        rows.map(
          ({ number, tool, args, identity, isRepeat, ...details }): Statement => [
            `INSERT INTO task_agent_batch_calls (batch, number, task_id, tool, args, identity, is_repeat, details) VALUES (${marks(8)})`,
            id,
            number,
            taskId,
            tool,
            JSON.stringify(args),
            identity ?? null,
            Number(isRepeat),
            JSON.stringify(details),
          ],
        ),
      ),

    remove: (id) => remove('id', id),
    erase: (taskId) => remove('task_id', taskId),

    async find(idOrArtifact) {
      if (!/^\w+$/.test(idOrArtifact)) return undefined;
      const [row] = await db.query(
        'SELECT id, task_id FROM task_agent_batches WHERE id = ? OR artifact = ? LIMIT 1',
        idOrArtifact,
        idOrArtifact,
      );
      return row && { id: String(row.id), taskId: String(row.task_id) };
    },

    async twins(id) {
      const firsts =
        'SELECT identity, min(number) AS first FROM task_agent_batch_calls WHERE batch = ? AND identity IS NOT NULL GROUP BY identity HAVING count(*) > 1';
      const sql = `SELECT b.number, t.first, t.identity FROM task_agent_batch_calls b JOIN (${firsts}) t ON t.identity = b.identity
        WHERE b.batch = ? AND b.number > t.first ORDER BY b.number`;
      return (await db.query(sql, id, id)).map(({ number, first, identity }) => ({
        number: Number(number),
        first: Number(first),
        identity: String(identity),
      }));
    },

    async rows(id, { from, to, review }) {
      const [filter, ...values] = review === undefined ? [''] : ['AND b.review = ?', review];
      const sql = `SELECT b.*, ${STATUS} AS status, coalesce(c.outcome, c.thrown, p.outcome, p.thrown) AS outcome FROM ${JOINED}
        WHERE b.batch = ? AND b.number >= ? AND b.number <= ? ${filter} ORDER BY b.number`;
      return (await db.query(sql, id, from, to, ...values)).map(toRow);
    },

    async nextApproved(id) {
      const sql =
        "SELECT *, state AS status FROM task_agent_batch_calls WHERE batch = ? AND state = 'approved' ORDER BY number LIMIT 1";
      return (await db.query(sql, id)).map(toRow);
    },

    async counts(id) {
      const sql = `SELECT tool, status, count(*) AS count FROM (SELECT b.tool, ${STATUS} AS status FROM ${JOINED} WHERE b.batch = ?) rows GROUP BY tool, status ORDER BY tool, status`;
      return (await db.query(sql, id)).map(({ tool, status, count }) => ({
        tool: String(tool),
        status: toStatus(status),
        count: Number(count),
      }));
    },

    update: (id, changes) =>
      db.transaction(
        id,
        changes.map(
          ({
            row: { number, isRepeat, tool: _t, args: _a, tries: _n, status: _s, ...details },
            state,
            review,
          }): Statement => [
            'UPDATE task_agent_batch_calls SET state = ?, review = coalesce(?, review), is_repeat = ?, details = ? WHERE batch = ? AND number = ?',
            state,
            review ?? null,
            Number(isRepeat),
            JSON.stringify(details),
            id,
            number,
          ],
        ),
      ),

    async decide(id, { review, token }, chosen) {
      const [{ decided } = {}] = await db.query('SELECT decided FROM task_agent_batches WHERE id = ?', id);
      if (String(decided).includes(`[${token}]`)) return;
      const inReview = "batch = ? AND review = ? AND state NOT IN ('made', 'failed')";
      const named = (change: string, numbers: number[] = []): Statement[] =>
        inParts(numbers, IN_A_STATEMENT).map((part) => [
          `UPDATE task_agent_batch_calls SET ${change} AND ${inReview} AND number IN (${marks(IN_A_STATEMENT)})`,
          id,
          review,
          ...part,
          ...Array(IN_A_STATEMENT - part.length).fill(0),
        ]);
      const again = [...new Set(chosen?.again)];
      await db.transaction(id, [
        [
          `UPDATE task_agent_batch_calls SET state = CASE WHEN is_repeat = 0 AND ? = 1 THEN 'approved' ELSE 'left_out' END WHERE ${inReview}`,
          Number(chosen !== undefined),
          id,
          review,
        ],
        ...named(`doubted = tries, tries = tries + 1 WHERE is_repeat = 1 AND ${HAS_A_ROW} AND c.ok IS NULL)`, again),
        ...named("state = 'approved' WHERE is_repeat = 1", again),
        ...named("state = 'left_out' WHERE 1 = 1", chosen?.except),
        ["UPDATE task_agent_batches SET decided = coalesce(decided, '') || ? WHERE id = ?", `[${token}]`, id],
      ]);
    },

    async holdRest(id, review) {
      await db.query(
        `UPDATE task_agent_batch_calls SET state = 'proposed', review = ? WHERE batch = ? AND state = 'approved' AND NOT ${HAS_A_ROW})`,
        review,
        id,
      );
    },

    take: (id, slice, holder) => setHeader('holder = ?', "id = ? AND coalesce(halted, '') <> ?", holder, id, slice),
    holds: async (id, holder) =>
      (await db.query('SELECT 1 FROM task_agent_batches WHERE id = ? AND holder = ?', id, holder)).length > 0,
    halt: async (id, slice) => void (await setHeader('holder = NULL, halted = ?', 'id = ?', slice, id)),
    haltAll: async (taskId) => void (await setHeader('holder = NULL', 'task_id = ?', taskId)),
    setArtifact: async (id, artifact) => void (await setHeader('artifact = ?', 'id = ?', artifact, id)),
  };
}
