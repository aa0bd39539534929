import { readArchive } from '../context/archive.js';
import { finalBrief } from '../context/briefs.js';
import { evidenceSections, filesInEvidence } from '../context/evidence.js';
import type { Question } from '../context/request.js';
import { offloadResult } from '../context/whole-texts.js';
import { offload } from '../store/artifacts.js';
import { withoutPlan } from '../task/card.js';
import type { TaskEnding } from '../task/limits.js';
import type { JsonObject } from '../util/json.js';
import type { Text } from '../util/text.js';
import { type Answered, callModel, type Try, wholeText } from './call-model.js';
import type { Dependencies } from './dependencies.js';
import { gatherEvidence, type LookingInput, withLooks } from './looking.js';
import { outputReader } from './output.js';
import type { ToolTurn } from './tool-calls.js';

export interface FinalInput extends LookingInput {
  ending: TaskEnding;
  schema?: JsonObject;
  outputKey?: string;
}

export function final(
  deps: Dependencies,
  input: FinalInput,
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<Text | { look: ToolTurn }>> {
  return callModel(deps, 'final', attempt, signal, async (room) => {
    const { ending, schema, outputKey } = input;
    const output = schema && outputReader(deps, schema, outputKey);
    const { card, evidence } = await gatherEvidence(deps, input, room);
    const archived = await readArchive(deps.cache, card.archive, room.tokens / 2);
    const question: Question<Text> = {
      card: { ...withoutPlan(card), archived },
      brief: finalBrief(ending, schema),
      material: (keep) => evidenceSections(evidence, keep),
      files: filesInEvidence(card, evidence),
      live: (text, calls) => (calls ? '' : text),
      // JSON that is cut short is no JSON, so it waits for a store that is down.
      read: async (reply) =>
        output
          ? offload(deps.store.artifacts, await output.read(wholeText(reply)))
          : offloadResult(deps, wholeText(reply)),
    };
    return withLooks(deps, question, input, { room, attempt, usable: [] });
  });
}
