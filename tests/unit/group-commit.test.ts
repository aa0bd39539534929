import { openSqlite } from '../../src/store/sqlite.js';

test("of SQLite's writes that share a commit, one that fails leaves nothing and costs the others nothing", async () => {
  const db = await openSqlite(':memory:');
  await db.query('CREATE TABLE numbers (n INTEGER PRIMARY KEY)');
  const insert = (...numbers) =>
    db.transaction(
      '',
      numbers.map((n) => ['INSERT INTO numbers VALUES (?)', n]),
    );
  const outcomes = await Promise.allSettled([insert(1), insert(2, 1), insert(3)]);

  expect(outcomes.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled']);
  expect((await db.query('SELECT n FROM numbers')).map(({ n }) => n)).toEqual([1, 3]);
  const last = insert(4);
  await db.close();
  await expect(last).resolves.toBeUndefined();
});
