import { existsSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { messageOf, UsageError } from '../task/errors.js';
import { isObject, line } from '../task/text.js';
import type { AnyTool } from '../tools/tool.js';

/** Loose on purpose: the toolbox says exactly what a near miss lacks. */
function looksLikeTool(value: unknown): value is AnyTool {
  return isObject(value) && ('run' in value || ('name' in value && 'description' in value));
}

function toolsIn(value: unknown, depth: number): AnyTool[] {
  if (looksLikeTool(value)) return [value];
  const members = Array.isArray(value) ? value : isObject(value) ? Object.values(value) : [];
  return depth > 0 ? members.flatMap((member) => toolsIn(member, depth - 1)) : [];
}

/** Every tool that a JavaScript or TypeScript module exports, alone or in lists. */
export async function loadTools(path: string): Promise<AnyTool[]> {
  if (!existsSync(path)) throw new UsageError(`--tools-from: ${path} does not exist. Check the path.`);
  let exported: unknown;
  try {
    if (/\.[cm]?ts$/i.test(path)) {
      (await import('tsx/esm/api')).register();
      (await import('tsx/cjs/api')).register();
    }
    exported = await import(pathToFileURL(path).href);
  } catch (error) {
    throw new UsageError(`--tools-from: ${path} cannot be loaded: ${line(messageOf(error), 400)}`);
  }
  const tools = [...new Set(toolsIn(exported, 3))];
  if (tools.length > 0) return tools;
  throw new UsageError(
    `--tools-from: ${path} exports no tool. Export { name, description, schema, run }, or a list of them.`,
  );
}
