import { checkBrief } from '../context/briefs.js';
import { evidenceSections, filesInEvidence } from '../context/evidence.js';
import type { Keep } from '../context/omissions.js';
import { checkShape } from '../context/replies.js';
import type { Question } from '../context/request.js';
import type { Section } from '../context/sections.js';
import { artifactId, offload, resolveText } from '../store/artifacts.js';
import { withoutPlan } from '../task/card.js';
import type { CardNotes, FileNotes } from '../task/events.js';
import type { CheckClaim } from '../task/evidence.js';
import type { DraftAnswer } from '../task/state.js';
import { guards } from '../tools/guards.js';
import { unlessAborted } from '../util/abort.js';
import { messageOf } from '../util/errors.js';
import type { JsonObject } from '../util/json.js';
import { clip, cutNote, type Text } from '../util/text.js';

import { type Answered, callModel, type Try, wholeText } from './call-model.js';
import { checkpointed } from './checkpointed.js';
import type { Dependencies } from './dependencies.js';
import { contextOf, execution } from './execution.js';
import { gatherEvidence, type LookingInput, lookingTools, withLooks } from './looking.js';
import { outputReader } from './output.js';
import type { ToolTurn } from './tool-calls.js';

/**
 * A check is paid for on top of the work, so the results that it gets unasked have a ceiling in any context. Work that only
 * read would otherwise be read twice in full. The check can read what is left out.
 */
const MAX_RESULT_TOKENS = { afterChanges: 60_000, afterReads: 13_000 } as const;
const OUTPUT_CHARS: number = 4000;

export interface CheckInput extends LookingInput {
  /** The answer to judge, and what it must satisfy. */
  draft?: DraftAnswer;
  schema?: JsonObject;
  outputKey?: string;
}

/** `output` is the answer as exact JSON, if it fits the schema. */
export type Checked = CheckClaim & CardNotes & { hasHostCheck: boolean; output?: Text };

export function check(
  deps: Dependencies,
  input: CheckInput,
  attempt: Try,
  signal: AbortSignal,
): Promise<Answered<Checked | { look: ToolTurn }>> {
  return callModel(deps, 'check', attempt, signal, async (room) => {
    const { draft, schema, outputKey } = input;
    const output = schema && outputReader(deps, schema, outputKey);
    const { card, evidence } = await gatherEvidence(deps, input, room);
    const answer = draft && (await resolveText(deps.cache, draft));
    const hasChanged = evidence.changes.length > 0 || evidence.hasStanding || Boolean(evidence.bySubtasks);
    const material = (keep: Keep | undefined): Section[] => [
      ...evidenceSections(evidence, keep, MAX_RESULT_TOKENS[hasChanged ? 'afterChanges' : 'afterReads']),
      {
        priority: 'brief',
        fence: 'material',
        lead: `The answer, by step ${draft?.step}:`,
        items: answer ? [answer] : [],
      },
    ];

    const question: Question<Checked> = {
      card,
      shown: {
        ...withoutPlan(card),
        missing: undefined,
        findings: card.findings.map((finding) =>
          finding.step === draft?.step
            ? { ...finding, text: 'It gave the answer below.', artifact: undefined }
            : finding,
        ),
      },
      brief: { ...checkBrief(draft !== undefined), schema: checkShape.schema },
      material,
      files: filesInEvidence(card, evidence),
      async read(reply) {
        const claim = checkShape.read(wholeText(reply));
        const json = output && answer && claim.done ? await output.read(answer).catch(() => undefined) : undefined;
        return {
          ...claim,
          hasHostCheck: deps.check !== undefined,
          output: json === undefined ? undefined : await offload(deps.cache, json),
        };
      },
    };
    return withLooks(deps, question, input, { room, attempt, usable: await lookingTools(deps, input.card, room) });
  });
}

export interface HostVerdict extends FileNotes {
  ok: boolean;
  output: string;
  /** Holds the whole output of a check that failed, when `output` is only its head and tail. */
  artifact?: string;
}

async function toVerdict({ redact, cache }: Dependencies, ok: boolean, given: string): Promise<HostVerdict> {
  const output = redact(given);
  const artifact = !ok && output.length > OUTPUT_CHARS && (await cache.tryPut(output)) ? artifactId(output) : undefined;
  return { ok, output: clip(output, OUTPUT_CHARS, artifact && cutNote(output.length, artifact)), artifact };
}

/** Runs the host's own check. It may write files too, such as a report. */
export function hostCheck(deps: Dependencies, metadata: JsonObject, signal: AbortSignal): Promise<HostVerdict> {
  const { check, workspaces } = deps;
  if (!check) throw new Error('This worker has no check. Every worker of a queue needs the same one.');
  const confine = workspaces[0]?.sandbox?.confine;
  const context = { ...contextOf(metadata), signal };
  return checkpointed(
    deps,
    { seed: execution().family, reach: (workspace) => workspace.reachOfCheck(check) },
    signal,
    async () => {
      try {
        const result = await unlessAborted(
          Promise.resolve(confine ? guards.run({ confine }, check, context) : check(context)),
          signal,
          2000,
        );
        const { ok, output = '' } = typeof result === 'boolean' ? { ok: result } : result;
        return await toVerdict(deps, ok === true, output);
      } catch (error) {
        if (signal.aborted) throw error;
        return toVerdict(deps, false, messageOf(error));
      }
    },
  );
}
