import type { Database, Row, Value } from '../system/database.js';
import { TASK_STATUSES, type TaskStatus } from '../task/status.js';
import { roundCost, totalTokens, type Usage } from '../task/usage.js';
import { toLogged } from './effects.js';
import type { SubtaskRow, SubtaskStore } from './ports/subtasks.js';

const IS_OPEN: string = "status NOT IN ('completed', 'failed', 'cancelled')";
/** Sub-tasks go two deep, so these are all that a task has. */
const UNDER: string = '(s.root = ? OR s.parent = ?)';
const HAS_CALLS: string = 'EXISTS (SELECT 1 FROM task_agent_calls c WHERE c.task_id = s.id)';
const COUNTERS: string[] = [
  'model_calls',
  'input_tokens',
  'output_tokens',
  'cached_tokens',
  'reasoning_tokens',
  'cost',
  'unpriced',
];
/** Rows that an event or a claim names. */
const MAX_LEFT: number = 20;

function statusIn({ status }: Row): TaskStatus {
  return TASK_STATUSES.find((one) => one === status) ?? 'failed';
}

function countersOf(usage: Usage): number[] {
  const { modelCalls, inputTokens, outputTokens, cachedInputTokens = 0, reasoningTokens = 0, cost } = usage;
  const isUnpriced = cost === undefined && totalTokens(usage) > 0;
  return [modelCalls, inputTokens, outputTokens, cachedInputTokens, reasoningTokens, cost ?? 0, Number(isUnpriced)];
}

function usageIn(row: Row): Usage {
  const [modelCalls = 0, inputTokens = 0, outputTokens = 0, cached, reasoning, cost = 0, unpriced] = COUNTERS.map(
    (name) => Number(row[name]),
  );
  return {
    modelCalls,
    inputTokens,
    outputTokens,
    cachedInputTokens: cached || undefined,
    reasoningTokens: reasoning || undefined,
    cost: unpriced || modelCalls === 0 ? undefined : roundCost(cost),
  };
}

function toSubtask(row: Row): SubtaskRow {
  return {
    ...JSON.parse(String(row.details)),
    id: String(row.id),
    parent: String(row.parent),
    root: String(row.root),
    status: statusIn(row),
    isHeld: Number(row.held) === 1,
    isAbandoned: Number(row.abandoned) === 1,
    usage: usageIn(row),
    result: typeof row.result === 'string' ? JSON.parse(row.result) : undefined,
  };
}

