import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';

/**
 * The SDK's runtime, which exists once in a process. Unless the host installed its own first, it leaves signals
 * alone, and logs only when TASK_AGENT_DEBUG is set.
 */
export function runtime(): Runtime {
  const debug = Boolean(process.env.TASK_AGENT_DEBUG);
  try {
    return Runtime.install({
      logger: debug ? new DefaultLogger('INFO') : new DefaultLogger('ERROR', () => undefined),
      shutdownSignals: [],
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: debug ? 'INFO' : 'ERROR' }), forward: {} },
      },
    });
  } catch {
    return Runtime.instance();
  }
}
