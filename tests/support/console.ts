import { once } from 'node:events';
import { serve } from '@hono/node-server';
import { z } from 'zod';
import { createApp, scriptedModel } from '../../src/index.js';
import { newPage } from './browser.js';
import { afterTest, agentWith, call, clientOnly, plan, spyTool, toolResults, unique } from './harness.js';

export const mail = (to) => call('send_email', { to });
export const emailTool = (options) => spyTool('send_email', { schema: z.object({ to: z.string() }), ...options });
export const sentTo = (tool) => tool.calls.map(({ args }) => args.to);

/** A model with one plan of `count` steps. `turns(step)` gives the calls of a step's first turn, if it makes any. */
export function planned(count, turns = () => undefined, overrides = {}) {
  return scriptedModel({
    plan: ({ task }) =>
      plan(...Array.from({ length: count - task.stepCount }, (_, index) => `job ${task.stepCount + index + 1}`)),
    execute: (request) =>
      (toolResults(request).length === 0 && turns(request.task.step.id, request)) || `did ${request.task.step.action}`,
    check: { done: true },
    compress: 'summary',
    final: 'the answer',
    ...overrides,
  });
}

/** A console with its own worker. It serves one new tenant, so that its lists have only this test's tasks. */
export async function consoleWith(options) {
  const settings = { queue: unique(), ...options, defaults: { mode: 'fixed', ...options.defaults } };
  const startWorker = () => agentWith(settings);
  const agent = await startWorker();
  const client = (await clientOnly(settings)).forTenant(unique());
  const server = serve({ fetch: createApp({ client }).fetch, port: 0, hostname: '127.0.0.1' });
  await once(server, 'listening');
  afterTest(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${server.address().port}/`;
  return { client, url, startWorker, stopWorker: () => agent.close(0), open: (hash, more) => visit(url + hash, more) };
}

/** A person's browser at an address. Any error of the page's script fails the test. */
export async function visit(address, { name, ...options } = {}) {
  const page = await newPage(options);
  const errors = [];
  page.context().on('weberror', (error) => errors.push(error.error().stack));
  afterTest(() => expect(errors).toEqual([]));
  await page.goto(address);
  if (name) await page.getByLabel('Your name').fill(name);
  return page;
}

export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const region = (page, name) => page.getByRole('region', { name, exact: true });
export const cardOf = (page, text) => page.locator('.request', { hasText: text });
export const stepOf = (page, id) => page.getByRole('listitem', { name: `Step ${id}`, exact: true });
export const sees = (within, text) => within.getByText(text).first().waitFor();
export const hasFocus = (page) => page.evaluate(() => document.activeElement !== document.body);

/** Puts the pointer on a button, once that takes clicks. Gives a click at that point, whatever is there by then. */
export async function aimAt(target) {
  await target.click({ trial: true });
  const { x, y, width, height } = await target.boundingBox();
  const { mouse } = target.page();
  await mouse.move(x + width / 2, y + height / 2);
  return () => mouse.click(x + width / 2, y + height / 2);
}

/** The next request to this route reaches the server, but its reply never reaches the page. */
export function loseNextReply(page, route) {
  return page.route(route, (request) => request.fetch().then(() => request.abort()), { times: 1 });
}
