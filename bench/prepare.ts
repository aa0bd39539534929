import { execSync } from 'node:child_process';
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';

const here = (path: string): string => join(import.meta.dirname, path);

/** Installs the peers into this folder's own package, and compiles the contenders, so that none starts slower for tooling. */
export async function prepare(): Promise<void> {
  const changedAt = (path: string): number => statSync(here(path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  if (changedAt('node_modules/.package-lock.json') < changedAt('package-lock.json')) {
    console.error('Installing the peers; LangGraph’s SQLite driver may take a few minutes to compile…');
    execSync('npm ci --no-audit --no-fund', { cwd: here('.'), stdio: ['ignore', 2, 2] });
  }
  await build({ entryPoints: [here('contenders/*.ts')], outdir: here('build'), format: 'esm', target: 'node20' });
  const { code } = await bundleWorkflowCode({
    workflowsPath: here('build/bare-workflow.js'),
    logger: new DefaultLogger('ERROR'),
  });
  writeFileSync(here('build/bare-bundle.js'), code);
}
