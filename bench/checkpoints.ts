import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Checkpoints, siteOf } from '../dist/checkpoints/checkpoints.js';
import { median, type Rig, type Row, spread } from './rig.js';

const FILES: number = 20_000;
const ROUNDS: number = 15;
const TARGET_MS: number = 500;

async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** Checkpoints of a repository of 20,000 files of 4 KB in 2,000 folders, ten of which change between two. */
export async function checkpointTimes(rig: Rig): Promise<Row[]> {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'task-agent-bench-files-')));
  const pathOf = (n: number): string => join(root, `package-${n % 40}`, `module-${n % 2000}`, `file-${n}.ts`);
  const git = (...args: string[]): unknown => execFileSync('git', args, { cwd: root, maxBuffer: 1e8 });
  try {
    for (let n = 0; n < FILES; n++) {
      mkdirSync(join(pathOf(n), '..'), { recursive: true });
      writeFileSync(pathOf(n), `export const value${n} = ${Math.random()};\n`.repeat(90));
    }
    writeFileSync(join(root, '.gitignore'), 'node_modules/\ndist/\n*.log\n');
    git('init', '-q');
    git('add', '.');

    const checkpoints = new Checkpoints(siteOf(root, rig.home));
    const take = async (by: Checkpoints, only?: string[]): Promise<void> => {
      if (!(await by.take(only))) throw new Error(by.problem);
    };
    const first = await timed(() => take(checkpoints));
    const times: Record<'later' | 'fresh' | 'edit' | 'git', number[]> = { later: [], fresh: [], edit: [], git: [] };
    const change = (round: number): void => {
      for (let n = 0; n < 10; n++) appendFileSync(pathOf(round * 10 + n), '// changed\n');
    };
    for (let round = 0; round < ROUNDS; round++) {
      change(round);
      times.git.push(await timed(() => git('add', '-A')));
      times.later.push(await timed(() => take(checkpoints)));
      change(round);
      times.fresh.push(await timed(() => take(new Checkpoints(checkpoints.site))));
      appendFileSync(join(root, '.gitignore'), '# changed\n');
      times.edit.push(await timed(() => take(checkpoints, ['.gitignore'])));
    }
    const against = (measure: string, values: number[]): Row => ({
      measure: `${measure}, against half a second`,
      figures: spread(values, 'ms'),
      ratio: median(values) / TARGET_MS,
      target: { atMost: 1 },
    });
    return [
      { measure: 'The first checkpoint of 20,000 files', figures: `${first.toFixed(0)} ms` },
      against('A later one', times.later),
      against('A later one by a new worker', times.fresh),
      {
        measure: 'A later one, against `git add -A`',
        figures: spread(times.git, 'ms'),
        ratio: median(times.later) / median(times.git),
      },
      { measure: 'One around an edit', figures: spread(times.edit, 'ms') },
    ];
  } finally {
    rmSync(root, { recursive: true });
  }
}
