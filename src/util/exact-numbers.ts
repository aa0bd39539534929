import { UsageError } from './errors.js';
import { MAX_DEPTH, parseJson, TOO_DEEP } from './json.js';
import { line } from './text.js';

/** A number in JSON text that JavaScript would round, such as 9007199254740993. */
export class InexactNumber {
  constructor(readonly digits: string) {}

  toJSON(): string {
    return this.digits;
  }
}

/** One spelling for each decimal value: 1.50, 15e-1 and 1.5 are alike. */
function canonical(number: string): string {
  const [, whole = '', fraction = '', exponent = '0'] = /^-?(\d*)(?:\.(\d*))?(?:e([-+]?\d+))?$/i.exec(number) ?? [];
  const digits = (whole + fraction).replace(/^0+/, '');
  const last = digits.split('').findLastIndex((digit) => digit !== '0');
  return last < 0 ? '0' : `${digits.slice(0, last + 1)}e${Number(exponent) - fraction.length + digits.length}`;
}

/** Whether the number reads back as the value that was written. */
export function isExact(number: string): boolean {
  return Number.isFinite(Number(number)) && canonical(number) === canonical(String(Number(number)));
}

/** The text with each inexact number outside a string replaced. */
function replaceInexact(json: string, replace: (digits: string) => string): string {
  return json.replace(/\\.|"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d+(?:\.\d+)?(?:e[-+]?\d+)?/gis, (token) =>
    /^["\\]/.test(token) || isExact(token) ? token : replace(token),
  );
}

/** The same JSON, with each number that would be rounded as a string of its digits. */
export function quoteInexact(json: string): string {
  return replaceInexact(json, (digits) => `"${digits}"`);
}

const MARK: string = '\0number ';

/** Like `JSON.parse`, but a number that would be rounded becomes an `InexactNumber`. */
export function parseExact(json: string): unknown {
  const plain: unknown = JSON.parse(json);
  const marked = replaceInexact(json, (digits) => JSON.stringify(MARK + digits));
  if (marked === json) return plain;
  return JSON.parse(marked, (_, value: unknown) =>
    typeof value === 'string' && value.startsWith(MARK) ? new InexactNumber(value.slice(MARK.length)) : value,
  );
}

/** Says which number of a value from `parseExact` cannot be passed on, if any. */
export function whyInexact(value: unknown): string | undefined {
  if (value instanceof InexactNumber) {
    return `the number ${line(value.digits, 60)} would be rounded to ${Number(value.digits)}. Give it as a string, or with at most 15 digits`;
  }
  return typeof value === 'object' && value !== null ? Object.values(value).map(whyInexact).find(Boolean) : undefined;
}

/** Refuses what a person typed, when a number in it would be rounded. */
export function assertExact(value: unknown, what: string): void {
  const problem = whyInexact(value);
  if (problem) throw new UsageError(`${what}: ${problem}.`);
}

/** Says why JSON text has no one clear value: it gives a key twice, or is too deep to be read. */
export function whyUnclear(json: string): string | undefined {
  const open: Set<unknown>[] = [];
  for (const [token, key, colon] of json.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}[\]]/g)) {
    const keys = open.at(-1);
    if (key === undefined && /[}\]]/.test(token)) open.pop();
    else if (key === undefined && open.push(new Set()) > MAX_DEPTH + 2) return `it ${TOO_DEEP}`;
    else if (key && colon && keys && keys.size === keys.add(parseJson(key)).size)
      return `it gives the key ${line(key, 60)} twice. Remove one`;
  }
  return undefined;
}

/** Says why JSON text cannot be passed on just as it was meant. It may have trailing commas, as people type them. */
export function whyInexactText(json: string): string | undefined {
  let problem = whyUnclear(json);
  replaceInexact(json, (digits) => {
    problem ??= whyInexact(new InexactNumber(digits));
    return digits;
  });
  return problem;
}

export function assertExactText(json: string, what: string): void {
  const problem = whyInexactText(json);
  if (problem) throw new UsageError(`${what}: ${problem}.`);
}
