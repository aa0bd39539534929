import type { Database } from '../system/database.js';
import type { LongTermMemory, TenantScopes } from './ports/memory.js';
import { isTenantKey, tenantKey } from './tenants.js';

const OF_TENANT: string = 'substr(scope, 1, length(CAST(? AS TEXT))) = ?';

export function sqlScopes(db: Database): TenantScopes {
  return {
    async note(scope) {
      await db.query('INSERT INTO task_agent_host_scopes (scope) VALUES (?) ON CONFLICT DO NOTHING', scope);
    },
    async of(tenant) {
      const prefix = tenantKey(tenant, '');
      const sql = `SELECT scope FROM task_agent_scopes WHERE ${OF_TENANT}
        UNION SELECT scope FROM task_agent_host_scopes WHERE ${OF_TENANT}`;
      return (await db.query(sql, prefix, prefix, prefix, prefix)).map(({ scope }) => String(scope));
    },
    forget: async (scope) => void (await db.query('DELETE FROM task_agent_host_scopes WHERE scope = ?', scope)),
  };
}

/** A host's own memory cannot list its scopes, so those of tenants are noted as they are used. */
export function notingScopes(memories: LongTermMemory, scopes: TenantScopes): LongTermMemory {
  return {
    async add(memory) {
      if (memory.scope !== undefined && isTenantKey(memory.scope)) await scopes.note(memory.scope);
      return memories.add(memory);
    },
    search: (query, options) => memories.search(query, options),
    list: (options) => memories.list(options),
    forget: (id, options) => memories.forget(id, options),
    withdraw: (taskId) => memories.withdraw(taskId),
  };
}
