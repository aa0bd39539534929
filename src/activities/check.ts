import { checkBrief } from '../context/prompts.js';
import { checkShape } from '../context/replies.js';
import { type Card, withoutPlan } from '../task/card.js';
import { messageOf } from '../task/errors.js';
import type { CardNotes } from '../task/events.js';
import type { CheckClaim } from '../task/evidence.js';
import type { JsonObject } from '../task/json.js';
import type { WorkerFacts } from '../task/state.js';
import { clip } from '../task/text.js';
import { type Answered, callModel, forJson, type Try } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { execution, unlessAborted } from './heartbeat.js';
import { describeWorker } from './worker-facts.js';

export function check(
  deps: Dependencies,
  { card }: { card: Card },
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<CheckClaim & CardNotes & { worker: WorkerFacts }>> {
  return callModel(deps, 'check', attempt, signal, () =>
    forJson(withoutPlan(card), checkBrief, checkShape, describeWorker(deps)),
  );
}

/** Runs the host's own check. */
export async function hostCheck(
  deps: Dependencies,
  metadata: JsonObject,
  signal: AbortSignal,
): Promise<{ ok: boolean; output: string }> {
  const { check } = deps;
  if (!check) throw new Error('This worker has no check. Every worker of a queue needs the same one.');
  try {
    const result = await unlessAborted(
      Promise.resolve(check({ taskId: execution().taskId, metadata, signal })),
      signal,
      2000,
    );
    const { ok, output = '' } = typeof result === 'boolean' ? { ok: result } : result;
    return { ok: ok === true, output: clip(deps.redact(output), 4000) };
  } catch (error) {
    if (signal.aborted) throw error;
    return { ok: false, output: clip(deps.redact(messageOf(error)), 4000) };
  }
}
