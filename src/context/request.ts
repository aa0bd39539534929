import {
  type Message,
  ModelError,
  type ModelReply,
  type ModelRequest,
  promptTokens,
  type ToolOffer,
} from '../model/model.js';
import type { Assignment } from '../model/roster.js';
import type { Card } from '../task/card.js';
import type { CallFile } from '../task/files.js';
import type { ToolBudget } from '../tools/tool-search.js';
import { namesAnArtifact, plural } from '../util/text.js';
import { estimateTokens } from '../util/tokens.js';
import { cardSections } from './card-sections.js';
import { asText, pointerTo } from './earlier-turns/render.js';
import { loadEarlier, roomForEarlier } from './earlier-turns/room.js';
import { type Keep, Omissions } from './omissions.js';
import { inPlainerForm, type PlainerForm } from './plain-history.js';
import { type Brief, describeEarlierTurns, essentialTokens, frame, paragraphs, withCorrection } from './prompts.js';
import { fitSections, type Section } from './sections.js';
import { ShownFiles, type Sighted } from './shown-files.js';
import { type DraftMessage, markRewritten } from './signatures.js';
import type { PromptSources } from './sources.js';
import { describeSurroundings, fitInstructions, projectInstructions } from './surroundings.js';
import { filesOf } from './transcript.js';
import { resolveCard } from './whole-texts.js';

export type Reply = ModelReply & { text: string; cutOff: boolean };

/** What a call's model can take. */
export interface TokenBudget extends Pick<Assignment, 'maxTools' | 'refusedTools' | 'takesNoTools'> {
  /** For the whole prompt. */
  tokens: number;
}

/** One model call, as an activity describes it. */
export interface Question<T> {
  card: Card;
  brief: Brief;
  step?: { id: number; action: string };
  /** The card that the prompt shows, where that is not `card`. */
  shown?: Card;
  /** The tools to offer in place of the brief's, when the prompt names an artifact: those, and the one that reads it. */
  withReader?: ToolOffer[];
  /** The conversation's earlier turns as messages. Without them, the prompt has those turns as text. */
  earlier?: DraftMessage[];
  /** The files that go with the goal, those that matter most first. Without them, the prompt only names any. */
  files?: CallFile[];
  /** The call can do without its tools. */
  toolsAreOptional?: boolean;
  /** What the prompt shows after the card. */
  material?(keep: Keep | undefined): Section[];
  /** The turns that follow the first message: how many of the free tokens are kept for them, and how they are added. */
  turns?: {
    files?: CallFile[];
    reserve(free: number): number;
    add(messages: Message[], tokens: number, keep: Keep | undefined): Promise<Message[]>;
  };
  /** The part of a reply that people see as it is written, if any. `calls` says that it has turned out to call tools. */
  live?(text: string, calls: boolean): string;
  /** Mends a reply before it is read or shown. It may throw as `read` does. */
  tidy?(reply: Reply): Reply;
  /** Throws an `invalid` `ModelError` to have the model asked again. `prompt` is the hash of what it was sent. */
  read(reply: Reply, prompt: string): T | Promise<T>;
}

/** Why the last reply could not be used. */
export interface Correction {
  reply?: string;
  problem: string;
}

/** Instructions that were fitted before, and end with a note of that, are cut again only if the room has shrunk. */
const PROJECT_LEEWAY: number = 400;

/** A plan or a check is paid for on top of the work, so the earlier turns that it gets have a ceiling in any context. */
const MAX_EARLIER_TEXT_TOKENS: number = 24_000;

function besideTheReply(contextTokens: number): number {
  return contextTokens - Math.min(8192, Math.floor(contextTokens / 5));
}

export function budgetOf(
  { contextTokens, maxTools, refusedTools, takesNoTools }: Assignment,
  promptCap: number | undefined,
): TokenBudget {
  return {
    tokens: Math.min(besideTheReply(contextTokens), promptCap ?? Number.POSITIVE_INFINITY),
    maxTools,
    refusedTools,
    takesNoTools,
  };
}

export function toolShare({ maxTools, tokens }: TokenBudget): ToolBudget {
  return { count: maxTools, tokens: tokens / 2 };
}

