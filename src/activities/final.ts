import { finalBrief } from '../context/briefs.js';
import { renderEvidence } from '../context/evidence.js';
import { unfold } from '../context/folds.js';
import { readJson } from '../model/json-reply.js';
import { offload } from '../store/artifacts.js';
import { withoutPlan } from '../task/card.js';
import { decode } from '../task/decode.js';
import { whyInexact } from '../task/exact-numbers.js';
import type { JsonObject } from '../task/json.js';
import { compileSchema } from '../task/json-schema.js';
import type { TaskEnding } from '../task/limits.js';
import type { Text } from '../task/text.js';
import { type Answered, callModel, type Try, wholeText } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { gatherEvidence, type LookingInput, withLooks } from './looking.js';
import { offloadResult } from './offload.js';
import type { Question } from './prompt.js';
import type { ToolTurn } from './tool-calls.js';

export interface FinalInput extends LookingInput {
  ending: TaskEnding;
  schema?: JsonObject;
}

/** A reply as the exact JSON of a value that fits the schema. Throws an `invalid` `ModelError` if it holds none. */
export async function readOutput(text: string, schema: JsonObject): Promise<string> {
  const validate = await compileSchema(schema, 'The output schema');
  return readJson<string>(text, (given) => {
    const value = whyInexact(given) ? decode(given, schema) : given;
    const problem = whyInexact(value) ?? validate(value);
    return problem ? { problem } : { value: JSON.stringify(value) };
  });
}

export function final(
  deps: Dependencies,
  input: FinalInput,
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<Text | { look: ToolTurn }>> {
  return callModel(deps, 'final', attempt, signal, async (room) => {
    const { ending, schema } = input;
    const { card, evidence } = await gatherEvidence(deps, input, room);
    const unfolded = await unfold(deps.shelf, card.folded, room.tokens / 2);
    const question: Question<Text> = {
      card: { ...withoutPlan(card), unfolded },
      brief: finalBrief(ending, schema),
      material: evidence && ((tokens, keep) => renderEvidence(evidence, tokens, tokens, keep)),
      cardShare: 0.9,
      live: (text, calls) => (calls ? '' : text),
      // JSON that is cut short is no JSON, so it waits for a store that is down.
      read: async (reply) =>
        schema
          ? offload(deps.store.artifacts, await readOutput(wholeText(reply), schema))
          : offloadResult(deps, wholeText(reply)),
    };
    return withLooks(deps, question, input, { room, attempt, usable: [] });
  });
}
