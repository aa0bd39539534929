import { setFlagsFromString } from 'node:v8';
import { createWorker, type TaskWorker } from '../../worker.js';
import type { WorkerFlags } from '../flags.js';
import { onInterrupt, whenAborted } from '../interrupt.js';
import { EXIT, note } from '../render/terminal.js';
import { announce, setUpWorker } from '../worker-setup.js';

/** On a large machine V8 lets a busy heap grow to several times what is in use. A long-lived worker is better off lean. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=30');
  setFlagsFromString('--max-semi-space-size=4');
  setFlagsFromString('--semi-space-growth-factor=1');
}

/** Works until Ctrl-C or SIGTERM, then lets the calls in flight finish. */
export async function workUntilStopped(running: TaskWorker | undefined, signal: AbortSignal): Promise<number> {
  note(`${running ? `Working on the queue "${running.queue}"` : 'Other workers do the work'}. Ctrl-C stops.`);
  await Promise.race([whenAborted(signal), ...(running ? [running.done] : [])]);
  if (running) note('Stopping once the calls in flight have finished (25 s at most)…');
  await running?.close();
  return signal.reason === 'SIGINT' ? EXIT.interrupted : EXIT.ok;
}

export async function worker(flags: WorkerFlags & { queue?: string }): Promise<number> {
  keepHeapSmall();
  const setup = await setUpWorker(flags);
  const running = await createWorker({ ...setup.options, queue: flags.queue ?? setup.options.queue });
  const { signal } = onInterrupt();
  announce(setup, running);
  return workUntilStopped(running, signal);
}
