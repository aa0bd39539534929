import { stat } from 'node:fs/promises';
import { createContext, Script } from 'node:vm';
import { z } from 'zod';
import { escapeRegExp, line, plural } from '../../task/text.js';
import { type AnyTool, defineTool, ToolResult } from '../tool.js';
import { hasSecretName, holdsPrivateKey, locate, type Place } from './paths.js';
import { load, loadExisting, toLf } from './text-files.js';
import { walk } from './walk.js';

const MAX_ENTRIES: number = 2000;
const MAX_MATCHES: number = 500;
const MATCH_PATIENCE_MS: number = 1000;

export const pathArgument = z.string().min(1).max(4000).describe("A path from the workspace's root");

async function isFolder(place: Place): Promise<boolean> {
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
    }),
    effect: 'read',
    source: 'code',
    async run({ path, depth }) {
      const folder = await locate(root, path || '.');
      if (!(await isFolder(folder))) throw new Error(`${folder.name} is a file. Use read_file.`);
      const names: string[] = [];
      for await (const { name, kind } of walk(root, folder, depth ?? 2)) {
        if (names.length === MAX_ENTRIES)
          return `${names.join('\n')}\n(More follow. List a subfolder, or fewer levels.)`;
        names.push(name + { folder: '/', link: ' (link)', file: '', other: '' }[kind]);
      }
      return names.join('\n') || '(empty)';
    },
    subject: () => '',
  });
}

export function readFile(root: string): AnyTool {
  const lineNumber = z.int().min(1).nullish();
  return defineTool({
    name: 'read_file',
    description: 'Reads a text file of the workspace: all of it, or from start_line to end_line, counted from 1.',
    schema: z.object({ path: pathArgument, start_line: lineNumber, end_line: lineNumber }),
    effect: 'read',
    source: 'code',
    needsApproval: ({ path }) => isSecret(root, path),
    async run({ path, start_line, end_line }) {
      const place = await locate(root, path);
      const { text, kind, bytes } = await loadExisting(place);
      if (kind === 'binary') return `${place.name} is a binary file of ${plural(bytes, 'byte')}.`;
      const notes = kind === 'foreign' ? ['(This file is not UTF-8, so some characters cannot be shown.)'] : [];
      let shown = toLf(text);
      if (start_line || end_line) {
        const lines = shown.replace(/\n$/, '').split('\n');
        const [from, to] = [start_line ?? 1, Math.min(end_line ?? lines.length, lines.length)];
        if (from > to) throw new Error(`There are no such lines: ${place.name} has ${plural(lines.length, 'line')}.`);
        notes.push(`(Lines ${from} to ${to} of ${lines.length}.)`);
        shown = lines.slice(from - 1, to).join('\n');
      }
      return new ToolResult([...notes, shown || '(empty)'].join('\n'), { file: place.name });
    },
    subject: ({ path }) => path,
  });
}

/** The numbers of the matching lines. It runs under a time limit, since a model's pattern can backtrack for ever. */
function matcher(pattern: string): (lines: string[]) => number[] {
  const literal = escapeRegExp(pattern);
  const flags = pattern === pattern.toLowerCase() ? 'i' : '';
  const expressions = [literal, pattern].flatMap((source) => {
    try {
      return [new RegExp(source, flags)];
    } catch {
      return [];
    }
  });
  const context = createContext({});
  const script = new Script('find()');
  return (lines) => {
    context.find = (): number[] =>
      lines.flatMap((text, index) => (expressions.some((one) => one.test(text)) ? [index] : []));
    try {
      return script.runInContext(context, { timeout: MATCH_PATIENCE_MS });
    } catch {
      throw new Error('That pattern takes too long. Use a simpler one, or search fewer files.');
    }
  };
}

/** A line is never cut inside a word, since half a key could no longer be recognised and blanked. */
function excerptOf(text: string): string {
  return line(text, 240).replace(/[\w+/=.~-]+…$/, '…');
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
      const find = matcher(pattern);
      const hits: string[] = [];
      for await (const found of (await isFolder(start)) ? walk(root, start, 100) : [{ ...start, kind: 'file' }]) {
        signal.throwIfAborted();
        if (found.kind !== 'file' || hasSecretName(found.name) || hasSecretName(path ?? '')) continue;
        const file = await load(found).catch(() => undefined);
        if (!file || file.kind === 'binary' || holdsPrivateKey(file.text)) continue;
        const lines = toLf(file.text).split('\n');
        for (const index of find(lines)) {
          if (hits.length === MAX_MATCHES) return `${hits.join('\n')}\n(More follow. Narrow the pattern or the path.)`;
          hits.push(`${found.name}:${index + 1}: ${excerptOf(lines[index] ?? '')}`);
        }
      }
      return hits.join('\n') || 'No match.';
    },
    subject: () => '',
  });
}