export function sqlSubtasks(db: Database): SubtaskStore {
  const select = async (where: string, ...values: Value[]): Promise<SubtaskRow[]> =>
    (await db.query(`SELECT * FROM task_agent_subtasks s WHERE ${where}`, ...values)).map(toSubtask);
  return {
    async add({ id, parent, root, family, call, ordinal, identity, status, result, ...details }) {
      const sql = `INSERT INTO task_agent_subtasks (id, parent, root, family, call, ordinal, step, identity, status, result, details)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
      const ending = result ? JSON.stringify(result) : null;
      await db.query(
        sql,
        id,
        parent,
        root,
        family,
        call,
        ordinal,
        details.step,
        identity,
        status,
        ending,
        JSON.stringify({ ...details, identity }),
      );
    },
    get: async (id) => (await select('id = ?', id))[0],
    open: (parent, call) => select(`parent = ? AND call = ? AND ${IS_OPEN} ORDER BY serial`, parent, call),
    ofCall: (parent, call) => select('parent = ? AND call = ? ORDER BY serial', parent, call),
    under: (taskId) => select(`${UNDER} ORDER BY serial`, taskId, taskId),
    equal: (family, identity) =>
      select(`family = ? AND identity = ? ORDER BY serial DESC LIMIT ${MAX_LEFT}`, family, identity),
    async countAll(root) {
      return Number(
        (await db.query('SELECT count(*) AS count FROM task_agent_subtasks WHERE root = ? AND abandoned = 0', root))[0]
          ?.count,
      );
    },

    async left(family, root) {
      const succeeded =
        'SELECT 1 FROM task_agent_subtasks t WHERE t.family = s.family AND t.identity = s.identity AND t.root = ? AND t.abandoned = 0';
      const sql = `SELECT id FROM task_agent_subtasks s WHERE family = ? AND (abandoned = 1 OR root <> ?) AND ${HAS_CALLS}
        AND NOT EXISTS (${succeeded}) ORDER BY serial DESC LIMIT ${MAX_LEFT}`;
      return (await db.query(sql, family, root, root)).map(({ id }) => String(id));
    },

    async setStatus(id, status, isHeld) {
      await db.query(
        `UPDATE task_agent_subtasks SET status = ?, held = ? WHERE id = ? AND ${IS_OPEN}`,
        status,
        Number(isHeld),
        id,
      );
    },
    end: (id, result, usage) =>
      db.transaction(id, [
        [
          'UPDATE task_agent_subtasks SET status = ?, result = ? WHERE id = ?',
          result.status,
          JSON.stringify(result),
          id,
        ],
        [
          `UPDATE task_agent_subtasks SET ${COUNTERS.map((name) => `${name} = ?`).join()} WHERE id = ? AND input_tokens + output_tokens < ?`,
          ...countersOf(usage),
          id,
          totalTokens(usage),
        ],
        ['DELETE FROM task_agent_model_calls WHERE task_id = ?', id],
      ]),

    async abandon(parent, ordinal) {
      const since = 'SELECT id FROM task_agent_subtasks WHERE parent = ? AND ordinal >= ?';
      const abandoned = `(id IN (${since}) OR parent IN (${since}))`;
      await db.query(
        `UPDATE task_agent_subtasks SET abandoned = 1 WHERE ${abandoned}`,
        parent,
        ordinal,
        parent,
        ordinal,
      );
      const sql = `UPDATE task_agent_subtasks SET status = 'cancelled' WHERE ${abandoned} AND ${IS_OPEN} RETURNING id`;
      return (await db.query(sql, parent, ordinal, parent, ordinal)).map(({ id }) => String(id));
    },

    async sums(taskId) {
      const [[total = {}], counts, calls] = await Promise.all([
        db.query(
          `SELECT ${COUNTERS.map((name) => `coalesce(sum(${name}), 0) AS ${name}`).join()} FROM task_agent_subtasks s WHERE ${UNDER}`,
          taskId,
          taskId,
        ),
        db.query(
          "SELECT status, count(*) AS count FROM task_agent_subtasks WHERE parent = ? AND abandoned = 0 AND status <> 'pending' GROUP BY status",
          taskId,
        ),
        db.query(
          `SELECT c.tool, c.ok, count(*) AS count FROM task_agent_subtasks s JOIN task_agent_calls c ON c.task_id = s.id
            WHERE ${UNDER} AND s.abandoned = 0 GROUP BY c.tool, c.ok ORDER BY c.tool, c.ok LIMIT 40`,
          taskId,
          taskId,
        ),
      ]);
      const usage = usageIn(total);
      return {
        counts: Object.fromEntries(counts.map((row) => [statusIn(row), Number(row.count)])),
        usage,
        spent: usage.cost ?? (roundCost(Number(total.cost)) || undefined),
        calls: calls.map(({ tool, ok, count }) => ({
          tool: String(tool),
          outcome: ok === null ? 'unknown' : Number(ok) === 1 ? 'ok' : 'error',
          count: Number(count),
        })),
      };
    },

    async callsUnder(taskId) {
      const sql = `SELECT c.call, c.outcome, c.thrown, c.reverted, own.abandoned, own.ordinal, own.step FROM task_agent_subtasks s
        JOIN task_agent_subtasks own ON own.id = CASE WHEN s.parent = ? THEN s.id ELSE s.parent END
        JOIN task_agent_calls c ON c.task_id = s.id WHERE ${UNDER} ORDER BY c.serial`;
      return (await db.query(sql, taskId, taskId, taskId)).map((row) => ({
        ...toLogged(row),
        step: Number(row.step),
        ordinal: Number(row.ordinal),
      }));
    },

    erase: (taskId) =>
      db.transaction(taskId, [
        ['DELETE FROM task_agent_subtasks WHERE root = ?', taskId],
        ['DELETE FROM task_agent_model_calls WHERE root = ?', taskId],
        ['DELETE FROM task_agent_budgets WHERE root = ?', taskId],
      ]),

    async setBudget(root, { tokens, cost }) {
      const sql =
        'INSERT INTO task_agent_budgets (root, tokens, cost) VALUES (?, ?, ?) ON CONFLICT (root) DO UPDATE SET tokens = excluded.tokens, cost = excluded.cost';
      await db.query(sql, root, tokens ?? null, cost ?? null);
    },

    async queueModelCall({ id, taskId, root, until }) {
      const [budget] = await db.query('SELECT tokens, cost FROM task_agent_budgets WHERE root = ?', root);
      if (!budget || (budget.tokens ?? budget.cost) === null) return undefined;
      const insert =
        'INSERT INTO task_agent_model_calls (id, task_id, root, expires) VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET expires = excluded.expires';
      await db.transaction(root, [[insert, id, taskId, root, until]]);
      // Those ahead are counted first, so one that ends meanwhile counts twice, and never not at all.
      const ahead =
        'SELECT count(*) AS count FROM task_agent_model_calls WHERE root = ? AND expires > ? AND serial < (SELECT serial FROM task_agent_model_calls WHERE id = ?)';
      const [{ count } = {}] = await db.query(ahead, root, Date.now(), id);
      const sums =
        'SELECT sum(input_tokens + output_tokens) AS tokens, sum(cost) AS cost, max(largest_tokens) AS largest_tokens, max(largest_cost) AS largest_cost FROM task_agent_subtasks WHERE root = ?';
      const [used = {}] = await db.query(sums, root);
      const left = (name: string): number => Number(budget[name] ?? Number.POSITIVE_INFINITY) - Number(used[name]);
      const largest = { tokens: Number(used.largest_tokens), cost: Number(used.largest_cost) };
      return {
        ahead: Number(count),
        left: { tokens: left('tokens'), cost: left('cost') },
        largest: largest.tokens > 0 ? largest : undefined,
      };
    },

    async endModelCall({ id, taskId }, usage) {
      const most = db.dialect === 'sqlite' ? 'max' : 'greatest';
      const added = COUNTERS.map((name) => `${name} = ${name} + ?`).join();
      const largest = `largest_tokens = ${most}(largest_tokens, ?), largest_cost = ${most}(largest_cost, ?)`;
      await db.transaction(taskId, [
        [
          `UPDATE task_agent_subtasks SET ${added}, ${largest} WHERE id = ?`,
          ...countersOf(usage),
          totalTokens(usage),
          usage.cost ?? 0,
          taskId,
        ],
        ['DELETE FROM task_agent_model_calls WHERE id = ?', id],
      ]);
    },
  };
}
