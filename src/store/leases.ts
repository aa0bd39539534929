import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Database } from '../system/database.js';
import type { Leases } from './ports/tasks.js';

const LEASE_MS: number = 15_000;
/** Work must be over well before its lease is, since a request that was sent in time may still be on its way. */
const WORK_MS: number = 10_000;

export function sqlLeases(db: Database): Leases {
  // The database's clock, which all machines share.
  const now =
    db.dialect === 'sqlite'
      ? "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"
      : 'CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)';
  const take = `INSERT INTO task_agent_leases (name, holder, expires) VALUES (?, ?, ${now} + ${LEASE_MS})
    ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, expires = excluded.expires
    WHERE task_agent_leases.expires < ${now} RETURNING name`;

  return {
    async hold(name, work) {
      const holder = randomUUID();
      for (;;) {
        const deadline = Date.now() + WORK_MS;
        if ((await db.query(take, name, holder)).length > 0) {
          const result = await work(deadline);
          // Work that failed may yet take effect, so its lease is left to run out.
          await db
            .query(`DELETE FROM task_agent_leases WHERE holder = ? OR expires < ${now}`, holder)
            .catch(() => undefined);
          return result;
        }
        await sleep(100);
      }
    },
  };
}
