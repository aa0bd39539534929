import { type ChildProcess, execFileSync, fork, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TaskClient } from '../dist/client.js';
import { EmbeddedServer } from '../dist/temporal/embedded.js';
import type { Job, Report } from './contenders/serve.js';
import { MockEndpoint } from './endpoint.js';

export const CLI: string = join(import.meta.dirname, '../dist/cli/main.js');

export interface Contender {
  ask(job: Job): Promise<Report>;
}

/** One line of the results. */
export interface Row {
  measure: string;
  figures: string;
  ratio?: number;
  target?: { atMost: number } | { atLeast: number };
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[Math.floor((sorted.length - 1) / 2)] ?? 0) + (sorted[Math.ceil((sorted.length - 1) / 2)] ?? 0)) / 2;
}

/** The median, with the least and the greatest. */
export function spread(values: number[], unit: string): string {
  const show = (value: number): string => value.toFixed(value < 100 ? 1 : 0);
  return `${show(median(values))} ${unit} (${show(Math.min(...values))} to ${show(Math.max(...values))})`;
}

/** A fresh server, store and endpoint, and the processes that a scenario starts. */
export class Rig {
  readonly home: string = mkdtempSync(join(tmpdir(), 'task-agent-bench-'));
  readonly endpoint: MockEndpoint = new MockEndpoint();
  /** Only this reaches a contender, so none of the user's own endpoints, keys or tracing. */
  readonly env: Record<string, string | undefined> = {
    PATH: process.env.PATH,
    HOME: process.env.HOME,
    TASK_AGENT_TEMPORAL_BIN: process.env.TASK_AGENT_TEMPORAL_BIN,
    TASK_AGENT_HOME: this.home,
    TASK_AGENT_OPENAI_MODEL: 'mock',
  };
  private readonly server: EmbeddedServer = new EmbeddedServer(this.env);
  private readonly children: ChildProcess[] = [];
  private readonly clients: TaskClient[] = [];

  async open(): Promise<void> {
    this.env.TASK_AGENT_OPENAI_BASE_URL = await this.endpoint.listen();
    this.env.BENCH_TEMPORAL = (await this.server.start()).address ?? '';
  }

  async client(): Promise<TaskClient> {
    const client = await TaskClient.connect({ env: this.env });
    this.clients.push(client);
    return client;
  }

  /** A Node program that is ended with the scenario. */
  start(...args: string[]): ChildProcess {
    const child = spawn(process.execPath, args, { env: this.env, cwd: this.home, stdio: ['ignore', 'ignore', 'pipe'] });
    child.stderr?.resume();
    this.children.push(child);
    return child;
  }

  /** Each contender has a process of its own, running compiled code. */
  async contender(
    name:
      | 'task-agent'
      | 'bare'
      | 'langgraph'
      | 'ai-sdk'
      | 'with-tools'
      | 'talk'
      | 'talk-ai-sdk'
      | 'pay'
      | 'judge'
      | 'reader',
    { args = [], nodeFlags = [] }: { args?: string[]; nodeFlags?: string[] } = {},
  ): Promise<Contender> {
    const child = fork(join(import.meta.dirname, `build/${name}.js`), args, {
      env: this.env,
      cwd: this.home,
      execArgv: nodeFlags,
    });
    this.children.push(child);
    const died = once(child, 'exit').then(() => Promise.reject(new Error(`The contender ${name} ended.`)));
    died.catch(() => undefined);
    const next = async (): Promise<Report> => (await Promise.race([once(child, 'message'), died]))[0];
    await next();
    let jobs = 0;
    return {
      async ask(job) {
        const serial = ++jobs;
        child.send({ ...job, serial });
        for (;;) {
          const report = await next();
          if (report.serial === serial) return report;
        }
      },
    };
  }

  async close(): Promise<void> {
    const running = this.children.filter(({ exitCode, signalCode }) => exitCode === null && signalCode === null);
    await Promise.all(running.map((child) => child.kill('SIGKILL') && once(child, 'exit')));
    await Promise.all(this.clients.map((client) => client.close()));
    await this.server.stop();
    rmSync(this.home, { recursive: true });
  }
}

export function rssMb({ pid }: ChildProcess): number {
  return Number(execFileSync('ps', ['-o', 'rss=', '-p', String(pid)], { encoding: 'utf8' })) / 1024;
}

export async function readyWorker(rig: Rig): Promise<ChildProcess> {
  const worker = rig.start(CLI, 'worker');
  await once(worker.stderr ?? worker, 'data');
  return worker;
}
