import { createTwoFilesPatch } from 'diff';
import { z } from 'zod';
import { REDACTED } from '../../settings/secrets.js';
import { hash } from '../../store/artifacts.js';
import { plural } from '../../task/text.js';
import { type AnyTool, defineTool, ToolResult } from '../tool.js';
import { locate, type Place } from './paths.js';
import { isSecret, pathArgument } from './reading.js';
import { load, loadExisting, type StoredFile, save, toLf, withLineEnds } from './text-files.js';

function diff(name: string, before: string | undefined, after: string): string {
  const from = before === undefined ? '/dev/null' : name;
  const patch = createTwoFilesPatch(from, name, toLf(before ?? ''), toLf(after), undefined, undefined, {
    timeout: 500,
  });
  if (patch !== undefined) return patch.slice(patch.indexOf('---')).trimEnd();
  return `--- ${name} (too different to compare: all of it is replaced)\n+++ ${name}\n${after.replace(/^/gm, '+')}`;
}

/** A model that rewrites a file writes back what it was shown, which is not always what the file holds. */
function assertNothingLost({ name }: Place, before: StoredFile | undefined, content: string): void {
  if (before?.kind === 'foreign' && content.includes('\ufffd')) {
    throw new Error(`${name} is not UTF-8, and this content would destroy the characters that could not be shown.`);
  }
  if (before && content.split(REDACTED).length > before.text.split(REDACTED).length) {
    throw new Error(
      `${REDACTED} stands for a secret, which this would overwrite. Change the other lines of ${name} with edit_file.`,
    );
  }
}

export function writeFile(root: string): AnyTool {
  return defineTool({
    name: 'write_file',
    description: 'Creates a file in the workspace, or replaces all of one. To change a part of a file, use edit_file.',
    schema: z.object({ path: pathArgument, content: z.string() }),
    effect: 'idempotent',
    source: 'code',
    async preview({ path, content }) {
      const place = await locate(root, path);
      const before = await load(place);
      assertNothingLost(place, before, content);
      // A diff goes into the task's history, so it must not quote a secret file.
      const hidden = before && (before.kind === 'binary' || (await isSecret(root, path)));
      const old = hidden ? '(its present content, which is not shown)\n' : before?.text;
      return { text: diff(place.name, old, content), basis: hash(JSON.stringify([place.name, before?.text])) };
    },
    async run({ path, content }) {
      const place = await locate(root, path);
      const before = await load(place);
      assertNothingLost(place, before, content);
      await save(place, withLineEnds(content, before), before);
      return new ToolResult(
        `${before ? 'Replaced' : 'Created'} ${place.name} (${plural(content.length, 'character')}).`,
        { file: place.name },
      );
    },
    subject: ({ path }) => path,
  });
}

/** The file with its one occurrence replaced. Line ends match in either form, and the rest of the file keeps its own. */
function replaceOnce({ name }: Place, file: StoredFile, oldText: string, newText: string): string {
  if (file.kind !== 'text')
    throw new Error(
      `${name} is ${file.kind === 'binary' ? 'a binary file' : 'not UTF-8 or UTF-16'}, so editing it would damage it.`,
    );
  const [text, wanted] = [toLf(file.text), toLf(oldText)];
  const first = text.indexOf(wanted);
  if (first < 0)
    throw new Error(`old_text was not found in ${name}. Read the file, and copy the text exactly, with its spaces.`);
  let count = 0;
  for (let at = first; at >= 0; at = text.indexOf(wanted, at + 1)) count++;
  if (count > 1)
    throw new Error(`old_text occurs ${count} times in ${name}. Add the lines around it, so that it occurs once.`);

  const inFile = (offset: number): number => {
    let at = 0;
    for (let seen = 0; seen < offset; seen++) at += file.text.startsWith('\r\n', at) ? 2 : 1;
    return at;
  };
  return (
    file.text.slice(0, inFile(first)) + withLineEnds(newText, file) + file.text.slice(inFile(first + wanted.length))
  );
}

export function editFile(root: string): AnyTool {
  return defineTool({
    name: 'edit_file',
    description: 'Replaces one exact piece of text in a file of the workspace. old_text must occur exactly once.',
    schema: z.object({ path: pathArgument, old_text: z.string().min(1), new_text: z.string() }),
    effect: 'once',
    source: 'code',
    async preview({ path, old_text, new_text }) {
      const place = await locate(root, path);
      if (await isSecret(root, path)) return { text: diff(place.name, `${old_text}\n`, `${new_text}\n`) };
      const file = await loadExisting(place);
      return { text: diff(place.name, file.text, replaceOnce(place, file, old_text, new_text)) };
    },
    async run({ path, old_text, new_text }) {
      const place = await locate(root, path);
      const file = await loadExisting(place);
      await save(place, replaceOnce(place, file, old_text, new_text), file);
      return new ToolResult(`Edited ${place.name}.`, { file: place.name });
    },
    subject: ({ path }) => path,
  });
}
