import type { WorkflowInterceptors } from '@temporalio/workflow';
import { interceptorsFor } from './interceptors.js';

const JSON_PLAIN: string = 'json/plain';

/** For a host that has a payload converter of its own, whose encodings only that can judge. */
export function interceptors(): WorkflowInterceptors {
  return interceptorsFor(({ metadata }) => new TextDecoder().decode(metadata?.encoding) === JSON_PLAIN);
}
