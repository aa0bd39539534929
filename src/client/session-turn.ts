import type { Store } from '../store/ports/store.js';
import { tenantKey } from '../store/tenants.js';
import type { TaskMemory } from '../task/state.js';

/** No task is told of more of its session's turns. */
const SESSION_TURNS: number = 100;

/** A session's later tasks are told what this one changed, and that must stay true. */
export async function amendSessionTurn(
  { sessions }: Store,
  { id, tenant, config: { session } }: TaskMemory,
  amend: (changes: string) => string | Promise<string>,
): Promise<void> {
  const turns = session === undefined ? [] : await sessions.recent(tenantKey(tenant, session), SESSION_TURNS);
  const turn = turns.find(({ taskId }) => taskId === id);
  if (turn?.changes) await sessions.save({ ...turn, changes: await amend(turn.changes) });
}
