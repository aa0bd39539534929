import { brand } from './brand.js';

export type UsageErrorCode = 'invalid' | 'not_found' | 'conflict' | 'unavailable';

/** The caller can mend this: bad input, a missing setting, or a refused action. The message names the remedy. */
export class UsageError extends Error {
  override readonly name: string = 'UsageError';

  constructor(
    message: string,
    readonly code: UsageErrorCode = 'invalid',
  ) {
    super(message);
  }
}

brand(UsageError, 'UsageError');

/** A refusal that `force` overrides. Each interface has its own words for that. */
export class NeedsForce extends UsageError {
  constructor(readonly obstacle: string) {
    super(`${obstacle} To do it all the same, add --force; \`undo --redo\` takes that back.`, 'conflict');
  }
}

export function messageOf(error: unknown): string {
  if (typeof error !== 'object' || error === null) return String(error);
  const { message, code }: { message?: unknown; code?: unknown } = error;
  return String(message || code || error);
}

/** The `code` that Node and database drivers put on their errors. */
export function codeOf(error: unknown): unknown {
  return typeof error === 'object' && error !== null && 'code' in error ? error.code : undefined;
}

export function rootCause(error: unknown): unknown {
  return typeof error === 'object' && error !== null && 'cause' in error && error.cause
    ? rootCause(error.cause)
    : error;
}
