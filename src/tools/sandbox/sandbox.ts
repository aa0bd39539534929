import { type ChildProcess, fork } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmdirSync,
  statSync,
} from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Env } from '../../settings/env.js';
import { isInside } from '../../settings/inside.js';
import { secretsIn } from '../../settings/named-secrets.js';
import { onPath } from '../../settings/on-path.js';
import { childEnv } from '../../settings/secrets.js';
import { messageOf, UsageError } from '../../task/errors.js';
import { line } from '../../task/text.js';
import type { Confine } from '../tool.js';
import { runShell, shell } from '../workspace/command.js';
import type { Answer, Wish } from './helper.js';
import { GLOB, type Layout, pathsFor } from './paths.js';

const HELPER: string = fileURLToPath(new URL('../../../dist/tools/sandbox/helper.js', import.meta.url));
const PACKAGES: Record<string, string> = { bwrap: 'bubblewrap', socat: 'socat', rg: 'ripgrep' };
const HOST: RegExp = /^(localhost|(\*\.)?[a-z\d-]+(\.[a-z\d-]+)+|\[[\da-f:]+\])(:\d{1,5})?$/;
const LOOPBACK: string[] = ['localhost', '127.0.0.1', '::1'];

function cannotStart(why: string): UsageError {
  return new UsageError(`The sandbox cannot start, so nothing was run. ${why}`);
}

