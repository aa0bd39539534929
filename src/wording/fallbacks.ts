import { SUMMARY_CHARS, type TaskEnding } from '../task/limits.js';
import type { Finding, TaskMemory } from '../task/state.js';
import { stepOf } from '../task/steps.js';
import { clip, line, plural } from '../util/text.js';
import { shortfallNote } from './batches.js';
import { describeCall, describeUnsettled } from './calls.js';

const ANSWER_CHARS: number = 14_000;

/** The summary when the model cannot write one: the start of each finding, with the oldest cut first. */
export function truncateFindings(summary: string, findings: Finding[]): string {
  const lines = findings.map(({ step, text }) => `Step ${step}: ${line(text, 300)}`);
  return clip([summary, ...lines].join('\n').trim(), SUMMARY_CHARS, 'older findings were cut');
}

/** The steps that the task's end cuts short. */
export function underWay({ steps }: TaskMemory): number[] {
  return steps.flatMap(({ id, progress }) => (progress ? [id] : []));
}

/** What an answer must say, whoever wrote it. */
export function unsettledNote({ unsettled }: TaskMemory): string | undefined {
  if (unsettled.length === 0) return undefined;
  const lines = ['What may or may not have taken effect:', ...unsettled.map(describeUnsettled)];
  return clip(lines.join('\n'), ANSWER_CHARS / 6, 'see `task-agent status`');
}

/** What a task did to the world, and what nobody knows, in at most half of an answer. */
function accountOf(memory: TaskMemory): string[] {
  const { changes, earlierChanges } = memory.record;
  const list = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [clip([title, ...lines].join('\n- '), ANSWER_CHARS / 6, 'see `task-agent history`')] : [];
  const done = changes
    .filter(({ outcome }) => outcome !== 'unknown')
    .map((change) => `Step ${change.step}: ${describeCall(change, 120)}`);
  const mayHaveActed = memory.worker && memory.worker.executor !== 'model' && memory.worker.executor !== 'read';
  const cutShort = underWay(memory).map(
    (id) => `Step ${id}: ${line(stepOf(memory, id).action, 200)}${mayHaveActed ? ' (it may have changed things)' : ''}`,
  );
  return [
    ...list('What was done:', [...(earlierChanges ? [plural(earlierChanges, 'earlier call')] : []), ...done]),
    ...[shortfallNote(memory), unsettledNote(memory)].flatMap((note) => note ?? []),
    ...list('What was interrupted:', cutShort),
  ];
}

/** The answer when the model cannot write one: how the task ended, what it did, and what it found. */
export function assembleAnswer(memory: TaskMemory, { reason, detail }: TaskEnding): string {
  const head =
    reason === 'done'
      ? 'The goal was met, but the model could not write the answer.'
      : `The task did not finish. ${detail ?? ''}`.trim();
  const account = accountOf(memory);
  const findings = memory.findings.map(({ step, text }) => `Step ${step}: ${text}`);
  const found = [memory.findingsSummary, ...findings].filter(Boolean);
  if (found.length === 0) return [head, ...(account.length > 0 ? account : ['Nothing was found.'])].join('\n\n');
  const share = Math.floor((ANSWER_CHARS - account.join('').length) / found.length);
  return [head, ...account, 'What was found:', ...found.map((text) => clip(text, share))].join('\n\n');
}
