import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** Third-party data sets lie beside the repository. A test that needs one is skipped where it is absent. */
const dataFile = (name) => join(root, '..', 'shared', 'data', name);
export const testWithData = (name) => (existsSync(dataFile(name)) ? test : test.skip);

export function readData(name) {
  const text = readFileSync(dataFile(name), 'utf8');
  return name.endsWith('.jsonl')
    ? text
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
    : JSON.parse(text);
}
