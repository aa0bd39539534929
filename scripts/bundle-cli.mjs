// Node takes longer to find and load hundreds of small modules than a command such as `status` takes to run. So the CLI
// is bundled, with the plain libraries that most commands load. Each command still loads only the parts that it needs.
import { readFileSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { build } from 'esbuild';

// What only the CLI uses is a development dependency, and so is bundled too.
const BUNDLED = [
  'zod',
  'openai',
  'dotenv',
  'env-paths',
  'jsonc-parser',
  'p-limit',
  'stemmer',
  '@exodus/bytes',
  'lru-cache',
  'picomatch',
  'which',
];

/**
 * Temporal's SDK is CommonJS. To import it, Node first reads through its files for the names that they export, which takes a
 * tenth of a short command's time. So the bundle requires it.
 * @type {import('esbuild').Plugin}
 */
const requireSdk = {
  name: 'require-sdk',
  setup(bundle) {
    bundle.onResolve({ filter: /^@temporalio\// }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'required' } : { path, external: true },
    );
    bundle.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

/**
 * Setting up `string-width` takes a twentieth of a short command's time, so the bundle puts that off until a table needs it.
 * @type {import('esbuild').Plugin}
 */
const deferWidths = {
  name: 'defer-widths',
  setup(bundle) {
    bundle.onResolve({ filter: /^string-width$/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'deferred' } : undefined,
    );
    bundle.onLoad({ filter: /./, namespace: 'deferred' }, () => ({
      contents: "export default (text) => require('string-width').default(text);",
      resolveDir: '.',
    }));
  },
};

const ENTRY = 'dist/cli/run-command.js';
const CLIENT = 'dist/cli/connect.js';
const WITHOUT_CLIENT = ['dist/cli/commands/server.js', 'dist/cli/commands/memory.js'];

/** @type {(metafile: import('esbuild').Metafile, files: string[], withLazy: boolean) => string[]} */
function reachedFrom({ inputs }, files, withLazy) {
  const reached = new Set(files);
  for (const file of reached)
    for (const { path, kind } of inputs[file]?.imports ?? [])
      if (withLazy || kind !== 'dynamic-import') reached.add(path);
  return [...reached];
}

/**
 * esbuild makes a chunk for each set of lazy imports that share a file, which would cut the client into seventy, and each
 * costs time to load. So whatever runs only beside the client is made to import all of it.
 * @type {(metafile: import('esbuild').Metafile) => import('esbuild').Plugin}
 */
function keepClientWhole(metafile) {
  const asTheyAre = new Set([
    ...reachedFrom(metafile, [ENTRY, CLIENT], false),
    ...reachedFrom(metafile, WITHOUT_CLIENT, true),
  ]);
  return {
    name: 'keep-client-whole',
    setup(bundle) {
      bundle.onLoad({ filter: /\.js$/, namespace: 'file' }, ({ path }) => {
        const file = relative('.', path).replaceAll('\\', '/');
        if (!file.startsWith('dist/') || asTheyAre.has(file)) return undefined;
        return { contents: `import ${JSON.stringify(resolve(CLIENT))};${readFileSync(path, 'utf8')}` };
      });
    },
  };
}

/** @type {(plugins: import('esbuild').Plugin[], write: boolean) => Promise<import('esbuild').Metafile>} */
async function bundleWith(plugins, write) {
  const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const { metafile } = await build({
    entryPoints: { main: ENTRY },
    outdir: 'dist/cli-bundle',
    bundle: true,
    splitting: true,
    minifyWhitespace: true,
    format: 'esm',
    platform: 'node',
    mainFields: ['module', 'main'],
    target: 'node20',
    external: Object.keys(dependencies).filter((name) => !BUNDLED.includes(name)),
    // Some are CommonJS, and require Node's own modules.
    banner: {
      js: "import { createRequire as requireAt } from 'node:module'; const require = requireAt(import.meta.url);",
    },
    plugins: [requireSdk, deferWidths, ...plugins],
    write,
    metafile: true,
  });
  return metafile;
}

/** @type {() => Promise<import('esbuild').Metafile>} */
export async function bundleCli() {
  return bundleWith([keepClientWhole(await bundleWith([], false))], true);
}
