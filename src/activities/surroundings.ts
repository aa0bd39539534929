import { line } from '../task/text.js';
import type { Workspace } from '../tools/tool.js';
import type { Dependencies } from './dependencies.js';

const WEEKDAYS: string[] = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];

/** The worker's date. It has no time of day, which would make every prompt a new one to a provider's cache. */
export function today(now: Date = new Date()): string {
  const local = new Date(now.getTime() - now.getTimezoneOffset() * 60_000);
  const offset = now.toTimeString().replace(/^\S+ GMT(.\d\d)(\d\d).*/, '$1:$2');
  return `Today is ${WEEKDAYS[local.getUTCDay()]}, ${local.toISOString().slice(0, 10)} (UTC${offset}).`;
}

export async function workspacesOf({ toolbox }: Dependencies): Promise<Workspace[]> {
  return [...new Set((await toolbox.list()).host.flatMap(({ tool }) => tool.workspace ?? []))];
}

/** Where the model is: the date, the workspace, and the command that has the last word. */
export async function describeSurroundings(deps: Dependencies): Promise<string> {
  const places = await Promise.all((await workspacesOf(deps)).map((workspace) => workspace.describe()));
  const command = deps.check && 'command' in deps.check ? line(String(deps.check.command), 2000) : undefined;
  const check =
    command &&
    `The task counts as done only if this command passes. It is run after the checker has agreed: ${command}`;
  return deps.redact([today(), ...places, check].filter(Boolean).join('\n'));
}
