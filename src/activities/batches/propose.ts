import { randomBytes } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { BatchScope } from '../../effects/batch-scope.js';
import { countsOf, loggedId } from '../../effects/batches.js';
import { hashOf } from '../../effects/rules.js';
import { ScriptRefused } from '../../script/process.js';
import { hash } from '../../store/artifacts.js';
import type { BatchChange, NewBatchRow } from '../../store/ports/batches.js';
import type { CallId, EffectRow } from '../../store/ports/effects.js';
import { type BatchCounts, type BatchReview, MAX_BATCH_CALLS } from '../../task/batches.js';
import { type CallTotal, summarizeCall } from '../../task/calls.js';
import { SUBTASK_LIMITS } from '../../task/subtasks.js';
import type { Tools } from '../../tools/toolbox.js';
import { isObject, isTooDeep, type JsonObject, TOO_DEEP } from '../../util/json.js';
import { inParts } from '../../util/lists.js';
import { grouped, plural, type Text } from '../../util/text.js';
import type { CallResponse } from '../call-runner.js';
import { lookAhead } from '../call-tool.js';
import type { Dependencies } from '../dependencies.js';
import { contextOf, execution } from '../execution.js';
import { inspect } from '../inspect.js';
import { type ToolInput, toolRunner, toPrepared } from '../runners.js';
import { asRepeat, reviewOf } from './review.js';

/** The model is told of so many at once. */
const MAX_PROBLEMS: number = 5;
const MAX_BATCH_CHARS: number = 500_000_000;

export interface Proposed {
  kind: 'proposed';
  counts: BatchCounts;
  said: Text;
  toAsk?: BatchReview;
  ofSubtasks?: true;
}

/** What a script or a revert comes to, with the reads that it has made. */
export type Proposal = (CallResponse | Proposed) & { totals?: CallTotal[] };

export interface NewCall {
  tool: string;
  args: JsonObject;
  reverts?: CallId;
  note?: string;
}

/** A batch while its calls are coming in. Each is validated, ruled on and tested against the effect log, and then stored. */
export class BatchBuilder {
  readonly id: string = `b${randomBytes(6).toString('hex')}`;
  count: number = 0;
  private chars: number = 0;
  private asks: boolean = false;
  private ofSubtasks: boolean | undefined;
  private isStored: boolean = false;
  private readonly problems: string[] = [];
  private readonly scope: BatchScope;

  constructor(
    private readonly deps: Dependencies,
    private readonly input: Omit<ToolInput, 'tool' | 'args' | 'effect'>,
  ) {
    this.scope = new BatchScope(deps.store, this.id);
  }

  /** Throws once several calls are of no use, or there are too many. With `onProblem`, such a call is only left out. */
  async add(
    calls: NewCall[],
    signal: AbortSignal,
    onProblem?: (call: NewCall, problem: string) => void,
  ): Promise<void> {
    const tools = await this.deps.toolbox.list();
    const rows: NewBatchRow[] = [];
    for (const call of calls) {
      signal.throwIfAborted();
      const number = this.count + 1;
      this.chars += JSON.stringify(call.args).length;
      if (number > MAX_BATCH_CALLS || this.chars > MAX_BATCH_CHARS)
        throw new ScriptRefused(
          `Call ${grouped(number)} is one too many: a batch can have ${grouped(MAX_BATCH_CALLS)} calls, and ${MAX_BATCH_CHARS / 1e6} MB of arguments.`,
        );
      const row = await this.vet(tools, call, number, signal);
      if (typeof row !== 'string') rows.push(row);
      else if (onProblem) onProblem(call, row);
      else if (this.problems.push(`Call ${number}, ${summarizeCall(call.tool, call.args)}: ${row}`) === MAX_PROBLEMS)
        this.assertNoProblem();
      if (typeof row !== 'string' || !onProblem) this.count++;
      if (number % 50 === 0) await setImmediate();
    }
    const { batches } = this.deps.store;
    if (rows.length === 0) return;
    if (!this.isStored) await batches.create(this.id, execution().taskId);
    this.isStored = true;
    await batches.add(this.id, execution().taskId, rows);
  }

