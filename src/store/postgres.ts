import pg from 'pg';
import { codeOf, messageOf, UsageError } from '../task/errors.js';
import type { Database, Statement } from './database.js';

function numbered([sql, ...values]: Statement): pg.QueryConfig {
  let count = 0;
  return { text: sql.replaceAll('?', () => `$${++count}`), values };
}

export function openPostgres(url: string, name: string): Database {
  const pool = new pg.Pool({
    connectionString: url,
    connectionTimeoutMillis: 5000,
    query_timeout: 60_000,
    allowExitOnIdle: true,
  });
  // A connection that breaks fails its query, or is replaced at the next one. Unheard, it would end the process.
  pool.on('error', () => undefined).on('connect', (client) => client.on('error', () => undefined));
  /** Whatever is not the database's own complaint about a statement is an outage. */
  const rethrow = (error: unknown): never => {
    if (error instanceof pg.DatabaseError && !/^(08|53|57)/.test(String(codeOf(error)))) throw error;
    throw new UsageError(`The store ${name} cannot be reached: ${messageOf(error)}`, 'unavailable');
  };
  return {
    dialect: 'postgres',
    name,
    query: async (...statement) => (await pool.query(numbered(statement)).catch(rethrow)).rows,
    async transaction(lock, statements) {
      const client = await pool.connect().catch(rethrow);
      const all: Statement[] = [
        ['BEGIN'],
        ['SELECT pg_advisory_xact_lock(hashtext(?))', `task-agent ${lock}`],
        ...statements,
        ['COMMIT'],
      ];
      try {
        for (const statement of all) await client.query(numbered(statement));
        client.release();
      } catch (error) {
        // Dropping the connection rolls back, also when the connection is what failed.
        client.release(true);
        rethrow(error);
      }
    },
    close: () => pool.end(),
  };
}
