import { createParser } from 'eventsource-parser';
import type { Responses } from '../http/responses.js';
import { USER_HEADER } from '../task/protocol.js';
import { LOCKED, session } from './session.js';

/** Relative to this script, so that the console works wherever it is mounted. */
const API: string = new URL('api/agent-tasks', import.meta.url).pathname;

/** Dispatched on the window whenever the server has answered. */
export const ANSWERED: string = 'task-agent:answered';

/** Whom the host has logged in, as of the server's last answer. */
export const login: { user?: string } = {};

export class ApiError extends Error {
  constructor(
    message: string,
    readonly code: Responses['Error']['code'] | 'no_reply',
    readonly obstacle?: string,
  ) {
    super(message);
  }
}

function noReply(): never {
  throw new ApiError('The server did not answer.', 'no_reply');
}

async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const token = session.token();
  const headers = { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(API + path, { ...init, headers, cache: 'no-store' }).catch(noReply);
  if (response.ok) {
    const user = response.headers.get(USER_HEADER);
    login.user = user === null ? undefined : decodeURIComponent(user);
    dispatchEvent(new Event(ANSWERED));
    return response;
  }
  if (response.status === 401 && response.headers.get('WWW-Authenticate') === 'Bearer')
    dispatchEvent(new Event(LOCKED));
  // An answer that is not ours is a proxy's, and says nothing about what the server did.
  const { error, code, obstacle }: Partial<Responses['Error']> = await response.json().catch(() => ({}));
  throw new ApiError(error ?? `The server answered ${response.status}.`, code ?? 'no_reply', obstacle);
}

export async function get<T>(path: string): Promise<T> {
  return (await send(path)).json().catch(noReply);
}

export async function getBytes(path: string): Promise<ArrayBuffer> {
  return (await send(path)).arrayBuffer().catch(noReply);
}

export async function getText(path: string): Promise<string> {
  // `text()` would drop a byte order mark.
  return new TextDecoder('utf-8', { ignoreBOM: true }).decode(await getBytes(path));
}

export async function post<T>(path: string, body: object): Promise<T> {
  return (await send(path, { method: 'POST', body: JSON.stringify(body) })).json().catch(noReply);
}

/** Does something to a task in this person's name. */
export function act<T = Responses['Receipt']>(path: string, body: object = {}): Promise<T> {
  return post(path, { ...body, by: session.name().trim() || 'console' });
}

export async function remove(path: string): Promise<void> {
  await send(path, { method: 'DELETE' });
}

export type Query = Record<string, string | number | undefined>;

export function queryOf(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : '';
}

export function taskPath(id: string, rest: string = '', query: Query = {}): string {
  return `/${encodeURIComponent(id)}${rest}${queryOf(query)}`;
}

/** Reads a stream of events until it ends. EventSource cannot send a token, so this uses fetch. */
export async function readStream(
  path: string,
  signal: AbortSignal,
  onItem: (item: Responses['StreamedEvent']) => void,
): Promise<void> {
  const { body } = await send(path, { signal });
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  const parser = createParser({ onEvent: ({ data }) => signal.aborted || onItem(JSON.parse(data)) });
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) parser.feed(chunk.value);
}
