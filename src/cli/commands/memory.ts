import * as z from 'zod';
import type { LongTermMemory, Memory } from '../../store/ports/memory.js';
import { tenantScope } from '../../store/tenants.js';
import { count, label, parse } from '../../task/config.js';
import { UsageError } from '../../util/errors.js';
import { line } from '../../util/text.js';
import { withStore } from '../config-file.js';
import { flagName, type OutputFlags } from '../flags.js';
import { note, print, printJson, table } from '../render/terminal.js';

const MAX_MEMORY_CHARS: number = 64_000;
const flagsSchema = z.object({ memoryScope: label.optional(), tenant: label.optional(), limit: count(1).optional() });

async function withMemories<T>(
  flags: OutputFlags,
  work: (memories: LongTermMemory, options: { scope?: string; limit?: number }) => Promise<T>,
): Promise<T> {
  const { memoryScope, tenant, limit } = parse(flagsSchema, flags, flagName);
  return withStore(flags, ({ memories }) => work(memories, { scope: tenantScope(tenant, memoryScope), limit }));
}

function show(memories: Memory[], { json }: OutputFlags, none: string): void {
  if (json) printJson(memories);
  else if (memories.length === 0) note(none);
  else print(table(memories.map(({ id, at, taskId, text }) => [id, at.slice(0, 10), taskId ?? '-', line(text, 160)])));
}

export async function list(flags: OutputFlags): Promise<void> {
  show(
    await withMemories(flags, (memories, options) => memories.list(options)),
    flags,
    'There are no memories in this scope.',
  );
}

export async function search(text: string, flags: OutputFlags): Promise<void> {
  show(
    await withMemories(flags, (memories, options) => memories.search(text, options)),
    flags,
    'No memory in this scope matches.',
  );
}

export async function add(text: string, flags: OutputFlags): Promise<void> {
  if (text.trim() === '' || text.length > MAX_MEMORY_CHARS)
    throw new UsageError('A memory is 1 to 64,000 characters of text.');
  const memory = await withMemories(flags, (memories, { scope }) => memories.add({ text, scope }));
  if (flags.json) printJson(memory);
  else print(memory.id);
}

export async function forget(id: string, flags: OutputFlags): Promise<void> {
  if (!(await withMemories(flags, (memories, options) => memories.forget(id, options)))) {
    throw new UsageError(`There is no memory "${line(id, 60)}". \`task-agent memory list\` shows them.`, 'not_found');
  }
  if (flags.json) printJson({ id, forgotten: true });
  else print(`Forgot ${id}.`);
}
