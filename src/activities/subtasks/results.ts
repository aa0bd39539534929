import { resolveText } from '../../store/artifacts.js';
import type { SubtaskResult, SubtaskRow } from '../../store/ports/subtasks.js';
import type { TaskMemory } from '../../task/state.js';
import { usageSince } from '../../task/subtask-events.js';
import { NO_USAGE, type Usage } from '../../task/usage.js';
import { parseJson } from '../../util/json.js';
import { describeActs } from '../../wording/calls.js';
import type { Dependencies } from '../dependencies.js';
import { execution } from '../execution.js';

const OLD: string =
  'An equal sub-task had completed before, so it was not run again. This is no evidence about what has changed since.';
const SHOWN_ACTS: number = 10;

export const LOST: SubtaskResult = { status: 'failed', detail: 'It was stopped or deleted before it gave a result.' };

/** What an ended sub-task comes to, and what it has used itself. */
export async function resultOf(
  { store, cache }: Dependencies,
  memory: TaskMemory,
  counted: Usage,
): Promise<{ result: SubtaskResult; usage: Usage }> {
  const { id: task, status, detail, record, config, produced: files, warnings } = memory;
  const text = memory.answer && (await resolveText(cache, memory.answer));
  const output = status === 'completed' && config.outputSchema ? parseJson(text ?? '') : undefined;
  const own = usageSince(memory.subtasks?.usage ?? NO_USAGE, memory.usage);
  const wasDeclined =
    record.totals.some(({ counts }) => counts.skipped) || memory.steps.some((step) => step.status === 'skipped');
  const acts = describeActs(record, SHOWN_ACTS);
  if (files)
    await store.tasks.share(
      execution().taskId,
      files.map(({ artifact }) => artifact),
    );
  return {
    result: {
      task,
      status,
      detail,
      ...(output === undefined ? { answer: text } : { output }),
      calls: acts.length > 0 ? acts : undefined,
      warnings: warnings.length > 0 ? warnings : undefined,
      files,
      wasDeclined: wasDeclined || undefined,
    },
    // Its ledger also has the calls that a dead worker lost, but takes one that only waited for the family's budget for sent.
    usage:
      status === 'cancelled' && own.modelCalls > counted.modelCalls
        ? counted
        : { ...own, cost: own.cost ?? counted.cost },
  };
}

/** As the model and a script get it. */
export function asJson({ result = LOST }: Pick<SubtaskRow, 'result'>): string {
  const { isOld, files, wasDeclined: _, ...rest } = result;
  return JSON.stringify({ ...rest, files: files?.map(({ name }) => name), old: isOld && OLD });
}
