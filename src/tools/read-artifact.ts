import * as z from 'zod';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import { jsonBytes } from '../util/json.js';
import { escapeRegExp, INLINE_BYTES } from '../util/text.js';
import { findTaskFile, readPart } from './read-file.js';
import { type AnyTool, defineTool, ToolResult } from './tool.js';

const PAGE_CHARS: number = 12_000;
const MAX_MATCHES: number = 20;

function page(text: string, offset: number): string {
  if (offset >= text.length) throw new Error(`The artifact has only ${text.length} characters.`);
  let end = Math.min(text.length, offset + PAGE_CHARS);
  // A page must not itself be large enough to become an artifact.
  while (jsonBytes(text.slice(offset, end)) > INLINE_BYTES - 500) end = offset + Math.floor((end - offset) * 0.7);
  const next = end < text.length ? `Go on with offset ${end}.` : 'This is the end.';
  return `Characters ${offset} to ${end} of ${text.length}. ${next}\n${text.slice(offset, end)}`;
}

function search(text: string, query: string, offset: number): string {
  const pattern = new RegExp(escapeRegExp(query), 'gi');
  pattern.lastIndex = offset;
  const hits: string[] = [];
  for (let match = pattern.exec(text); match; match = pattern.exec(text)) {
    if (hits.length === MAX_MATCHES) return [...hits, `More matches from offset ${match.index}.`].join('\n');
    const around = text.slice(Math.max(0, match.index - 60), match.index + 140);
    hits.push(`At ${match.index}: ${around.replace(/[\s\p{Cc}]+/gu, ' ')}`);
  }
  return hits.join('\n') || 'No match.';
}

/** Offered to the model whenever something in its prompt was cut to an artifact. */
export function readArtifactTool(artifacts: Pick<ArtifactStore, 'get'>): AnyTool {
  return defineTool({
    name: 'read_artifact',
    description:
      'Reads a text that was left out and kept whole as an artifact: 12,000 characters a call, or by searching.',
    schema: z.object({
      id: z.string().describe("The artifact's id"),
      offset: z.int().min(0).nullish().describe('The character to start at'),
      search: z.string().max(200).nullish().describe('Plain text to find, in any letter case'),
    }),
    effect: 'read',
    async run({ id, offset, search: query }, { signal }) {
      const kept = await artifacts.get(id.trim());
      const file = kept === undefined ? await findTaskFile(id) : undefined;
      const read = file && (await readPart(file, {}, signal));
      if (read && !query && !offset && read.text.length <= PAGE_CHARS) return read;
      const text = kept ?? read?.text;
      if (text === undefined) throw new Error(`There is no artifact ${id}.`);
      if (query) return search(text, query, offset ?? 0);
      return new ToolResult(page(text, offset ?? 0), offset ? {} : read?.notes);
    },
    subject: () => '',
  });
}
