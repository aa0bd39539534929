import { NOT_RUN } from '../context/prompts.js';
import type { Turn } from '../context/step-context.js';
import type { ToolCall } from '../model/model.js';
import { resolveText } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports.js';
import type { Card } from '../task/card.js';
import type { JsonObject } from '../task/json.js';
import type { CallResult } from '../task/state.js';
import type { Dependencies } from './dependencies.js';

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

export async function loadTurns({ store, texts }: Dependencies, ids: string[]): Promise<StoredTurn[]> {
  const load = async (id: string): Promise<string> => {
    if (id.startsWith('{')) return id;
    // A turn that was made while the store was down, and then handed to a new run, is in history alone.
    return resolveText(store.artifacts, { text: '', artifact: id }).catch(
      async (error: unknown) => (await texts.find([id])).get(id) ?? Promise.reject(error),
    );
  };
  return (await Promise.all(ids.map(load))).map((json) => JSON.parse(json));
}

/** The results as they were before a new run was started with only their keys. One that cannot be found stays cut. */
export async function wholeResults({ texts }: Dependencies, results: CallResult[]): Promise<CallResult[]> {
  const found = await texts.find(results.flatMap(({ whole }) => whole ?? []));
  return results.map(({ whole = '', ...result }) => ({ ...result, text: found.get(whole) ?? result.text }));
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
