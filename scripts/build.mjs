// Compiles the source, then bundles the CLI, the console, and the workflow so that no worker has to at its start.
import { spawnSync } from 'node:child_process';
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { build } from 'esbuild';
import { bundleCli } from './bundle-cli.mjs';
import { isBuilt } from './freshness.mjs';
import { responseSchemas } from './response-schemas.mjs';

// An install from git runs `prepare` twice, and `npm pack` runs it after a build.
if (process.env.npm_lifecycle_event === 'prepare' && isBuilt()) process.exit(0);

const root = join(import.meta.dirname, '..');
process.chdir(root);
rmSync('dist', { recursive: true, force: true });
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
// Checking types would take most of the build's time, and `npm run typecheck` does that.
if (spawnSync(process.execPath, [tsc, '--noCheck'], { stdio: 'inherit' }).status !== 0) process.exit(1);
chmodSync('dist/cli/main.js', 0o755);
writeFileSync('dist/http/responses.json', JSON.stringify(responseSchemas('dist/http/responses.d.ts')));

const page = await build({
  entryPoints: ['src/console/console.tsx', 'src/console/console.css'],
  outdir: 'dist/console',
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  metafile: true,
});

const inputs = [page.metafile, await bundleCli()].flatMap((metafile) => Object.keys(metafile.inputs));
const packages = new Set(inputs.flatMap((path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? []));
const licences = [...packages].sort().flatMap((folder) =>
  readdirSync(folder)
    .filter((name) => /^licen[cs]e/i.test(name))
    .map((name) => `## ${folder.replace(/.*node_modules\//, '')}\n\n${readFileSync(join(folder, name), 'utf8')}`),
);
writeFileSync('dist/BUNDLED-LICENSES.txt', licences.join('\n'));

const { code } = await bundleWorkflowCode({
  workflowsPath: resolve('dist/workflows/index.js'),
  workflowInterceptorModules: [resolve('dist/workflows/interceptors.js')],
  // They hold no state, so all workflows share them, and none has to load its own.
  preloadModules: [resolve('dist/workflows/index.js')],
  logger: new DefaultLogger('ERROR'),
  // The bundle is published, so its source map names files relative to the package.
  webpackConfigHook: (config) => ({
    ...config,
    context: root,
    output: { ...config.output, devtoolModuleFilenameTemplate: '[resource-path]' },
  }),
});

// For every promise of a workflow, the SDK takes a stack trace and looks it up in the source map, which is most of the
// workflow thread's time. With no `stackTraceLimit` there are no traces. It cannot be set later: the SDK freezes `Error`.
const noMap = Buffer.from(JSON.stringify({ version: 3, file: 'workflow.js', sources: [], names: [], mappings: '' }));
const bare = code.slice(0, code.lastIndexOf('//# sourceMappingURL='));
const ending = `Error.stackTraceLimit = undefined;\n//# sourceMappingURL=data:application/json;base64,${noMap.toString('base64')}`;
writeFileSync('dist/workflow-bundle.debug.js', code);
writeFileSync('dist/workflow-bundle.js', bare + ending);
