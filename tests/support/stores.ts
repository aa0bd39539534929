import { postgresStore } from '../../src/index.js';
import { afterTest } from './harness.js';
import { startPostgres, wantPostgres } from './postgres.js';

async function onPostgres() {
  const postgres = await startPostgres();
  const store = postgresStore(postgres.url);
  afterTest(() => store.close().finally(postgres.remove));
  return { store };
}

/** For `test.each`: a store's name, and what gives an agent's options for it. */
export const STORES = [['SQLite', () => ({})], ...(wantPostgres ? [['Postgres', onPostgres]] : [])];
