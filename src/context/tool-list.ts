import { line, plural } from '../util/text.js';
import { estimateTokens } from '../util/tokens.js';

/** The list is in every plan's prompt, so a large context is no reason to let it grow. */
const MAX_TOKENS: number = 12_000;

export const EXECUTOR_MEANS: string = "The operator's own executor carries out each step.";

export function describeScripts(name: string): string {
  return `With ${name}, the executor can compute over a whole table and make thousands of calls as one batch. So work on many rows is one step: never split it by rows.`;
}

export interface ListedTool {
  name: string;
  description: string;
  source?: string;
}

function entry({ name, description, source }: ListedTool, chars: number): string {
  return `- ${name}${source ? ` (source: ${source})` : ''}${chars > 0 ? `: ${line(description, chars)}` : ''}`;
}

/** How many tools each server or source has. */
function census(tools: ListedTool[]): string {
  const counts = new Map<string, number>();
  for (const { name, source } of tools) {
    const group = /^(.+?)__/.exec(name)?.[1] ?? source ?? 'others';
    counts.set(group, (counts.get(group) ?? 0) + 1);
  }
  return line([...counts].map(([group, count]) => `${group}: ${count}`).join(', '), 600);
}

/** The executor's tools for the planner, in as much detail as fits. `likeliest` names those that suit the goal, and `searches` says that a step is not offered them all. */
export function describeTools(
  tools: ListedTool[],
  likeliest: () => string[],
  tokens: number,
  searches: boolean,
): string {
  if (tools.length === 0)
    return 'The executor has no tools: it can only read what it is given, reason and write. Plan nothing that needs more.';
  let room = Math.min(tokens, MAX_TOKENS);
  const advice = searches
    ? `\nThere are too many for the executor to see at once. Name in each action the tools that it needs; it can search for others, so plan no step for that.`
    : '';
  for (const chars of [300, 100]) {
    const list = tools.map((tool) => entry(tool, chars)).join('\n');
    if (estimateTokens(list) <= room) return `The executor's tools:\n${list}${advice}`;
  }

  const first = likeliest().flatMap((name) => tools.find((tool) => tool.name === name) ?? []);
  const entries = [...new Set([...first, ...tools])].map((tool, index) => entry(tool, index < 25 ? 160 : 0));
  const shown = entries.filter((text) => {
    room -= estimateTokens(text) + 1;
    return room > 100;
  });
  const rest = shown.length < tools.length ? ` Only ${shown.length} are listed.` : '';
  return `The executor has ${plural(tools.length, 'tool')} (${census(tools)}).${rest} The likeliest for this goal come first:\n${shown.join('\n')}${advice}`;
}
