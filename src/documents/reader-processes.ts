import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import pLimit from 'p-limit';
import { packageFile } from '../system/package-file.js';
import { formatBytes } from '../wording/files.js';
import { type Contents, Unreadable } from './contents.js';
import type { ReaderJob, ReaderReply } from './reader.js';

/*
 * Parsers meet files from anybody, so they run in processes of their own: with no keys, and with caps on time and memory.
 * A thread would share the worker's memory, and a crash in native code.
 */

const READER_LIMITS = { seconds: 60, bytes: 1_500_000_000 };
const IDLE_MS: number = 5000;
/** A process that has grown is not used again, so that each file has nearly all of the cap. */
const REUSED_UNDER_BYTES: number = 300_000_000;

const inTurn = pLimit(2);
const idle: Map<ChildProcess, NodeJS.Timeout> = new Map();

function start(): ChildProcess {
  const child = fork(packageFile('dist/documents/reader.js'), [String(READER_LIMITS.bytes)], {
    env: {},
    execArgv: [],
    serialization: 'advanced',
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  child.unref();
  child.channel?.unref();
  return child.on('error', () => undefined).on('exit', () => idle.delete(child));
}

function take(): ChildProcess {
  const [[child, timer] = [start()]] = idle;
  clearTimeout(timer);
  idle.delete(child);
  return child;
}

function end(child: ChildProcess): void {
  idle.delete(child);
  child.kill('SIGKILL');
}

async function ask(job: ReaderJob, signal: AbortSignal | undefined): Promise<ReaderReply> {
  signal?.throwIfAborted();
  const child = take();
  const { seconds, bytes } = READER_LIMITS;
  const tooMuch = (what: string): Unreadable => new Unreadable(`${what}. Save the part that matters as a new file.`);
  const over = new AbortController();
  const timer = setTimeout(() => over.abort(tooMuch(`takes over ${seconds} s to read`)), seconds * 1000);
  const onExit = (): void => over.abort(tooMuch(`needs over ${formatBytes(bytes)} of memory to read, or is damaged`));
  const stop = AbortSignal.any([over.signal, ...(signal ? [signal] : [])]);
  try {
    child.once('exit', onExit).send(job, () => undefined);
    const [reply]: ReaderReply[] = await once(child, 'message', { signal: stop });
    if (!reply) throw new Error('The reader of documents gave no reply.');
    if (reply.memory < REUSED_UNDER_BYTES) idle.set(child, setTimeout(() => end(child), IDLE_MS).unref());
    return reply;
  } catch (error) {
    throw stop.aborted ? stop.reason : error;
  } finally {
    clearTimeout(timer);
    child.off('exit', onExit);
    if (!idle.has(child)) end(child);
  }
}

export async function parseApart(job: ReaderJob, signal?: AbortSignal): Promise<Contents> {
  const reply = await inTurn(() => ask(job, signal));
  if ('problem' in reply) throw new Unreadable(reply.problem);
  return reply.contents;
}
