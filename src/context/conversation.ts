import { type Message, messageTokens } from '../model/model.js';
import type { Card } from '../task/card.js';
import type { TaskFile } from '../task/files.js';
import { fingerprint } from '../util/fingerprint.js';
import { estimateTokens } from '../util/tokens.js';
import { readArchive } from './archive.js';
import { earlierCalls } from './briefs.js';
import { cardSections, ruledSection } from './card-sections.js';
import { describeAttached, describeGuidance, describeProject, paragraphs, withMessage } from './prompts.js';
import { renderSections } from './sections.js';
import type { DraftMessage } from './signatures.js';
import type { PromptSources, TextSource } from './sources.js';
import { type StepView, type Turn, tokensOf, turnMessages } from './step-context.js';
import { today } from './surroundings.js';
import {
  type ConversationEntry,
  loadTranscript,
  type StepStart,
  type Told,
  type Transcript,
  turnsIn,
} from './transcript.js';
import { resolveCard } from './whole-texts.js';

/*
 * A conversation is a list that is only appended to: a step's ask, the model's turns and its reply, and a message for each
 * steer or note. It opens with the card of its first step, as that was. Steps in a row share one. Each step's transcript
 * names the one before it, so a task's state needs only the last.
 *
 * A steer is a message of its own, also straight after a tool's result: rewriting an earlier one would void the provider's
 * cache and its signed reasoning.
 */

/** A conversation starts again from the card after this many steps, so that a step's cost has a ceiling in any context. */
const MAX_STEPS: number = 16;

export interface Conversation {
  /** What its first two messages are made from. */
  opening: { card: Card; ask: string };
  entries: ConversationEntry[];
  /** How each of its steps began, the present one last. */
  starts: StepStart[];
  told: Told;
}

/** The steps of a conversation up to this transcript, oldest first. None if the store cannot give them all. */
export async function loadSteps({ cache }: TextSource, last: string | undefined): Promise<Transcript[]> {
  const steps: Transcript[] = [];
  for (let id = last; id !== undefined; id = steps[0]?.start?.after) {
    const step = await loadTranscript(cache, id).catch(() => undefined);
    if (!step?.start) return [];
    steps.unshift(step);
  }
  return steps;
}

/** The conversation of these steps. Nothing unless the first has its card. */
export function conversationOf(steps: Transcript[]): Conversation | undefined {
  const { card, start } = steps[0] ?? {};
  if (!card || !start) return undefined;
  const told: Told = Object.assign({}, ...steps.map((step) => step.told));
  return {
    opening: { card, ask: start.ask },
    entries: steps.flatMap((step, index) => [
      ...(index > 0 && step.start ? [{ said: step.start.ask }] : []),
      ...step.entries,
    ]),
    starts: steps.flatMap((step) => step.start ?? []),
    told: {
      ...told,
      guidance: Math.max(card.guidance.length, told.guidance ?? 0),
      attached: Math.max(card.attached?.length ?? 0, told.attached ?? 0),
    },
  };
}

/** Providers refuse a message with no text. */
function replyMessage({ reply, echo, prompt }: Extract<ConversationEntry, { reply: string }>): DraftMessage {
  return reply ? { role: 'assistant', content: reply, echo, prompt } : { role: 'assistant', content: '(no reply)' };
}

/** The tokens that masking cannot free: what was said, and the steps' replies. */
export function spokenTokens(entries: ConversationEntry[]): number {
  return entries.reduce(
    (sum, entry) =>
      sum +
      ('turn' in entry ? 0 : 'said' in entry ? estimateTokens(entry.said) + 4 : messageTokens(replyMessage(entry))),
    0,
  );
}

/**
 * Whether a step goes on with a conversation. That may fill half of the `free` tokens, and three quarters with its `news`.
 * And no finding that it lacks may have left the card.
 */
export async function mayJoin(
  sources: PromptSources,
  { opening, entries, starts }: Conversation,
  card: Card,
  news: string,
  free: number,
): Promise<boolean> {
  if (starts.length >= MAX_STEPS) return false;
  const first = renderSections(cardSections(await resolveCard(sources, opening.card, free))) + opening.ask;
  const size = turnsIn(entries).reduce(
    (sum, turn) => sum + tokensOf(turn),
    estimateTokens(first) + spokenTokens(entries),
  );
  const fits = size <= free / 2 && size + estimateTokens(news) <= free * 0.75;
  return fits && card.findings.some(({ step }) => step === starts.at(-1)?.step);
}

