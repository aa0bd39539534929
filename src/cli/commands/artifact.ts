import { isUtf8 } from 'node:buffer';
import { readFile, writeFile } from 'node:fs/promises';
import { readArtifact } from '../../store/artifacts.js';
import { codeOf, messageOf, UsageError } from '../../util/errors.js';
import { formatBytes } from '../../wording/files.js';
import { withStore } from '../config-file.js';
import type { OutputFlags } from '../flags.js';
import { note, print, printJson } from '../render/terminal.js';

async function save(path: string, data: Buffer, force: boolean | undefined): Promise<void> {
  try {
    await writeFile(path, data, { flag: force ? 'w' : 'wx' }).catch(async (error: unknown) => {
      if (codeOf(error) !== 'EEXIST' || !data.equals(await readFile(path))) throw error;
    });
  } catch (error) {
    const why = {
      EEXIST: 'exists, and has other content. Choose another name, or add --force',
      EISDIR: "is a folder. Add the file's name",
      ENOENT: 'is in a folder that does not exist. Make that first',
    }[String(codeOf(error))];
    throw new UsageError(`${path} ${why ?? `cannot be written: ${messageOf(error)}`}.`);
  }
}

export async function artifact(id: string, flags: OutputFlags & { out?: string; force?: boolean }): Promise<void> {
  const { out, force, json } = flags;
  const found = await withStore(flags, (store) => readArtifact(store, id));
  const data = typeof found === 'string' ? Buffer.from(found) : found;
  if (out !== undefined) {
    await save(out, data, force);
    if (json) printJson({ id, path: out, bytes: data.length });
    else note(`Saved ${out} (${formatBytes(data.length)}).`);
  } else if (json) printJson(typeof found === 'string' ? { id, text: found } : { id, data: data.toString('base64') });
  // A pipe or a file gets the exact bytes; only a terminal needs protecting.
  else if (!process.stdout.isTTY) process.stdout.write(data);
  else if (isUtf8(data)) print(data.toString());
  else throw new UsageError(`Artifact ${id} is not text. Save it with --out PATH.`);
}
