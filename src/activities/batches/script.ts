import { offloadResult } from '../../context/whole-texts.js';
import { ReadFailed, runInQuickJs, type ScriptHost, ScriptRefused } from '../../script/process.js';
import type { ReadRequest } from '../../script/protocol.js';
import { resolveText } from '../../store/artifacts.js';
import type { CallTotal } from '../../task/calls.js';
import { findTool, type Tools } from '../../tools/toolbox.js';
import { messageOf } from '../../util/errors.js';
import { isObject } from '../../util/json.js';
import { makeCall } from '../call-tool.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';
import { type ToolInput, toolRunner } from '../runners.js';
import { toolSpan } from '../spans.js';
import { BatchBuilder, type Proposal } from './propose.js';
import { asValue } from './results-table.js';
import { readTable } from './tables.js';

const MAX_TOTALS: number = 40;
const MAX_TABLES_TOLD: number = 10;

/** A script's reads. Each is an ordinary call that asks nobody, and so obeys the rules and the task's tenant. */
class Reads {
  readonly totals: CallTotal[] = [];
  readonly tables: Map<string, string | undefined> = new Map();
  private count: number = 0;

  constructor(
    private readonly deps: Dependencies,
    private readonly input: ToolInput,
  ) {}

  async read(request: ReadRequest, signal: AbortSignal): Promise<string> {
    const tools = request.kind === 'table' ? undefined : await this.deps.toolbox.list();
    const tool = tools ? findTool(tools, request.name)?.name : 'table';
    try {
      const json = await (tools ? this.call(tools, request, signal) : this.table(request, signal));
      this.note(tool, 'ok');
      return json;
    } catch (error) {
      this.note(tool, 'error');
      throw error;
    }
  }

  private note(name: string | undefined, outcome: 'ok' | 'error'): void {
    const tool = `${name ?? 'no such tool'}, in a script`;
    const known = this.totals.find((total) => total.tool === tool && total.outcome === outcome);
    if (known) known.count++;
    else if (this.totals.length < MAX_TOTALS) this.totals.push({ tool, outcome, count: 1 });
  }

  private async table(request: ReadRequest, signal: AbortSignal): Promise<string> {
    const { json, note, sample } = await readTable(this.deps, this.input, request, signal);
    if (this.tables.size < MAX_TABLES_TOLD) this.tables.set(note, sample);
    return json;
  }

  private async call(tools: Tools, { name, json }: ReadRequest, signal: AbortSignal): Promise<string> {
    const { deps, input } = this;
    const offered = findTool(tools, name);
    const isOwn = offered && (offered.tool.wait || [tools.ask, tools.script, tools.search].includes(offered));
    if (isOwn) throw new ReadFailed(`A script cannot call ${name}.`);
    if (offered && (offered.effect !== 'read' || offered.tool.startsATask))
      throw new ReadFailed(`${name} may change things, so use propose('${name}', args).`);
    const args = JSON.parse(json);
    const call = {
      ...input,
      tool: name,
      args,
      argsArtifact: undefined,
      allowed: [],
      seed: `${input.seed} ${++this.count}`,
    };
    const response = await makeCall(deps, toolRunner(deps, call, args), signal).catch((error: unknown) => {
      throw signal.aborted ? error : new ReadFailed(`tools.${name}: ${messageOf(error)}`);
    });
    if (response.kind !== 'ran')
      throw new ReadFailed(`This call of ${name} needs a person's approval, so a script cannot make it.`);
    const text = await resolveText(deps.cache, response);
    if (!response.ok) throw new ReadFailed(`tools.${name} ${json.slice(0, 200)}: ${text.slice(0, 1000)}`);
    return JSON.stringify(asValue(text));
  }
}

/** Runs a script. It changes nothing: what it proposes is stored as a batch, for the workflow to go on with. */
export async function runScript(deps: Dependencies, input: ToolInput, signal: AbortSignal): Promise<Proposal> {
  const [tools, args] = await Promise.all([deps.toolbox.list(), deps.texts.argumentsOf(input)]);
  // A batch must be in the store that has the task's other calls. A script that only computes can do without one.
  const store = await deps.store.identity().catch(() => undefined);
  if (store && store !== input.claimContext.store) return { kind: 'store', store };

  const [reads, builder] = [new Reads(deps, input), new BatchBuilder(deps, input)];
  const host: ScriptHost = {
    read: (request, signal) => reads.read(request, signal),
    propose: (calls, signal) =>
      builder.add(
        calls.map(({ tool, json }) => ({ tool, args: [JSON.parse(json)].find(isObject) ?? {} })),
        signal,
      ),
  };
  const span = { start: Date.now(), taskId: execution().taskId, tool: input.tool, key: input.seed, args: input.args };
  let logs = '';
  const say = (ok: boolean, text: string): ReturnType<typeof offloadResult> => {
    const tables = [...reads.tables].map(([note, sample]) => `(${[note, sample].filter(Boolean).join(' ')})`);
    deps.tracer.report(toolSpan(input.trace, { ...span, outcome: { ok, text } }));
    return offloadResult(deps, [text, logs && `It logged:\n${logs.trimEnd()}`, ...tables].filter(Boolean).join('\n'));
  };
  const { totals } = reads;
  try {
    if (tools.script?.name !== input.tool) throw new ScriptRefused('This worker runs no scripts.');
    const end = await runInQuickJs(String(args.code), host, signal);
    ({ logs } = end);
    if ('error' in end) throw new ScriptRefused(end.error);
    const proposed = await builder.finish([
      ...(end.result ? [`The script says: ${deps.redact(end.result)}`] : []),
      ...reads.tables.keys(),
    ]);
    const said = await say(
      true,
      end.result || (proposed ? '' : '(The script returned nothing, and proposed no call.)'),
    );
    return proposed
      ? { ...proposed, said, totals }
      : { kind: 'ran', ok: true, logged: false, subject: '', totals, ...said };
  } catch (error) {
    await builder.discard();
    if (!(error instanceof ScriptRefused)) throw error;
    const text = `${error.message}\nThe script has failed, so none of its calls was made.`;
    return { kind: 'ran', ok: false, logged: false, subject: '', totals, ...(await say(false, text)) };
  }
}
