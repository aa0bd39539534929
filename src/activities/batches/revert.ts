import { withUndone } from '../../checkpoints/journal.js';
import { offloadResult } from '../../context/whole-texts.js';
import { rowsWithSubtasks, unsettledAmong } from '../../effects/standing.js';
import { hash, resolveArguments, resolveText } from '../../store/artifacts.js';
import type { EffectRow } from '../../store/ports/effects.js';
import { summarizeCall } from '../../task/calls.js';
import type { TaskMemory } from '../../task/state.js';
import { findTool, type Tools } from '../../tools/toolbox.js';
import { messageOf } from '../../util/errors.js';
import { canonicalJson, isObject } from '../../util/json.js';
import { addTo, inParts } from '../../util/lists.js';
import { line, plural } from '../../util/text.js';
import type { Dependencies } from '../dependencies.js';
import type { ToolInput } from '../runners.js';
import { BatchBuilder, type NewCall, type Proposal } from './propose.js';
import { asValue } from './results-table.js';

export type RevertInput = ToolInput & Required<Pick<TaskMemory, 'reverts'>>;

/** The call that makes up for one, or why there is none. */
async function reversalOf({ cache }: Dependencies, tools: Tools, row: EffectRow): Promise<NewCall | string> {
  const { taskId, id, outcome } = row;
  const offered = findTool(tools, row.tool);
  if (!outcome) return 'its outcome is unknown; settle it, and revert again';
  if (offered?.tool.workspace) return 'it is a change to files, which `task-agent undo` puts back';
  if (!offered?.tool.revert) return offered ? 'its tool has no revert' : 'this worker does not have its tool';
  const [raw, result] = await Promise.all([resolveArguments(cache, row), resolveText(cache, outcome)]);
  if (hash(canonicalJson(raw)) !== row.argsHash) return 'the record has only a part of its arguments';
  try {
    const checked = await offered.check(raw);
    if ('problem' in checked) return "its arguments no longer fit its tool's schema";
    const call: unknown = JSON.parse(
      JSON.stringify((await offered.tool.revert(checked.args, asValue(result))) ?? null),
    );
    if (call === null) return "its tool's revert names no call for it";
    if (!isObject(call) || typeof call.tool !== 'string' || !isObject(call.args))
      return "its tool's revert must give { tool, args }";
    const tool = tools.host.find((one) => one.tool.name === call.tool)?.name ?? call.tool;
    return { tool, args: call.args, reverts: { taskId, id }, note: `For ${summarizeCall(row.tool, row.args)}` };
  } catch (error) {
    const lacking = outcome.ruledBy ? ', for a call that a person settled and that so has no result' : '';
    return `its tool's revert failed${lacking}: ${line(messageOf(error), 200)}`;
  }
}

/** Proposes, newest first, the calls that make up for those of another task. It names those that have no way back. */
export async function proposeRevert(deps: Dependencies, input: RevertInput, signal: AbortSignal): Promise<Proposal> {
  const { taskId, seed } = input.reverts;
  const store = await deps.store.identity();
  if (store !== input.claimContext.store) return { kind: 'store', store };

  const [tools, own] = await Promise.all([deps.toolbox.list(), rowsWithSubtasks(deps.store, taskId, seed)]);
  const all = await withUndone(deps.store.journals, seed, own);
  const unsettled = new Set(unsettledAmong(all));
  const rows = all.filter(
    (row) => (row.outcome?.ok || unsettled.has(row)) && row.undone !== 'whole' && !row.isReverted,
  );
  const stuck = new Map<string, string[]>();
  const noWayBack = (call: string, tool: string, why: string): void => {
    addTo(stuck, `${tool}: ${deps.redact(line(why, 300))}`, call);
  };
  const builder = new BatchBuilder(deps, input);
  try {
    for (const some of inParts(rows.toReversed(), 250)) {
      const calls = new Map<NewCall, EffectRow>();
      for (const row of some) {
        const call = await reversalOf(deps, tools, row);
        if (typeof call === 'string') noWayBack(summarizeCall(row.tool, row.args), row.tool, call);
        else calls.set(call, row);
      }
      await builder.add([...calls.keys()], signal, (call, problem) => {
        const { tool, args } = calls.get(call) ?? call;
        noWayBack(summarizeCall(tool, args), tool, `its revert, ${call.tool}, cannot be made. ${problem}`);
      });
    }
    const kinds = [...stuck].map(([reason, { length }]) => `No way back for ${plural(length, 'call')} of ${reason}.`);
    const proposed = await builder.finish(kinds, { sharesKeys: true, mustAsk: true });
    const lines = [...stuck.values()].flatMap((calls, index) => [kinds[index], ...calls.map((call) => `- ${call}`)]);
    const nothing = rows.length === 0 ? `Task ${taskId} has no call that still stands.` : 'No call was made.';
    const said = await offloadResult(deps, [...(proposed ? [] : [nothing]), ...lines].join('\n'));
    return proposed
      ? { ...proposed, said }
      : { kind: 'ran', ok: rows.length === 0, logged: false, subject: '', ...said };
  } catch (error) {
    await builder.discard();
    throw error;
  }
}
