import {
  ActivityFailure,
  ApplicationFailure,
  defineQuery,
  defineSignal,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { readSignal } from '../task/decisions.js';
import { isObject } from '../task/json.js';
import { isLaunch, PING_QUERY, SIGNALS, TASK_QUERY } from '../task/protocol.js';
import { viewOf } from '../task/view.js';
import { local } from './proxies.js';
import { revise } from './round.js';
import { Run } from './run.js';

async function fromBareInput(input: unknown): Promise<Run> {
  try {
    return new Run(await local.open(input, workflowInfo().startTime.toISOString()), undefined);
  } catch (error) {
    const cause = error instanceof ActivityFailure ? error.cause : error;
    if (!(cause instanceof ApplicationFailure)) throw error;
    throw ApplicationFailure.nonRetryable(`Bad input: ${cause.message}`, 'invalid_input');
  }
}

function listen(run: Run): void {
  const receive = (signal: string, payload: unknown): void => {
    if (run.closing) {
      const decisionId =
        isObject(payload) && typeof payload.decisionId === 'string' ? payload.decisionId.slice(0, 200) : undefined;
      run.record({
        kind: 'hitl',
        phase: 'refused',
        signal: signal.slice(0, 80),
        why: 'The task is ending.',
        decisionId,
      });
      return;
    }
    for (const event of readSignal(run.memory, signal, payload, Date.now())) run.record(event);
  };
  // The default handler comes first, so that signals which were waiting for it are handled in the order they came.
  setDefaultSignalHandler(receive);
  for (const [name, description] of Object.entries(SIGNALS)) {
    setHandler(defineSignal<[unknown]>(name), (payload) => receive(name, payload), { description });
  }
  setHandler(defineQuery(TASK_QUERY), () => viewOf(run.memory), { description: 'The task as JSON' });
}

/** Starts a run from a bare goal or from a TaskMemory, and opens it to signals. */
export async function launchRun(input: unknown, second: unknown): Promise<Run> {
  setHandler(defineQuery(PING_QUERY), () => true, { description: 'Answers if a worker is running' });
  // The Web UI can start a workflow with another's arguments; that one's memory is not this task's.
  const launch = isLaunch(second) && second.memory.id === workflowInfo().workflowId ? second : undefined;
  const run = launch ? new Run(launch.memory, launch.origin) : await fromBareInput(input);

  if (launch?.cause === 'resume') {
    run.record({ kind: 'resumed', limits: launch.limits, by: launch.by });
  } else if (launch?.cause === 'fork') {
    run.record({ kind: 'forked', from: launch.from, to: launch.revision.to, limits: launch.revision.limits });
    revise(run, launch.revision);
  } else if (launch?.cause !== 'continue') {
    run.record({ kind: 'started' });
  }
  listen(run);
  return run;
}
