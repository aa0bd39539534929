import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { assertFewEnough } from '../client/attachments.js';
import { whyNotRead } from '../settings/files.js';
import { MAX_FILE_BYTES, type NewFile } from '../task/files.js';

/** The files that `--file` names. Their sizes are tested before any is read. */
export async function readFiles(paths: string[] = []): Promise<NewFile[] | undefined> {
  const reading = <T>(path: string, work: Promise<T>): Promise<T> =>
    work.catch((error: unknown) => Promise.reject(whyNotRead(`The file ${path}`, error)));
  assertFewEnough(
    await Promise.all(
      paths.map(async (path) => ({ name: basename(path), bytes: (await reading(path, stat(path))).size })),
    ),
  );
  const files: NewFile[] = [];
  // A pipe has no size, and may have no end.
  for (const path of paths)
    files.push({
      name: basename(path),
      data: await reading(path, buffer(createReadStream(path, { end: MAX_FILE_BYTES }))),
    });
  return files.length > 0 ? files : undefined;
}
