import { stat } from 'node:fs/promises';
import * as z from 'zod';
import { hasSecretName, holdsPrivateKey } from '../../settings/secret-files.js';
import { plural } from '../../util/text.js';
import { guards } from '../guards.js';
import { findTaskFile, partSchema, readPart, WHAT_IT_READS } from '../read-file.js';
import { type AnyTool, defineTool } from '../tool.js';
import { offThread } from './off-thread.js';
import { locate, type ResolvedPath } from './paths.js';
import { load, loadBytes, noSuchFile } from './text-files.js';
import { walk } from './walk.js';

const MAX_ENTRIES: number = 2000;

export const pathArgument = z.string().min(1).max(4000).describe("A path from the workspace's root");

async function isFolder(place: ResolvedPath): Promise<boolean> {
  const info = await stat(place.real).catch(() => Promise.reject(new Error(`${place.name} does not exist.`)));
  return info.isDirectory();
}

/** Whether a file is an environment file or a private key, by the name given, its real name or its content. */
export async function isSecret(root: string, path: string): Promise<boolean> {
  const place = await locate(root, path).catch(() => undefined);
  if (!place) return false;
  return (
    hasSecretName(path) ||
    hasSecretName(place.name) ||
    holdsPrivateKey((await load(place).catch(() => undefined))?.text ?? '')
  );
}

export function listDir(root: string): AnyTool {
  return defineTool({
    name: 'list_dir',
    description: 'Lists the files and folders in a folder of the workspace, without what git ignores.',
    schema: z.object({
      path: z.string().nullish(),
      depth: z.int().min(1).max(20).nullish().describe('Levels to list; default 2'),
      sizes: z.boolean().nullish().describe("Add each file's size"),
    }),
    effect: 'read',
    source: 'code',
    async run({ path, depth, sizes }) {
      const folder = await locate(root, path || '.');
      if (!(await isFolder(folder))) throw new Error(`${folder.name} is a file. Use read_file.`);
      const names: string[] = [];
      for await (const { name, kind, real } of walk(root, folder, depth ?? 2)) {
        if (names.length === MAX_ENTRIES)
          return `${names.join('\n')}\n(More follow. List a subfolder, or fewer levels.)`;
        const info = sizes && kind === 'file' ? await stat(real).catch(() => undefined) : undefined;
        const size = info ? ` (${plural(info.size, 'byte')})` : '';
        names.push(name + { folder: '/', link: ' (link)', file: size, other: '' }[kind]);
      }
      return names.join('\n') || '(empty)';
    },
    subject: ({ path }) => path || '.',
    touches: 'read path',
    anySuccessResolves: true,
  });
}

export function readFile(root: string): AnyTool {
  return defineTool({
    name: 'read_file',
    description: `Reads a file of the workspace, which may be ${WHAT_IT_READS}`,
    schema: z.object({ path: pathArgument, ...partSchema.shape }),
    effect: 'read',
    source: 'code',
    needsApproval: ({ path }) => isSecret(root, path),
    asksRarely: true,
    async preview({ path }) {
      const { name } = await locate(root, path);
      return { text: `Show ${name}, which may hold secrets, to the model.`, basis: name };
    },
    async run({ path, ...part }, { signal }) {
      const place = await locate(root, path);
      const loaded = await loadBytes(place);
      // Where the workspace has the file, the task's own only matter for a note.
      const own = await findTaskFile(path).catch((error: unknown) => (loaded ? undefined : Promise.reject(error)));
      if (!loaded) return own ? readPart(own, part, signal) : Promise.reject(noSuchFile(place));
      const differs = own && !loaded.bytes.equals(own.data);
      const note = differs
        ? "(This is the workspace's file. The task has another of this name: read that by its artifact's id.)"
        : undefined;
      return readPart({ name: place.name, data: loaded.bytes }, part, signal, { file: place.name, note });
    },
    subject: ({ path }) => path,
    touches: 'read path',
  });
}

export function searchFiles(root: string): AnyTool {
  return defineTool({
    name: 'search_files',
    description:
      "Finds lines in the workspace's text files, without what git ignores and without secret files. A pattern in lower case matches any case.",
    schema: z.object({
      pattern: z.string().min(1).max(1000).describe('Plain text or a regular expression'),
      path: z.string().nullish().describe('A folder or a file to search; default: everything'),
    }),
    effect: 'read',
    source: 'code',
    async run({ pattern, path }, { signal }) {
      const start = await locate(root, path || '.');
      const where = { root, start, isFolder: await isFolder(start), path: path ?? '' };
      return offThread('search', { ...where, pattern, unreadable: guards.getStore()?.unreadable ?? [] }, signal);
    },
    subject: ({ path }) => path || '.',
    touches: 'read path',
    anySuccessResolves: true,
  });
}
