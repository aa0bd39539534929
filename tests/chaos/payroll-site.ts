import { spawn } from 'node:child_process';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** A home with an empty book for the bank of payroll.mjs, and a way to start workers that pay into it. */
export function payrollSite(home, settings, flags = []) {
  const env = {
    TASK_AGENT_HOME: home,
    TASK_AGENT_TEMPORAL_BIN: process.env.TASK_AGENT_TEMPORAL_BIN,
    CHAOS_BOOK: join(home, 'book'),
    ...settings,
  };
  writeFileSync(env.CHAOS_BOOK, '\n');
  const readBook = () =>
    readFileSync(env.CHAOS_BOOK, 'utf8')
      .split('\n')
      .filter(Boolean)
      .map((line) => ({ invoice: Number.parseInt(line, 10), taskId: line.split(' ')[1] }));
  const startWorker = () =>
    spawn(process.execPath, [here('../../dist/cli/main.js'), 'worker', ...flags, '--tools-from', here('payroll.mjs')], {
      cwd: home,
      env: { PATH: process.env.PATH, HOME: process.env.HOME, ...env },
      stdio: ['ignore', 'ignore', openSync(join(home, 'workers.log'), 'a')],
    });
  return { env, readBook, startWorker };
}
