import type { Store } from '../../store/ports/store.js';
import { readSignal } from '../../task/decisions.js';
import { withoutAllowed } from '../../task/reducer.js';
import type { TaskMemory } from '../../task/state.js';
import { UsageError } from '../../util/errors.js';

/* What was allowed for a whole conversation outlives its task, whose ledger is closed. So the store has what is taken back then. */

export async function withRevocations({ conversations }: Store, memory: TaskMemory): Promise<TaskMemory> {
  const turn = memory.reason && memory.lasting?.length ? await conversations.turnOf(memory.id) : undefined;
  return turn ? withoutAllowed(memory, turn.revoked) : memory;
}

export async function revokeBetweenTurns(store: Store, ended: TaskMemory, allowed: string | undefined): Promise<void> {
  const turn = await store.conversations.open({ taskId: ended.id, tenant: ended.tenant, name: ended.name });
  const [event] = readSignal(withoutAllowed(ended, turn.revoked), { name: 'revoke', payload: { allowed }, time: 0 });
  if (event?.kind !== 'revoked')
    throw new UsageError(`The revoke is refused. ${event && 'why' in event ? event.why : ''}`);
  await store.conversations.setRevoked(ended.id, [...turn.revoked, ...event.allowed]);
}
