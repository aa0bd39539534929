import { CancelledFailure, Context } from '@temporalio/activity';
import { forward } from '../util/abort.js';

const HEARTBEAT_MS: number = 500;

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
