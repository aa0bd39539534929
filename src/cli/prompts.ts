import { setTimeout as sleep } from 'node:timers/promises';
import type { Choice } from '../client/signals.js';
import { parseUserJson } from '../settings/files.js';
import type { TaskRequest } from '../task/state.js';
import { forward } from '../util/abort.js';
import { messageOf } from '../util/errors.js';
import { assertExactText } from '../util/exact-numbers.js';
import { isObject, type JsonObject } from '../util/json.js';
import { line } from '../util/text.js';
import type { RequestContext, RequestHandler } from '../watch-task.js';
import { commandOf, editOf } from '../wording/call-shapes.js';
import { chooseCalls } from './batch-prompt.js';
import { paintDiff } from './render/files.js';
import type { Progress } from './render/progress.js';
import { howToDecide, renderRequest } from './render/task.js';
import { indent, paint, safe } from './render/terminal.js';

const TITLES = {
  step: 'Run this step?',
  tool: 'Make this call?',
  repeat: 'This may repeat an earlier call. Make it again?',
} as const;

const QUIET_MS: number = 250;

/** The prompt was closed without a choice. */
class Dismissed extends Error {}

export function parseArgs(json: string, what: string): JsonObject | undefined {
  const value = parseUserJson(json, what);
  assertExactText(json, what);
  return isObject(value) ? value : undefined;
}

function checkArgs(json: string = ''): string | undefined {
  try {
    return parseArgs(json, 'That') ? undefined : 'Give a JSON object.';
  } catch (error) {
    return messageOf(error);
  }
}

/** How long "always" lasts. */
type Scope = 'task' | 'conversation';

function alwaysOptions(
  { tool, args, subject, insists }: TaskRequest & { kind: 'tool' },
  scope: Scope,
): { value: string; label: string }[] {
  const just = subject === commandOf(args) ? 'this command' : safe(`${tool} for ${line(subject ?? '', 60)}`);
  return [
    ...(subject === undefined ? [] : [{ value: 'subject', label: `Always allow ${just} in this ${scope}` }]),
    ...(insists ? [] : [{ value: 'always', label: `Always allow ${safe(tool)} in this ${scope}` }]),
  ];
}

/** Throws away what was typed before now, and waits for a pause in the typing, so that no such key answers a prompt. */
async function dropEarlierKeys(signal: AbortSignal): Promise<void> {
  const { stdin } = process;
  let [lastKey, isInterrupted] = [Date.now(), false];
  const onKeys = (keys: Buffer | string): void => {
    lastKey = Date.now();
    isInterrupted ||= keys.includes('\x03');
  };
  // A terminal hands over a line that is not finished only in raw mode.
  stdin.setRawMode(true).on('data', onKeys).resume();
  do await sleep(QUIET_MS / 5);
  while (Date.now() - lastKey < QUIET_MS && !isInterrupted && !signal.aborted);
  stdin.off('data', onKeys).pause().setRawMode(false);
  if (isInterrupted || signal.aborted) throw new Dismissed();
}

async function choose(request: TaskRequest, context: RequestContext, scope: Scope): Promise<Choice> {
  const { signal, refused } = context;
  const clack = await import('@clack/prompts');
  const io = { output: process.stderr, signal };
  const given = (value: string | symbol): string => {
    if (typeof value === 'symbol') throw new Dismissed();
    return value ?? '';
  };
  const isDiff = 'tool' in request && (request.preview !== undefined || editOf(request.args) !== undefined);
  const shown = isDiff ? paintDiff(renderRequest(request)) : safe(renderRequest(request));
  process.stderr.write(`\n${indent(shown)}\n${refused ? `${paint('red', refused)}\n` : ''}`);
  await dropEarlierKeys(signal);

  if (request.kind === 'batch')
    return chooseCalls(request, context, {
      select: async (message, options, initialValue) =>
        given(await clack.select({ ...io, message, options, initialValue })),
      text: async (message, validate) => given(await clack.text({ ...io, message, validate })),
    });
  if (request.kind === 'question') {
    const text = given(await clack.text({ ...io, message: 'Your answer (empty to let it decide)' }));
    return text.trim() ? { decision: 'answer', text } : { decision: 'skip' };
  }
  const options = [
    { value: 'approve', label: request.kind === 'repeat' ? 'Yes, make it again' : 'Approve' },
    { value: 'edit', label: 'Edit' },
    { value: 'skip', label: request.kind === 'repeat' ? 'No, do not make it again' : 'Skip' },
    ...(request.kind === 'tool' ? alwaysOptions(request, scope) : []),
  ];
  // A stray Enter must not repeat an effect.
  const initialValue = request.kind === 'repeat' ? 'skip' : 'approve';
  const picked = given(await clack.select({ ...io, message: TITLES[request.kind], options, initialValue }));
  if (picked === 'skip') {
    const reason = given(await clack.text({ ...io, message: 'Why? The model is told (optional)' }));
    return { decision: 'skip', reason: reason || undefined };
  }
  const always = picked === 'subject' ? picked : picked === 'always';
  if (picked !== 'edit') return { decision: 'approve', always, lasts: Boolean(always) && scope === 'conversation' };
  if (request.kind === 'step') {
    const validate = (text: string = ''): string | undefined =>
      text.trim() ? undefined : 'Say what the step should do.';
    return {
      decision: 'edit',
      action: given(await clack.text({ ...io, message: 'The step', initialValue: safe(request.action), validate })),
    };
  }
  const json = await clack.text({
    ...io,
    message: 'The arguments',
    initialValue: safe(JSON.stringify(request.args)),
    validate: checkArgs,
  });
  return { decision: 'edit', args: parseArgs(given(json), 'That') };
}

/** Asks at the terminal, one request at a time. Without a terminal, it says how to decide from another. */
export function requestHandler(progress: Progress, interrupt: () => void, scope: Scope = 'task'): RequestHandler {
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    return (request, { taskId }) => {
      queueMicrotask(() => progress.say(indent(`${renderRequest(request)}\n${howToDecide(taskId, request)}`)));
      return undefined;
    };
  }
  let queue: Promise<unknown> = Promise.resolve();
  return (request, context) => {
    const turn = queue.then(async () => {
      await progress.untilSent(context.signal);
      if (context.signal.aborted) return undefined;
      // A finished prompt would answer a later abort by closing again, so it gets a signal that ends with it.
      const own = new AbortController();
      const unlink = forward(context.signal, own);
      try {
        return await progress.aside(() => choose(request, { ...context, signal: own.signal }, scope)).finally(unlink);
      } catch (error) {
        if (!(error instanceof Dismissed)) throw error;
        // The prompt takes Ctrl-C for itself.
        if (!context.signal.aborted) interrupt();
        return undefined;
      }
    });
    queue = turn.catch(() => undefined);
    return turn;
  };
}
