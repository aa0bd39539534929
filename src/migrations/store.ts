import type { Database, Query } from '../system/database.js';
import { UsageError } from '../util/errors.js';
import { moveLists, upgradeOutcomes } from './store-lists.js';

/** SQL, or work that SQL alone cannot do. */
type Step = string | ((query: Query) => Promise<void>);

/** Migration N takes a store from version N to N + 1. A released migration never changes. */
const MIGRATIONS: ((serial: string, clustered: string, bytes: string) => Step[])[] = [
  (serial, clustered) => [
    'CREATE TABLE task_agent_artifacts (id TEXT PRIMARY KEY, body TEXT NOT NULL)',
    `CREATE TABLE task_agent_effects (
      serial ${serial}, task_id TEXT NOT NULL, id TEXT NOT NULL, position INTEGER NOT NULL, tool TEXT NOT NULL,
      abandoned INTEGER NOT NULL DEFAULT 0, call TEXT NOT NULL, outcome TEXT, UNIQUE (task_id, id))`,
    'CREATE UNIQUE INDEX task_agent_effects_live ON task_agent_effects (task_id, position) WHERE abandoned = 0',
    'CREATE INDEX task_agent_effects_abandoned ON task_agent_effects (task_id, tool) WHERE abandoned = 1',
    'CREATE TABLE task_agent_sessions (task_id TEXT PRIMARY KEY, session TEXT NOT NULL, at TEXT NOT NULL, body TEXT NOT NULL)',
    'CREATE INDEX task_agent_sessions_order ON task_agent_sessions (session, at)',
    `CREATE TABLE task_agent_memories (
      serial ${serial}, id TEXT NOT NULL UNIQUE, scope TEXT NOT NULL, length INTEGER NOT NULL, body TEXT NOT NULL)`,
    'CREATE INDEX task_agent_memories_order ON task_agent_memories (scope, serial)',
    `CREATE TABLE task_agent_postings (
      scope TEXT NOT NULL, term TEXT NOT NULL, id TEXT NOT NULL, count INTEGER NOT NULL, length INTEGER NOT NULL,
      PRIMARY KEY (scope, term, id)) ${clustered}`,
    'CREATE INDEX task_agent_postings_id ON task_agent_postings (id)',
    'CREATE TABLE task_agent_scopes (scope TEXT PRIMARY KEY, memories BIGINT NOT NULL, terms BIGINT NOT NULL)',
  ],
  () => [
    `CREATE TABLE task_agent_drafts (
      task_id TEXT NOT NULL, id TEXT NOT NULL, expires BIGINT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task_id, id))`,
  ],
  (_, clustered) => [
    `CREATE TABLE task_agent_tasks (
      task_id TEXT PRIMARY KEY, family TEXT NOT NULL, tenant TEXT, namespace TEXT NOT NULL, at TEXT NOT NULL)`,
    'CREATE INDEX task_agent_tasks_family ON task_agent_tasks (family)',
    'CREATE INDEX task_agent_tasks_tenant ON task_agent_tasks (tenant)',
    `CREATE TABLE task_agent_uses (artifact TEXT NOT NULL, task_id TEXT NOT NULL, PRIMARY KEY (artifact, task_id)) ${clustered}`,
    'CREATE INDEX task_agent_uses_task ON task_agent_uses (task_id)',
    // Nobody knows which tasks use the artifacts that are there, so a user that is no task keeps them.
    "INSERT INTO task_agent_uses (artifact, task_id) SELECT id, '' FROM task_agent_artifacts",
  ],
  (serial, clustered, bytes) => [
    // Under a new name, so that an older worker which is still running can log no call, and so makes none.
    'ALTER TABLE task_agent_effects RENAME TO task_agent_calls',
    'ALTER TABLE task_agent_calls ADD COLUMN thrown TEXT',
    // These repeat what a row's JSON says, for counting and finding. Rows of older versions have none.
    'ALTER TABLE task_agent_calls ADD COLUMN ok INTEGER',
    'ALTER TABLE task_agent_calls ADD COLUMN idempotency_key TEXT',
    'ALTER TABLE task_agent_calls ADD COLUMN reverts_task TEXT',
    'ALTER TABLE task_agent_calls ADD COLUMN reverts_id TEXT',
    'ALTER TABLE task_agent_calls ADD COLUMN reverted INTEGER NOT NULL DEFAULT 0',
    'CREATE INDEX task_agent_calls_key ON task_agent_calls (task_id, idempotency_key)',
    'CREATE TABLE task_agent_batches (id TEXT PRIMARY KEY, task_id TEXT NOT NULL, decided TEXT, holder TEXT, halted TEXT, artifact TEXT)',
    'CREATE INDEX task_agent_batches_task ON task_agent_batches (task_id)',
    'CREATE INDEX task_agent_batches_artifact ON task_agent_batches (artifact)',
    `CREATE TABLE task_agent_batch_calls (
      batch TEXT NOT NULL, number INTEGER NOT NULL, task_id TEXT NOT NULL, tool TEXT NOT NULL, identity TEXT,
      state TEXT NOT NULL DEFAULT 'proposed', review INTEGER NOT NULL DEFAULT 1, tries INTEGER NOT NULL DEFAULT 1,
      doubted INTEGER, is_repeat INTEGER NOT NULL, args TEXT NOT NULL, details TEXT NOT NULL, PRIMARY KEY (batch, number))`,
    'CREATE INDEX task_agent_calls_doubted ON task_agent_calls (task_id) WHERE (outcome IS NULL OR thrown IS NOT NULL)',
    `CREATE TABLE task_agent_claims (
      queue TEXT NOT NULL, place INTEGER NOT NULL, task_id TEXT NOT NULL, call_id TEXT NOT NULL, position INTEGER NOT NULL,
      tool TEXT NOT NULL, at TEXT NOT NULL, ending TEXT, holder TEXT, PRIMARY KEY (queue, place))`,
    'CREATE INDEX task_agent_claims_call ON task_agent_claims (task_id, call_id)',
    'CREATE INDEX task_agent_claims_task ON task_agent_claims (queue, task_id, position)',
    'CREATE INDEX task_agent_claims_open ON task_agent_claims (queue) WHERE ending IS NULL',
    'CREATE INDEX task_agent_claims_holder ON task_agent_claims (holder) WHERE holder IS NOT NULL',
    `CREATE TABLE task_agent_askers (
      task_id TEXT NOT NULL, call_id TEXT NOT NULL, asker TEXT NOT NULL, PRIMARY KEY (task_id, call_id, asker)) ${clustered}`,
    'CREATE INDEX task_agent_askers_asker ON task_agent_askers (asker)',
    `CREATE TABLE task_agent_forks (family TEXT NOT NULL, task_id TEXT NOT NULL, PRIMARY KEY (family, task_id)) ${clustered}`,
    `CREATE TABLE task_agent_remains (
      serial ${serial}, family TEXT NOT NULL, task_id TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL,
      UNIQUE (family, task_id, id))`,
    `CREATE TABLE task_agent_file_changes (
      serial ${serial}, owner TEXT NOT NULL, id TEXT NOT NULL, body TEXT NOT NULL, UNIQUE (owner, id))`,
    'CREATE INDEX task_agent_file_changes_order ON task_agent_file_changes (owner, serial)',
    `CREATE TABLE task_agent_restores (
      serial ${serial}, owner TEXT NOT NULL, id TEXT NOT NULL, finished INTEGER NOT NULL DEFAULT 0, body TEXT NOT NULL,
      UNIQUE (owner, id))`,
    'CREATE TABLE task_agent_change_summaries (owner TEXT PRIMARY KEY, body TEXT NOT NULL)',
    'CREATE TABLE task_agent_identity (only_row INTEGER PRIMARY KEY, name TEXT NOT NULL)',
    'CREATE TABLE task_agent_leases (name TEXT PRIMARY KEY, holder TEXT NOT NULL, expires BIGINT NOT NULL)',
    'CREATE TABLE task_agent_host_scopes (scope TEXT PRIMARY KEY)',
    'ALTER TABLE task_agent_tasks ADD COLUMN deleting INTEGER NOT NULL DEFAULT 0',
    `CREATE TABLE task_agent_turns (
      task_id TEXT PRIMARY KEY, conversation TEXT NOT NULL, place INTEGER NOT NULL, tenant TEXT, name TEXT NOT NULL,
      changed INTEGER NOT NULL DEFAULT 0, revoked TEXT NOT NULL DEFAULT '[]', UNIQUE (conversation, place))`,
    'CREATE INDEX task_agent_turns_changed ON task_agent_turns (conversation) WHERE changed = 1',
    `CREATE TABLE task_agent_messages (
      conversation TEXT NOT NULL, id TEXT NOT NULL, task_id TEXT NOT NULL, PRIMARY KEY (conversation, id)) ${clustered}`,
    'CREATE INDEX task_agent_messages_task ON task_agent_messages (task_id)',
    `CREATE TABLE task_agent_files (id TEXT PRIMARY KEY, digest TEXT, scaled ${bytes}, data ${bytes} NOT NULL)`,
    `CREATE TABLE task_agent_subtasks (
      serial ${serial}, id TEXT NOT NULL UNIQUE, parent TEXT NOT NULL, root TEXT NOT NULL, family TEXT NOT NULL, call TEXT NOT NULL,
      ordinal INTEGER NOT NULL, step INTEGER NOT NULL, identity TEXT NOT NULL, status TEXT NOT NULL,
      held INTEGER NOT NULL DEFAULT 0, abandoned INTEGER NOT NULL DEFAULT 0,
      model_calls BIGINT NOT NULL DEFAULT 0, input_tokens BIGINT NOT NULL DEFAULT 0, output_tokens BIGINT NOT NULL DEFAULT 0,
      cached_tokens BIGINT NOT NULL DEFAULT 0, reasoning_tokens BIGINT NOT NULL DEFAULT 0, unpriced INTEGER NOT NULL DEFAULT 0,
      cost DOUBLE PRECISION NOT NULL DEFAULT 0, largest_tokens BIGINT NOT NULL DEFAULT 0, largest_cost DOUBLE PRECISION NOT NULL DEFAULT 0,
      details TEXT NOT NULL, result TEXT)`,
    'CREATE INDEX task_agent_subtasks_parent ON task_agent_subtasks (parent, call, status)',
    'CREATE INDEX task_agent_subtasks_root ON task_agent_subtasks (root, abandoned)',
    'CREATE INDEX task_agent_subtasks_family ON task_agent_subtasks (family, identity)',
    'CREATE TABLE task_agent_budgets (root TEXT PRIMARY KEY, tokens DOUBLE PRECISION, cost DOUBLE PRECISION)',
    `CREATE TABLE task_agent_model_calls (
      serial ${serial}, id TEXT NOT NULL UNIQUE, task_id TEXT NOT NULL, root TEXT NOT NULL, expires BIGINT NOT NULL)`,
    `CREATE TABLE task_agent_replies (
      task_id TEXT NOT NULL, step INTEGER NOT NULL, activity TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (task_id, step))`,
    moveLists,
    upgradeOutcomes,
  ],
];

