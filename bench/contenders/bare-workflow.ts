import { proxyActivities } from '@temporalio/workflow';
import type { Payload } from './serve.js';

export interface BareActivities {
  call(goal: string, payload: Payload, input: string): Promise<string>;
}

const { call } = proxyActivities<BareActivities>({ startToCloseTimeout: '1 minute' });

/** The calls that task-agent makes, overlapping alike and moving as many bytes, and nothing else. */
export async function bare(goal: string, waits: Payload[][]): Promise<void> {
  for (const together of waits)
    await Promise.all(together.map((payload) => call(goal, payload, 'x'.repeat(payload.inputBytes))));
}
