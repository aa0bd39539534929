import { finalBrief } from '../context/prompts.js';
import { readJson } from '../model/json-reply.js';
import { offload } from '../store/artifacts.js';
import { type Card, withoutPlan } from '../task/card.js';
import { decode } from '../task/decode.js';
import { whyInexact } from '../task/exact-numbers.js';
import type { JsonObject } from '../task/json.js';
import { compileSchema } from '../task/json-schema.js';
import type { TaskEnding } from '../task/limits.js';
import type { Text } from '../task/text.js';
import { type Answered, callModel, type Try, wholeText } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { offloadResult } from './offload.js';

export interface FinalInput {
  card: Card;
  ending: TaskEnding;
  schema?: JsonObject;
}

async function readOutput(text: string, schema: JsonObject): Promise<string> {
  const validate = await compileSchema(schema, 'The output schema');
  return readJson<string>(text, (given) => {
    const value = whyInexact(given) ? decode(given, schema) : given;
    const problem = whyInexact(value) ?? validate(value);
    return problem ? { problem } : { value: JSON.stringify(value) };
  });
}

export function final(
  deps: Dependencies,
  { card, ending, schema }: FinalInput,
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<Text>> {
  return callModel(deps, 'final', attempt, signal, () => ({
    card: withoutPlan(card),
    brief: finalBrief(ending, schema),
    // JSON that is cut short is no JSON, so it waits for a store that is down.
    read: async (reply) =>
      schema
        ? offload(deps.store.artifacts, await readOutput(wholeText(reply), schema))
        : offloadResult(deps, wholeText(reply)),
  }));
}
