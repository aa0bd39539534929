import type { Database, Row, Statement } from '../system/database.js';
import { artifactId } from './artifacts.js';
import type { ArtifactStore } from './ports/artifacts.js';
import type { Store } from './ports/store.js';
import type { TaskRecord, TaskRegistry } from './ports/tasks.js';

export const LINK: string = 'INSERT INTO task_agent_uses (artifact, task_id) VALUES (?, ?) ON CONFLICT DO NOTHING';
const INSERT_TASK: string =
  'INSERT INTO task_agent_tasks (task_id, family, tenant, namespace, at) VALUES (?, ?, ?, ?, ?)';

/** Ends a task's use of an artifact, and removes that if it was the last. */
export function removal(id: string, taskId: string): Statement[] {
  const unused = 'id = ? AND NOT EXISTS (SELECT 1 FROM task_agent_uses WHERE artifact = ?)';
  return [
    ['DELETE FROM task_agent_uses WHERE artifact = ? AND task_id = ?', id, taskId],
    [`DELETE FROM task_agent_artifacts WHERE ${unused}`, id, id],
    [`DELETE FROM task_agent_files WHERE ${unused}`, id, id],
  ];
}

function toRecord({ task_id, family, tenant, namespace, at }: Row): TaskRecord {
  return {
    taskId: String(task_id),
    family: String(family),
    tenant: tenant === null ? undefined : String(tenant),
    namespace: String(namespace),
    at: String(at),
  };
}

export function sqlRegistry(db: Database): TaskRegistry {
  const select = async (where: string, ...values: string[]): Promise<TaskRecord[]> =>
    (await db.query(`SELECT * FROM task_agent_tasks WHERE ${where}`, ...values)).map(toRecord);
  const artifactsOf = async (taskId: string): Promise<string[]> =>
    (await db.query('SELECT artifact FROM task_agent_uses WHERE task_id = ?', taskId)).map(({ artifact }) =>
      String(artifact),
    );
  return {
    async register({ taskId, family, tenant, namespace, at }) {
      const sql = `${INSERT_TASK} ON CONFLICT (task_id)
        DO UPDATE SET family = excluded.family, tenant = excluded.tenant, namespace = excluded.namespace, at = excluded.at,
          deleting = CASE WHEN task_agent_tasks.family = excluded.family THEN task_agent_tasks.deleting ELSE 0 END`;
      await db.query(sql, taskId, family, tenant ?? null, namespace, at);
    },
    async reserve({ taskId, family, tenant, namespace, at }) {
      await db.query(`${INSERT_TASK} ON CONFLICT DO NOTHING`, taskId, family, tenant ?? null, namespace, at);
    },
    find(query) {
      if ('taskId' in query) return select('task_id = ?', query.taskId);
      if ('family' in query) return select('family = ?', query.family);
      return 'tenant' in query ? select('tenant = ?', query.tenant) : select('at < ?', query.before);
    },
    async setDeleting(taskId, isDeleting) {
      await db.query('UPDATE task_agent_tasks SET deleting = ? WHERE task_id = ?', Number(isDeleting), taskId);
    },
    isDeleting: async (taskId) => (await select('task_id = ? AND deleting = 1', taskId)).length > 0,
    async keep(taskId, text) {
      const id = artifactId(text);
      const insert = 'INSERT INTO task_agent_artifacts (id, body) VALUES (?, ?) ON CONFLICT DO NOTHING';
      await db.transaction(id, [
        [insert, id, JSON.stringify(text)],
        [LINK, id, taskId],
      ]);
      return id;
    },
    share: (taskId, ids) =>
      db.transaction(
        taskId,
        ids.map((id): Statement => [LINK, id, taskId]),
      ),
    artifactsOf,
    async isUsedBy(artifact, user) {
      const rows = await ('taskId' in user
        ? db.query('SELECT 1 FROM task_agent_uses WHERE artifact = ? AND task_id = ?', artifact, user.taskId)
        : db.query(
            'SELECT 1 FROM task_agent_uses u JOIN task_agent_tasks t ON t.task_id = u.task_id WHERE u.artifact = ? AND t.tenant = ? LIMIT 1',
            artifact,
            user.tenant,
          ));
      return rows.length > 0;
    },
    async remove(taskId) {
      // Under the artifact's own lock, so that a task which stores the same one just now keeps it.
      for (const id of await artifactsOf(taskId)) await db.transaction(id, removal(id, taskId));
      await db.query('DELETE FROM task_agent_tasks WHERE task_id = ?', taskId);
    },
  };
}

/** The store's artifacts for one task: what it puts is noted as its own. */
export function artifactsFor(
  { artifacts, tasks }: Pick<Store, 'artifacts' | 'tasks'>,
  taskId: () => string,
): ArtifactStore {
  return { get: (id, maxBytes) => artifacts.get(id, maxBytes), put: (text) => tasks.keep(taskId(), text) };
}

/** Notes that a new task uses those of another's artifacts that its state names, or that those name in turn. */
export async function inherit({ artifacts, tasks }: Store, from: string, to: string, state: unknown): Promise<void> {
  const all = new Set(await tasks.artifactsOf(from));
  const needed = new Set<string>();
  for (const texts = [JSON.stringify(state)]; texts.length > 0; ) {
    for (const [id] of (texts.pop() ?? '').matchAll(/[0-9a-f]{24}(?![0-9a-f])/g))
      if (all.has(id) && needed.size < needed.add(id).size) texts.push((await artifacts.get(id)) ?? '');
  }
  if (needed.size > 0) await tasks.share(to, [...needed]);
}
