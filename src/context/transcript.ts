import { upgradeTurn } from '../migrations/artifacts.js';
import type { ToolCall } from '../model/model.js';
import { resolveText } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import { type CallResult, MAX_CALLS_A_TURN, TOO_MANY_CALLS } from '../task/calls.js';
import type { Card } from '../task/card.js';
import type { CallFile, TaskFile } from '../task/files.js';
import type { JsonObject } from '../util/json.js';
import { filesIn, type Turn } from './step-context.js';

const TURN_VERSION = 2;

const NOT_RUN: Omit<CallResult, 'call'> = {
  text: 'This call was not run, because the task stopped or its goal changed. Call it again if it is still needed.',
  isNote: true,
};

/** How a step began. */
export interface StepStart {
  step: number;
  action: string;
  /** What the model was asked. In a conversation, the news since its last reply come first. */
  ask: string;
  /** The transcript of the step before it in the conversation. */
  after?: string;
  parallel?: boolean;
}

/** What a conversation has been told, so that it is told only of a difference. */
export interface Told {
  today?: string;
  /** How much of the guidance. */
  guidance?: number;
  /** How many of the attached files. */
  attached?: number;
  /** Fingerprints of the project's instructions, of the effects that stand, and of the amended, unsettled and settled calls. */
  project?: string;
  standing?: string;
  amendments?: string;
  ruled?: string;
}

/**
 * What one turn appends to its conversation, as the store keeps it. History holds only its id, so a conversation is
 * written once, however many turns it has. A step's first turn also keeps what the step began with.
 */
export interface StoredTurn {
  card?: Card;
  start?: StepStart;
  /** The results of the turn before. */
  results: CallResult[];
  /** What was said to the model after those, such as a steer, and the files that came with that. */
  note?: string;
  files?: TaskFile[];
  told?: Told;
  text: string;
  calls: ToolCall[];
  echo?: JsonObject;
  /** The hash of the prompt that this is the reply to. */
  prompt?: string;
}

/** One message of a conversation or, with a turn, the model's calls and their results. */
export type ConversationEntry =
  { said: string; files?: TaskFile[] } | { turn: Turn } | ({ reply: string } & Pick<Turn, 'echo' | 'prompt'>);

/** A step's part of a conversation. */
export interface Transcript extends Pick<StoredTurn, 'card' | 'start'> {
  /** What follows the step's ask. */
  entries: ConversationEntry[];
  told: Told;
}

/** A step's last turn names the others, and so stands for all of them. */
type LastTurn = StoredTurn & { transcript: string[] };

export const LAST_TURN: string = '{"transcript":[';

/** Gives the turn's id or, while the store is down, the turn itself. */
export async function saveTurn(artifacts: ArtifactStore, turn: StoredTurn): Promise<string> {
  const json = JSON.stringify({ ...turn, version: TURN_VERSION });
  return artifacts.put(json).catch(() => json);
}

export function transcriptJson(earlier: string[], last: StoredTurn): string {
  return JSON.stringify({ transcript: earlier, ...last, version: TURN_VERSION });
}

export async function loadTurn<Loaded extends StoredTurn = StoredTurn>(
  artifacts: ArtifactStore,
  id: string,
): Promise<Loaded> {
  const turn = JSON.parse(id.startsWith('{') ? id : await resolveText(artifacts, { text: '', artifact: id }));
  return turn.version === TURN_VERSION ? turn : { ...turn, ...upgradeTurn(turn) };
}

/** A step's turns as a conversation, in which every call has exactly one result. `latest` are those of the last turn. */
export function toTranscript(stored: StoredTurn[], latest: CallResult[]): Transcript {
  const entries = stored.flatMap(({ note, files: sent, text, calls, echo, prompt }, index): ConversationEntry[] => {
    const results = stored[index + 1]?.results ?? latest;
    const answered = calls.map((call, place) => {
      const none = place < MAX_CALLS_A_TURN ? NOT_RUN : { ...NOT_RUN, text: TOO_MANY_CALLS };
      const { text, file, files, artifact, acted, isNote, seen } =
        results.find((result) => result.call === call.id) ?? none;
      return { ...call, result: text, file, files, artifact, acted, isNote, seen };
    });
    const said = note ? [{ said: note, files: sent }] : [];
    return [
      ...said,
      calls.length > 0 ? { turn: { text, echo, prompt, calls: answered } } : { reply: text, echo, prompt },
    ];
  });
  const { card, start } = stored[0] ?? {};
  return { card, start, entries, told: Object.assign({}, ...stored.map(({ told }) => told)) };
}

export function turnsIn(entries: ConversationEntry[]): Turn[] {
  return entries.flatMap((entry) => ('turn' in entry ? entry.turn : []));
}

/** The files of people and of calls, as they came. */
export function filesOf(entries: ConversationEntry[]): CallFile[] {
  return entries.flatMap((entry) => ('turn' in entry ? filesIn([entry.turn]) : ('said' in entry && entry.files) || []));
}

export async function loadTranscript(artifacts: ArtifactStore, id: string): Promise<Transcript> {
  const last = await loadTurn<LastTurn>(artifacts, id);
  const earlier = await Promise.all(last.transcript.map((turn) => loadTurn(artifacts, turn)));
  return toTranscript([...earlier, last], []);
}
