import { join } from 'node:path';
import { migrate } from '../migrations/store.js';
import { type Env, homeOf } from '../settings/env.js';
import type { Database } from '../system/database.js';
import { codeOf, messageOf, UsageError } from '../util/errors.js';
import { sqlArtifacts } from './artifacts.js';
import { sqlBatches } from './batches.js';
import { sqlConversations } from './conversations.js';
import { sqlDrafts } from './drafts.js';
import { sqlEffects } from './effects.js';
import { sqlFamilies } from './families.js';
import { sqlFiles } from './files.js';
import { identityOf } from './identity.js';
import { sqlJournals } from './journals.js';
import { sqlLeases } from './leases.js';
import { sqlMemories } from './memories.js';
import type { LongTermMemory, SessionStore } from './ports/memory.js';
import type { Store } from './ports/store.js';
import { sqlRegistry } from './registry.js';
import { sqlReplies } from './replies.js';
import { notingScopes, sqlScopes } from './scopes.js';
import { sqlSessions } from './sessions.js';
import { sqlSubtasks } from './subtasks.js';

/** Postgres's code. */
const NO_PRIVILEGE: string = '42501';

/** A store that can be asked to connect ahead of its first use. */
export interface SqlStore extends Store {
  /** Rejects with a `UsageError` when the store is down (`unavailable`) or wrongly set up or newer than this code (`invalid`). */
  ready(): Promise<void>;
}

/** Connects on first use, and again after a failure, so that a store which was down at the start is found later. */
function sqlStore(dialect: Database['dialect'], name: string, open: () => Promise<Database>): SqlStore {
  let connecting: Promise<Database> | undefined;
  const connect = async (): Promise<Database> => {
    let opened: Database | undefined;
    try {
      opened = await open();
      await migrate(opened);
      return opened;
    } catch (error) {
      connecting = undefined;
      await opened?.close();
      if (error instanceof UsageError) throw error;
      if (codeOf(error) === NO_PRIVILEGE)
        throw new UsageError(
          `The store ${name} cannot be set up: ${messageOf(error)}. Grant its user CREATE on the schema.`,
        );
      throw new UsageError(`The store ${name} cannot be opened: ${messageOf(error)}`, 'unavailable');
    }
  };
  const connected = (): Promise<Database> => {
    connecting ??= connect();
    return connecting;
  };
  const db: Database = {
    dialect,
    name,
    query: async (...statement) => (await connected()).query(...statement),
    transaction: async (lock, statements) => (await connected()).transaction(lock, statements),
    interact: async (lock, work) => (await connected()).interact(lock, work),
    scrub: async () => (await connected()).scrub(),
    async close(): Promise<void> {
      const opened = await connecting?.catch(() => undefined);
      connecting = undefined;
      await opened?.close();
    },
  };
  const effects = sqlEffects(db);
  return {
    artifacts: sqlArtifacts(db),
    files: sqlFiles(db),
    batches: sqlBatches(db),
    subtasks: sqlSubtasks(db),
    tasks: sqlRegistry(db),
    effects,
    families: sqlFamilies(db, effects),
    journals: sqlJournals(db),
    conversations: sqlConversations(db),
    leases: sqlLeases(db),
    scopes: sqlScopes(db),
    identity: () => identityOf(db),
    drafts: sqlDrafts(db),
    replies: sqlReplies(db),
    sessions: sqlSessions(db),
    memories: sqlMemories(db),
    ready: async () => void (await connected()),
    scrub: db.scrub,
    close: db.close,
  };
}

/** A store in one SQLite file, which several processes on one machine can share. */
export function sqliteStore(path: string): SqlStore {
  return sqlStore('sqlite', path, async () => (await import('./sqlite.js')).openSqlite(path));
}

/** A store that ends with the process: for tests. It cannot keep the promises across a crash. */
export function memoryStore(): SqlStore {
  return sqliteStore(':memory:');
}

/** A store that workers on any number of machines can share. Its tables' names start with `task_agent_`. */
export function postgresStore(url: string): SqlStore {
  if (!/^postgres(ql)?:\/\//i.test(url)) {
    throw new UsageError('TASK_AGENT_DATABASE_URL must look like postgres://user:password@host:5432/database.');
  }
  const name = url.replace(/\/\/.*@/, '//').replace(/\?.*/, '');
  return sqlStore('postgres', name, async () => (await import('./postgres.js')).openPostgres(url, name));
}

/** The store that the environment names. */
export function storeOf(env: Env): SqlStore {
  const url = env.TASK_AGENT_DATABASE_URL?.trim();
  return url ? postgresStore(url) : sqliteStore(join(homeOf(env), 'store.db'));
}

/** What a client or a worker is told of its store. */
export interface StoreOptions {
  /** Default: the one that the environment names. Clients and workers of a task need the same store. */
  store?: Store;
  /** In place of the store's own sessions. */
  sessions?: SessionStore;
  /** In place of the store's own long-term memory. */
  memories?: LongTermMemory;
}

function opened(store: SqlStore): { base: Store; ownStore: SqlStore } {
  return { base: store, ownStore: store };
}

/** The store that the options make up, and the part of it that was opened here, and is to be closed. */
export function storeFor(options: StoreOptions, env: Env): { store: Store; ownStore?: SqlStore } {
  const { base, ownStore }: { base: Store; ownStore?: SqlStore } = options.store
    ? { base: options.store }
    : opened(storeOf(env));
  if (typeof base.identity !== 'function')
    throw new UsageError(
      'store must come from sqliteStore, postgresStore or memoryStore. To keep sessions or long-term memory elsewhere, pass `sessions` or `memories`.',
    );
  const { sessions = base.sessions } = options;
  const memories = options.memories ? notingScopes(options.memories, base.scopes) : base.memories;
  return { ownStore, store: { ...base, sessions, memories } };
}
