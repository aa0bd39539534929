import { spawn } from 'node:child_process';
import { createHash, randomInt } from 'node:crypto';
import { closeSync, existsSync, openSync, readFileSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Env, homeOf } from '../settings/env.js';
import { childEnv } from '../settings/secrets.js';
import { withLock } from '../system/lock.js';
import { isLoopback } from '../system/loopback.js';
import { createPrivate, makePrivate } from '../system/private-file.js';
import { freePort, runsWith } from '../system/processes.js';
import { INDEX } from '../task/protocol.js';
import { UsageError } from '../util/errors.js';
import { line } from '../util/text.js';
import { channelArgs } from './channel.js';
import { temporalProgram } from './program.js';

/** The dev server would delete a task a day after its end. */
const RETENTION_DAYS: number = 3650;
const START_PATIENCE_MS: number = 30_000;

/** The stock server looks for new work only every 50 ms, which triples the time of a call. */
const TUNING: string[] = [
  'history.transferProcessorMaxPollRPS=10000',
  'history.timerProcessorMaxTimeShift="10ms"',
  'system.enableActivityEagerExecution=true',
  // Tenants take turns only within one partition.
  'matching.enableFairness=true',
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  // A run is deleted only once the queues have noted its end, which they otherwise do twice a minute.
  'history.transferProcessorUpdateAckInterval="1s"',
  'history.visibilityProcessorUpdateAckInterval="1s"',
  // The server's HTTP API has no login either, and a web page can point its own name at this machine.
  'frontend.httpAllowedHosts=["localhost:*","127.0.0.1:*"]',
];

/** Deleting a task that was reset leaves the start of its history behind, in a tree that has no branch. */
const ORPHANS: string = `DELETE FROM history_node WHERE NOT EXISTS (
  SELECT 1 FROM history_tree t WHERE t.shard_id = history_node.shard_id AND t.tree_id = history_node.tree_id)`;

export interface ServerStatus {
  running: boolean;
  address: string | null;
  ui: string | null;
  pid: number | null;
}

/** `server.json`. The ports outlive the process, so that workers find a restarted server where it was. */
interface Recorded {
  port: number;
  uiPort: number;
  /**
   * The Web UI has no login and checks no Host, so a web page that knew its address could approve anything. It listens on
   * a loopback address that is drawn at random. With `null`, the system has only the one, and the UI is off.
   */
  uiHost?: string | null;
  /** Absent once the server was stopped on purpose. */
  pid?: number;
  ready?: boolean;
}

/** Temporal's dev server for one home folder: detached, on loopback and file-backed. */
export class EmbeddedServer {
  readonly home: string;

  constructor(
    private readonly env: Env,
    private readonly options: { notify?(message: string): void; dynamicConfig?: string[] } = {},
  ) {
    this.home = homeOf(env);
  }

  private get database(): string {
    return join(this.home, 'temporal.db');
  }

  status(): ServerStatus {
    const recorded = this.read();
    if (!recorded?.ready || !this.isAlive(recorded)) return { running: false, address: null, ui: null, pid: null };
    const { port, uiPort, uiHost, pid = null } = recorded;
    return { running: true, address: `127.0.0.1:${port}`, ui: uiHost ? `http://${uiHost}:${uiPort}` : null, pid };
  }

  /** It ended without being told to. */
  hasCrashed(): boolean {
    const recorded = this.read();
    return recorded?.ready === true && !this.isAlive(recorded);
  }

  /** It is being started or stopped. */
  isChanging(): boolean {
    const recorded = this.read();
    return recorded !== undefined && !recorded.ready && this.isAlive(recorded);
  }

  /** Starts it unless it runs. Safe when many processes call this at once. */
  async start(): Promise<ServerStatus> {
    const isReady = (): boolean => this.status().running && this.read()?.uiHost !== undefined;
    if (isReady()) return this.status();
    const program = await temporalProgram(this.env, this.options.notify);
    return withLock(this.home, async () => {
      // Another home can take a port between the look and the start; then the next try picks others.
      for (let tries = 0; !isReady(); tries++) {
        if (tries === 4) throw this.failure();
        await this.terminate();
        await this.launch(program, tries > 1);
      }
      return this.status();
    });
  }

  async stop(): Promise<void> {
    if (this.read()?.pid !== undefined) await withLock(this.home, () => this.terminate());
  }

  /**
   * Clears what was deleted out of its files, once the histories of these runs are gone. The server itself overwrites that
   * in the database, but not in the database's log.
   */
  async scrub(runIds: string[], statement: string = ORPHANS): Promise<void> {
    const trees = runIds.map((id) => `x'${id.replace(/[^0-9a-f]/g, '')}'`);
    const { scrubSqlite } = await import('../system/sqlite-files.js');
    await scrubSqlite(this.database, [statement], `SELECT 1 FROM history_tree WHERE tree_id IN (${trees.join()})`);
  }

  /** Names a namespace that only this home's server has, and marks its process. */
  private get marker(): string {
    return `task-agent-home-${createHash('sha256').update(realpathSync(this.home)).digest('hex').slice(0, 12)}`;
  }

  private isAlive({ pid }: Recorded): boolean {
    return pid !== undefined && runsWith(pid, this.marker);
  }

