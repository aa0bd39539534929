import { type Query, queryOf } from './api.js';

export type Address = { query: URLSearchParams } & (
  | { page: 'inbox' | 'tasks' | 'new' | 'unknown' }
  | { page: 'task'; id: string }
);

export function readAddress(hash: string): Address {
  const [, path = '', search] = /^#?\/?([^?]*?)\/?(?:\?(.*))?$/s.exec(hash) ?? [];
  const query = new URLSearchParams(search);
  if (path === '') return { page: 'inbox', query };
  if (path === 'tasks' || path === 'new') return { page: path, query };
  try {
    const id = decodeURIComponent(/^tasks\/([^/]+)$/.exec(path)?.[1] ?? '');
    // A browser would resolve a path of dots before it sent it.
    return /^\.*$/.test(id) ? { page: 'unknown', query } : { page: 'task', id, query };
  } catch {
    return { page: 'unknown', query };
  }
}

export function taskLink(id: string, query: Query = {}): string {
  return `#/tasks/${encodeURIComponent(id)}${queryOf(query)}`;
}
