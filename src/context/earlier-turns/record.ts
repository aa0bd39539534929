import { hash, resolveText } from '../../store/artifacts.js';
import type { TaskFile } from '../../task/files.js';
import type { PersonsAnswer, StepProgress } from '../../task/state.js';
import { line, type Text } from '../../util/text.js';
import { describeFiles } from '../../wording/files.js';
import { cardSections } from '../card-sections.js';
import { conversationOf, loadSteps, spokenTokens } from '../conversation.js';
import { asData } from '../fence.js';
import { describeAttached, describeGuidance, firstMessage, paragraphs } from '../prompts.js';
import { renderSections } from '../sections.js';
import type { TextSource } from '../sources.js';
import { tokensOf } from '../step-context.js';
import {
  type ConversationEntry,
  loadTranscript,
  loadTurn,
  type Transcript,
  toTranscript,
  turnsIn,
} from '../transcript.js';
import { resolveCard, withWholeResults } from '../whole-texts.js';

/*
 * The earlier turns of a conversation between a person and the agent. Each was a task. A follow-up's executor gets them as
 * the very messages that were sent then, so a provider's cache goes on from turn to turn.
 *
 * A turn's record belongs to its own task, and goes when that is deleted. A follow-up has only a list of their ids and sizes.
 */

/** What a task leaves for its follow-ups. */
export interface TurnRecord {
  /** Its task. It comes first, and so tells a record from other JSON. */
  turnOf: string;
  goal: Text;
  guidance: string[];
  answers: PersonsAnswer[];
  attached?: TaskFile[];
  produced?: TaskFile[];
  /** What it was told of the turns before it. */
  accounts: Text[];
  /** The transcript of its last step, and the step that its end cut short. */
  transcript?: string;
  unfinished?: Pick<StepProgress, 'turns' | 'results'>;
  /** The transcripts of all its steps that have a finding. */
  others: string[];
  answer: Text;
}

/** Oldest first. A turn that was deleted has no id. */
export type TurnList = [record: string, tokens: number][];

const DELETED: string = '(A person has deleted a turn here.)';
const OTHER_STEPS: string = '(That work had other steps too. Their calls follow.)';
const ANSWER_NOW: string = '(The work on that goal ended here. The person got the next message as its answer.)';

export interface EarlierTurn {
  /** What the person asked, and what the turn was told of those before it. */
  request: string;
  news?: string;
  entries: ConversationEntry[];
  steps: Transcript[];
  /** It stands for the turns that had no room. */
  isAGap?: true;
}

export async function loadTurnList({ cache }: TextSource, id: string): Promise<TurnList> {
  return JSON.parse(await resolveText(cache, { text: '', artifact: id })).earlierTurns;
}

async function stepsOf(reader: TextSource, { transcript, unfinished }: TurnRecord): Promise<Transcript[]> {
  const turns = await Promise.all(unfinished?.turns.map((id) => loadTurn(reader.cache, id)) ?? []).catch(() => []);
  const last = toTranscript(turns, unfinished?.results ?? []);
  return last.start ? [...(await loadSteps(reader, last.start.after)), last] : loadSteps(reader, transcript);
}

/** The steps that had a conversation of their own. Their calls get new ids, since those of two steps may be the same. */
async function stepsBeside(
  reader: TextSource,
  { turnOf, others }: TurnRecord,
  shown: Transcript[],
): Promise<Transcript[]> {
  const loaded = await Promise.all(others.map((id) => loadTranscript(reader.cache, id).catch(() => undefined)));
  return loaded.flatMap((step, index) => {
    if (!step || shown.some(({ start }) => start?.step === step.start?.step)) return [];
    const entries = turnsIn(step.entries).map(({ text, calls }) => ({
      turn: { text, calls: calls.map((call) => ({ ...call, id: hash(`${turnOf} ${index} ${call.id}`).slice(0, 9) })) },
    }));
    return entries.length > 0 ? { ...step, entries } : [];
  });
}

function describeAnswer({ question, answer }: PersonsAnswer): string {
  return `(In answer to "${line(question, 200)}") ${answer}`;
}

/** `tokens` is what one large text may take. */
export async function toEarlierTurn(reader: TextSource, record: TurnRecord, tokens: number): Promise<EarlierTurn> {
  const whole = (text: Text): Promise<string> => resolveText(reader.cache, text).catch(() => text.text);
  const [steps, goal, answer, accounts] = await Promise.all([
    stepsOf(reader, record),
    whole(record.goal),
    whole(record.answer),
    Promise.all(record.accounts.map(whole)),
  ]);
  const { guidance, attached } = record;
  const conversation = conversationOf(steps);
  const card = conversation && (await resolveCard(reader, conversation.opening.card, tokens).catch(() => undefined));
  const told = accounts.map((text) => asData('background', text));
  const said =
    conversation && card
      ? firstMessage(card, renderSections(cardSections(card)), conversation.opening.ask)
      : firstMessage({ goal: { text: goal }, guidance, attached }, paragraphs(told), '');
  const beside = await stepsBeside(reader, record, steps);
  const own = conversation?.entries ?? [];
  const last = own.at(-1);
  const isAnswered = last && 'reply' in last && last.reply.trim() === answer.trim();
  // A steer may have come after the executor's last turn.
  const late = conversation && card && attached?.slice(conversation.told.attached);
  const unseen =
    conversation &&
    card &&
    paragraphs([describeGuidance(guidance.slice(conversation.told.guidance)), describeAttached(late)]);
  const all: ConversationEntry[] = [
    { said, files: card ? card.attached : attached },
    ...own,
    ...(beside.length > 0 ? [{ said: OTHER_STEPS }, ...beside.flatMap((step) => step.entries)] : []),
    ...(unseen ? [{ said: unseen, files: late }] : []),
    ...(isAnswered ? [] : [...(last || beside.length > 0 ? [{ said: ANSWER_NOW }] : []), { reply: answer }]),
  ];
  const turns = await withWholeResults(reader, turnsIn(all), tokens);
  const entries = all.map((entry) => ('turn' in entry ? { turn: turns.shift() ?? entry.turn } : entry));
  return {
    request: paragraphs([goal, ...guidance, ...record.answers.map(describeAnswer), ...describeFiles(attached ?? [])]),
    news: paragraphs(accounts),
    entries,
    steps: [...steps, ...beside],
  };
}

/** The files that the turns of a list were given or have produced, oldest first. */
export async function filesOfEarlier(reader: TextSource, listId: string): Promise<TaskFile[]> {
  const records = await Promise.all((await loadTurnList(reader, listId)).map(([id]) => id && reader.cache.get(id)));
  return records.flatMap((json) => {
    const { attached = [], produced = [] }: Partial<TurnRecord> = JSON.parse(json || '{}');
    return [...attached, ...produced];
  });
}

export function sizeOf({ entries }: EarlierTurn): number {
  return turnsIn(entries).reduce((sum, turn) => sum + tokensOf(turn), spokenTokens(entries));
}

export function note(said: string): EarlierTurn {
  return { request: said, entries: [{ said }], steps: [] };
}

/** What a turn was told of another belongs to that other. So where the list `hasDeleted` ones, only the store knows if that is still there. */
export async function loadOne(
  reader: TextSource,
  id: string,
  tokens: number,
  hasDeleted: boolean,
): Promise<EarlierTurn> {
  const json = id && (await reader.cache.get(id));
  if (!json) return note(DELETED);
  const record: TurnRecord = JSON.parse(json);
  for (const { artifact } of record.accounts) if (artifact && hasDeleted) reader.cache.forget(artifact);
  return toEarlierTurn(reader, record, tokens);
}
