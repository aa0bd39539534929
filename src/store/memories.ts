import { randomBytes } from 'node:crypto';
import type { Database, Row, Statement } from '../system/database.js';
import { hash } from './artifacts.js';
import type { LongTermMemory, Memory } from './ports/memory.js';
import { termsOf } from './terms.js';

/** BM25's usual constants. */
const K1: number = 1.2;
const B: number = 0.75;
/** A search reads about this many index entries, those of its rarest terms, however many memories there are. */
const POSTINGS_BUDGET: number = 20_000;
const MAX_QUERY_CHARS: number = 20_000;
const MAX_QUERY_TERMS: number = 200;

function toMemory({ body }: Row): Memory {
  return JSON.parse(String(body));
}

function idOfTask(taskId: string): string {
  return `m-${hash(taskId).slice(0, 16)}`;
}

/**
 * BM25 over an inverted index in plain tables. SQLite's FTS5 has no counterpart in Postgres, whose own ranking
 * ignores how rare a word is; this way both rank alike, and each scope by its own statistics.
 */
export function sqlMemories(db: Database): LongTermMemory {
  /** The keys and values of a JSON object, as rows. */
  const pairs = db.dialect === 'sqlite' ? 'json_each(?)' : 'json_each_text(?::json)';
  /** Keeps Postgres from trading the index for a scan, on its guess of how many pairs there are. */
  const postingsOfPair =
    db.dialect === 'sqlite'
      ? 'task_agent_postings p WHERE p.scope = ? AND p.term = q.key'
      : 'LATERAL (SELECT * FROM task_agent_postings WHERE scope = ? AND term = q.key OFFSET 0) p';

  const removal = (id: string): Statement[] => [
    [
      `UPDATE task_agent_scopes SET memories = memories - 1, terms = terms - (SELECT length FROM task_agent_memories WHERE id = ?)
       WHERE scope = (SELECT scope FROM task_agent_memories WHERE id = ?)`,
      id,
      id,
    ],
    [
      'DELETE FROM task_agent_scopes WHERE memories = 0 AND scope = (SELECT scope FROM task_agent_memories WHERE id = ?)',
      id,
    ],
    ['DELETE FROM task_agent_postings WHERE id = ?', id],
    ['DELETE FROM task_agent_memories WHERE id = ?', id],
  ];

  async function forget(id: string, scope?: string): Promise<boolean> {
    const [row] = /^[\w-]+$/.test(id) ? await db.query('SELECT scope FROM task_agent_memories WHERE id = ?', id) : [];
    if (!row || (scope !== undefined && row.scope !== scope)) return false;
    await db.transaction(id, removal(id));
    return true;
  }

  /** The weight of each term that is worth reading the index for. */
  async function weigh(terms: string[], scope: string, total: number): Promise<Record<string, number>> {
    const counted = await db.query(
      `SELECT q.key AS term, (SELECT count(*) FROM (
         SELECT 1 FROM task_agent_postings WHERE scope = ? AND term = q.key LIMIT ${POSTINGS_BUDGET}) c) AS found
       FROM ${pairs} q ORDER BY 2`,
      scope,
      JSON.stringify(Object.fromEntries(terms.map((term) => [term, 0]))),
    );
    const weights: [string, number][] = [];
    let postings = 0;
    for (const row of counted) {
      const found = Number(row.found);
      postings += found;
      if (weights.length > 0 && postings > POSTINGS_BUDGET) break;
      if (found > 0) weights.push([String(row.term), Math.log(1 + (total - found + 0.5) / (found + 0.5))]);
    }
    return Object.fromEntries(weights);
  }

  return {
    async add({ text, scope = '', taskId }) {
      const id = taskId === undefined ? `m-${randomBytes(8).toString('hex')}` : idOfTask(taskId);
      const memory: Memory = { id, text, scope: scope || undefined, taskId, at: new Date().toISOString() };
      const terms = termsOf(text);
      const counts = new Map<string, number>();
      for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + 1);
      await db.transaction(id, [
        ...removal(id),
        [
          'INSERT INTO task_agent_memories (id, scope, length, body) VALUES (?, ?, ?, ?)',
          id,
          scope,
          terms.length,
          JSON.stringify(memory),
        ],
        [
          `INSERT INTO task_agent_postings (scope, term, id, count, length) SELECT ?, key, ?, CAST(value AS INTEGER), CAST(? AS INTEGER) FROM ${pairs}`,
          ...[scope, id, terms.length, JSON.stringify(Object.fromEntries(counts))],
        ],
        [
          `INSERT INTO task_agent_scopes (scope, memories, terms) VALUES (?, 1, ?) ON CONFLICT (scope) DO UPDATE
           SET memories = task_agent_scopes.memories + 1, terms = task_agent_scopes.terms + excluded.terms`,
          scope,
          terms.length,
        ],
      ]);
      return memory;
    },

    async search(query, { scope = '', limit = 5 } = {}) {
      const terms = [...new Set(termsOf(query.slice(0, MAX_QUERY_CHARS)))].slice(0, MAX_QUERY_TERMS);
      const [stats] = await db.query('SELECT memories, terms FROM task_agent_scopes WHERE scope = ?', scope);
      if (terms.length === 0 || !Number(stats?.terms)) return [];
      const total = Number(stats?.memories);
      const rows = await db.query(
        `SELECT m.body FROM (
           SELECT p.id, sum(CAST(q.value AS REAL) * p.count / (p.count + ${K1 * (1 - B)} + CAST(? AS REAL) * p.length)) AS score
           FROM ${pairs} q CROSS JOIN ${postingsOfPair} GROUP BY p.id ORDER BY score DESC, p.id LIMIT ${Math.trunc(limit)}
         ) best JOIN task_agent_memories m ON m.id = best.id ORDER BY best.score DESC, m.serial DESC`,
        (K1 * B * total) / Number(stats?.terms),
        JSON.stringify(await weigh(terms, scope, total)),
        scope,
      );
      return rows.map(toMemory);
    },

    async list({ scope = '', limit = 100 } = {}) {
      const sql = `SELECT body FROM task_agent_memories WHERE scope = ? ORDER BY serial DESC LIMIT ${Math.trunc(limit)}`;
      return (await db.query(sql, scope)).map(toMemory);
    },
    forget: (id, { scope } = {}) => forget(id, scope),
    withdraw: async (taskId) => void (await forget(idOfTask(taskId))),
  };
}
