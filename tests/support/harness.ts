import { randomBytes, randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { z } from 'zod';
import { createAgent, scriptedModel, TaskClient } from '../../src/index.js';
import { EmbeddedServer } from '../../src/temporal/embedded.js';
import { presentStep } from './endpoint.js';
import { endIdleThreads, reuseWorkflowThreads } from './workflow-threads.mjs';

export { root } from './files.js';

export const env = { TASK_AGENT_HOME: process.env.TASK_AGENT_HOME };
export const unique = (prefix = 'test') => `${prefix}-${randomBytes(4).toString('hex')}`;

const cleanUps = [];
/** Runs after the current test, newest first. */
export const afterTest = (cleanUp) => cleanUps.push(cleanUp);
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});
afterAll(endIdleThreads);

/** A new folder with these files. */
export function folder(files = {}) {
  const path = mkdtempSync(join(process.env.TEST_ROOT, 'dir-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(path, name)), { recursive: true });
    writeFileSync(join(path, name), content);
  }
  return path;
}

/** A plan as a model writes it: every step has a `then`. */
export const plan = (...steps) => ({
  steps: steps.map((step) => ({ then: 'review', ...(typeof step === 'string' ? { action: step } : step) })),
});
export const call = (name, args = {}) => ({ toolCalls: [{ name, arguments: args }] });
export const together = (...calls) => ({ toolCalls: calls.flatMap(({ toolCalls }) => toolCalls) });
export const promptOf = (request) => request.messages.map((message) => message.content).join('\n');
const resultsIn = (messages) => messages.filter(({ role }) => role === 'tool').map(({ content }) => content);
/** The results of the present step's calls. */
export const toolResults = ({ messages }) => resultsIn(presentStep(messages).turns);
/** The results of all the calls in a conversation, with those of earlier steps. */
export const allToolResults = ({ messages }) => resultsIn(messages);
export const callsOf = (model, kind) => model.requests.filter((request) => request.call === kind);

/** An execute script that makes these calls, and then answers with their results. */
export const callingOnce =
  (...calls) =>
  (request) =>
    toolResults(request).length > 0 ? `results: ${toolResults(request).join(' ')}` : together(...calls);

/** A model that takes `count` steps, whatever order it is asked in. */
export function stepper(count, overrides = {}) {
  return scriptedModel({
    plan: ({ task }) => (task.stepCount < count ? plan(`action ${task.stepCount + 1}`) : plan()),
    execute: ({ task }) => `result of ${task.step.action}`,
    check: ({ task }) => ({ done: task.stepCount >= count }),
    verify: { retry: true },
    compress: 'summary',
    final: 'the answer',
    ...overrides,
  });
}

/** A tool that records its calls. */
export function spyTool(name, options = {}) {
  const calls = [];
  const { run = () => `${name} done`, ...rest } = options;
  return {
    name,
    description: `The ${name} tool`,
    schema: z.object({ to: z.string().optional() }),
    calls,
    run: (args, context) => {
      calls.push({ args, key: context.idempotencyKey, context });
      return run(args, context, calls.length);
    },
    ...rest,
  };
}

export async function agentWith(options) {
  await reuseWorkflowThreads();
  const agent = await createAgent({ env, ...options });
  afterTest(() => agent.close(0));
  return agent;
}

export async function clientOnly(options = {}) {
  const client = await TaskClient.connect({ env, ...options });
  afterTest(() => client.close());
  return client;
}

/** Temporal's own client, as the Web UI or a plain script would use it. */
export async function rawClient(home = env) {
  const connection = await Connection.connect({ address: new EmbeddedServer(home).status().address });
  afterTest(() => connection.close());
  return new Client({ connection });
}

export async function eventsOf(client, id, options = {}) {
  const events = [];
  for await (const event of client.events(id, options)) events.push(event);
  return events;
}

/** Waits, by push, for the first event that matches. */
export async function eventWhere(client, id, matches) {
  for await (const event of client.events(id, { follow: true })) if (matches(event)) return event;
  throw new Error(`Task ${id} ended without the event.`);
}

/** Waits until the task has this many open requests, none of them among `seen`. */
export async function openRequests(client, id, count = 1, seen = []) {
  for await (const event of client.events(id, { follow: true })) {
    if (event.kind !== 'hitl' || event.phase !== 'opened') continue;
    const open = (await client.status(id)).requests.filter((request) => !seen.includes(request.id));
    if (open.length >= count) return open;
  }
  throw new Error(`Task ${id} ended without a request: ${JSON.stringify(await client.status(id))}`);
}

/** For what has no events to wait for, such as a file or Temporal's listing. */
export async function eventually(probe, patienceMs = 45_000) {
  for (const giveUp = Date.now() + patienceMs; Date.now() < giveUp; await sleep(50)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Never came true: ${probe}`);
}

/** A promise with its resolver. */
export function latch() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { opened, open };
}

export const untilAborted = (signal) =>
  new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

/** A Reset as the Web UI does it: by default, with later signals re-applied. */
export async function plainReset(raw, workflowId, runId, eventId, { withoutSignals = false } = {}) {
  const request = {
    namespace: 'default',
    workflowExecution: { workflowId, runId },
    reason: 'from the UI',
    requestId: randomUUID(),
    resetReapplyExcludeTypes: withoutSignals ? [1] : [],
  };
  await raw.workflowService.resetWorkflowExecution({ ...request, workflowTaskFinishEventId: eventId });
}

export async function workflowTasks(handle) {
  return (await handle.fetchHistory()).events
    .filter((event) => event.workflowTaskCompletedEventAttributes)
    .map(({ eventId }) => eventId);
}
