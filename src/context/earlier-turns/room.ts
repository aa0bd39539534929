import { keptAs, plural } from '../../util/text.js';
import { spokenTokens } from '../conversation.js';
import { asData } from '../fence.js';
import { fitText } from '../omissions.js';
import { firstMessage, paragraphs } from '../prompts.js';
import type { TextSource } from '../sources.js';
import { fit, tokensOf } from '../step-context.js';
import { filesOf, turnsIn } from '../transcript.js';
import { type EarlierTurn, loadOne, loadTurnList, note, sizeOf, type TurnList } from './record.js';

/** Shares of the room: what one turn may take, and what whole and shortened turns keep once it has been full. */
const SHARES = { one: 0.7, whole: 0.4, shortened: 0.25 } as const;

/** The earlier turns' part of a prompt, of which `free` tokens are left. It moves in large steps, so a goal's length seldom changes it. */
export function roomForEarlier(tokens: number, free: number): number {
  const step = tokens / 20;
  return Math.max(1, Math.min(8, Math.floor((free * 0.6) / step))) * step;
}

/**
 * The tokens that each turn gets: all that it needs, a few, or none. It goes through the turns as they came, and makes much
 * room at once. So a prompt begins as the last one did, until the room is next full.
 */
export function allot(sizes: number[], room: number): number[] {
  const few = Math.max(300, room / 40);
  const given: number[] = [];
  const sum = (from: number, to?: number): number => given.slice(from, to).reduce((a, b) => a + b, 0);
  let [first, firstWhole] = [0, 0];
  for (const size of sizes) {
    given.push(Math.min(size, room * SHARES.one));
    if (sum(first) <= room) continue;
    for (; firstWhole < given.length - 1 && sum(firstWhole) > room * SHARES.whole; firstWhole++)
      given[firstWhole] = Math.min(few, given[firstWhole] ?? 0);
    while (first < firstWhole && sum(first, firstWhole) > room * SHARES.shortened) given[first++] = 0;
  }
  return given;
}

/** The turn within so many tokens: its oldest results go first, and then all but the request and the answer. */
function shortened(turn: EarlierTurn, tokens: number, record: string): EarlierTurn {
  if (sizeOf(turn) <= tokens) return turn;
  const where = `(This turn was shortened to save room. It is ${keptAs(record)})`;
  const request = fitText(turn.request, tokens / 5, undefined);
  const news = fitText(turn.news ?? '', tokens / 8, undefined);
  const last = turn.entries.findLast((entry) => 'reply' in entry);
  const said = {
    said: firstMessage({ goal: { text: request }, guidance: [] }, news && asData('background', news), where),
    files: filesOf(turn.entries.filter((entry) => 'said' in entry)),
  };
  const reply = { reply: fitText(last?.reply ?? '', tokens / 3, undefined) };
  const left = tokens - spokenTokens([said, reply]);
  const { turns } = fit({ turns: turnsIn(turn.entries) }, { tokens: left, importantFiles: [] });
  const kept = turns.reduce((sum, one) => sum + tokensOf(one), 0) <= left ? turns : [];
  return {
    ...turn,
    request,
    news: paragraphs([news, where]),
    entries: [said, ...kept.map((one) => ({ turn: one })), reply],
  };
}

/** The turns of a list that fit the room. Only those are read. */
export async function loadEarlier(reader: TextSource, listId: string, room: number): Promise<EarlierTurn[]> {
  const list = await loadTurnList(reader, listId);
  const most = room * SHARES.one;
  const hasDeleted = list.some(([id]) => !id);
  const given = allot(
    list.map(([, size]) => size),
    room,
  );
  const load = async ([id, size]: TurnList[number], index: number): Promise<EarlierTurn[]> => {
    const tokens = given[index] ?? 0;
    return tokens > 0
      ? [shortened(await loadOne(reader, id, most, hasDeleted), tokens < size ? tokens : most, id)]
      : [];
  };
  const turns = (await Promise.all(list.map(load))).flat();
  const dropped = list.length - turns.length;
  // The list's id is another at each turn, so it stands in the newest message, and not here.
  return dropped > 0
    ? [{ ...note(`(${plural(dropped, 'earlier turn')} had to be left out.)`), isAGap: true }, ...turns]
    : turns;
}
