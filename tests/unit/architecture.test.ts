import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import ts from 'typescript';
import * as api from '../../src/index.js';
import { root } from '../support/files.js';

/** Lowest first. A part imports from itself and from lower layers only. */
const LAYERS = [
  ['util'],
  ['schema'],
  ['task'],
  ['wording'],
  ['system'],
  ['migrations'],
  ['settings', 'documents', 'script'],
  ['store', 'model', 'temporal', 'traces'],
  ['checkpoints', 'history'],
  ['tools', 'live', 'effects'],
  ['context'],
  ['upgrade'],
  ['start-run'],
  ['activities'],
  ['workflows'],
  ['client', 'worker'],
  ['watch-task', 'replay'],
  ['followers'],
  ['agent'],
  ['http', 'eval'],
  ['console'],
  ['entries'],
  ['cli', 'index'],
];

const src = join(root, 'src');
const partOf = (file) => relative(src, file).split(/[/.]/)[0];
const layerOf = (part) => LAYERS.findIndex((parts) => parts.includes(part));

function importsOf(file) {
  const text = readFileSync(file, 'utf8');
  const typeOnly = new Set(
    [...text.matchAll(/^(?:import|export) type [^;]*'([^']+)';/gm)].map((match) => match.index + match[0].length),
  );
  return ts.preProcessFile(text).importedFiles.map(({ fileName, end }) => ({
    file,
    target: fileName.startsWith('.') ? resolve(file, '..', fileName).replace(/\.js$/, '.ts') : fileName,
    atRunTime: !typeOnly.has(end + 3),
  }));
}

const files = readdirSync(src, { recursive: true }).filter((name) => /\.tsx?$/.test(name));
const imports = files.flatMap((name) => importsOf(join(src, name)));
const show = ({ file, target }) => `${relative(src, file)} -> ${target.replace(src, '')}`;

test('imports point one way', () => {
  expect(files.filter((name) => layerOf(partOf(join(src, name))) < 0)).toEqual([]);
  const across = imports.filter(({ file, target }) => target.startsWith(src) && partOf(file) !== partOf(target));
  expect(across.length).toBeGreaterThan(100);
  expect(across.filter(({ file, target }) => layerOf(partOf(target)) >= layerOf(partOf(file))).map(show)).toEqual([]);
});

test('no file imports itself by way of others', () => {
  const own = imports.map((item) => ({ ...item, target: [item.target, `${item.target}x`].find(existsSync) }));
  let left = own.filter(({ target }) => target?.startsWith(src));
  for (let before = 0; before !== left.length; ) {
    before = left.length;
    const [from, to] = ['file', 'target'].map((end) => new Set(left.map((item) => item[end])));
    left = left.filter(({ file, target }) => from.has(target) && to.has(file));
  }
  expect(left.map(show)).toEqual([]);
});

test('the core does no I/O', () => {
  expect(
    imports
      .filter(
        ({ file, target }) =>
          ['util', 'schema', 'task', 'wording'].includes(partOf(file)) &&
          !target.startsWith(src) &&
          !/^(zod|ajv)/.test(target),
      )
      .map(show),
  ).toEqual([]);
});

test("the workflow runs on the core and Temporal's workflow API alone, so no schema library gets into its bundle", () => {
  const reached = new Set([join(src, 'workflows/index.ts'), join(src, 'workflows/interceptors.ts')]);
  for (const at of reached)
    for (const { file, target, atRunTime } of imports) if (file === at && atRunTime) reached.add(target);
  expect(new Set([...reached].map((target) => (target.startsWith(src) ? partOf(target) : target)))).toEqual(
    new Set([
      'workflows',
      'migrations',
      'wording',
      'task',
      'util',
      '@temporalio/workflow',
      '@noble/hashes/sha2',
      '@noble/hashes/utils',
    ]),
  );
});

test('the public API is what docs/library.md lists', () => {
  const [, section] = readFileSync(join(root, 'docs/library.md'), 'utf8').split('## Exports');
  const listed = [...section.split('entry points')[0].matchAll(/^\| (`.*?) \|/gm)].flatMap(([, cell]) =>
    cell.match(/\w+/g),
  );
  expect(Object.keys(api).sort()).toEqual(listed.sort());
});
