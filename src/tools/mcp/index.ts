import type { CallToolResult, Tool as McpTool } from '@modelcontextprotocol/sdk/types.js';
import { type Env, loadEnv } from '../../settings/env.js';
import { compileSchema } from '../../task/json-schema.js';
import type { Effect } from '../../task/state.js';
import { canonicalJson, type JsonObject } from '../../task/text.js';
import { type AnyTool, defineTool, type ToolProvider, ToolResult } from '../tool.js';
import { matches } from '../toolbox.js';
import { readMcpConfig, type ServerConfig } from './config.js';
import type { McpConnection } from './connection.js';

/** The entry's most specific override, or else the server's own word. With neither, the cautious `once`. */
function effectOf({ name, annotations }: McpTool, config: ServerConfig): Effect {
  const specificity = (pattern: string): number => (pattern.includes('*') ? pattern.length : Number.MAX_SAFE_INTEGER);
  const [override] = Object.entries(config.effects)
    .filter(
      ([pattern]) => matches(pattern, name) || (pattern.includes('__') && matches(pattern, `${config.name}__${name}`)),
    )
    .sort(([a], [b]) => specificity(b) - specificity(a));
  return override?.[1] ?? (annotations?.readOnlyHint ? 'read' : annotations?.idempotentHint ? 'idempotent' : 'once');
}

function describe(part: CallToolResult['content'][number]): string {
  const unseen = (what: string, base64: string): string =>
    `[${what}, ${Buffer.byteLength(base64, 'base64')} bytes: not text, so not shown]`;
  if (part.type === 'text') return part.text;
  if (part.type === 'resource_link') return `[Resource ${part.name}: ${part.uri}]`;
  if (part.type !== 'resource') return unseen(part.mimeType, part.data);
  const { resource } = part;
  return 'text' in resource
    ? `[Resource ${resource.uri}]\n${resource.text}`
    : unseen(`Resource ${resource.uri}`, resource.blob);
}

function saysTheSame(text: string, structured: JsonObject): boolean {
  if (Object.keys(structured).length === 1 && Object.values(structured)[0] === text) return true;
  try {
    return canonicalJson(JSON.parse(text)) === canonicalJson(structured);
  } catch {
    return false;
  }
}

function toResult({ content, structuredContent: structured, isError }: CallToolResult): ToolResult {
  const parts = content.map(describe);
  const isNews = structured && !parts.some((text) => saysTheSame(text, structured));
  return new ToolResult([...parts, ...(isNews ? [JSON.stringify(structured)] : [])].join('\n') || '(no output)', {
    ok: !isError,
  });
}

async function toTool(connection: McpConnection, tool: McpTool): Promise<AnyTool> {
  const { config } = connection;
  // One malformed schema must not cost the others: the model is shown it, and the server checks the arguments.
  const schema = await compileSchema(tool.inputSchema, tool.name).then(
    () => tool.inputSchema,
    () => ({ type: 'object', description: JSON.stringify(tool.inputSchema) }),
  );
  return defineTool<JsonObject>({
    name: `${config.name}__${tool.name}`,
    description: tool.description ?? tool.title ?? tool.name,
    schema,
    effect: effectOf(tool, config),
    source: config.source,
    timeoutMs: config.timeoutMs,
    run: async (args, { signal }) => toResult(await connection.call(tool.name, args, signal)),
  });
}

/** The tools of the servers in an MCP file. The file is read now; the servers start with the worker. */
export function mcpTools(file: string, env: Env = loadEnv(), cwd: string = process.cwd()): ToolProvider {
  const configs = readMcpConfig(file, env, cwd);
  const converted = new WeakMap<McpTool, Promise<AnyTool>>();
  let connections: Promise<McpConnection[]> | undefined;

  const toolsOf = async (connection: McpConnection): Promise<AnyTool[]> => {
    const convert = (tool: McpTool): Promise<AnyTool> => {
      const known = converted.get(tool) ?? toTool(connection, tool);
      converted.set(tool, known);
      return known;
    };
    return Promise.all((await connection.tools()).map(convert));
  };
  return {
    secrets: configs.flatMap(({ secrets }) => secrets),
    async list() {
      connections ??= import('./connection.js').then(({ McpConnection }) =>
        configs.map((config) => new McpConnection(config)),
      );
      const tools = (await Promise.all((await connections).map(toolsOf))).flat();
      // Server "a" with tool "b__c" meets server "a__b" with tool "c".
      const names = tools.map(({ name }) => name);
      return tools.map((tool, index) =>
        names.indexOf(tool.name) === index ? tool : { ...tool, name: `${tool.name}_${index}` },
      );
    },
    close: async () => void (await Promise.all((await connections)?.map((connection) => connection.close()) ?? [])),
  };
}
