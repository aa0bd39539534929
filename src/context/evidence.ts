import type { FileChange } from '../task/calls.js';
import type { Card } from '../task/card.js';
import type { CallFile } from '../task/files.js';
import type { WorkRecord } from '../task/state.js';
import { keptAs, line, plural } from '../util/text.js';
import { estimateTokens } from '../util/tokens.js';
import { describeChanges, describeOutcome, describeTotals } from '../wording/calls.js';
import { withFileLines } from '../wording/files.js';
import { cut, type Keep } from './omissions.js';
import { cutEvenly, newestThatFit, type Section } from './sections.js';
import type { Turn } from './step-context.js';

/** Results that are only named, beyond those that are shown. */
const MAX_NAMED: number = 40;
/** A change's own line has this much of its result. */
const LINE_CHARS: number = 200;
/** A generated file can be any size, and a check is paid for on top of the work. */
const MAX_DIFF_TOKENS: number = 60_000;

export type MadeCall = Turn['calls'][number] & { step: number };

/** A task's changes to its workspace. */
export interface FileEvidence {
  files: FileChange[];
  patch: string;
}

/** What a task really did, as far as a call is shown it. Arguments and results are whole. */
export interface Evidence
  extends Pick<WorkRecord, 'changes' | 'earlierChanges' | 'totals' | 'uncounted' | 'bySubtasks'> {
  /** Calls from before a rewind or a fork still stand. The card lists those. */
  hasStanding: boolean;
  diff?: FileEvidence;
  /** What file times say, where checkpoints are lacking. */
  byTime?: string;
  /** The calls of recent steps, oldest first. */
  calls: MadeCall[];
}

function statement(text: string): Section {
  return { priority: 'brief', items: [text] };
}

function changesSection({ changes, earlierChanges, hasStanding, bySubtasks, diff }: Evidence): Section {
  if (changes.length === 0 && bySubtasks) return statement('Only its sub-tasks have made calls that change things.');
  const besides = hasStanding ? ', besides those from before the rewind or fork' : '';
  if (changes.length === 0) return statement(`No call of this task has changed anything${besides}.`);
  const inDiff = new Set(diff?.files.map(({ path }) => path));
  const items = changes.map((call) => {
    const isInDiff =
      call.outcome === 'ok' &&
      !call.edited &&
      call.file !== undefined &&
      inDiff.has(call.file) &&
      call.args.path !== undefined;
    const shown = isInDiff ? `${call.file} (see the diff)` : JSON.stringify(call.args);
    return `- step ${call.step}: ${call.tool} ${shown} -> ${describeOutcome(call)}: ${call.result}`;
  });
  const earlier = earlierChanges
    ? ` ${plural(earlierChanges, 'earlier one')} are left out; the findings name the artifacts that hold their steps' calls.`
    : '';
  return {
    priority: 'work',
    fence: 'material',
    lead: `The calls that changed something, or may have${besides}, oldest first.${earlier}`,
    items,
  };
}

function diffSection({ files, patch }: FileEvidence): Section {
  if (files.length === 0)
    return statement('By this task, no file of the workspace has changed, leaving aside dependencies and caches.');
  const parts = patch
    .replace(/^index \w+\.\.\w+.*\n/gm, '')
    .split(/^(?=diff --git )/m)
    .map((part) => part.trimEnd());
  const head = (tokens: number): string => `${describeChanges(files, Math.min(200, Math.ceil(tokens / 50)))}\n`;
  return {
    priority: 'work',
    fence: 'material',
    lead: 'What the task has changed in the workspace, by edits and commands alike, leaving aside dependencies and caches:',
    items: [head(MAX_DIFF_TOKENS), ...parts],
    most: MAX_DIFF_TOKENS,
    shorten(tokens, keep) {
      // Only so many files can have a share.
      const shown = parts.slice(0, Math.max(1, Math.floor(tokens / 100)));
      const rest = shown.length < parts.length ? [cut(parts.slice(shown.length).join('\n'), LINE_CHARS, keep)] : [];
      return [head(tokens), ...cutEvenly([...shown, ...rest], tokens - estimateTokens(head(tokens)), keep)];
    },
  };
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
function resultsWithin(calls: MadeCall[], tokens: number, keep: Keep | undefined): string[] {
  const entries: string[] = [];
  let room = tokens * 0.9;
  let named = 0;
  for (const [index, call] of [...calls.entries()].reverse()) {
    const { step, name, result, files, artifact, acted } = call;
    if (acted && result.length <= LINE_CHARS && !files) continue;
    const head = `- step ${step}: ${name} ${line(call.arguments, 300)}`;
    const whole = `${head} gave:\n${withFileLines(result, files)}`;
    const size = estimateTokens(whole);
    const outdated = result.length > LINE_CHARS && named < MAX_NAMED && whyOutdated(call, calls.slice(index + 1));
    if (!outdated && size <= room) {
      room -= size;
      entries.push(whole);
    } else if (named++ < MAX_NAMED) {
      const id = keep && (artifact ?? keep(result));
      entries.push(
        `${head}: left out (${outdated || 'no room'})${id ? `, and ${keptAs(id)}` : ''}. It begins: ${line(result, 60)}`,
      );
    }
  }
  if (named > MAX_NAMED) entries.push(`(${named - MAX_NAMED} more are left out. The findings name their artifacts.)`);
  return entries.reverse();
}

/** A claim about all of a text cannot rest on a part of it. */
function partlySeen(calls: MadeCall[]): Section {
  const items = calls.flatMap(({ step, name, arguments: args, seen, artifact }) => {
    if (seen === undefined) return [];
    const pages = calls.filter((other) => artifact !== undefined && other.arguments.includes(artifact)).length;
    const more = pages > 0 ? `, and then made ${plural(pages, 'call')} to read or search in it` : '';
    return `- step ${step}: ${name} ${line(args, 200)}: it was shown ${seen}% of the result${more}`;
  });
  return { priority: 'brief', fence: 'material', lead: 'The executor saw only a part of these results:', items };
}

/** What the executor was shown: what it chose to read, the files of people, and what calls returned, the newest first. */
export function filesInEvidence({ attached = [] }: Card, { calls }: Evidence): CallFile[] {
  const ofCalls = calls.toReversed().flatMap(({ files = [] }) => files);
  const read = ofCalls.filter(({ wasRead }) => wasRead);
  return [
    ...read.map((file) => attached.find(({ artifact }) => artifact === file.artifact) ?? file),
    ...attached,
    ...ofCalls,
  ];
}

/** The changes, the diff, and the results of recent calls in at most `mostForResults` tokens. */
export function evidenceSections(evidence: Evidence, keep: Keep | undefined, mostForResults?: number): Section[] {
  const { diff, byTime, calls } = evidence;
  return [
    {
      priority: 'brief',
      fence: 'material',
      lead: "All of the task's calls, counted by outcome. Only those that are ok were made:",
      items: describeTotals(evidence),
    },
    changesSection(evidence),
    partlySeen(calls),
    ...(diff ? [diffSection(diff)] : []),
    { priority: 'work', fence: 'material', items: byTime ? [byTime] : [] },
    {
      priority: 'detail',
      fence: 'material',
      lead: 'What recent calls gave, oldest first:',
      items: resultsWithin(calls, Number.POSITIVE_INFINITY, keep),
      most: mostForResults,
      shorten: (tokens) => newestThatFit(resultsWithin(calls, tokens, keep), tokens, keep),
    },
  ];
}
