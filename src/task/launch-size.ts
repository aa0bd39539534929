import { jsonBytes } from '../util/json.js';
import { clip } from '../util/text.js';
import { type Arguments, type CallResult, gistOf, inBrief, type PendingCall } from './calls.js';
import { isLarge } from './references.js';
import type { StepState, TaskMemory, TaskRequest } from './state.js';

/** Temporal refuses a payload over 2 MB, and a run's input has more beside the memory. */
const MAX_BYTES: number = 1_400_000;

/** Gives the id under which a later run can read a text, if there is one. */
export type KeyOf = (text: string) => string | undefined;

function fitsALaunch(memory: TaskMemory): boolean {
  return jsonBytes(memory) <= MAX_BYTES;
}

/** The memory with the large texts of its unfinished work replaced by their keys. */
function withKeys(memory: TaskMemory, keyOf: KeyOf): TaskMemory {
  const keyOfLarge = (text: string | undefined): string | undefined =>
    text && isLarge(text) ? keyOf(text) : undefined;
  const argumentsOf = ({ args, argsArtifact }: Arguments): Arguments => {
    const key = argsArtifact ?? keyOfLarge(JSON.stringify(args));
    return key ? { args: gistOf(args, 60), argsArtifact: key } : { args };
  };
  const result = (whole: CallResult): CallResult =>
    isLarge(whole.text)
      ? {
          ...whole,
          text: clip(whole.text, 200, 'cut short; call again for the rest'),
          whole: whole.whole ?? keyOf(whole.text),
        }
      : whole;
  const call = (whole: PendingCall): PendingCall =>
    whole.kind === 'tool' ? { ...whole, ...argumentsOf(whole) } : whole;
  const request = (whole: TaskRequest): TaskRequest => {
    if (whole.kind !== 'tool') return whole;
    const previewArtifact = whole.previewArtifact ?? keyOfLarge(whole.preview);
    const preview = previewArtifact ? clip(whole.preview ?? '', 100) : whole.preview;
    // A worker checks an edit against the tool itself, so the schema only saves a round trip.
    return { ...whole, ...argumentsOf(whole), preview, previewArtifact, schema: undefined };
  };
  const step = ({ progress, ...rest }: StepState): StepState => ({
    ...rest,
    progress: progress && {
      ...progress,
      turns: progress.turns.map((turn) => keyOfLarge(turn) ?? turn),
      calls: progress.calls.map(call),
      results: progress.results.map(result),
    },
  });
  return { ...memory, steps: memory.steps.map(step), requests: memory.requests.map(request) };
}

/**
 * A memory that a new run can start from. When it is too large, the texts of its unfinished work are replaced by the keys
 * that `keyOf` gives. If that is not enough, what only repeats other fields is cut short.
 */
export function fitForLaunch(memory: TaskMemory, keyOf: KeyOf): TaskMemory {
  if (fitsALaunch(memory)) return memory;
  const lighter = withKeys(memory, keyOf);
  if (fitsALaunch(lighter)) return lighter;

  const shortened = ({ progress, result, ...step }: StepState): StepState => ({
    ...step,
    result: result && clip(result, 500),
    progress: progress && {
      ...progress,
      changes: progress.changes.map((call) => ({ ...call, args: gistOf(call.args, 30), isGist: true, result: '' })),
    },
  });
  return {
    ...lighter,
    steps: lighter.steps.map(shortened),
    toolCalls: lighter.toolCalls.slice(-20).map((call) => inBrief(call, 500)),
  };
}
