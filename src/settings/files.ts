import { readFileSync } from 'node:fs';
import { type Node, type ParseError, parseTree, printParseErrorCode } from 'jsonc-parser';
import { decode } from '../system/decode.js';
import { codeOf, messageOf, UsageError } from '../util/errors.js';

/** With LF line ends, and without the second byte order mark that a careless conversion adds. */
export function plainText(text: string): string {
  return text.replace(/^\ufeff+/, '').replace(/\r\n?/g, '\n');
}

/** Text as any common editor saves it. Bytes of another encoding are an error, never a silent misreading. */
export function decodeText(bytes: Uint8Array, what: string): string {
  const { text, isExact } = decode(bytes);
  if (isExact && !text.includes('\0')) return plainText(text);
  throw new UsageError(`${what} is not UTF-8, or UTF-16 with a byte order mark. Save it as UTF-8.`);
}

export function whyNotRead(file: string, error: unknown): UsageError {
  const why = { ENOENT: 'does not exist', EISDIR: 'is a folder' }[String(codeOf(error))];
  return new UsageError(`${file} ${why ?? `cannot be read: ${messageOf(error)}`}. Check the path.`);
}

export function readUserFile(path: string, what: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw whyNotRead(`${what} ${path}`, error);
  }
  return decodeText(bytes, `${what} ${path}`);
}

/** JSON with comments and trailing commas. A key given twice is ambiguous, so it is an error. */
export function parseUserJson(text: string, what: string): unknown {
  const lineAt = (offset: number): number => text.slice(0, offset).split('\n').length;
  const errors: ParseError[] = [];
  const tree = parseTree(text, errors, { allowTrailingComma: true });
  const [error] = errors;
  if (text.trim() === '') throw new UsageError(`${what} is empty.`);
  if (error || !tree) {
    const problem = error
      ? printParseErrorCode(error.error)
          .replace(/\B[A-Z]/g, ' $&')
          .toLowerCase()
      : 'no value';
    const hint = /[“”‘’']/.test(text[error?.offset ?? 0] ?? '') ? ' Use straight double quotes.' : '';
    throw new UsageError(`${what} is not valid JSON: ${problem} on line ${lineAt(error?.offset ?? 0)}.${hint}`);
  }
  const read = ({ type, value, children = [] }: Node): unknown => {
    if (type === 'array') return children.map(read);
    if (type !== 'object') return value;
    const entries = new Map<string, unknown>();
    for (const { offset, children: [key, item] = [] } of children) {
      if (entries.has(key?.value))
        throw new UsageError(`${what} gives "${key?.value}" twice, on line ${lineAt(offset)}. Remove one.`);
      entries.set(key?.value, item && read(item));
    }
    return Object.fromEntries(entries);
  };
  return read(tree);
}

export function readUserJson(path: string, what: string): unknown {
  return parseUserJson(readUserFile(path, what), `${what} ${path}`);
}
