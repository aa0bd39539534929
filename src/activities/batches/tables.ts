import * as z from 'zod';
import { type Contents, Unreadable } from '../../documents/contents.js';
import { parseApart } from '../../documents/reader-processes.js';
import { countsOf, pagesOf, withWholeResults } from '../../effects/batches.js';
import { ReadFailed } from '../../script/process.js';
import { count, parse } from '../../task/config.js';
import { locate } from '../../tools/workspace/paths.js';
import { loadBytes } from '../../tools/workspace/text-files.js';
import { messageOf, UsageError } from '../../util/errors.js';
import { line, plural } from '../../util/text.js';
import type { Dependencies } from '../dependencies.js';
import { contextOf } from '../execution.js';
import { inspect } from '../inspect.js';
import type { ToolInput } from '../runners.js';
import { findFile } from '../task-files.js';
import { resultRow } from './results-table.js';

const optionsSchema = z.strictObject({
  sheet: z.union([z.string(), z.number()], "must be a sheet's name or number").optional(),
  header: count(0).optional(),
  separator: z.string('must be text').length(1, 'must be one character').optional(),
  encoding: z.string('must be text').optional(),
});

type Read = NonNullable<Contents['table']>;

/** A table is read only where `read_file` could read it without asking. */
async function fromWorkspace(deps: Dependencies, { metadata }: ToolInput, path: string): Promise<Buffer | undefined> {
  const tools = await deps.toolbox.list();
  const reader = tools.host.find(({ tool }) => tool.workspace && tool.name === 'read_file');
  if (!reader?.tool.workspace) return undefined;
  const found = await inspect(deps, tools, reader.name, { path }, { ...contextOf(metadata), allowed: [] }, 'trusted');
  if ('problem' in found) throw new ReadFailed(found.problem);
  if (found.approval) throw new ReadFailed(`${path} may hold secrets, so a script cannot read it.`);
  try {
    return (await loadBytes(await locate(reader.tool.workspace, path)))?.bytes;
  } catch (error) {
    throw new ReadFailed(messageOf(error));
  }
}

/** The CSV of a batch's results is guarded for spreadsheets, so a script gets them from the store, as they are. */
async function fromBatch({ store, ownership }: Dependencies, name: string): Promise<Read | undefined> {
  const found = await store.batches.find(name);
  if (!found || !(await ownership.isOwnTask(found.taskId))) return undefined;
  const { total } = countsOf(found.id, await store.batches.counts(found.id), true);
  const rows: string[] = [];
  for await (const page of pagesOf(store.batches, { id: found.id, total }))
    rows.push(...(await withWholeResults(store.artifacts, page)).map((row) => JSON.stringify(resultRow(row))));
  return { json: `{"rows":[${rows.join()}]}`, count: total, first: rows[0], notes: [] };
}

async function bytesOf(deps: Dependencies, input: ToolInput, name: string): Promise<Uint8Array> {
  const onDisk = await fromWorkspace(deps, input, name);
  const own = await findFile(deps, input, name).catch((error: unknown) =>
    onDisk ? undefined : Promise.reject(new ReadFailed(messageOf(error))),
  );
  if (onDisk && own && !onDisk.equals(own.data))
    throw new ReadFailed(
      `The workspace and the task each have a file ${name}, and they differ. Give the task's by its artifact's id, or the workspace's as "././${name}".`,
    );
  const text = onDisk || own ? undefined : await deps.ownership.readable(deps.cache).get(name);
  const data = onDisk ?? own?.data ?? (text === undefined ? undefined : Buffer.from(text));
  return data ?? Promise.reject(new ReadFailed(`There is no file or artifact ${name}.`));
}

/** A table as JSON for a script, and what the model and whoever approves are told of it. */
export async function readTable(
  deps: Dependencies,
  input: ToolInput,
  { name, json }: { name: string; json: string },
  signal: AbortSignal,
): Promise<{ json: string; note: string; sample?: string }> {
  let table = await fromBatch(deps, name);
  try {
    const options = parse(optionsSchema, JSON.parse(json));
    table ??= (
      await parseApart({ data: Buffer.from(await bytesOf(deps, input, name)), part: { table: options } }, signal)
    ).table;
  } catch (error) {
    if (error instanceof Unreadable) throw new ReadFailed(`${name} ${error.message}`);
    throw error instanceof UsageError && error.code === 'invalid' ? new ReadFailed(`table: ${error.message}`) : error;
  }
  if (!table) throw new ReadFailed(`${name} is not a table. Use CSV, TSV, .xlsx, JSON or JSON Lines.`);
  return {
    json: deps.redact(table.json),
    note: deps.redact([`The script read ${line(name, 100)}: ${plural(table.count, 'row')}.`, ...table.notes].join(' ')),
    sample: table.first && `Its first row: ${line(table.first, 1000)}`,
  };
}