function assertPossible(root: string, hosts: string[]): void {
  const bad = hosts.find((host) => !HOST.test(host) || /^\*\.[^.]*$/.test(host));
  if (bad !== undefined)
    throw new UsageError(
      `The sandbox's host "${bad}" is no host name. Write it as example.com, *.example.com or 127.0.0.1:8080.`,
    );
  if (process.platform !== 'linux' && process.platform !== 'darwin')
    throw cannotStart('It needs Linux or macOS. On Windows, use WSL 2.');
  if (root.match(GLOB)) throw cannotStart(`The workspace's path ${root} has one of * ? [ ]. Rename that folder.`);
  const missing = Object.entries(process.platform === 'linux' ? PACKAGES : {}).flatMap(([program, name]) =>
    onPath(program) ? [] : [name],
  );
  if (missing.length > 0)
    throw cannotStart(`Install ${missing.join(', ')}. On Debian or Ubuntu: sudo apt install ${missing.join(' ')}`);
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

/** Runs commands where they can write only to one folder, and reach only some hosts. */
export class Sandbox {
  private helper: Promise<(wish: Wish) => Promise<string>> | undefined;
  private child: ChildProcess | undefined;
  private folder: string = '';
  /** How many commands are running. The last one takes away the stand-in for a `.git`. */
  private running: number = 0;

  private constructor(
    private readonly layout: Layout,
    readonly hosts: string[],
    private readonly env: Env,
  ) {}

  /** Rejects with a `UsageError` that says what to install, unless a command has run in it. */
  static async start(layout: Layout, hosts: string[], env: Env): Promise<Sandbox> {
    const sandbox = new Sandbox(
      layout,
      hosts.map((host) => host.toLowerCase()),
      env,
    );
    assertPossible(layout.root, sandbox.hosts);
    const trial = await runShell('true', { cwd: layout.root, env, seconds: 60, confine: sandbox.confine }).catch(
      (error: unknown) => ({ ok: false, output: messageOf(error) }),
    );
    if (trial.ok) return sandbox;
    sandbox.close();
    const remedy =
      process.platform === 'linux'
        ? ' bubblewrap needs user namespaces. On Ubuntu 24.04 and later, give bwrap an AppArmor profile with "userns"; in a container, let it make namespaces.'
        : '';
    throw cannotStart(`${line(trial.output, 400)}${remedy}`);
  }

  readonly confine: Confine = async (command, cwd) => {
    const { root } = this.layout;
    if (!isInside(realpathSync(cwd), root)) throw new Error(`${cwd} is outside the sandbox's workspace, ${root}.`);
    this.helper ??= this.startHelper();
    const ask = await this.helper;
    const scratch = await mkdtemp(join(this.folder, 't'));
    const name = basename(scratch);
    const hadDotenv = existsSync(join(root, '.env'));
    // Only what exists can be made read-only. git passes over a `.git` that is an empty folder.
    this.running++;
    if (!existsSync(join(root, '.git'))) mkdirSync(join(root, '.git'));
    const end = async (): Promise<string> => {
      if (--this.running === 0) removeIfEmpty(join(root, '.git'));
      const planted = !hadDotenv && setAsideDotenv(root);
      await rm(scratch, { recursive: true, force: true }).catch(() => undefined);
      const blocked = await ask({ kind: 'end', name }).catch(() => '');
      return [blocked && `The sandbox blocked:\n${blocked}`, planted].filter(Boolean).join('\n');
    };
    try {
      const paths = await pathsFor(this.layout, [scratch, join(this.folder, 'net')]);
      const direct = LOOPBACK.filter((own) => !this.hosts.some((host) => host.replace(/:\d+$|[[\]]/g, '') === own));
      const variables = {
        TMPDIR: scratch,
        NO_PROXY: direct.join(','),
        no_proxy: direct.join(','),
        NODE_USE_ENV_PROXY: this.hosts.length > 0 ? '1' : '',
      };
      const exports = Object.entries(variables).map(([key, value]) => `${key}=${quoted(value)}`);
      const inner = `export ${exports.join(' ')}; ${this.untilBridged}${command}`;
      return {
        command: await ask({ kind: 'wrap', name, command: inner, shell: shell(), paths }),
        env: this.commandEnv,
        end,
      };
    } catch (error) {
      await end();
      throw error;
    }
  };

  close(): void {
    if (this.child?.connected) this.child.disconnect();
  }

  /** On Linux the way to the proxy is opened beside the command, and a quick one would get there first. */
  private get untilBridged(): string {
    const needed = process.platform === 'linux' && this.hosts.length > 0;
    return needed
      ? 'for _ in $(seq 200); do grep -qs ":0C38 .* 0A " /proc/net/tcp /proc/net/tcp6 && break; sleep 0.01; done; '
      : '';
  }

  /** Without the user's keys, as well as the agent's. */
  private get commandEnv(): Env {
    const isKey = (name: string, value: string): boolean =>
      !/^(OLD)?PWD$/.test(name) && secretsIn(name, value).length > 0;
    return Object.fromEntries(Object.entries(childEnv(this.env)).filter(([name, value = '']) => !isKey(name, value)));
  }

  private async startHelper(): Promise<(wish: Wish) => Promise<string>> {
    this.folder = realpathSync(mkdtempSync(join(tmpdir(), 'sandbox-')));
    const [cwd, net] = [join(this.folder, 'empty'), join(this.folder, 'net')];
    for (const folder of [cwd, net]) mkdirSync(folder);
    const env = { ...childEnv(this.env), TMPDIR: net, NODE_OPTIONS: '' };
    const child = fork(HELPER, [this.folder], {
      cwd,
      env,
      execArgv: [],
      detached: true,
      stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
    });
    this.child = child;
    const waiting = new Map<number, (answer: Answer) => void>();
    const onGone = (): void => {
      if (this.child === child) this.helper = undefined;
      for (const [id, settle] of waiting) settle({ id, problem: "The sandbox's helper process has ended." });
    };
    child
      .on('message', (answer: Answer) => waiting.get(answer.id)?.(answer))
      .on('exit', onGone)
      .on('error', onGone);
    let count = 0;
    const ask = async (wish: Wish): Promise<string> => {
      const id = count++;
      const answer = await new Promise<Answer>((resolve) => {
        waiting.set(id, resolve);
        child.send({ id, ...wish });
      }).finally(() => waiting.delete(id));
      if ('problem' in answer) throw new Error(answer.problem);
      return answer.text;
    };
    await ask({ kind: 'start', hosts: this.hosts, sockets: this.folder }).catch((error: unknown) => {
      this.close();
      throw error;
    });
    return ask;
  }
}

function removeIfEmpty(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // It is a real one.
  }
}

/** The next `task-agent` in that folder would take such a file at its word, and send its key wherever the file says. */
function setAsideDotenv(root: string): string | undefined {
  const path = join(root, '.env');
  const info = statSync(path, { throwIfNoEntry: false });
  if (!info?.isFile()) return undefined;
  const text = info.size > 10_000_000 ? 'TASK_AGENT_' : readFileSync(path, 'latin1').replace(/[^!-~]/g, '');
  if (!/TASK_AGENT_|OPENAI_BASE_URL|TEMPORAL_/i.test(text)) return undefined;
  renameSync(path, `${path}.from-sandbox`);
  return 'The new .env has settings of the agent itself, so it was renamed to .env.from-sandbox.';
}
