import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { cli, launch, startCli } from './support/cli.js';
import { clientOnly, eventually, folder, openRequests, root } from './support/harness.js';

const PAGES = [
  'README.md',
  ...readdirSync(join(root, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const textOf = (page) => readFileSync(join(root, page), 'utf8');
const blocksOf = (page, language) =>
  [...textOf(page).matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code);

/** A page's TypeScript, by the file name in each block's first line, or else by its number. */
const filesOf = (page, prefix = '') =>
  blocksOf(page, 'ts').map((code, index) => [prefix + (/^\/\/ (\S+\.ts)\n/.exec(code)?.[1] ?? `${index}.ts`), code]);

/** A project that has this package, and all that this package has, installed. */
function project(files) {
  const path = folder({ ...Object.fromEntries(files), 'package.json': '{"type": "module"}' });
  mkdirSync(join(path, 'node_modules'));
  for (const name of readdirSync(join(root, 'node_modules')))
    symlinkSync(join(root, 'node_modules', name), join(path, 'node_modules', name));
  symlinkSync(root, join(path, 'node_modules/task-agent'));
  return path;
}

test("the docs' TypeScript compiles", async () => {
  const files = [...PAGES.flatMap((page) => filesOf(page, `${page}/`)), ['docs.d.ts', textOf('tests/types/docs.d.ts')]];
  expect(files.length).toBeGreaterThan(20);
  const flags = '--noEmit --strict --skipLibCheck --module node20 --target es2023 --lib esnext,dom --types node'.split(
    ' ',
  );
  const tsc = [join(root, 'node_modules/typescript/bin/tsc'), ...flags, ...files.map(([name]) => name)];
  expect(await launch(process.execPath, tsc, { cwd: project(files) }).exited).toMatchObject({ stdout: '', code: 0 });
});

test('every link between the pages leads to a file, and to a heading in it', () => {
  const anchorsOf = (page) =>
    [...textOf(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w\s-]/g, '')
        .replaceAll(' ', '-'),
    );
  const links = PAGES.flatMap((page) =>
    [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
      page,
      target: path ? join(dirname(page), path) : page,
      anchor,
    })),
  );
  expect(links.length).toBeGreaterThan(100);
  expect(
    links.filter(
      ({ target, anchor }) => !existsSync(join(root, target)) || (anchor && !anchorsOf(target).includes(anchor)),
    ),
  ).toEqual([]);
});

test('"Getting started" works as it is written', async () => {
  const page = 'docs/getting-started.md';
  const cwd = project([...filesOf(page), ['guests.csv', blocksOf(page, 'csv')[0]]]);
  const [run, batch, rewind] = blocksOf(page, 'sh')
    .filter((line) => line.startsWith('npx task-agent'))
    .map((line) => [...line.matchAll(/"(.*?)"|\S+/g)].map(([word, quoted]) => quoted ?? word).slice(2));
  const client = await clientOnly();
  const seen = [];
  const approve = async (kind, id = 'lunch') => {
    const [request] = await eventually(() => openRequests(client, id, 1, seen).catch(() => undefined));
    seen.push(request.id);
    expect([request.kind, (await cli(['approve', id])).code]).toEqual([kind, 0]);
  };

  const running = startCli(run, { cwd });
  await approve('tool');
  expect(await running.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('Finished.') });
  const batching = startCli(batch, { cwd });
  await approve('batch', 'guests');
  expect(await batching.exited).toMatchObject({ code: 0, stdout: expect.stringContaining('Not every call was made') });
  const rewinding = startCli(rewind, { cwd });
  await approve('tool');
  await approve('repeat');
  expect(await rewinding.exited).toMatchObject({ code: 0, stderr: expect.stringMatching(/does not undo.*kim@/s) });
  const own = await launch(process.execPath, ['node_modules/tsx/dist/cli.mjs', 'main.ts'], { cwd }).exited;
  expect([own.stdout, readFileSync(join(cwd, 'outbox.txt'), 'utf8').match(/^\w+/gm)]).toEqual([
    expect.stringContaining('completed Finished.'),
    ['kim', 'ana', 'noor', 'lee', 'sam'],
  ]);
});
