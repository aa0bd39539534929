import { CancelledFailure, Context } from '@temporalio/activity';
import { isNotFound } from '../temporal/connect.js';
import { forward } from '../util/abort.js';

const HEARTBEAT_MS: number = 500;
const ASKING_MS: number = 2000;

/** Runs work under a signal that also aborts, with `timeout` as its reason, after `ms`. */
export async function withTimeout<T>(
  signal: AbortSignal,
  ms: number,
  timeout: Error,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const unlink = forward(signal, controller);
  const timer = setTimeout(() => controller.abort(timeout), Math.min(ms, 2 ** 31 - 1));
  try {
    return await work(controller.signal);
  } catch (error) {
    throw controller.signal.aborted ? controller.signal.reason : error;
  } finally {
    clearTimeout(timer);
    unlink();
  }
}

/**
 * A worker that was frozen may be holding a try that Temporal has since given up on, and handed to another. So a try that is
 * older than its heartbeat's limit asks, before it spends anything. A server that does not answer stops nothing.
 */
export async function assertStillOurs(): Promise<void> {
  const context = Context.current();
  const { taskToken, heartbeatTimeoutMs = Number.POSITIVE_INFINITY, currentAttemptScheduledTimestampMs } = context.info;
  if (Date.now() - currentAttemptScheduledTimestampMs < heartbeatTimeoutMs) return;
  const { connection, options } = context.client;
  const beat = (): Promise<unknown> =>
    connection.workflowService.recordActivityTaskHeartbeat({ namespace: options.namespace, taskToken });
  if (await connection.withDeadline(Date.now() + ASKING_MS, beat).then(() => false, isNotFound))
    throw new Error('Temporal has given this call to another worker.');
}

/**
 * Runs an activity's work while heartbeating, which is how Temporal tells slow from dead and how a cancellation
 * arrives. Work that a shutdown cuts short fails as retryable, so that another worker takes it up.
 */
export async function withHeartbeat<T>(
  { stopping, isEmbedded }: { stopping: AbortSignal; isEmbedded: boolean },
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const context = Context.current();
  const controller = new AbortController();
  const unlink = [forward(context.cancellationSignal, controller), forward(stopping, controller)];
  // Temporal Cloud bills each heartbeat, so elsewhere there are only three to a timeout.
  const everyMs = isEmbedded ? HEARTBEAT_MS : Math.max(HEARTBEAT_MS, (context.info.heartbeatTimeoutMs ?? 0) / 3);
  const timer = setInterval(() => context.heartbeat(), everyMs);
  try {
    return await work(controller.signal);
  } catch (error) {
    if (context.cancellationDetails?.cancelRequested) throw new CancelledFailure('Cancelled');
    throw controller.signal.aborted ? new Error('The call was interrupted.') : error;
  } finally {
    clearInterval(timer);
    for (const undo of unlink) undo();
  }
}
