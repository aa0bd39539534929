import { MAX_BYTES_IN_A_REQUEST } from '../task/files.js';
import { messageOf, UsageError } from '../util/errors.js';
import { assertExact, parseExact, whyUnclear } from '../util/exact-numbers.js';
import { isObject } from '../util/json.js';
import type { Route } from './route.js';

/** Room for the largest goal with every character escaped as JSON may. */
const MAX_BODY_BYTES: number = 4_000_000;
/** useChat sends the whole conversation with each message. */
const MAX_CHAT_BYTES: number = 32_000_000;
const MAX_BASE64_BYTES: number = (MAX_BYTES_IN_A_REQUEST * 4) / 3;

function limitBesideFiles({ path }: Route): number {
  return path === '/chat' ? MAX_CHAT_BYTES : MAX_BODY_BYTES;
}

function takesFiles({ path, input }: Route): boolean {
  return path === '/chat' || 'files' in input.shape;
}

export function bodyLimitOf(route: Route): { maxSize: number; error: string } {
  const beside = limitBesideFiles(route);
  const files = takesFiles(route) ? `, or its files are over ${MAX_BYTES_IN_A_REQUEST / 1e6} MB` : '';
  return { maxSize: beside + (files ? MAX_BASE64_BYTES : 0), error: `The body is over ${beside / 1e6} MB${files}.` };
}

/** Long strings cost little to parse. This keeps a body that is allowed for their sake from being anything else. */
export function isTooLarge(route: Route, text: string): boolean {
  const limit = limitBesideFiles(route);
  return text.length > limit && Buffer.byteLength(text.replace(/"(?:data|url)"\s*:\s*"[^"]*"/g, '')) > limit;
}

export function parseBody(given: string): unknown {
  const text = given.trim() || '{}';
  const unclear = whyUnclear(text);
  if (unclear) throw new UsageError(`The body is refused: ${unclear}.`);
  let exact: unknown;
  try {
    exact = parseExact(text);
  } catch (error) {
    throw new UsageError(`The body is not valid JSON: ${messageOf(error)}`);
  }
  // These reach tools and models. A rounded bound in an output schema harms nothing.
  for (const field of ['args', 'metadata', 'data']) assertExact(isObject(exact) && exact[field], `In "${field}"`);
  return JSON.parse(text);
}