  private read(): Recorded | undefined {
    try {
      return JSON.parse(readFileSync(join(this.home, 'server.json'), 'utf8'));
    } catch {
      return undefined;
    }
  }

  private write(recorded: Recorded): void {
    // Loaded here, since most commands find the server running and write nothing.
    const writeFileAtomic: typeof import('write-file-atomic') = createRequire(import.meta.url)('write-file-atomic');
    writeFileAtomic.sync(join(this.home, 'server.json'), JSON.stringify(recorded), { fsync: false, mode: 0o600 });
  }

  private failure(): UsageError {
    const log = join(this.home, 'server.log');
    const last = line(readFileSync(log, 'utf8').trim().split('\n').at(-1) ?? '', 300);
    return new UsageError(
      `The embedded Temporal server did not start (${last || 'no output'}). See ${log}.`,
      'unavailable',
    );
  }

  private async terminate(): Promise<void> {
    const recorded = this.read();
    if (recorded?.pid === undefined) return;
    const { pid, ready: _, ...addresses } = recorded;
    this.write({ ...addresses, pid });
    for (let waited = 0; this.isAlive(recorded); waited += 20) {
      try {
        if (waited === 0 || waited === 5000) process.kill(pid, waited === 0 ? 'SIGTERM' : 'SIGKILL');
      } catch {
        // It ended just now.
      }
      await sleep(20);
    }
    this.write(addresses);
  }

  private async launch(program: string, anyPorts: boolean): Promise<void> {
    const last = this.read();
    const pick = async (wanted: number, host?: string): Promise<number> => {
      // A killed server's port can take a moment to come free.
      for (let tries = last ? 10 : 1; !anyPorts && tries > 0; tries--) {
        if (await freePort(wanted, host)) return wanted;
        await sleep(50);
      }
      return (await freePort(0, host)) ?? wanted;
    };
    const port = await pick(last?.port ?? 7233);
    const drawn =
      this.env.TASK_AGENT_UI_HOST || last?.uiHost || `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;
    const uiHost = isLoopback(drawn) && (await freePort(0, drawn)) ? drawn : null;
    const uiPort = await pick(last?.uiHost ? last.uiPort : randomInt(20_000, 32_000), uiHost ?? undefined);
    const addresses = { port, uiPort, uiHost };
    createPrivate(join(this.home, 'server.log'));
    // A server that was started with other settings has left old rows in its free pages.
    if (last && last.uiHost === undefined && existsSync(this.database)) await this.scrub([], 'VACUUM');
    const log = openSync(join(this.home, 'server.log'), 'w');
    const args = [
      ...['server', 'start-dev', '--ip', '127.0.0.1', '--port', `${port}`],
      ...(uiHost ? ['--ui-ip', uiHost, '--ui-port', `${uiPort}`] : ['--headless']),
      ...['--db-filename', this.database, '--namespace', this.marker, '--log-level', 'error'],
      ...[
        '--sqlite-pragma',
        'journal_mode=WAL',
        '--sqlite-pragma',
        'synchronous=FULL',
        '--sqlite-pragma',
        'secure_delete=ON',
      ],
      ...Object.values(INDEX).flatMap(({ name, type }) => [
        '--search-attribute',
        `${name}=${type === 'KEYWORD' ? 'Keyword' : 'Datetime'}`,
      ]),
      ...[...TUNING, ...(this.options.dynamicConfig ?? [])].flatMap((value) => ['--dynamic-config-value', value]),
    ];
    const child = spawn(program, args, {
      cwd: this.home,
      detached: true,
      windowsHide: true,
      stdio: ['ignore', log, log],
      env: childEnv(this.env),
    });
    closeSync(log);
    let ended = false;
    for (const event of ['exit', 'error']) child.once(event, () => (ended = true));
    child.unref();
    this.write({ ...addresses, pid: child.pid });

    const giveUp = Date.now() + START_PATIENCE_MS;
    while (!ended) {
      const state = await this.prepare(port).catch(() => undefined);
      // The server sets up only a database that it has created itself. No task is in a new one yet.
      makePrivate(this.database);
      if (state === 'ready') return this.write({ ...addresses, pid: child.pid, ready: true });
      if (state === 'restart') return;
      if (Date.now() > giveUp) throw this.failure();
      await sleep(40);
    }
  }

  /** Rejects until this home's server answers. A server caches its retention, so changing it takes a restart. */
  private async prepare(port: number): Promise<'ready' | 'restart'> {
    const [{ Connection }, { msToTs, optionalTsToMs }] = await Promise.all([
      import('@temporalio/client'),
      import('@temporalio/common/time'),
    ]);
    const address = `127.0.0.1:${port}`;
    const connection = Connection.lazy({ address, channelArgs: channelArgs(address), interceptors: [] });
    const service = connection.workflowService;
    const retention = RETENTION_DAYS * 86_400_000;
    try {
      return await connection.withDeadline(Date.now() + 3000, async () => {
        await service.describeNamespace({ namespace: this.marker });
        const { config } = await service.describeNamespace({ namespace: 'default' });
        if ((optionalTsToMs(config?.workflowExecutionRetentionTtl) ?? 0) >= retention) return 'ready';
        await service.updateNamespace({
          namespace: 'default',
          config: { workflowExecutionRetentionTtl: msToTs(retention) },
        });
        return 'restart';
      });
    } finally {
      await connection.close();
    }
  }
}
