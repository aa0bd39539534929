import * as z from 'zod';
import { MAX_SHOWN_PAGES, Unreadable } from '../documents/contents.js';
import { whyMisnamed } from '../documents/kinds.js';
import { readContents } from '../documents/read.js';
import type { Reading } from '../documents/text.js';
import type { NewFile } from '../task/files.js';
import { plural } from '../util/text.js';
import { guards } from './guards.js';
import { type AnyTool, defineTool, ToolResult } from './tool.js';

/* What reading a file means, whether it is the workspace's or the task's own. */

const lineNumber = z.int().min(1).nullish();
const numberOrText = z.union([z.string().max(200), z.int()]).nullish();

export const partSchema = z.object({
  start_line: lineNumber,
  end_line: lineNumber,
  line_numbers: z.boolean().nullish().describe('Put its number and a tab before each line'),
  encoding: z.string().nullish().describe('Only for a file that is not UTF-8'),
  pages: numberOrText.describe('Of a PDF, such as "3" or "1-5"'),
  sheet: numberOrText.describe('Of a workbook; default: all'),
});
type PartArgs = z.output<typeof partSchema>;

export const WHAT_IT_READS: string =
  'text, a picture, a PDF, a workbook or a Word document: all of it, or from start_line to end_line, counted from 1.';

function linesOf(name: string, text: string, { start_line, end_line, line_numbers }: PartArgs): string[] {
  if (!(start_line || end_line || (line_numbers && text))) return [text || '(empty)'];
  const lines = text.replace(/\n$/, '').split('\n');
  const [from, to] = [start_line ?? 1, Math.min(end_line ?? lines.length, lines.length)];
  if (from > to) throw new Error(`There are no such lines: ${name} has ${plural(lines.length, 'line')}.`);
  const chosen = lines.slice(from - 1, to).map((one, index) => (line_numbers ? `${index + from}\t${one}` : one));
  return [
    ...(start_line || end_line ? [`(Lines ${from} to ${to} of ${lines.length}.)`] : []),
    chosen.join('\n') || '(empty)',
  ];
}

function notesOn(name: string, reading: Reading): string[] {
  const { kind, summary, note, view } = reading;
  const misnamed = whyMisnamed(name, reading);
  const pages =
    kind === 'pdf' && !view
      ? ` This is only its text. To see pages as they are printed, give up to ${MAX_SHOWN_PAGES} as "pages".`
      : '';
  const what = misnamed ?? (kind === 'text' ? undefined : `is ${summary}.${pages}`);
  return [what && `(${name} ${what})`, note].flatMap((one) => one || []);
}

/** The result of reading a part of a file. A picture, or the pages of a PDF, come with it for the model to look at. */
export async function readPart(
  { name, data }: NewFile,
  args: PartArgs,
  signal: AbortSignal,
  { file, note }: { file?: string; note?: string } = {},
): Promise<ToolResult> {
  const [pages, sheet] = [args.pages, args.sheet].map((given) => String(given ?? '').trim() || undefined);
  const reading = await readContents(data, { pages, sheet, encoding: args.encoding ?? undefined }, signal).catch(
    (error: unknown) => Promise.reject(error instanceof Unreadable ? new Error(`${name} ${error.message}`) : error),
  );
  const { kind, mediaType, text, view } = reading;
  if (kind === 'other') {
    const misnamed = whyMisnamed(name, reading);
    if (misnamed) throw new Error(`${name} ${misnamed}`);
    return new ToolResult(
      `${name} is a binary file of ${plural(data.length, 'byte')}${mediaType ? ` (${mediaType})` : ''}.`,
    );
  }
  const own = name.slice(name.lastIndexOf('/') + 1);
  const isExtract = kind === 'pdf' && view?.data;
  const shown =
    view &&
    (isExtract ? { name: `pages ${pages} of ${own}`, mediaType, data: isExtract } : { name: own, mediaType, data });
  const lines = [
    ...(note ? [note] : []),
    ...notesOn(name, reading),
    ...(text === undefined ? [] : linesOf(name, text, args)),
  ];
  return new ToolResult(lines.join('\n'), { file, shown });
}

/** One of the task's own files, by its name or its artifact's id. */
export async function findTaskFile(nameOrId: string): Promise<NewFile | undefined> {
  return guards.getStore()?.findFile?.(nameOrId);
}

/** Offered to the model once the task has a file. */
export function taskFileTool(name: string): AnyTool {
  return defineTool({
    name,
    description: `Reads a file that a person attached or a tool returned, which may be ${WHAT_IT_READS}`,
    schema: z.object({
      path: z.string().min(1).max(4000).describe("The file's name, or its artifact's id"),
      ...partSchema.shape,
    }),
    effect: 'read',
    async run({ path, ...part }, { signal }) {
      const file = await findTaskFile(path);
      if (!file)
        throw new Error(`The task has no file ${path}. Give a name or an artifact's id just as you were told it.`);
      return readPart(file, part, signal);
    },
    subject: () => '',
  });
}
