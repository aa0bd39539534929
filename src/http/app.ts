import { type Context, Hono } from 'hono';
import { bodyLimit } from 'hono/body-limit';
import type { TaskClient } from '../client.js';
import { messageOf, UsageError } from '../task/errors.js';
import { assertExact, parseExact } from '../task/exact-numbers.js';
import { isObject } from '../task/json.js';
import { addConsole } from './console-page.js';
import { guard } from './guard.js';
import { openApiDocument } from './openapi.js';
import { API, ROUTES } from './routes.js';

/** Room for the largest goal with every character escaped as JSON may. */
const MAX_BODY_BYTES: number = 4_000_000;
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
}

async function bodyOf(c: Context): Promise<unknown> {
  const text = (await c.req.text()).trim() || '{}';
  let exact: unknown;
  try {
    exact = parseExact(text);
  } catch (error) {
    throw new UsageError(`The body is not valid JSON: ${messageOf(error)}`);
  }
  // These two reach tools. A rounded bound in an output schema harms nothing.
  for (const field of ['args', 'metadata']) assertExact(isObject(exact) && exact[field], `In "${field}"`);
  return JSON.parse(text);
}

function failure(error: unknown, c: Context): Response {
  if (error instanceof UsageError) return c.json({ error: error.message, code: error.code }, STATUSES[error.code]);
  if (!c.req.raw.signal.aborted)
    console.error(
      `task-agent: ${c.req.method} ${JSON.stringify(c.req.path)} failed: ${JSON.stringify(messageOf(error))}`,
    );
  return c.json({ error: "Something went wrong. The server's log has the cause.", code: 'internal' }, 500);
}

/** The API, its OpenAPI document, a health route and the console, as a Hono app to serve or to mount. */
export function createApp({ client, token, hosts = [], user }: AppOptions): Hono {
  const app = new Hono({ strict: false });
  const onError = (c: Context): Response =>
    c.json({ error: 'The body is over 4 MB.', code: 'too_large' }, 413, { Connection: 'close' });
  app.use(`${API}/*`, guard(token, hosts), bodyLimit({ maxSize: MAX_BODY_BYTES, onError }));

  for (const { method, path, handle } of ROUTES) {
    app[method](API + path, async (c, next) => {
      // Without its query, this path is that of a task whose id is "history".
      if (path === '/history' && !c.req.query('id') && (await client.status('history').catch(() => undefined)))
        return next();
      const who = (claimed: string | undefined): string => user?.(c) ?? claimed ?? 'api';
      const query = Object.fromEntries(Object.entries(c.req.query()).filter(([, value]) => value !== ''));
      return handle({ c, client, id: c.req.param('id') ?? '', who }, method === 'get' ? query : await bodyOf(c));
    });
  }
  app.get('/openapi.json', (c) => c.json(openApiDocument()));
  app.get('/health', async (c) =>
    (await client.isReachable())
      ? c.json({ status: 'ok' })
      : c.json({ error: 'Temporal cannot be reached.', code: 'unavailable' }, 503),
  );
  addConsole(app);

  const unknown = (c: Context): Response =>
    c.json({ error: 'There is no such route. /openapi.json lists them.', code: 'not_found' }, 404);
  return app.all(`${API}/*`, unknown).notFound(unknown).onError(failure);
}
