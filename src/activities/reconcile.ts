import { isEqual } from '../effects/rules.js';
import { hash } from '../store/artifacts.js';
import type { EffectRow, RowOutcome } from '../store/ports/effects.js';
import type { OfferedTool, Reconciled } from '../tools/tool.js';
import { unlessAborted } from '../util/abort.js';
import { canonicalJson, type JsonObject } from '../util/json.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './execution.js';
import { withTimeout } from './heartbeat.js';
import { readResult } from './results.js';
import { keepResult } from './task-files.js';

const PATIENCE_MS: number = 30_000;

/** How a tool's `reconcile` is reached. It is later told the `metadata` of the task that made a call. */
export interface Reconciler {
  metadata: JsonObject;
  ask(earlier: EffectRow, signal: AbortSignal): Promise<Reconciled | undefined>;
}

/** `present` are the arguments of the call that is being made, as the model wrote them and as the tool reads them. */
export async function askTool(
  { name, tool, check }: OfferedTool,
  { tool: earlierTool, args: shown, argsHash, taskId, tenant, metadata, key }: EffectRow,
  present: { raw: JsonObject; args: unknown },
  signal: AbortSignal,
): Promise<Reconciled | undefined> {
  // The log has only a preview of large arguments, and nothing of a deleted task's.
  const areItsOwn = (args: JsonObject): boolean => hash(canonicalJson(args)) === argsHash;
  const read = areItsOwn(present.raw) ? present : areItsOwn(shown) ? await check(shown) : undefined;
  if (earlierTool !== name || !metadata || !read || !('args' in read)) return undefined;
  const context = { taskId, metadata, signal, idempotencyKey: key, ...(tenant !== undefined && { tenant }) };
  return tool.reconcile?.(read.args, context);
}

/** A repeat with other arguments has the same idempotency key. A tool that finds the key cannot say which of the two was made. */
async function sharesItsKey({ store }: Dependencies, earlier: EffectRow): Promise<boolean> {
  const tasks = new Set([earlier.taskId, execution().taskId, ...(await store.effects.askersOf(earlier))]);
  const rows = await Promise.all([...tasks].map((taskId) => store.effects.withKey(taskId, earlier.key)));
  return rows.flat().some((row) => row.key === earlier.key && !isEqual(row, earlier) && row.outcome?.ok !== false);
}

/** The outcome of an earlier call by its tool's word. Nothing when that cannot tell, fails or is slow. */
export async function reconciled(
  deps: Dependencies,
  reconciler: Reconciler | undefined,
  earlier: EffectRow,
  signal: AbortSignal,
): Promise<RowOutcome | undefined> {
  if (!reconciler) return undefined;
  const found = await withTimeout(signal, PATIENCE_MS, new Error('late'), (signal) =>
    unlessAborted(reconciler.ask(earlier, signal), signal),
  ).catch(() => undefined);
  signal.throwIfAborted();
  const { changedFiles, text: error } = earlier.thrown ?? {};
  if (found?.made === false) {
    const text = `${error ? `${error}\n` : ''}The tool has checked: this call was not made.`;
    return { ok: false, isInferred: true, changedFiles, text };
  }
  if (found?.made !== true || (await sharesItsKey(deps, earlier))) return undefined;
  const result = readResult(found.result);
  return { ok: true, isInferred: true, changedFiles, file: result.file, ...(await keepResult(deps, result)) };
}
