import pg from 'pg';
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
  return {
    dialect: 'postgres',
    name,
    query: async (...statement) => (await pool.query(numbered(statement))).rows,
    async transaction(lock, statements) {
      const client = await pool.connect();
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
        throw error;
      }
    },
    close: () => pool.end(),
  };
}
