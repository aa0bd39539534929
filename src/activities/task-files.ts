import { filesOfEarlier } from '../context/earlier-turns/record.js';
import { offloadResult } from '../context/whole-texts.js';
import { claimedType } from '../documents/kinds.js';
import { isText } from '../documents/text.js';
import {
  type CallFile,
  MAX_FILE_BYTES,
  MAX_FILES_AT_ONCE,
  type NewFile,
  type TaskFile,
  toFileName,
} from '../task/files.js';
import { messageOf } from '../util/errors.js';
import { isObject } from '../util/json.js';
import type { Text } from '../util/text.js';
import { describeFiles, formatBytes } from '../wording/files.js';
import type { Dependencies } from './dependencies.js';
import type { RunResult } from './results.js';

/** Where a call's files may be: those of its task that its arguments name, and the list of the conversation's earlier turns. */
export interface FileScope {
  named?: TaskFile[];
  earlier?: string;
}

/** The file that a model means by a name or an id. It never picks one of several that have the same name. */
export async function findFile(
  deps: Dependencies,
  { named = [], earlier }: FileScope,
  wanted: string,
): Promise<NewFile | undefined> {
  const [id] = /(?<=^(artifact\W)?)[0-9a-f]{24}$/.exec(wanted.trim()) ?? [];
  const byId = id && (await deps.files.get(id));
  if (byId) return { name: named.find(({ artifact }) => artifact === id)?.name ?? id, data: byId };

  const name = toFileName(wanted.replace(/^\.\//, '')).toLowerCase();
  const among = (files: TaskFile[]): TaskFile[] => [
    ...new Map(files.filter((file) => file.name.toLowerCase() === name).map((file) => [file.artifact, file])).values(),
  ];
  const own = among(named);
  const [file, ...others] = own.length > 0 || !earlier ? own : among(await filesOfEarlier(deps, earlier));
  if (file && others.length > 0)
    throw new Error(
      `Several files have that name. Give the id of one, the newest being last:\n${describeFiles([file, ...others]).join('\n')}`,
    );
  const data = file && (await deps.files.get(file.artifact));
  return data && { name: file.name, data };
}

/** The call has been made, so what can be read as a file is one. */
function toNewFile(given: unknown): NewFile {
  const { name, mediaType, data } = isObject(given) ? given : { name: undefined, mediaType: undefined, data: given };
  const bytes =
    typeof data === 'string'
      ? Buffer.from(data)
      : ArrayBuffer.isView(data)
        ? Buffer.from(data.buffer, data.byteOffset, data.byteLength)
        : data instanceof ArrayBuffer
          ? Buffer.from(data)
          : undefined;
  if (!bytes) throw new Error('its `data` is not bytes');
  if (bytes.length > MAX_FILE_BYTES)
    throw new Error(`it has ${formatBytes(bytes.length)}, and the limit is ${formatBytes(MAX_FILE_BYTES)}`);
  return { name: String(name ?? ''), mediaType: typeof mediaType === 'string' ? mediaType : undefined, data: bytes };
}

async function keepFile({ files, redact }: Dependencies, { name: given, mediaType, data }: NewFile): Promise<TaskFile> {
  const name = toFileName(redact(given));
  // Both give back every other byte as it was, whatever the text's own encoding is.
  const encoding = data[0] === 0xff && data[1] === 0xfe ? 'utf16le' : 'latin1';
  const text = isText(data) ? Buffer.from(data).toString(encoding) : '';
  const blanked = redact(text);
  const bytes = blanked === text ? data : Buffer.from(blanked, encoding);
  return { name, mediaType: claimedType({ name, mediaType }), bytes: bytes.length, artifact: await files.put(bytes) };
}

/** A result as history may carry it, with its files in the store. It says which could not be kept. */
export async function keepResult(
  deps: Dependencies,
  { text, files: given = [], shown }: Pick<RunResult, 'text' | 'files' | 'shown'>,
): Promise<Text & { files?: CallFile[]; warning?: string }> {
  const files: CallFile[] = shown ? [{ ...(await keepFile(deps, shown)), wasRead: true }] : [];
  const all: unknown[] = [given].flat();
  const lost: string[] = [];
  for (const [index, file] of all.slice(0, MAX_FILES_AT_ONCE).entries()) {
    try {
      files.push(await keepFile(deps, toNewFile(file)));
    } catch (error) {
      lost.push(`File ${index + 1} of a call's result was not kept: ${messageOf(error)}.`);
    }
  }
  if (all.length > MAX_FILES_AT_ONCE)
    lost.push(
      `A call returned ${all.length} files, and only the first ${MAX_FILES_AT_ONCE} were kept, which is the limit.`,
    );
  const [warning] = lost;
  const result = await offloadResult(deps, [text, ...lost].join('\n'));
  return { ...result, ...(files.length > 0 && { files }), ...(warning && { warning: deps.redact(warning) }) };
}

/** The files whole, for a host's executor. */
export async function withData({ files }: Dependencies, listed: TaskFile[] = []): Promise<Required<NewFile>[]> {
  const loaded = await Promise.all(
    listed.map(async ({ name, mediaType, artifact }) => ({ name, mediaType, data: await files.get(artifact) })),
  );
  return loaded.flatMap(({ data, ...file }) => (data ? { ...file, data } : []));
}
