import { hash } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import { EFFECTS } from '../task/calls.js';
import { messageOf, UsageError } from '../util/errors.js';
import { isObject } from '../util/json.js';
import { compileArguments } from './arguments.js';
import { askPersonTool } from './ask-person.js';
import { readArtifactTool } from './read-artifact.js';
import { taskFileTool } from './read-file.js';
import { ToolRules } from './rules.js';
import { scriptTool } from './run-script.js';
import type { AnyTool, OfferedTool, ToolArguments, ToolProvider } from './tool.js';
import { searchTool } from './tool-search.js';

export function isProvider(entry: AnyTool | ToolProvider): entry is ToolProvider {
  return isObject(entry) && 'list' in entry && !('run' in entry);
}

function assertShape(tool: unknown): void {
  const name = isObject(tool) && typeof tool.name === 'string' ? tool.name : '';
  const fail = (problem: string): never => {
    throw new UsageError(`${name ? `Tool "${name}"` : 'A tool'} ${problem}.`);
  };
  if (!isObject(tool) || !name) fail('must be an object with a name, a description, a schema and a run function');
  else if (typeof tool.run !== 'function') fail('needs a run(args, context) function');
  else if (typeof tool.description !== 'string') fail('needs a description');
  else if (!isObject(tool.schema) && !(typeof tool.schema === 'function' && '~standard' in tool.schema))
    fail('needs a `schema` for its arguments: z.object({…}), another Standard Schema, or a JSON Schema');
  else if ('_def' in tool.schema && !('_zod' in tool.schema)) fail('has a zod 3 schema: use zod 4, or a JSON Schema');
  else if (tool.effect !== undefined && !EFFECTS.some((effect) => effect === tool.effect)) {
    fail(`has the unknown effect "${String(tool.effect)}": use ${EFFECTS.join(', ')}`);
  } else if (tool.needsApproval !== undefined && typeof tool.needsApproval !== 'function') {
    fail('has a needsApproval that is not a function');
  } else if (tool.reconcile !== undefined && typeof tool.reconcile !== 'function') {
    fail('has a reconcile that is not a function');
  } else if (tool.revert !== undefined && typeof tool.revert !== 'function') {
    fail('has a revert that is not a function');
  } else if (tool.repeatable !== undefined && typeof tool.repeatable !== 'boolean') {
    fail('has a repeatable that is neither true nor false');
  } else if (tool.businessKey !== undefined && (typeof tool.businessKey !== 'function' || tool.effect === 'read')) {
    fail('has a businessKey, which must be a function, on a tool whose effect is not read');
  }
}

/** A name depends on the others only when it collides, so it stays the same as tools come and go. */
function legalNames(names: string[]): string[] {
  const plain = (text: string): string => text.replace(/[^a-zA-Z0-9_-]/g, '_');
  const uses = new Map<string, number>();
  for (const name of names) uses.set(plain(name), (uses.get(plain(name)) ?? 0) + 1);
  return names.map((name) => {
    const legal = plain(name);
    if (legal === name && name.length <= 64) return name;
    const ambiguous = /[^ -~]/.test(name) || uses.get(legal) !== 1;
    return ambiguous || legal.length > 64 ? `${legal.slice(0, 55)}_${hash(name).slice(0, 8)}` : legal;
  });
}

/** All that can be called: the host's tools, and those that a step is offered only when it needs them. */
export interface Tools {
  host: OfferedTool[];
  readArtifact: OfferedTool;
  /** Unless it is denied. */
  readFile?: OfferedTool;
  search: OfferedTool;
  ask: OfferedTool;
  /** Absent where it has nothing to work on, or is denied. */
  script?: OfferedTool;
}

export function findTool({ host, ...helpers }: Tools, name: string): OfferedTool | undefined {
  return [...host, ...Object.values(helpers)].find((tool) => tool?.name === name);
}

/** A worker's tools, and the rules for their calls. */
export class Toolbox {
  private readonly compiled: WeakMap<AnyTool, Promise<ToolArguments>> = new WeakMap();
  private readonly told: Set<string> = new Set();
  private readonly helpers: AnyTool[];

  constructor(
    private readonly entries: (AnyTool | ToolProvider)[],
    artifacts: Pick<ArtifactStore, 'get'>,
    readonly rules: ToolRules = new ToolRules({}),
    private readonly onNotice?: (message: string) => void,
  ) {
    const free = (name: string, other: string): string =>
      entries.some((entry) => isObject(entry) && 'name' in entry && entry.name === name) ? other : name;
    const search = searchTool(free('search_tools', 'search_more_tools'), async () => (await this.list()).host);
    this.helpers = [
      readArtifactTool(artifacts),
      taskFileTool(free('read_file', 'read_task_file')),
      search,
      askPersonTool(free('ask_person', 'ask_person_here')),
      scriptTool(free('run_script', 'run_bulk_script')),
    ];
  }

  /** The tools that are not denied as a whole. */
  async list(): Promise<Tools> {
    const tools = await this.listAll();
    const isLeft = (offered: OfferedTool): boolean => this.rules.reach('deny', offered) !== 'all';
    const host = tools.host.filter(isLeft);
    const hasWork = host.some(({ tool }) => !tool.isBuiltIn);
    return {
      ...tools,
      host,
      readFile: [tools.readFile].find(isLeft),
      script: hasWork ? [tools.script].find(isLeft) : undefined,
    };
  }

  /** As `list`, for a worker's start. Rejects with a `UsageError` when a tool or a rule is malformed, or two tools share a name. */
  async check(): Promise<Tools> {
    const { host, readFile, script } = await this.listAll();
    for (const message of this.rules.check(host.length > 0 ? [...host, readFile, script] : [])) this.notice(message);
    return this.list();
  }

  async close(): Promise<void> {
    await Promise.all(this.entries.filter(isProvider).map((provider) => provider.close()));
  }

  private async listAll(): Promise<Required<Tools>> {
    const listed = await Promise.all(
      [...this.helpers, ...this.entries].map(async (entry) => {
        if (!isProvider(entry)) return [{ tool: entry, provided: false }];
        return (await entry.list((message) => this.notice(message))).map((tool) => ({ tool, provided: true }));
      }),
    );
    const tools = await Promise.all(
      listed.flat().map(async (entry) => ({ ...entry, ...(await this.compile(entry.tool)) })),
    );
    const seen = new Set<string>();
    const twice = tools.find(({ tool }) => seen.size === seen.add(tool.name).size);
    if (twice) throw new UsageError(`Two tools are named "${twice.tool.name}". Rename one.`);
    const names = legalNames([...seen]);
    const [readArtifact, readFile, search, ask, script, ...host] = tools.map(
      (entry, index): OfferedTool => ({ ...entry, name: names[index] ?? '', effect: entry.tool.effect ?? 'once' }),
    );
    if (!readArtifact || !readFile || !search || !ask || !script)
      throw new Error('The toolbox has lost its own tools.');
    return { host, readArtifact, readFile, search, ask, script };
  }

  private notice(message: string): void {
    if (!this.told.has(message)) this.onNotice?.(message);
    this.told.add(message);
  }

  private compile(tool: AnyTool): Promise<ToolArguments> {
    const known = this.compiled.get(tool);
    if (known) return known;
    assertShape(tool);
    const compiling = compileArguments(tool, (message) => this.notice(message)).catch((error: unknown) => {
      throw error instanceof UsageError ? error : new UsageError(`Tool "${tool.name}": ${messageOf(error)}`);
    });
    this.compiled.set(tool, compiling);
    return compiling;
  }
}
