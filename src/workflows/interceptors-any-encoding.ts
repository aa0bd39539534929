import type { WorkflowInterceptors } from '@temporalio/workflow';
import { harmlessSignals } from './interceptors.js';
import { finishPayloads } from './send-last.js';

const JSON_PLAIN: string = 'json/plain';

/** For a host that has a payload converter of its own, whose encodings only that can judge. */
export function interceptors(): WorkflowInterceptors {
  const signals = harmlessSignals(({ metadata }) => new TextDecoder().decode(metadata?.encoding) === JSON_PLAIN);
  return { ...signals, outbound: [finishPayloads] };
}
