import type { Selection } from './batches.js';
import type { Arguments, Correction } from './calls.js';
import type { Limits } from './config.js';
import type { Always, Attribution } from './events.js';
import type { TaskFile } from './files.js';

/** A signal counts by when the server got it. `sentAt` stands in for that when a reset delivers it again. */
export type Deciding = Attribution & { id: string; sentAt?: string };

/** What each signal carries. The workflow checks it all the same, since any Temporal client can send anything. */
export interface SignalPayloads {
  /** `always` approves the like requests that are open too, but for those in `leave`. */
  approve: Deciding & Selection & { always?: Always; lasts?: boolean; leave?: string[] };
  edit: Deciding & Partial<Arguments> & { action?: string };
  /** `isTimeout` is a parent's word to its sub-task that nobody has decided. */
  skip: Deciding & { reason?: string; isTimeout?: true };
  answer: Deciding & { text: string; files?: TaskFile[] };
  steer: Attribution & { text: string; files?: TaskFile[] };
  /** With `dataArtifact`, `data` is an excerpt of the JSON that is in there. */
  event: Attribution & { name: string; data?: unknown; dataArtifact?: string; id?: string; sentAt?: string };
  /** Without `allowed`, all is taken back. */
  revoke: Attribution & { allowed?: string };
  pause: Attribution;
  resume: Attribution & { limits?: Limits };
}
export type SignalName = keyof SignalPayloads;

/** A payload as it arrives: the fields that some signal has, each of any type. */
export type Received = { [K in SignalName as keyof SignalPayloads[K]]?: unknown };

/** In the form of Temporal's `SignalDefinition`, so that a client can send it and the workflow can handle it. */
export interface Signal<Payload> {
  type: 'signal';
  name: string;
  /** Shown in the Web UI. */
  description: string;
  /** Never set: it carries the type. */
  payload?: Payload;
}

function signal<Payload>(name: string, description: string): Signal<Payload> {
  return { type: 'signal', name, description };
}

export const SIGNALS: { [K in SignalName]: Signal<SignalPayloads[K]> } = {
  approve: signal(
    'approve',
    'Approve an open request: {"id": "REQUEST"}. Of a batch, "except": [3, 17] leaves calls out',
  ),
  edit: signal(
    'edit',
    'Change and approve a step or a call: {"id": "REQUEST", "action": "…"} or {"id": "REQUEST", "args": {…}}',
  ),
  skip: signal('skip', 'Decline an open request: {"id": "REQUEST", "reason": "…"}'),
  answer: signal('answer', 'Answer a question: {"id": "REQUEST", "text": "…"}'),
  steer: signal('steer', 'Add to the goal: {"text": "…"}'),
  event: signal('event', 'Send an outside event: {"name": "…", "data": {…}, "id": "…"}'),
  revoke: signal('revoke', 'Take back an "always allow": {"allowed": "TOOL"}'),
  pause: signal('pause', 'Stop before the next call'),
  resume: signal('resume', 'Lift a pause'),
};

/** It corrects the record. Whether a call may run is for the effect log alone to say, so it can make nothing run. */
export const LATE_RESULT: Signal<Partial<Correction> & { id: string; family?: string }> = signal(
  'lateResult',
  'Sent by task-agent: the outcome of an unsettled call is known',
);

/** It only has the task look at its sub-tasks sooner. */
export const SUBTASK_NEWS: Signal<{ call: string; task: string }> = signal(
  'subtaskNews',
  'Sent by task-agent: a sub-task has news',
);
