import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { DatabaseSync, type StatementSyncInstance } from '@photostructure/sqlite';
import type { Database, Row, Statement } from '../system/database.js';
import { createPrivate } from '../system/private-file.js';
import { scrubSqlite, whenFree } from '../system/sqlite-files.js';
import { isObject } from '../util/json.js';
import { groupCommit } from './group-commit.js';

/*
 * Before 3.51.3, processes that share a WAL can corrupt it. Node 20 has no SQLite of its own, and this package ships a newer
 * one with no download.
 */

export async function openSqlite(path: string): Promise<Database> {
  if (path !== ':memory:') {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    createPrivate(path);
  }
  const db = new DatabaseSync(path);
  await whenFree(() =>
    db.exec(
      'PRAGMA busy_timeout = 50; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON',
    ),
  );

  const prepared = new Map<string, StatementSyncInstance>();
  const run = ([sql, ...values]: Statement): Row[] => {
    const statement = prepared.get(sql) ?? db.prepare(sql);
    // A statement that failed is not reused.
    prepared.delete(sql);
    const rows = statement.all(...values).filter(isObject);
    prepared.set(sql, statement);
    return rows;
  };
  const { write, drained } = groupCommit(db);

  // Deleted rows are overwritten. Those from before that was so lie in free pages, until the file is written anew once.
  const isVacuumed = (): boolean => run(['PRAGMA user_version'])[0]?.user_version === 1;

  return {
    dialect: 'sqlite',
    name: path,
    query: (...statement) => (/^\s*(SELECT|WITH)/.test(statement[0]) ? whenFree : write)(() => run(statement)),
    transaction: (_lock, statements) => write(() => statements.forEach(run)),
    async interact(_lock, work) {
      await whenFree(() => db.exec('BEGIN IMMEDIATE'));
      try {
        await work(async (...statement) => run(statement));
        db.exec('COMMIT');
      } finally {
        if (db.isTransaction) db.exec('ROLLBACK');
      }
    },
    scrub: async () =>
      void (
        path !== ':memory:' && (await scrubSqlite(path, isVacuumed() ? [] : ['VACUUM', 'PRAGMA user_version = 1']))
      ),
    close: () => drained().then(() => db.close()),
  };
}
