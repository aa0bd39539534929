import { createParser } from 'eventsource-parser';
import type { LiveText, TaskEvent } from '../task/events.js';

/** Relative to this script, so that the console works wherever it is mounted. */
const API: string = new URL('api/agent-tasks', import.meta.url).pathname;
const TOKEN: string = 'task-agent token';
const NAME: string = 'task-agent name';

/** Dispatched on the window when the server asks for a token. */
export const LOCKED: string = 'task-agent:locked';

export const settings = {
  hasToken: (): boolean => sessionStorage.getItem(TOKEN) !== null,
  setToken: (token: string): void => sessionStorage.setItem(TOKEN, token),
  name: (): string => localStorage.getItem(NAME) ?? '',
  setName: (name: string): void => localStorage.setItem(NAME, name),
};

async function send(path: string, init: RequestInit = {}): Promise<Response> {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(API + path, { ...init, headers }).catch(() =>
    Promise.reject(new Error('The server cannot be reached.')),
  );
  if (response.status === 401) dispatchEvent(new Event(LOCKED));
  if (response.ok) return response;
  const { error }: { error?: string } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server answered ${response.status}.`);
}

export async function get<T>(path: string): Promise<T> {
  return (await send(path)).json();
}

export async function post<T>(path: string, body: object): Promise<T> {
  return (await send(path, { method: 'POST', body: JSON.stringify(body) })).json();
}

/** Does something to a task, in this person's name. Gives a notice if no worker has taken it up yet. */
export async function act(path: string, body: object = {}): Promise<string | undefined> {
  const { accepted } = await post<{ accepted?: boolean }>(path, { ...body, by: settings.name().trim() || 'console' });
  return accepted === false ? 'Sent. It takes effect when a worker is running.' : undefined;
}

export function taskPath(id: string, rest: string = ''): string {
  return `/${encodeURIComponent(id)}${rest}`;
}

/** Reads a task's events and live text until its stream ends. EventSource cannot send a token, so this uses fetch. */
export async function stream(
  id: string,
  after: string,
  signal: AbortSignal,
  onOpen: () => void,
  onEvent: (event: TaskEvent | LiveText, cursor: string) => void,
): Promise<void> {
  const { body } = await send(taskPath(id, `/events?after=${after}&deltas=1`), { signal });
  onOpen();
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  const parser = createParser({ onEvent: ({ data, id: cursor = after }) => onEvent(JSON.parse(data), cursor) });
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) parser.feed(chunk.value);
}
