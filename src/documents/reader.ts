/* The program that `reader-processes.ts` starts. It reads one file at a time. */

import { Worker } from 'node:worker_threads';
import { type Contents, type Part, Unreadable } from './contents.js';
import { parse } from './parse.js';

export interface ReaderJob {
  data: Buffer;
  part: Part;
}

/** `memory` is what the process holds by now, in bytes. */
export type ReaderReply = ({ contents: Contents } | { problem: string }) & { memory: number };

// Node can cap only its heap, and not buffers or native code. Another thread sees them all, however busy this one is.
const WATCH: string = `
  const { parent, most } = require('node:worker_threads').workerData;
  setInterval(() => {
    if (process.memoryUsage.rss() > most || process.ppid !== parent) process.kill(process.pid, 'SIGKILL');
  }, 25);`;
new Worker(WATCH, { eval: true, workerData: { parent: process.ppid, most: Number(process.argv[2]) } }).unref();

process.on('message', async ({ data, part }: ReaderJob) => {
  const result = await parse(data, part).then(
    (contents) => ({ contents }),
    (error: unknown) => ({
      problem: error instanceof Unreadable ? error.message : `cannot be read here: ${String(error).slice(0, 300)}`,
    }),
  );
  process.send?.({ ...result, memory: process.memoryUsage.rss() } satisfies ReaderReply);
});
// Ctrl-C reaches the whole terminal. It is for the parent to decide, and this must not look like a fault of the file.
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => undefined);
