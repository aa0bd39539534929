import type { Evidence, MadeCall } from '../context/evidence.js';
import { asData } from '../context/fence.js';
import { fitText } from '../context/omissions.js';
import { withMessage } from '../context/prompts.js';
import type { Question, Reply, TokenBudget } from '../context/request.js';
import { filesIn, fit, renderTurns, tokensOf, turnMessages } from '../context/step-context.js';
import { fitInstructions } from '../context/surroundings.js';
import { loadTranscript, saveTurn, turnsIn } from '../context/transcript.js';
import { wholeWithin, withWholeResults } from '../context/whole-texts.js';
import { beginningOf } from '../effects/rules.js';
import { readArguments } from '../model/json-reply.js';
import { resolveArguments } from '../store/artifacts.js';
import type { CallRecord } from '../task/calls.js';
import type { Card } from '../task/card.js';
import { NOT_A_LOOK } from '../task/protocol.js';
import type { StepProgress, WorkRecord } from '../task/state.js';

import type { OfferedTool } from '../tools/tool.js';
import { rankTools, thatFit } from '../tools/tool-search.js';
import type { Try } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { type Lineage, seeChanges } from './file-changes.js';
import { loadProgress, readCalls, type ToolTurn, toOffers, withTextCalls } from './tool-calls.js';

/* What the check and the writer of the answer have in common: they are shown the record, and may read for themselves. */

/** A check should be quick, so it is not offered every tool of a large server. */
const MAX_TOOLS: number = 24;

export interface LookingInput {
  card: Card;
  work: Omit<WorkRecord, 'done' | 'hasChanged'> & {
    effects: Lineage;
    /** The results of the steps after this one are shown. */
    resultsAfter: number;
  };
  /** The reads so far. With none `left`, the reply must be the last. */
  looks: Pick<StepProgress, 'turns' | 'results'> & { left: number };
}

/** What the task did to files. If it changed AGENTS.md, the check gets the old text, so that no task can instruct its own check. */
async function gatherFiles(
  deps: Dependencies,
  card: Card,
  { changes, effects }: LookingInput['work'],
  tokens: number,
): Promise<Pick<Evidence, 'diff' | 'byTime'> & Pick<Card, 'project'>> {
  const { workspaces } = deps;
  if (workspaces.length === 0) return {};
  const all = await Promise.all(workspaces.map((workspace) => seeChanges(deps, workspace, card.taskId, effects)));
  const seen = all.filter((one) => one !== undefined);
  const diff = { files: seen.flatMap(({ files }) => files), patch: seen.map(({ patch }) => patch).join('') };
  const hasActed = changes.length > 0 || card.standing !== undefined;
  const unseen = workspaces.filter((_, index) => hasActed && all[index]?.isPartial !== false);
  const byTime = await Promise.all(unseen.map((workspace) => workspace.changesByTime(beginningOf(effects.seed))));
  const before = seen.map(({ instructions }) => instructions);
  return {
    diff: unseen.length === 0 || diff.files.length > 0 ? diff : undefined,
    byTime: deps.redact(byTime.join('\n')) || undefined,
    project: before.some((text) => text !== undefined) ? fitInstructions(deps, before, tokens) : undefined,
  };
}

/** What the task did, and the card without the lines that this makes needless. */
export async function gatherEvidence(
  deps: Dependencies,
  { card, work }: LookingInput,
  { tokens }: TokenBudget,
): Promise<{ card: Card; evidence: Evidence }> {
  const { cache } = deps;
  const recent = card.findings.filter(({ step }) => step > work.resultsAfter).sort((a, b) => a.step - b.step);
  const callsOf = async ({ step, transcript }: Card['findings'][number]): Promise<MadeCall[]> => {
    const loaded = transcript && (await loadTranscript(cache, transcript).catch(() => undefined));
    return loaded ? turnsIn(loaded.entries).flatMap(({ calls }) => calls.map((call) => ({ ...call, step }))) : [];
  };
  const made = (await Promise.all(recent.map(callsOf))).flat();
  // The record may have only the gist of a change's arguments.
  const withArguments = async (change: CallRecord): Promise<CallRecord> => {
    const same = made.findLast(
      ({ step, id, name }) => step === change.step && id === change.call && name === change.tool,
    );
    const whole = change.isGist && same ? readArguments(same.arguments) : undefined;
    return {
      ...change,
      args: await resolveArguments(cache, { ...change, args: whole ?? change.args }).catch(() => change.args),
    };
  };
  const [changes, { project, ...files }] = await Promise.all([
    Promise.all(work.changes.map(withArguments)),
    gatherFiles(deps, card, work, tokens),
  ]);
  const texts = await wholeWithin(
    deps,
    made.map(({ result, artifact }) => ({ text: result, artifact })).reverse(),
    tokens,
  );
  const calls = made.map((call, index) => ({ ...call, result: texts.at(-1 - index) ?? call.result }));
  const covered = new Set(calls.map(({ step }) => step));
  return {
    card: { ...card, project, calls: card.calls.filter((call) => !covered.has(call.step) && !call.acted) },
    evidence: {
      changes,
      earlierChanges: work.earlierChanges,
      totals: work.totals,
      uncounted: work.uncounted,
      bySubtasks: work.bySubtasks,
      hasStanding: card.standing !== undefined,
      calls,
      ...files,
    },
  };
}

