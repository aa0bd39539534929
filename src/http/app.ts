import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { TaskClient } from '../client.js';
import { USER_HEADER } from '../task/protocol.js';
import { messageOf, NeedsForce, UsageError } from '../util/errors.js';
import { isObject } from '../util/json.js';
import { wellFormed } from '../util/text.js';
import { bodyLimitOf, isTooLarge, parseBody } from './body.js';
import { addConsole } from './console-page.js';
import { guard } from './guard.js';
import { openApiDocument } from './openapi.js';
import { type Action, API } from './route.js';
import { ROUTES } from './routes.js';

const STATUSES = { invalid: 400, not_found: 404, conflict: 409, unavailable: 503 } as const;

export interface AppOptions {
  /** Tasks are started on its queue. */
  client: TaskClient;
  /** Every API request must bring it as a bearer token. */
  token?: string;
  /** Without a token: the host names that it answers under, besides loopback. For mounting behind your own login. */
  hosts?: string[];
  /** The logged-in user, to be recorded with decisions in place of what a request claims. */
  user?(c: Context): string | undefined;
  /** Whose request it is, by the host's own login. It then reaches only that tenant's tasks; one with no tenant is refused. */
  tenant?(c: Context): string | undefined | Promise<string | undefined>;
  /** Whether the request may do this. Anything but `true` refuses it. */
  authorize?(c: Context, attempt: Attempt): boolean | Promise<boolean>;
}

export interface Attempt {
  action: Action;
  /** The task that it names, which need not exist. For a `start`, the one that it follows. */
  taskId?: string;
  /** The first task of that one's conversation, if that is another. Replies start tasks with ids of their own. */
  conversation?: string;
  tenant?: string;
}

class Forbidden extends UsageError {}

function forbid(c: Context, error: string): Response {
  return c.json({ error, code: 'forbidden' }, 403);
}

function failure(error: unknown, c: Context): Response {
  if (error instanceof Forbidden) return forbid(c, error.message);
  if (error instanceof NeedsForce)
    return c.json({ error: error.message, code: error.code, obstacle: error.obstacle }, STATUSES[error.code]);
  if (error instanceof UsageError) return c.json({ error: error.message, code: error.code }, STATUSES[error.code]);
  if (!c.req.raw.signal.aborted)
    console.error(
      `task-agent: ${c.req.method} ${JSON.stringify(c.req.path)} failed: ${JSON.stringify(messageOf(error))}`,
    );
  return c.json({ error: "Something went wrong. The server's log has the cause.", code: 'internal' }, 500);
}

/** The API, its OpenAPI document, a health route and the console, as a Hono app to serve or to mount. */
export function createApp(options: AppOptions): Hono {
  const { token, hosts = [], user, authorize } = options;
  const app = new Hono({ strict: false });
  app.use(`${API}/*`, guard(token, hosts));

  for (const route of ROUTES) {
    const { method, path, action, handle } = route;
    const { maxSize, error } = bodyLimitOf(route);
    const tooLarge = (c: Context): Response => c.json({ error, code: 'too_large' }, 413, { Connection: 'close' });
    const limit = bodyLimit({ maxSize, onError: tooLarge });
    app[method](API + path, async (c, next) => {
      const tenant = await options.tenant?.(c);
      if (options.tenant && !tenant) return c.json({ error: 'Log in first.', code: 'unauthorized' }, 401);
      // Nothing of a stranger's body is read.
      const refusal = await limit(c, async () => undefined);
      const body = method === 'post' && !refusal ? await c.req.text() : '';
      if (refusal || isTooLarge(route, body)) return refusal || tooLarge(c);
      const login = user?.(c);
      if (login !== undefined) c.header(USER_HEADER, encodeURIComponent(wellFormed(login)));
      const client = tenant ? options.client.forTenant(tenant) : options.client;
      // Without its query, this path is that of a task whose id is "history".
      if (path === '/history' && !c.req.query('id') && (await client.status('history').catch(() => undefined)))
        return next();
      const query = Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value !== ''));
      const input = method === 'post' ? parseBody(body) : query;
      const fields = isObject(input) ? input : {};
      if (tenant && fields.tenant !== undefined)
        return forbid(c, 'A request cannot choose its tenant. Leave "tenant" out.');
      const named =
        c.req.param('id') ??
        { '/history': fields.id, '/confirm': fields.taskId }[path] ??
        (action === 'start' ? fields.follows : undefined);
      const may = async (action: Action, taskId: string | undefined): Promise<boolean> => {
        if (!authorize) return true;
        const conversation = taskId && (await client.conversations.firstOf(taskId).catch(() => undefined));
        return (
          (await authorize(c, {
            action,
            taskId,
            tenant,
            ...(conversation && conversation !== taskId && { conversation }),
          })) === true
        );
      };
      const permit = async (action: Action, taskId: string | undefined): Promise<void> => {
        if (!(await may(action, taskId))) throw new Forbidden(`You may not ${action} here.`);
      };
      if (action) await permit(action, typeof named === 'string' ? named : undefined);
      const who = (claimed: string | undefined): string => login ?? claimed ?? 'api';
      return handle({ c, client, id: c.req.param('id') ?? '', who, permit, may }, input);
    });
  }
  app.get('/openapi.json', async (c) => c.json(await openApiDocument()));
  app.get('/health', async (c) =>
    (await options.client.isReachable())
      ? c.json({ status: 'ok' })
      : c.json({ error: 'Temporal cannot be reached.', code: 'unavailable' }, 503),
  );
  addConsole(app);

  const unknown = (c: Context): Response =>
    c.json({ error: 'There is no such route. /openapi.json lists them.', code: 'not_found' }, 404);
  return app.all(`${API}/*`, unknown).notFound(unknown).onError(failure);
}
