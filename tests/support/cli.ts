import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { startEndpoint } from './endpoint.js';
import { afterTest, eventually, root } from './harness.js';

export const MAIN = join(root, 'dist/cli/main.js');

/** Starts a program. It is killed after the test if it still runs. With `input: null`, the test types into it. */
export function launch(command, args, { env = {}, cwd = process.env.TEST_ROOT, input = '', ...user } = {}) {
  const child = spawn(command, args, { ...user, cwd, env: { ...process.env, ...env } });
  const seen = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name].setEncoding('utf8').on('data', (chunk) => {
      seen[name] += chunk;
    });
  }
  child.stdin.on('error', () => undefined);
  if (input !== null) child.stdin.end(input);
  const exited = new Promise((resolve) =>
    child.on('close', (code) => resolve({ code, ...seen, json: () => JSON.parse(seen.stdout) })),
  );
  afterTest(() => child.kill('SIGKILL') && exited);
  return { child, exited, seen, says: (pattern) => eventually(() => pattern.exec(seen.stdout + seen.stderr)) };
}

export const startCli = (args, options = {}) => launch(process.execPath, [MAIN, ...args], options);
export const cli = (args, options = {}) => startCli(args, options).exited;

export async function endpoint(handler, options) {
  const started = await startEndpoint(handler, options);
  afterTest(started.close);
  return started;
}

/** The command in a terminal of its own. */
export function inTerminal(args, { env } = {}) {
  const line = `stty cols 120 rows 40; exec ${[process.execPath, MAIN, ...args].map((word) => `'${word}'`).join(' ')}`;
  return launch('script', ['-qec', line, '/dev/null'], { env: { ...env, TERM: 'xterm' }, input: null });
}
