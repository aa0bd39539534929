// Compiles the source, then bundles the workflow, so that no worker has to at its start.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const root = join(import.meta.dirname, '..');
process.chdir(root);
rmSync('dist', { recursive: true, force: true });
execFileSync(process.execPath, [createRequire(import.meta.url).resolve('typescript/bin/tsc')], { stdio: 'inherit' });
chmodSync('dist/cli/main.js', 0o755);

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
