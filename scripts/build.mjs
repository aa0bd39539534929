// Compiles the source, then bundles the console, and the workflow so that no worker has to at its start.
import { spawnSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { responseSchemas } from './response-schemas.mjs';

const root = join(import.meta.dirname, '..');
process.chdir(root);
rmSync('dist', { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
if (spawnSync(process.execPath, [tsc], { stdio: 'inherit' }).status !== 0) process.exit(1);
chmodSync('dist/cli/main.js', 0o755);
writeFileSync('dist/http/responses.json', JSON.stringify(responseSchemas('dist/http/responses.d.ts')));

await build({
  entryPoints: ['src/console/console.tsx', 'src/console/console.css'],
  outdir: 'dist/console',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
});

const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('dist/workflows/index.js'),
  workflowInterceptorModules: [resolve('dist/workflows/interceptors.js')],
  logger: new DefaultLogger('ERROR'),
  // The bundle is published, so its source map names files relative to the package.
  webpackConfigHook: (config) => ({
    ...config,
    context: root,
    output: { ...config.output, devtoolModuleFilenameTemplate: '[resource-path]' },
  }),
});
writeFileSync('dist/workflow-bundle.js', code);
