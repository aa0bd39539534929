import type { JsonObject } from '../util/json.js';

/* How a call is shown goes by its arguments, so a host's or an MCP server's shell and editor are shown as the built-in ones are. */

export function commandOf({ command }: JsonObject): string | undefined {
  return typeof command === 'string' ? command.trim() : undefined;
}

/** The command or the code, if it has several lines, which a summary runs together. */
export function scriptOf(args: JsonObject): string | undefined {
  const command = commandOf({ command: args.command ?? args.code });
  return command?.includes('\n') ? command : undefined;
}

/** The text that a call replaces, its replacement, and the call's other arguments. */
export function editOf(args: JsonObject): { before: string; after: string; rest: JsonObject } | undefined {
  const { old_text: before, new_text: after, ...rest } = args;
  return typeof before === 'string' && typeof after === 'string' ? { before, after, rest } : undefined;
}