/** The host's tools that only read and do not ask. Those that the task has used come first, if not all fit. */
export async function lookingTools(deps: Dependencies, card: Card, room: TokenBudget): Promise<OfferedTool[]> {
  const usable = (await deps.toolbox.list()).host.filter(
    (offered) =>
      offered.effect === 'read' &&
      !offered.tool.wait &&
      !offered.tool.startsATask &&
      !room.refusedTools.has(offered.name) &&
      (!offered.tool.needsApproval || offered.tool.asksRarely || deps.toolbox.rules.reach('allow', offered) === 'all'),
  );
  const used = usable.filter(({ name }) => card.calls.some((call) => call.tool === name));
  const likeliest = usable.length > MAX_TOOLS ? [...used, ...rankTools(usable, card.goal.text), ...usable] : usable;
  return thatFit(likeliest, { count: Math.min(MAX_TOOLS, room.maxTools - 2), tokens: room.tokens / 8 });
}

/**
 * Lets a question be answered with calls of these tools, and of the one that reads artifacts. On its last turn, and
 * after an unusable reply, it has no tools, so that the endpoint can hold it to its schema.
 */
export async function withLooks<T>(
  deps: Dependencies,
  question: Question<T>,
  { card, looks }: LookingInput,
  { room, attempt, usable }: { room: TokenBudget; attempt: Try; usable: OfferedTool[] },
): Promise<Question<T | { look: ToolTurn }>> {
  const { results, transcript } = await loadProgress(deps, looks);
  const turns = await withWholeResults(deps, turnsIn(transcript.entries), room.tokens / 3);
  const reserve = (free: number): number =>
    Math.min(
      free / 2,
      turns.reduce((sum, turn) => sum + tokensOf(turn) + 200, 0),
    );

  if (looks.left === 0 || attempt.correction || room.takesNoTools) {
    if (turns.length === 0) return question;
    const recap = (tokens: number): string =>
      `You have made these reads, and can make no more. Reply now.\n${asData('material', fitText(renderTurns(turns), tokens - 50, undefined))}`;
    const files = filesIn(turns.toReversed());
    return {
      ...question,
      files: [...files, ...(question.files ?? [])],
      turns: { reserve, add: async (messages, tokens) => withMessage(messages, recap(tokens)) },
    };
  }

  const tools = await deps.toolbox.list();
  const hasFiles = card.attached || card.produced || card.earlier;
  const readers = [tools.readArtifact, ...(hasFiles && tools.readFile ? [tools.readFile] : [])];
  const offered = [...usable, ...readers];
  const read = async (reply: Reply, prompt: string): Promise<T | { look: ToolTurn }> => {
    if (!reply.toolCalls?.length) return question.read(reply, prompt);
    const caller = { metadata: card.metadata ?? {}, allowed: [] };
    const { calls, wanted } = await readCalls(deps, reply, { ...tools, host: usable }, caller, turns);
    const vetted = wanted.map(({ approval, ...call }) => {
      const isOffered = offered.some(({ name }) => name === call.tool);
      return approval || !isOffered ? { ...call, effect: 'read' as const, problem: NOT_A_LOOK } : call;
    });
    return {
      look: {
        turn: await saveTurn(deps.cache, { results, text: reply.text, calls, echo: reply.echo, prompt }),
        calls: vetted,
      },
    };
  };
  return {
    ...question,
    brief: { ...question.brief, tools: toOffers(turns.length > 0 ? offered : usable) },
    withReader: toOffers(offered),
    toolsAreOptional: true,
    turns: {
      files: filesIn(turns),
      reserve,
      add: async (messages, tokens, keep) => [
        ...messages,
        ...fit({ turns }, { tokens, importantFiles: [], keep }).turns.flatMap(turnMessages),
      ],
    },
    tidy: (reply) => withTextCalls(reply, offered),
    read,
  };
}