const STORE_VERSION: number = MIGRATIONS.length;

async function versionOf(db: Database): Promise<number> {
  const exists =
    db.dialect === 'sqlite'
      ? "SELECT name FROM sqlite_master WHERE name = 'task_agent_versions'"
      : "SELECT 1 WHERE to_regclass('task_agent_versions') IS NOT NULL";
  if ((await db.query(exists)).length === 0) return 0;
  const [row] = await db.query('SELECT max(version) AS version FROM task_agent_versions');
  return Number(row?.version ?? 0);
}

/** Brings the store up to this code's version. Safe when several processes do so at once. */
export async function migrate(db: Database): Promise<void> {
  const serial = db.dialect === 'sqlite' ? 'INTEGER PRIMARY KEY AUTOINCREMENT' : 'BIGSERIAL PRIMARY KEY';
  const [clustered, bytes] = db.dialect === 'sqlite' ? ['WITHOUT ROWID', 'BLOB'] : ['', 'BYTEA'];
  for (;;) {
    const version = await versionOf(db);
    if (version > STORE_VERSION) {
      throw new UsageError(
        `The store ${db.name} has version ${version}, and this task-agent knows ${STORE_VERSION}. Upgrade task-agent; the store is untouched.`,
      );
    }
    const migration = MIGRATIONS[version];
    if (!migration) return;
    try {
      await db.interact('migration', async (query) => {
        await query('CREATE TABLE IF NOT EXISTS task_agent_versions (version INTEGER PRIMARY KEY)');
        await query('INSERT INTO task_agent_versions (version) VALUES (?)', version + 1);
        for (const step of migration(serial, clustered, bytes))
          await (typeof step === 'string' ? query(step) : step(query));
      });
    } catch (error) {
      // Losing the race to another process is no failure.
      if ((await versionOf(db)) === version) throw error;
    }
  }
}
