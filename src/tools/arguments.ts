import { z } from 'zod';
import type { JsonObject } from '../task/json.js';
import { prepareSchema } from '../task/json-schema.js';
import { someSchema } from '../task/schema-tree.js';
import type { AnyTool, Checked, ToolArguments } from './tool.js';

function isZod(schema: AnyTool['schema']): schema is z.ZodType {
  return '_zod' in schema;
}

interface Compiled {
  schema: JsonObject;
  check(value: unknown): Promise<Checked>;
}

function fromZod(schema: z.ZodType): Compiled {
  const { $schema: _, ...json } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return {
    schema: json,
    async check(value) {
      const result = await z.safeParseAsync(schema, value);
      if (result.success) return { args: result.data };
      const problems = result.error.issues.map(({ path, message }) =>
        path.length > 0 ? `${path.join('.')}: ${message}` : message,
      );
      return { problem: problems.join('; ') };
    },
  };
}

/** Compiling waits for a tool's first call, since a worker may have hundreds that are never called. */
async function fromJsonSchema(schema: JsonObject, { name, checksItself }: AnyTool): Promise<Compiled> {
  const compile = await prepareSchema(schema, `The schema of tool "${name}"`);
  // A reference to nothing shows only in compiling, and the host should hear of it at the start.
  if (!checksItself && someSchema(schema, (node) => '$ref' in node)) compile();
  return {
    schema,
    async check(value) {
      try {
        const problem = compile()(value);
        return problem ? { problem } : { args: value };
      } catch (error) {
        if (checksItself) return { args: value };
        throw error;
      }
    },
  };
}

/** How a tool's arguments are described to the model and checked. Rejects when the schema is itself wrong. */
export async function compileArguments(tool: AnyTool): Promise<ToolArguments> {
  const { schema, check } = isZod(tool.schema) ? fromZod(tool.schema) : await fromJsonSchema(tool.schema, tool);
  if ([schema.type ?? 'object'].flat().includes('object')) {
    return { parameters: isZod(tool.schema) ? schema : { type: 'object', properties: {}, ...schema }, check };
  }
  // A model can give only an object, so a list or a text goes into one.
  const { $defs, definitions, ...input } = schema;
  return {
    parameters: { type: 'object', properties: { input }, required: ['input'], $defs, definitions },
    check: ({ input }) => check(input),
  };
}
