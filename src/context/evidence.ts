import type { Change } from '../task/state.js';
import { keptAs, line, plural } from '../task/text.js';
import { estimateTokens } from '../task/tokens.js';
import { asData } from './fence.js';
import { cut, fitText, type Keep } from './omissions.js';
import type { Turn } from './step-context.js';

/** Results that are only named, beyond those that are shown. */
const MAX_NAMED: number = 40;
/** A change's own line has this much of its result. */
const LINE_CHARS: number = 200;

export type MadeCall = Turn['calls'][number] & { step: number };

/** What a task really did, as far as a call is shown it. Arguments and results are whole. */
export interface Evidence {
  changes: Change[];
  earlierChanges: number;
  /** Which of the workspace's files have changed, in a sentence. */
  files?: string;
  /** The calls of recent steps, oldest first. */
  calls: MadeCall[];
}

function renderChanges({ changes, earlierChanges }: Evidence, tokens: number, keep: Keep | undefined): string {
  if (changes.length === 0) return 'No call of this task has changed anything.';
  const at = (max: number): string =>
    changes
      .map(({ step, tool, args, outcome, result, old }) => {
        const ending = old ? `not made; an OLD result (${outcome})` : outcome;
        return `- step ${step}: ${tool} ${cut(JSON.stringify(args), max, keep)} -> ${ending}: ${result}`;
      })
      .join('\n');
  let text = at(Number.POSITIVE_INFINITY);
  for (let max = text.length / 2; max >= 200 && estimateTokens(text) > tokens; max *= 0.7) text = at(Math.floor(max));
  const earlier = earlierChanges
    ? ` ${plural(earlierChanges, 'earlier one')} are left out; the findings name the artifacts that hold their steps' calls.`
    : '';
  return `The calls that changed something, or may have, oldest first.${earlier}\n${asData('material', fitText(text, tokens, keep))}`;
}

/** Why a result says nothing about the present. */
function whyOutdated(call: MadeCall, later: MadeCall[]): string | undefined {
  if (later.some(({ name, arguments: args }) => name === call.name && args === call.arguments))
    return 'made again later';
  return call.file && later.some(({ acted, file }) => acted && file === call.file)
    ? 'the file was changed later'
    : undefined;
}

/** The results, the newest first to get room. One that is outdated or does not fit is named, with its id. */
function renderResults(calls: MadeCall[], tokens: number, keep: Keep | undefined): string | undefined {
  const entries: string[] = [];
  let room = tokens * 0.9;
  let named = 0;
  for (const [index, call] of [...calls.entries()].reverse()) {
    const { step, name, result, artifact, acted } = call;
    if (acted && result.length <= LINE_CHARS) continue;
    const head = `- step ${step}: ${name} ${line(call.arguments, 300)}`;
    const whole = `${head} gave:\n${result}`;
    const size = estimateTokens(whole);
    const outdated = result.length > LINE_CHARS && named < MAX_NAMED && whyOutdated(call, calls.slice(index + 1));
    if (!outdated && size <= room) {
      room -= size;
      entries.push(whole);
    } else if (named++ < MAX_NAMED) {
      const id = keep && (artifact ?? keep(result));
      entries.push(`${head}: left out (${outdated || 'no room'})${id ? `, and ${keptAs(id)}` : ''}`);
    }
  }
  if (named > MAX_NAMED) entries.push(`(${named - MAX_NAMED} more are left out. The findings name their artifacts.)`);
  if (entries.length === 0) return undefined;
  return `What recent calls gave, oldest first:\n${asData('material', fitText(entries.reverse().join('\n'), tokens, keep))}`;
}

/** The changes, and then as many results as fit in what is left, up to `mostForResults`. */
export function renderEvidence(
  evidence: Evidence,
  tokens: number,
  mostForResults: number,
  keep: Keep | undefined,
): string {
  const files = evidence.files && asData('material', evidence.files);
  const changes = [renderChanges(evidence, tokens * (evidence.calls.length > 0 ? 0.7 : 0.9), keep), files]
    .filter(Boolean)
    .join('\n\n');
  const room = Math.min(mostForResults, tokens - estimateTokens(changes) - 30);
  return [changes, renderResults(evidence.calls, room, keep)].filter(Boolean).join('\n\n');
}
