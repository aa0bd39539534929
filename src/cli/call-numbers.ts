import { MAX_BATCH_CALLS } from '../task/batches.js';
import { UsageError } from '../util/errors.js';
import { line } from '../util/text.js';

/** The numbers in a text such as "3,17 20-25". */
export function parseNumbers(text: string, what: string): number[] {
  const parts = text
    .replace(/\s*[-–]\s*/g, '-')
    .split(/[\s,;]+/)
    .filter(Boolean);
  const numbers = new Set<number>();
  for (const part of parts.length > 0 ? parts : ['']) {
    const [, first, last = first] = /^(\d+)(?:-(\d+))?$/.exec(part) ?? [];
    if (!(Number(first) <= Number(last)))
      throw new UsageError(`${what} needs the numbers of calls, such as 3,17,20-25, and not "${line(part, 40)}".`);
    if (Number(last) > MAX_BATCH_CALLS) throw new UsageError(`${what} names ${last}, and there is no such call.`);
    for (let number = Number(first); number <= Number(last); number++) numbers.add(number);
  }
  return [...numbers];
}
