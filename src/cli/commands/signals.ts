import { howToGetAWorker } from '../../client/launch.js';
import type { SettleOptions } from '../../client/settle.js';
import type { DecisionOptions, Receipt } from '../../client/signals.js';
import type { TaskClient } from '../../client.js';
import { parseUserJson } from '../../settings/files.js';
import { summarizeCall } from '../../task/calls.js';
import type { TaskMemory } from '../../task/state.js';
import { waitsOf } from '../../task/waits.js';
import { UsageError } from '../../util/errors.js';
import { assertExactText } from '../../util/exact-numbers.js';
import { parseNumbers } from '../call-numbers.js';
import { withClient } from '../connect.js';
import type { OutputFlags } from '../flags.js';
import { parseArgs } from '../prompts.js';
import { readFiles } from '../read-files.js';
import { note, print, printJson } from '../render/terminal.js';

type Flags = OutputFlags & DecisionOptions;

/** Sends something to a task, and says whether it has been accepted yet. */
function tell(
  id: string,
  { json, config }: OutputFlags,
  done: string,
  send: (client: TaskClient) => Promise<Receipt>,
  remark?: (memory: TaskMemory) => string | undefined,
): Promise<void> {
  return withClient({ config }, async (client) => {
    const receipt = await send(client);
    const snapshot = await client.inspect(id);
    const message = receipt.accepted
      ? `${receipt.duplicate ? 'Ignored, since an event with this id has already come' : done}: ${receipt.request ? `request ${receipt.request} of ` : ''}task ${id}.`
      : `Sent, but not yet accepted: nobody is working on task ${id}. ${howToGetAWorker(id, snapshot)}`;
    if (json) printJson({ id, ...receipt, status: snapshot.task.status });
    (json ? note : print)(message);
    const more = receipt.accepted && !receipt.duplicate && remark?.(snapshot.memory);
    if (more) note(more, 'yellow');
  });
}

export function approve(
  id: string,
  flags: Flags & { always?: boolean; alwaysThis?: boolean; except?: string[]; again?: string[] },
): Promise<void> {
  const { request, by } = flags;
  const always = flags.always ?? (flags.alwaysThis && 'subject');
  const except = flags.except && parseNumbers(flags.except.join(), '--except');
  const again = flags.again && parseNumbers(flags.again.join(), '--again');
  return tell(id, flags, 'Approved', (client) => client.approve(id, { request, by, always, except, again }));
}

export function edit(id: string, flags: Flags & { action?: string; args?: string }): Promise<void> {
  const { request, by, action } = flags;
  if ((action === undefined) === (flags.args === undefined)) {
    throw new UsageError('Give either --action TEXT, for a step, or --args JSON, for a tool call.');
  }
  const args = flags.args === undefined ? undefined : parseArgs(flags.args, '--args');
  if (action === undefined && !args) throw new UsageError('--args must be a JSON object, such as {"amount": 10}.');
  return tell(id, flags, 'Edited and approved', (client) =>
    client.decide(id, { decision: 'edit', request, by, action, args }),
  );
}

export function skip(id: string, flags: Flags & { reason?: string }): Promise<void> {
  const { request, by, reason } = flags;
  return tell(id, flags, 'Skipped', (client) => client.skip(id, { request, by, reason }));
}

export function answer(id: string, text: string, flags: Flags): Promise<void> {
  return tell(id, flags, 'Answered', (client) => client.answer(id, text, { request: flags.request, by: flags.by }));
}

export function settle(
  id: string,
  {
    made,
    notMade,
    call,
    note: found,
    by,
    json,
    config,
  }: Flags & Omit<SettleOptions, 'made'> & { made?: true; notMade?: true },
): Promise<void> {
  if (made === notMade) throw new UsageError('Give either --made or --not-made.');
  return withClient({ config }, async (client) => {
    const settled = await client.settle(id, { made: made === true, call, note: found, by });
    if (json) printJson({ id, ...settled, made: made === true });
    else
      print(
        `On record as ${made ? 'made' : 'not made'}: step ${settled.step}, ${summarizeCall(settled.tool, settled.args)}`,
      );
  });
}

export function revoke(id: string, allowed: string | undefined, flags: Flags): Promise<void> {
  return tell(id, flags, 'Taken back', (client) => client.revoke(id, { allowed, by: flags.by }));
}

export function steer(id: string, text: string, flags: Flags): Promise<void> {
  return tell(id, flags, 'Steered', (client) => client.steer(id, text, flags));
}

export async function reply(
  id: string,
  text: string,
  { json, config, by, id: name, file }: Flags & { id?: string; file?: string[] },
): Promise<void> {
  const files = await readFiles(file);
  return withClient({ config }, async (client) => {
    const replied = await client.reply(id, text, { id: name, by, files });
    if (json) printJson(replied);
    else print(replied.id);
    const snapshot = await client.inspect(replied.id);
    if (!snapshot.task.reason && !(await client.isAttended(replied.id)))
      note(`Nobody is working on task ${replied.id}. ${howToGetAWorker(replied.id, snapshot)}`, 'yellow');
  });
}

/** A misspelt name must not look like success. */
function whyKept(memory: TaskMemory, name: string): string | undefined {
  const awaited = waitsOf(memory).flatMap((wait) => wait.name ?? []);
  if (awaited.includes(name) || !memory.inbox?.some((event) => event.name === name)) return undefined;
  return `The task is not waiting for ${name}, so the event is kept.${awaited.length > 0 ? ` It waits for ${awaited.join(', ')}.` : ''}`;
}

export function send(
  id: string,
  name: string,
  json: string | undefined,
  flags: Flags & { id?: string },
): Promise<void> {
  const data = json === undefined ? undefined : parseUserJson(json, "The event's data");
  assertExactText(json ?? 'null', "The event's data");
  return tell(
    id,
    flags,
    'Received',
    (client) => client.send(id, name, data, { id: flags.id, by: flags.by }),
    (memory) => whyKept(memory, name),
  );
}

export function pause(id: string, flags: Flags): Promise<void> {
  return tell(id, flags, 'Paused', (client) => client.pause(id, flags));
}

export function cancel(id: string, flags: OutputFlags): Promise<void> {
  return tell(id, flags, 'Cancelled', (client) => client.cancel(id));
}
