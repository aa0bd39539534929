import { defaultPayloadConverter, type Payload, type WorkflowInterceptors } from '@temporalio/workflow';
import { refusedPayload } from '../task/decisions.js';
import { finishPayloads } from './send-last.js';

function readable(payload: Payload): Payload {
  const isJson = new TextDecoder().decode(payload.metadata?.encoding) === 'json/plain';
  const refused = isJson ? refusedPayload(new TextDecoder().decode(payload.data ?? undefined)) : undefined;
  try {
    if (!refused) defaultPayloadConverter.fromPayload(payload);
    return refused ? defaultPayloadConverter.toPayload(refused) : payload;
  } catch {
    return defaultPayloadConverter.toPayload({ unreadable: true });
  }
}

/**
 * The SDK throws, before any handler runs, on a signal with a reserved name, no name or a payload that it cannot
 * decode, and that would fail every workflow task from then on. Such signals are made harmless here, to be refused.
 */
export function interceptorsFor(isJudged: (payload: Payload) => boolean): WorkflowInterceptors {
  return {
    outbound: [finishPayloads],
    internals: [
      {
        activate(input, next): void {
          for (const { signalWorkflow: signal } of input.activation.jobs ?? []) {
            if (!signal) continue;
            signal.signalName = signal.signalName?.replace(/^_+/, '.') || 'unnamed';
            signal.input = signal.input
              ?.slice(0, 1)
              .map((payload) => (isJudged(payload) ? readable(payload) : payload));
          }
          next(input);
        },
      },
    ],
  };
}

export function interceptors(): WorkflowInterceptors {
  return interceptorsFor(() => true);
}
