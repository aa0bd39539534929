import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { historyToJSON } from '@temporalio/common/proto-utils';
import { VERSION } from '../../src/settings/version.js';

export const FIXTURES = join(import.meta.dirname, '../fixtures/released', VERSION);

/** Nothing of the recording machine stays in a fixture. */
const anonymous = (key, value) =>
  /^(identity|stackTrace)$/.test(key) ? '' : typeof value === 'string' ? value.replace(/^\d+@.*/, 'worker') : value;

/** Where a new fixture goes. What a version has recorded is never written over. */
export function newFixture(name) {
  mkdirSync(FIXTURES, { recursive: true });
  const path = join(FIXTURES, name);
  if (existsSync(path)) throw new Error(`Version ${VERSION} has already recorded ${name}. Raise the version first.`);
  return path;
}

export function saveFixture(id, task, histories) {
  const plain = histories.map((history) => JSON.parse(historyToJSON(history), anonymous));
  writeFileSync(newFixture(`${id}.json.gz`), gzipSync(JSON.stringify({ task, histories: plain })));
}