  /** Nothing if no call was proposed. `notes` are for the person who is asked. */
  async finish(
    notes: string[],
    { sharesKeys = false, mustAsk = false } = {},
  ): Promise<Omit<Proposed, 'said'> | undefined> {
    const { id, count: total, scope } = this;
    const { batches } = this.deps.store;
    if (total > 0) await this.markTwins(sharesKeys);
    this.assertNoProblem();
    if (total === 0) return undefined;
    const { size } = scope.unmatched;
    const standing =
      size > 0
        ? [
            `Mind that ${plural(size, 'call')} of these tools, made before a rewind or by a fork, still stand and match no call of this batch. If those did the same with other arguments, it would be done twice.`,
          ]
        : [];
    const toAsk =
      mustAsk || this.asks || size > 0 ? await reviewOf(batches, { id, total }, 1, [...standing, ...notes]) : undefined;
    return {
      kind: 'proposed',
      counts: countsOf(id, await batches.counts(id), false),
      toAsk,
      ofSubtasks: this.ofSubtasks || undefined,
    };
  }

  async discard(): Promise<void> {
    if (this.isStored) await this.deps.store.batches.remove(this.id).catch(() => undefined);
  }

  private assertNoProblem(): void {
    if (this.problems.length > 0) throw new ScriptRefused(this.problems.slice(0, MAX_PROBLEMS).join('\n'));
  }

  /** Two calls with one business key are a mistake. Two equal ones may be meant, which is for a person to say. */
  private async markTwins(sharesKeys: boolean): Promise<void> {
    const { batches } = this.deps.store;
    for (const twins of inParts(await batches.twins(this.id), 200)) {
      const changes: BatchChange[] = [];
      for (const { number, first, identity } of twins) {
        const [row] = await batches.rows(this.id, { from: number, to: number });
        const hasKey = identity.startsWith('key');
        if (row && hasKey && !sharesKeys)
          this.problems.push(
            `Call ${number}, ${summarizeCall(row.tool, row.args)}, has the business key of call ${first}, so the two would do the same thing. Propose one, or ask the person which.`,
          );
        else if (row && !row.isRepeat) {
          const note = `It ${hasKey ? 'has the business key of' : 'equals'} call ${first} of this batch.`;
          changes.push({ state: 'proposed', row: { ...row, isRepeat: true, earlier: { isMade: true }, note } });
        }
      }
      this.assertNoProblem();
      await batches.update(this.id, changes);
      this.asks = true;
      await setImmediate();
    }
  }

  /** The call's row, or what is wrong with it. */
  private async vet(
    tools: Tools,
    { tool: name, args, reverts, note }: NewCall,
    number: number,
    signal: AbortSignal,
  ): Promise<NewBatchRow | string> {
    const { deps, scope } = this;
    if (isTooDeep(args)) return `Its arguments ${TOO_DEEP}.`;
    // A file's preview may fail only because an earlier call has yet to make it.
    const isOfFiles = tools.host.some((offered) => offered.name === name && offered.tool.workspace);
    const context = { ...contextOf(this.input.metadata), allowed: [] };
    const found = await inspect(deps, tools, name, args, context, isOfFiles && number > 1 ? 'early' : 'trusted');
    if ('problem' in found) return found.problem;
    const { offered, approval } = found;
    if (!tools.host.includes(offered) || offered.tool.wait) return `${name} cannot be part of a batch.`;
    this.ofSubtasks ??= offered.tool.startsATask === true;
    if (this.ofSubtasks !== (offered.tool.startsATask === true))
      return 'Sub-tasks need a batch of their own. Propose the other calls in another script.';
    if (this.ofSubtasks && number > SUBTASK_LIMITS.count)
      return `A task can have ${grouped(SUBTASK_LIMITS.count)} sub-tasks.`;

    const input = { ...this.input, tool: name, args, argsArtifact: undefined, effect: offered.effect, allowed: [] };
    const call = await toPrepared(deps, tools, input, args, found);
    if (call.kind === 'refused') return call.problem;
    const inBatch = { id: loggedId(this.id, number, 1), attempt: 1, scope, reverts };
    const { row, obstacle } = await lookAhead(deps, { ...toolRunner(deps, input, args), inBatch }, call, signal);
    if (obstacle) scope.matched(obstacle.earlier.id);
    this.asks ||= approval !== undefined || obstacle !== undefined;
    return {
      number,
      tool: name,
      args,
      parsed: row.parsedHash && row.parsedHash !== row.argsHash && isObject(call.parsed) ? call.parsed : undefined,
      reverts,
      identity: identityOf(row, offered.effect === 'once' && !call.isRepeatable && !reverts),
      preview: approval?.preview,
      basis: approval?.basis,
      isRepeat: false,
      note: approval?.why ?? note,
      ...(obstacle && asRepeat(obstacle)),
    };
  }
}

function identityOf(row: EffectRow, isOnce: boolean): string | undefined {
  if (row.businessKey !== undefined) return `key ${hash(row.businessKey)}`;
  return isOnce ? hash(`${row.tool} ${hashOf(row)}`) : undefined;
}
