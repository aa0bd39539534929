import { createTwoFilesPatch } from 'diff';
import { toLf } from './text-files.js';

export interface Change {
  name: string;
  /** Absent for a new file. */
  before?: string;
  after: string;
}

/** A unified diff, unless it takes longer than this to find. */
export function patchWithin({ name, before, after }: Change, timeout: number): string | undefined {
  const from = before === undefined ? '/dev/null' : name;
  const text = createTwoFilesPatch(from, name, toLf(before ?? ''), toLf(after), undefined, undefined, { timeout });
  return text?.slice(text.indexOf('---')).trimEnd();
}

export function patch(change: Change): string {
  const { name, after } = change;
  return (
    patchWithin(change, 500) ??
    `--- ${name} (too different to compare: all of it is replaced)\n+++ ${name}\n${after.replace(/^/gm, '+')}`
  );
}
