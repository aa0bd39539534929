import { isObject } from '../util/json.js';
import { wellFormed } from '../util/text.js';

export const MAX_FILE_BYTES: number = 50_000_000;
/** For a person's message, and for a tool's result. They go into the ledger together. */
export const MAX_FILES_AT_ONCE: number = 50;
const MAX_BYTES_AT_ONCE: number = 500_000_000;
/** One JSON body cannot hold as much. */
export const MAX_BYTES_IN_A_REQUEST: number = 210_000_000;
/** Those that people give one task. Each prompt names them all. */
export const MAX_ATTACHED: number = 200;
/** A task's JSON lists so many of the files that it has produced. Its ledger has them all. */
export const MAX_PRODUCED: number = 500;

const MAX_NAME_BYTES: number = 200;
const MEDIA_TYPE: RegExp = /^[a-z]+\/[\w.+-]{1,90}$/;
/** The text of a message that has only files. */
export const ONLY_FILES: string = 'See the attached files.';
export const ANY_BYTES: string = 'application/octet-stream';

/** The pictures that cannot hold a script, which SVG can. */
export const PLAIN_PICTURES: readonly string[] = ['image/png', 'image/jpeg', 'image/gif', 'image/webp', 'image/avif'];

/** A file that is given to a task, or that a tool returns. */
export interface NewFile {
  name: string;
  /** Default: what its name says. */
  mediaType?: string;
  data: Uint8Array;
}

/** A file whose bytes are in the store, as the `artifact`. */
export interface TaskFile {
  name: string;
  mediaType: string;
  bytes: number;
  artifact: string;
}

/** One that comes with a call's result. If it `wasRead`, the task has only looked at it, and the result has its text. */
export type CallFile = TaskFile & { wasRead?: true };

/**
 * A name that is safe wherever it ends up: one line, with no folder and no mark that reorders text. Spaces and accents get
 * their usual form, which is the one that a model will type.
 */
export function toFileName(given: string): string {
  const name = wellFormed(given.slice(-2000))
    .normalize()
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .replace(/(?![\u200c\u200d])\p{Cf}/gu, '')
    .replace(/[/\\]/g, '_')
    .trim();
  const ending = /\.\w{1,8}$/.exec(name)?.[0] ?? '';
  const stem = [...name.slice(0, name.length - ending.length)].slice(0, MAX_NAME_BYTES);
  while (new TextEncoder().encode(stem.join('') + ending).length > MAX_NAME_BYTES) stem.pop();
  return /^\.*$/.test(name) ? 'file' : stem.join('') + ending;
}

/** Says why files of these sizes cannot go with one message. */
export function whyTooMuch(
  files: { name: string; bytes: number }[],
  maxBytes: number = MAX_BYTES_AT_ONCE,
): string | undefined {
  const large = files.find(({ bytes }) => bytes > MAX_FILE_BYTES);
  if (files.length > MAX_FILES_AT_ONCE)
    return `A message can have ${MAX_FILES_AT_ONCE} files, and this one has ${files.length}. Send the others in a reply.`;
  if (large)
    return `"${toFileName(large.name)}" is over ${MAX_FILE_BYTES / 1e6} MB, which is the limit for a file. Split it, or make it smaller.`;
  const isOver = files.reduce((sum, { bytes }) => sum + bytes, 0) > maxBytes;
  return isOver ? `The files of a message can have ${maxBytes / 1e6} MB together. Send some in a reply.` : undefined;
}

/** Without its parameters. Nothing for one that is malformed, or that says nothing. */
export function toMediaType(given: string | undefined): string | undefined {
  const type = given?.split(';', 1)[0]?.trim().toLowerCase() ?? '';
  return MEDIA_TYPE.test(type) && type !== ANY_BYTES ? type : undefined;
}

/** The files of a signal's payload. Nothing if it is not a list of such. */
export function readTaskFiles(value: unknown): TaskFile[] | undefined {
  const given: unknown[] = Array.isArray(value) && value.length <= MAX_FILES_AT_ONCE ? value : [undefined];
  const files = given.flatMap((file) => {
    const { name, mediaType, bytes, artifact } = isObject(file) ? file : { name: undefined };
    if (typeof name !== 'string' || typeof mediaType !== 'string' || typeof bytes !== 'number') return [];
    if (typeof artifact !== 'string' || !/^[0-9a-f]{24}$/.test(artifact)) return [];
    return { name: toFileName(name), mediaType: toMediaType(mediaType) ?? ANY_BYTES, bytes, artifact };
  });
  return files.length === given.length ? files : undefined;
}

export function producedIn(files: CallFile[] = []): TaskFile[] {
  return files.filter(({ wasRead }) => !wasRead);
}

/** Those whose names a call's arguments have. A worker needs no more to find the one that is meant. */
export function namedIn(args: unknown, files: TaskFile[]): TaskFile[] | undefined {
  const text = files.length > 0 ? JSON.stringify(args).toLowerCase() : '';
  const named = files.filter(({ name }) => text.includes(JSON.stringify(name).slice(1, -1).toLowerCase()));
  return named.length > 0 ? named : undefined;
}
