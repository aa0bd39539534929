import { randomBytes } from 'node:crypto';
import type { Stats } from 'node:fs';
import { access, constants, mkdir, open, readFile, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type ByteOrderMark, decode, encode } from '../../system/decode.js';
import { codeOf } from '../../util/errors.js';
import type { ResolvedPath } from './paths.js';

const MAX_FILE_BYTES: number = 50_000_000;

/** A file with all that is needed to write it back in the same form. */
export interface StoredFile {
  /** Without its byte order mark. It has its own line ends, unless `hasCrEnds`: then it has LF. */
  text: string;
  bytes: number;
  /** `foreign` is text in an encoding that the file does not name, so that some characters are unreadable. */
  kind: 'text' | 'binary' | 'foreign';
  bom: ByteOrderMark;
  /** Whether every line ends in CR alone, as in a CSV from Excel for the Mac. */
  hasCrEnds: boolean;
  owner: { mode: number; uid: number; gid: number; nlink: number };
}

/** Nothing when the file does not exist. */
export async function loadBytes({ real, name }: ResolvedPath): Promise<{ bytes: Buffer; info: Stats } | undefined> {
  const info = await stat(real).catch((error: unknown) =>
    codeOf(error) === 'ENOENT' ? undefined : Promise.reject(error),
  );
  if (!info) return undefined;
  if (!info.isFile())
    throw new Error(info.isDirectory() ? `${name} is a folder. Use list_dir.` : `${name} is not a regular file.`);
  if (info.size > MAX_FILE_BYTES) throw new Error(`${name} is over 50 MB. Use run_command on parts of it.`);
  return { bytes: await readFile(real), info };
}

/** The same as text. `encoding` is for a file without a byte order mark. */
export async function load(place: ResolvedPath, encoding?: string): Promise<StoredFile | undefined> {
  const loaded = await loadBytes(place);
  if (!loaded) return undefined;
  const { bytes, info } = loaded;
  const { text, bom, isExact } = decode(bytes, encoding);
  const kind = text.slice(0, 8000).includes('\0') ? 'binary' : isExact ? 'text' : 'foreign';
  const hasCrEnds = text.includes('\r') && !text.includes('\n');
  return { text: hasCrEnds ? text.replaceAll('\r', '\n') : text, bytes: info.size, kind, bom, hasCrEnds, owner: info };
}

export function noSuchFile({ name }: ResolvedPath): Error {
  return new Error(`${name} does not exist. Use list_dir or search_files to find the file.`);
}

export async function loadExisting(place: ResolvedPath): Promise<StoredFile> {
  return (await load(place)) ?? Promise.reject(noSuchFile(place));
}

export function toLf(text: string): string {
  return text.replaceAll('\r\n', '\n');
}

/** The text with the line ends that most of the file has. */
export function withLineEnds(text: string, file: StoredFile | undefined): string {
  const lines = (file?.text.split('\n').length ?? 1) - 1;
  if (!file || lines === 0) return text;
  return (file.text.split('\r\n').length - 1) * 2 > lines ? toLf(text).replaceAll('\n', '\r\n') : toLf(text);
}

/** A move would part a hard link from the file's other names. A write that fails is taken back, since it counts as not made. */
async function overwrite(path: string, bytes: Buffer): Promise<void> {
  const old = await readFile(path);
  await using handle = await open(path, 'r+');
  const put = async (content: Buffer): Promise<void> => {
    for (let at = 0; at < content.length; ) at += (await handle.write(content, at, undefined, at)).bytesWritten;
    await handle.truncate(content.length);
    await handle.sync();
  };
  await put(bytes).catch((error: unknown) => put(old).then(() => Promise.reject(error)));
}

/**
 * Replaces the file in one move, so that a crash leaves the old one or the new one, in the form of `before`.
 * `write-file-atomic` will not do: on a full disk it puts half a file in place, and reports no error.
 */
export async function save({ real, name }: ResolvedPath, text: string, before: StoredFile | undefined): Promise<void> {
  // Renaming would get past a file's own permissions.
  if (before) await access(real, constants.W_OK).catch(() => Promise.reject(new Error(`${name} is read-only.`)));
  const ended = before?.hasCrEnds ? toLf(text).replaceAll('\n', '\r') : text;
  const bytes = before?.bom ? encode(ended.replace(/^\ufeff/, ''), before.bom) : encode(ended, null);
  if (before && before.owner.nlink > 1) return overwrite(real, bytes);
  await mkdir(dirname(real), { recursive: true });
  const scratch = join(dirname(real), `.task-agent-${randomBytes(6).toString('hex')}`);
  try {
    await using handle = await open(scratch, 'wx', before?.owner.mode);
    await handle.writeFile(bytes);
    if (before) {
      // Only root may give a file away; anybody else already owns what they write.
      await handle.chown(before.owner.uid, before.owner.gid).catch(() => undefined);
      await handle.chmod(before.owner.mode);
    }
    await handle.sync();
    await handle.close();
    await rename(scratch, real);
  } finally {
    await rm(scratch, { force: true });
  }
}
