import type { ArtifactStore, FileStore } from './artifacts.js';
import type { BatchStore } from './batches.js';
import type { EffectLog, FamilyStore, JournalStore } from './effects.js';
import type { LongTermMemory, SessionStore, TenantScopes } from './memory.js';
import type { DraftStore, ReplyStore } from './replies.js';
import type { SubtaskStore } from './subtasks.js';
import type { ConversationStore, Leases, TaskRegistry } from './tasks.js';

/** Made by `sqliteStore`, `postgresStore` or `memoryStore`. Only `sessions` and `memories` can be a host's own. */
export interface Store {
  sessions: SessionStore;
  memories: LongTermMemory;
  scopes: TenantScopes;
  artifacts: ArtifactStore;
  files: FileStore;
  effects: EffectLog;
  batches: BatchStore;
  subtasks: SubtaskStore;
  families: FamilyStore;
  journals: JournalStore;
  drafts: DraftStore;
  replies: ReplyStore;
  tasks: TaskRegistry;
  conversations: ConversationStore;
  leases: Leases;
  identity(): Promise<string>;
  /** Clears what was deleted out of an SQLite store's files. */
  scrub(): Promise<void>;
  close(): Promise<void>;
}
