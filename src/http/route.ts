import type { Context } from 'hono';
import type * as z from 'zod';
import type { TaskClient } from '../client.js';
import { parse } from '../task/config.js';
import { isObject } from '../util/json.js';
import type { Responses } from './responses.js';

export const API: string = '/api/agent-tasks';

/** Where the API is, with the prefix that the host has mounted it under. */
export function apiPathOf({ req: { path } }: Context): string {
  return path.slice(0, path.indexOf(API) + API.length);
}

export interface RouteContext {
  c: Context;
  client: TaskClient;
  /** The `:id` of the path. */
  id: string;
  /** Who to record: the host's logged-in user, or else whom the request claims. */
  who(claimed: string | undefined): string;
  may(action: Action, taskId: string | undefined): Promise<boolean>;
  /** Throws what answers 403, unless the host allows this. */
  permit(action: Action, taskId: string | undefined): Promise<void>;
}

/** What a request does, for the host's `authorize`. */
export type Action =
  | 'start'
  | 'list'
  | 'read'
  | 'decide'
  | 'steer'
  | 'send'
  | 'pause'
  | 'resume'
  | 'cancel'
  | 'rewind'
  | 'fork'
  | 'undo'
  | 'revert'
  | 'delete';

/** One route: the server and the OpenAPI document are both made from these. */
export interface Route {
  method: 'get' | 'post' | 'delete';
  path: string;
  /** Without one, it depends on the request, and the route asks for itself. */
  action?: Action;
  summary: string;
  /** The body of a POST, or else the query. */
  input: z.ZodObject;
  /** The body of its answers, and what each status of success means. */
  gives: keyof Responses;
  statuses?: Partial<Record<200 | 202 | 204, string>>;
  handle(call: RouteContext, input: unknown): Promise<Response>;
}

/** Without the schema's defaults, which would override the client's own. */
function given<T extends object>(parsed: T, raw: unknown): T {
  for (const key of Object.keys(parsed)) if (isObject(raw) && !(key in raw)) Reflect.deleteProperty(parsed, key);
  return parsed;
}

export function route<S extends z.ZodObject>(
  line: `${'GET' | 'POST' | 'DELETE'} /${string}`,
  about: Pick<Route, 'action' | 'summary' | 'gives' | 'statuses'>,
  input: S,
  handle: (call: RouteContext, input: z.output<S>) => Promise<Response>,
): Route {
  const [method, path = ''] = line.split(' ');
  return {
    ...about,
    method: method === 'GET' ? 'get' : method === 'POST' ? 'post' : 'delete',
    path: path === '/' ? '' : path,
    input,
    handle: (call, raw) => handle(call, given(parse(input, raw), raw)),
  };
}
