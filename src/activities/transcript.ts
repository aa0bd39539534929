import { NOT_RUN } from '../context/prompts.js';
import type { Turn } from '../context/step-context.js';
import type { ToolCall } from '../model/model.js';
import { resolveText } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports.js';
import type { Card } from '../task/card.js';
import type { JsonObject } from '../task/json.js';
import type { CallResult } from '../task/state.js';

/**
 * One turn as the store keeps it. History holds only its id, so a step's transcript is written once, however many
 * turns it has. The first turn also keeps the card that the step began with, so that its prompt's start is stable.
 */
export interface StoredTurn {
  card?: Card;
  /** The results of the turn before. */
  results: CallResult[];
  text: string;
  calls: ToolCall[];
  echo?: JsonObject;
}

export async function saveTurn(artifacts: ArtifactStore, turn: StoredTurn): Promise<string> {
  const json = JSON.stringify(turn);
  return artifacts.put(json).catch(() => json);
}

export async function loadTurns(artifacts: ArtifactStore, ids: string[]): Promise<StoredTurn[]> {
  const load = async (id: string): Promise<string> =>
    id.startsWith('{') ? id : resolveText(artifacts, { text: '', artifact: id });
  return (await Promise.all(ids.map(load))).map((json) => JSON.parse(json));
}

/** Gives every call exactly one result. */
export function pairResults(stored: StoredTurn[], latest: CallResult[]): Turn[] {
  return stored.map(({ text, calls, echo }, index) => {
    const results = stored[index + 1]?.results ?? latest;
    const answered = calls.map((call) => {
      const result = results.find((candidate) => candidate.call === call.id);
      return { ...call, result: result?.text ?? NOT_RUN, file: result?.file };
    });
    return { text, echo, calls: answered };
  });
}
