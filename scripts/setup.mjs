// Installs and builds, each only when it is out of date. It runs before any dependency exists, so it is plain
// JavaScript. All of its output goes to standard error, which keeps `npm start -s -- … --json` clean.
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');

/** @type {(path: string) => number} */
const changed = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** @type {(what: string, command: string) => void} */
function step(what, command) {
  console.error(`${what}…`);
  const { status } = spawnSync(command, { cwd: root, shell: true, stdio: ['ignore', 2, 2] });
  if (status !== 0) process.exit(status ?? 1);
}

if (changed('package-lock.json') > changed('node_modules/.package-lock.json')) {
  step('Installing dependencies', 'npm ci --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error');
}
/** @type {(folder: string) => string[]} */
const filesIn = (folder) =>
  readdirSync(join(root, folder), { recursive: true }).map((file) => join(folder, String(file)));
const inputs = [...filesIn('src'), ...filesIn('scripts'), 'node_modules/.package-lock.json'];
if (!process.argv.includes('--no-build') && inputs.some((path) => changed(path) > changed('dist/workflow-bundle.js')))
  step('Building', 'node scripts/build.mjs');