/** What a step's ask tells, or has made known before. */
export function toldAtStart({ standing, amended, unsettled, ruled }: Card): Told {
  return {
    today: today(),
    standing: fingerprint(standing ?? null),
    ruled: ruled && fingerprint(ruled),
    amendments: amended || unsettled ? fingerprint([amended, unsettled]) : undefined,
  };
}

/** What has happened since the conversation's last reply. A step that answers also gets the findings from before its start. */
export async function newsFor(
  sources: PromptSources,
  { opening, starts, told }: Conversation,
  card: Card,
  { tokens, answers }: { tokens: number; answers: boolean },
): Promise<string> {
  const last = starts.at(-1)?.step ?? 0;
  const now = toldAtStart(card);
  const news: Card = {
    ...card,
    background: [],
    answers: card.answers?.filter(({ step }) => step > last),
    summary: '',
    archive: undefined,
    errors: [],
    files: [],
    produced: undefined,
    subtasks: undefined,
    batches: card.batches?.filter(({ step }) => step > last),
    surroundings: undefined,
    steps: card.steps.filter(({ status }) => status === 'planned').slice(0, 3),
    archived: answers ? await readArchive(sources.cache, opening.card.archive, tokens / 2) : undefined,
    findings: card.findings.filter(({ step }) => step > last),
    calls: card.calls.filter(({ step }) => step > last),
    standing: now.standing === told.standing ? undefined : card.standing,
    takenBack: undefined,
    ruled: now.ruled === told.ruled ? undefined : card.ruled,
    ...(now.amendments === told.amendments && { amended: undefined, unsettled: undefined }),
  };
  const hasNews =
    news.steps.length + news.findings.length > 0 ||
    [news.archived, news.standing, news.missing, news.amended, news.unsettled, news.ruled].some(Boolean);
  return paragraphs([
    now.today !== told.today && now.today,
    Boolean(hasNews) &&
      renderSections(
        cardSections(await resolveCard(sources, news, tokens), 'The next steps, in place of any earlier list'),
      ),
  ]);
}

/** What people have changed since the conversation was last told: the guidance and its files, the project's instructions, and calls' outcomes. */
export function noteFor(
  { told }: Conversation,
  { guidance, attached, ruled }: Pick<Card, 'guidance' | 'attached' | 'ruled'>,
  project: { text: string; print: string },
): { note: string; files?: TaskFile[]; told: Told } {
  const files = attached?.slice(told.attached);
  const hasChanged = told.project !== undefined && told.project !== project.print;
  const note = paragraphs([
    hasChanged &&
      (project.text
        ? `AGENTS.md has changed, and this replaces what it said. ${describeProject(project.text)}`
        : 'AGENTS.md is gone, so its instructions no longer hold.'),
    ruled && fingerprint(ruled) !== told.ruled && renderSections([ruledSection(ruled)]),
    describeGuidance(guidance.slice(told.guidance)),
    describeAttached(files),
  ]);
  return {
    note,
    files: files?.length ? files : undefined,
    told: {
      guidance: guidance.length,
      attached: attached?.length,
      project: project.print,
      ruled: ruled && fingerprint(ruled),
    },
  };
}

/** The messages that follow the `opening` ones. Of the turns, those of the `view` are shown, as it has them. */
export function toMessages(opening: Message[], entries: ConversationEntry[], view: StepView): Message[] {
  const idOf = ({ calls }: Turn): string | undefined => calls[0]?.id;
  const places = new Map(
    entries.flatMap((entry, index) => ('turn' in entry ? [[idOf(entry.turn), index] as const] : [])),
  );
  // A turn that the host's own step context has made up goes after the one before it.
  const stepStart = entries.findLastIndex((entry) => 'reply' in entry) + 1;
  let last = stepStart > 0 ? stepStart : -1;
  const shown = new Map<number, Turn[]>();
  for (const turn of view.turns) {
    last = places.get(idOf(turn)) ?? last;
    shown.set(last, [...(shown.get(last) ?? []), turn]);
  }

  let messages = opening;
  for (let index = -1; index < entries.length; index++) {
    const entry = entries[index];
    if (entry && 'said' in entry) messages = withMessage(messages, entry.said, entry.files);
    if (entry && 'reply' in entry) messages = [...messages, replyMessage(entry)];
    if (view.summary && index === (stepStart > 0 ? stepStart : -1))
      messages = withMessage(messages, earlierCalls(view.summary));
    messages = [...messages, ...(shown.get(index) ?? []).flatMap(turnMessages)];
  }
  return messages;
}
