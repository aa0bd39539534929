import { z } from 'zod';
import { hash } from '../store/artifacts.js';
import { messageOf, UsageError } from '../task/errors.js';
import { compileSchema } from '../task/json-schema.js';
import { EFFECTS, type Effect } from '../task/state.js';
import { isObject, type JsonObject } from '../task/text.js';
import type { AnyTool, ToolProvider } from './tool.js';

type Checked = { args: unknown } | { problem: string };

interface Compiled {
  parameters: JsonObject;
  check(args: JsonObject): Promise<Checked>;
}

/** A tool as the model is offered it. */
export interface OfferedTool extends Compiled {
  /** Legal for the API, and unique. */
  name: string;
  effect: Effect;
  tool: AnyTool;
}

export function isProvider(entry: AnyTool | ToolProvider): entry is ToolProvider {
  return isObject(entry) && 'list' in entry && !('run' in entry);
}

/** Whether a name matches a pattern in which `*` stands for anything. */
export function matches(pattern: string, name: string): boolean {
  const parts = pattern.split('*').map((part) => part.replace(/[^\w]/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`, 's').test(name);
}

function assertShape(tool: unknown): void {
  const name = isObject(tool) && typeof tool.name === 'string' ? tool.name : '';
  const fail = (problem: string): never => {
    throw new UsageError(`${name ? `Tool "${name}"` : 'A tool'} ${problem}.`);
  };
  if (!isObject(tool) || !name) fail('must be an object with a name, a description, a schema and a run function');
  else if (typeof tool.run !== 'function') fail('needs a run(args, context) function');
  else if (typeof tool.description !== 'string') fail('needs a description');
  else if (!isObject(tool.schema)) fail('needs a `schema` for its arguments: z.object({…}), or a JSON Schema');
  else if ('_def' in tool.schema && !('_zod' in tool.schema)) fail('has a zod 3 schema: use zod 4, or a JSON Schema');
  else if (tool.effect !== undefined && !EFFECTS.some((effect) => effect === tool.effect)) {
    fail(`has the unknown effect "${String(tool.effect)}": use ${EFFECTS.join(', ')}`);
  } else if (tool.needsApproval !== undefined && typeof tool.needsApproval !== 'function') {
    fail('has a needsApproval that is not a function');
  }
}

function isZod(schema: AnyTool['schema']): schema is z.ZodType {
  return '_zod' in schema;
}

async function compile(tool: AnyTool): Promise<Compiled> {
  assertShape(tool);
  const { schema } = tool;
  if (isZod(schema)) {
    const { $schema: _, ...parameters } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
    const check = async (args: JsonObject): Promise<Checked> => {
      const result = await z.safeParseAsync(schema, args);
      if (result.success) return { args: result.data };
      return { problem: result.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('; ') };
    };
    return { parameters, check };
  }
  const validate = await compileSchema(schema, `The schema of tool "${tool.name}"`);
  const check = async (args: JsonObject): Promise<Checked> => {
    const problem = validate(args);
    return problem ? { problem } : { args };
  };
  return { parameters: { type: 'object', properties: {}, ...schema }, check };
}

/** A name depends on the others only when it collides, so it stays the same as tools come and go. */
function legalName(name: string, all: string[]): string {
  const plain = (text: string): string => text.replace(/[^a-zA-Z0-9_-]/g, '_');
  const legal = plain(name);
  if (legal === name && name.length <= 64) return name;
  const ambiguous = /[^ -~]/.test(name) || all.some((other) => other !== name && plain(other) === legal);
  return ambiguous || legal.length > 64 ? `${legal.slice(0, 55)}_${hash(name).slice(0, 8)}` : legal;
}

/** A worker's tools, and which of them need no approval. */
export class Toolbox {
  private readonly compiled: WeakMap<AnyTool, Compiled> = new WeakMap();

  constructor(
    private readonly entries: (AnyTool | ToolProvider)[],
    private readonly allow: string[] = [],
  ) {}

  /** Rejects with a `UsageError` when a tool is malformed or two share a name. */
  async list(): Promise<OfferedTool[]> {
    const tools = (await Promise.all(this.entries.map((entry) => (isProvider(entry) ? entry.list() : [entry])))).flat();
    const compiled = await Promise.all(tools.map(async (tool) => ({ tool, ...(await this.compile(tool)) })));
    const names = tools.map((tool) => tool.name);
    const twice = names.find((name, index) => names.indexOf(name) !== index);
    if (twice) throw new UsageError(`Two tools are named "${twice}". Rename one.`);
    return compiled.map((entry) => ({
      ...entry,
      name: legalName(entry.tool.name, names),
      effect: entry.tool.effect ?? 'once',
    }));
  }

  isAllowed({ name, tool }: OfferedTool): boolean {
    return this.allow.some((pattern) => matches(pattern, name) || matches(pattern, tool.name));
  }

  async close(): Promise<void> {
    await Promise.all(this.entries.filter(isProvider).map((provider) => provider.close()));
  }

  private async compile(tool: AnyTool): Promise<Compiled> {
    try {
      const compiled = this.compiled.get(tool) ?? (await compile(tool));
      this.compiled.set(tool, compiled);
      return compiled;
    } catch (error) {
      throw error instanceof UsageError ? error : new UsageError(`Tool "${tool.name}": ${messageOf(error)}`);
    }
  }
}

/** The tools of a step's source and those with none. A source that no tool has narrows nothing. */
export function forSource(tools: OfferedTool[], source: string | undefined): OfferedTool[] {
  if (!source || !tools.some(({ tool }) => tool.source === source)) return tools;
  return tools.filter(({ tool }) => !tool.source || tool.source === source);
}
