import { subtle } from 'node:crypto';
import type { Database, Statement } from '../system/database.js';
import type { FileStore } from './ports/artifacts.js';
import { LINK, removal } from './registry.js';

/** Hashed twice, so that no file has the id of a text. */
export async function fileId(data: Uint8Array): Promise<string> {
  const hash = await subtle.digest('SHA-256', await subtle.digest('SHA-256', data));
  return Buffer.from(hash).toString('hex').slice(0, 24);
}

export function sqlFiles(db: Database): FileStore {
  const select = async (what: string, id: string): Promise<unknown> =>
    /^[0-9a-f]{24}$/.test(id)
      ? (await db.query(`SELECT ${what} AS found FROM task_agent_files WHERE id = ?`, id))[0]?.found
      : undefined;
  const bytesOf = (found: unknown): Buffer | undefined =>
    ArrayBuffer.isView(found) ? Buffer.from(found.buffer, found.byteOffset, found.byteLength) : undefined;
  return {
    async keep(taskId, id, data, digested) {
      const [digest, scaled] = digested ? [JSON.stringify(digested.digest), digested.scaled ?? null] : [null, null];
      const insert: Statement = [
        // SQLite's driver passes no bytes as NULL.
        `INSERT INTO task_agent_files (id, digest, scaled, data) VALUES (?, ?, ?, ${db.dialect === 'sqlite' ? "coalesce(?, x'')" : '?'}) ON CONFLICT DO NOTHING`,
        id,
        digest,
        scaled,
        data,
      ];
      await db.transaction(id, [insert, [LINK, id, taskId]]);
    },
    release: (taskId, id) => db.transaction(id, removal(id, taskId)),
    get: async (id) => bytesOf(await select('data', id)),
    viewOf: async (id) => bytesOf(await select('coalesce(scaled, data)', id)),
    async digestOf(id) {
      const found = await select('digest', id);
      return typeof found === 'string' ? JSON.parse(found) : undefined;
    },
    async setDigest(id, { digest, scaled = null }) {
      await db.query(
        'UPDATE task_agent_files SET digest = ?, scaled = ? WHERE id = ?',
        JSON.stringify(digest),
        scaled,
        id,
      );
    },
  };
}