/** The earlier turns as one message, and their files, the newest first. */
async function earlierAsText(
  deps: PromptSources,
  { earlier }: Card,
  tokens: number,
  free: number,
): Promise<{ messages: DraftMessage[]; files: CallFile[] }> {
  if (!earlier) return { messages: [], files: [] };
  const turns = await loadEarlier(deps, earlier, Math.min(MAX_EARLIER_TEXT_TOKENS, roomForEarlier(tokens, free)));
  const content = paragraphs([describeEarlierTurns(asText(turns)), pointerTo(earlier, turns)]);
  return { messages: [{ role: 'user', content }], files: turns.flatMap(({ entries }) => filesOf(entries)).reverse() };
}

function withoutCopies(files: CallFile[]): CallFile[] {
  const seen = new Set<string>();
  return files.filter(({ artifact }) => seen.size < seen.add(artifact).size);
}

/** A question as a request that fits the room. */
export async function toRequest<T>(
  deps: PromptSources,
  question: Question<T>,
  { contextTokens }: Assignment,
  room: TokenBudget,
  { correction, history, sighted }: { correction?: Correction; history?: PlainerForm; sighted: Sighted },
): Promise<{ request: Omit<ModelRequest, 'call' | 'signal'>; hash: string; files: ShownFiles }> {
  const { brief, step, turns, withReader } = question;
  const card = await resolveCard(deps, question.card, room.tokens);
  const bare = question.shown ? await resolveCard(deps, question.shown, room.tokens) : card;
  const project = bare.project ?? (await projectInstructions(deps, room.tokens)).text;
  const shown = { ...bare, project: fitInstructions(deps, [project], room.tokens + PROJECT_LEEWAY) };
  const surroundings = shown.surroundings ?? (await describeSurroundings(deps));
  const toolTokens = Math.max(...[brief.tools, withReader].map((tools) => promptTokens({ messages: [], tools })));
  const essential = essentialTokens(shown, brief) + toolTokens;
  if (essential > besideTheReply(contextTokens)) {
    const goal = plural(estimateTokens(card.goal.text), 'token');
    throw new ModelError(
      `The goal (about ${goal}; ${essential.toLocaleString('en-US')} with instructions and tools) and a reply do not fit the model's context of ${plural(contextTokens, 'token')}. Shorten the goal, or raise --context-tokens.`,
      'final',
      { tryAnother: true },
    );
  }
  const budget = room.tokens - (correction ? promptTokens({ messages: withCorrection([], correction) }) : 0);
  const omissions = new Omissions(deps.cache);
  const keep = withReader && omissions.keep;
  const { messages: earlier, files: older = [] } = question.earlier
    ? { messages: question.earlier }
    : await earlierAsText(deps, shown, budget, budget - essential);
  const withGoal = question.files ? withoutCopies([...question.files, ...older]) : [];
  const allFiles = [...earlier.flatMap(({ attached = [] }) => attached), ...withGoal, ...(turns?.files ?? [])];
  const rest = budget - essential - promptTokens({ messages: earlier });
  const files = await ShownFiles.of(deps, allFiles, sighted, rest);
  const spare = rest - files.reserved;
  const free = spare - (turns?.reserve(spare) ?? 0);
  const sections = [...cardSections({ ...shown, surroundings }), ...(question.material?.(keep) ?? [])];
  const opening = frame(shown, brief, fitSections(sections, free, keep), earlier, withGoal);
  const left = budget - files.reserved - toolTokens - promptTokens({ messages: opening });
  const drafts = (await turns?.add(opening, left, keep)) ?? opening;
  await omissions.store(drafts);
  const offers = (drafts.some(({ content }) => namesAnArtifact(content)) && withReader) || brief.tools;
  const tools = offers?.length ? offers : undefined;
  const { taskId: id, goal, stepCount, metadata = {} } = card;
  const { messages, hash } = markRewritten(
    await files.addTo(inPlainerForm(correction ? withCorrection(drafts, correction) : drafts, history)),
    tools,
  );
  const request = {
    messages: await files.withBytes(messages),
    tools,
    // Some servers refuse the two together, and llama.cpp then never calls a tool. The prompt has the schema all the same.
    ...(tools ? { schemaBesideTools: brief.schema } : { schema: brief.schema }),
    task: { id, goal: goal.text, stepCount, findings: card.findings.map(({ text }) => text), step, metadata },
  };
  return { request, hash, files };
}
