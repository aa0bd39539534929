import { createContext, Script } from 'node:vm';
import { USUAL_CODE_PAGE } from '../../documents/text.js';
import { hasSecretName, holdsPrivateKey } from '../../settings/secret-files.js';
import { line } from '../../util/text.js';
import { coversPath } from '../wildcards.js';
import type { ResolvedPath } from './paths.js';
import { readPattern } from './patterns.js';
import { load, toLf } from './text-files.js';
import { walk } from './walk.js';

const MAX_MATCHES: number = 500;
const MATCH_PATIENCE_MS: number = 1000;

interface Search {
  root: string;
  /** Where to search, and the path by which the model named it. */
  start: ResolvedPath;
  path: string;
  isFolder: boolean;
  pattern: string;
  /** Patterns of the paths to leave out. */
  unreadable: string[];
}

/** The numbers of the matching lines. It runs under a time limit, since a model's pattern can backtrack for ever. */
function matcher(expressions: RegExp[]): (lines: string[]) => number[] {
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

async function hitsOf({ root, start, path, isFolder, unreadable }: Search, expressions: RegExp[]): Promise<string> {
  const find = matcher(expressions);
  const hits: string[] = [];
  for await (const found of isFolder ? walk(root, start, 100) : [{ ...start, kind: 'file' }]) {
    if (found.kind !== 'file' || hasSecretName(found.name) || hasSecretName(path)) continue;
    if (unreadable.some((denied) => coversPath(denied, found.name))) continue;
    const file = await load(found).catch(() => undefined);
    if (!file || file.kind === 'binary' || holdsPrivateKey(file.text)) continue;
    const { text } = (file.kind === 'foreign' && (await load(found, USUAL_CODE_PAGE))) || file;
    const lines = toLf(text).split('\n');
    for (const index of find(lines)) {
      if (hits.length === MAX_MATCHES) return `${hits.join('\n')}\n(More follow. Narrow the pattern or the path.)`;
      hits.push(`${found.name}:${index + 1}: ${excerptOf(lines[index] ?? '')}`);
    }
  }
  return hits.join('\n');
}

export async function search(asked: Search): Promise<string> {
  const { readings, problem } = readPattern(asked.pattern);
  for (const expressions of readings) {
    const hits = await hitsOf(asked, expressions);
    if (hits) return hits;
  }
  if (problem)
    throw new Error(`No line has that as plain text, and as a regular expression it is not valid: ${problem}.`);
  return 'No match.';
}
