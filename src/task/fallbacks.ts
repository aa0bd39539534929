import { SUMMARY_CHARS, type TaskEnding } from './limits.js';
import type { Finding, TaskMemory } from './state.js';
import { clip, line } from './text.js';

const ANSWER_CHARS: number = 14_000;

/** The summary when the model cannot write one: the start of each finding, with the oldest cut first. */
export function truncateFindings(summary: string, findings: Finding[]): string {
  const lines = findings.map(({ step, text }) => `Step ${step}: ${line(text, 300)}`);
  return clip([summary, ...lines].join('\n').trim(), SUMMARY_CHARS, 'older findings were cut');
}

/** The answer when the model cannot write one: how the task ended, and what it found. */
export function assembleAnswer({ findings, findingsSummary }: TaskMemory, { reason, detail }: TaskEnding): string {
  const head =
    reason === 'done'
      ? 'The goal was met, but the model could not write the answer.'
      : `The task did not finish. ${detail ?? ''}`.trim();
  const found = [findingsSummary, ...findings.map(({ step, text }) => `Step ${step}: ${text}`)].filter(Boolean);
  if (found.length === 0) return `${head}\n\nNothing was found.`;
  const share = Math.floor(ANSWER_CHARS / found.length);
  return [head, 'What was found:', ...found.map((text) => clip(text, share))].join('\n\n');
}
