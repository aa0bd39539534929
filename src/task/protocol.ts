import { isObject, type JsonObject } from '../util/json.js';
import type { Correction, Standing } from './calls.js';
import type { Limits } from './config.js';
import type { EventBody, ModelCall } from './events.js';
import type { TaskEnding } from './limits.js';
import type { Revision } from './revision.js';
import type { CarriedEvent, TaskMemory } from './state.js';
import type { SubtaskSums } from './subtasks.js';

/** What the workflow and its clients agree on. */
export const WORKFLOW_TYPE: string = 'taskWorkflow';
export const SHARED_QUEUE: string = 'task-agent';
/** Queues that belong to one command or one agent, and that nothing else serves. */
export const OWN_QUEUE_PREFIX: string = 'task-agent-own-';

/** Where ledger events are: in a memo update, or beside an activity's input. */
export const LEDGER_FIELD: string = 'events';
/** The memo key of the summary that lists read. */
export const SUMMARY_MEMO: string = 'task';
/** The memo key of what lists show and never changes. */
export const ABOUT_MEMO: string = 'about';

/** The search attributes that make lists quick, where the namespace has them. */
export const INDEX = {
  tenant: { name: 'TaskAgentTenant', type: 'KEYWORD' },
  state: { name: 'TaskAgentState', type: 'KEYWORD' },
  created: { name: 'TaskAgentCreated', type: 'DATETIME' },
} as const;

/** The header in which the API names whom the host has logged in. */
export const USER_HEADER: string = 'Task-Agent-User';

export const TASK_QUERY: string = 'task';
/** Answers at once and with next to nothing: a client uses it to learn whether any worker is there. */
export const PING_QUERY: string = 'ping';

/** What the check, or the writer of the answer, is told in place of a result. */
export const NOT_A_LOOK: string =
  'This call was not made. You can only use the tools that you were offered, and only for reads that need no approval.';

/**
 * A worker replays only runs of this version. It upgrades older ones, and leaves newer ones alone. Raise it whenever the
 * workflow could issue other commands for the same history, or TaskMemory or an event changes its meaning.
 */
export const RUN_VERSION: number = 3;
/** The memo key of a run's version, by which a worker that starts finds the older ones. */
export const VERSION_MEMO: string = 'version';
/** The id of the patch marker with which a worker signs a run whose input does not give its version. */
export const VERSION_MARK: string = `run version ${RUN_VERSION}`;
/** The reason of the reset with which an upgrade begins. */
export const UPGRADE_REASON: string = `task-agent upgrade to ${VERSION_MARK}`;

export function versionInMark(text: string): number | undefined {
  const [, version] = /^run version (\d+)$/.exec(text) ?? [];
  return version === undefined ? undefined : Number(version);
}

/** The version that a reset upgrades to, if that is what it is for. */
export function versionInUpgrade(reason: string): number | undefined {
  return versionInMark(/^task-agent upgrade to (.*)$/.exec(reason)?.[1] ?? '');
}

/** A signal that Temporal has stored, and when it got it. */
export interface StoredSignal {
  name: string;
  payload: unknown;
  time: number;
  /** A reset has delivered it again. */
  isOld?: true;
}

/** What a reset asks for (from the Web UI, nothing), and what had been spent, done and received before it. */
export interface ResetNews {
  revision?: Revision;
  spent?: number;
  standing?: Standing;
  corrections?: Correction[];
  events: CarriedEvent[];
  subtasks?: { sums: SubtaskSums; left: string[] };
}

/** The result of an activity that an earlier run had paid for, and had not yet acted on. */
export interface CarriedResult {
  activity: ModelCall | 'call';
  step?: number;
  /** Of a tool call. */
  call?: string;
  /** How many findings a summary is of. */
  findings?: number;
  /** How much guidance a model's prompt had. With more, its reply is of no use. */
  guidance?: number;
  value: unknown;
}

/** What an upgraded run had beside its TaskMemory. */
export interface Carried {
  /** What it had yet to record. */
  events: EventBody[];
  results: CarriedResult[];
  signals: StoredSignal[];
  cancelled: boolean;
  /** Why the task was failing, while its answer was being written. */
  ending?: TaskEnding;
  /** A reset that it had not taken up. */
  reset?: ResetNews;
}

export type Cause =
  | { cause: 'start' | 'continue' }
  | { cause: 'resume'; previousRun: string; limits?: Limits; by?: string; corrections?: Correction[] }
  | { cause: 'fork'; from: string; revision: Revision; standing?: Standing; corrections?: Correction[] };

/** The workflow's second argument: a run that starts from a TaskMemory, and not from a bare goal. */
export type Launch = Cause & {
  memory: TaskMemory;
  runVersion: number;
  /** Its state in the search index. Absent when it is not in there. */
  indexedAs?: string;
  /** How `run` was started, so that `resume` can do the same. Never a key. */
  origin?: JsonObject;
  carried?: Carried;
};

/**
 * Whether a second argument is this task's launch, of any version. The Web UI can start a workflow with another's
 * arguments, and that one's memory is not this task's.
 */
export function isAnyLaunch(value: unknown, taskId: string): value is { runVersion?: number } {
  return isObject(value) && isObject(value.memory) && value.memory.id === taskId;
}

function isLaunch(value: unknown, taskId: string): value is Launch {
  return isAnyLaunch(value, taskId) && value.runVersion === RUN_VERSION;
}

/** The launch in a workflow's second argument, if it is this task's and of this version. */
export function launchIn(argument: unknown, taskId: string): Launch | undefined {
  return isObject(argument) && isLaunch(argument.launch, taskId) ? argument.launch : undefined;
}

export const OTHER_VERSION: string =
  'Another version of task-agent has worked on it. If that was an older one, a worker is upgrading the task; if a newer one, upgrade task-agent here too.';
export const NEWER_RUN: string =
  'A newer version of task-agent has started or upgraded it. Upgrade task-agent here too; the task is untouched.';

/** Starts a text that has gone through the host's codec. */
export const SEALED: string = 'task-agent sealed ';
const REWIND_PREFIX: string = 'task-agent rewind ';

/** A rewind's revision rides in the reason of its reset. */
export function toResetReason(revision: Revision): string {
  return REWIND_PREFIX + JSON.stringify(revision);
}

/** Whether a reset is a rewind's, as far as that shows without the host's codec. */
export function isRewindReason(reason: string): boolean {
  return reason.includes(REWIND_PREFIX) || reason.includes(SEALED);
}

/** The lease that is taken to rewind, upgrade, resume or delete a task, so that none undoes what another has just done. */
export function resetLeaseOf(taskId: string): string {
  return `reset ${taskId}`;
}

/** The unchecked revision in a reset's reason; nothing for a reset that a person made in the Web UI. */
export function fromResetReason(reason: string): unknown {
  const start = reason.indexOf(REWIND_PREFIX);
  try {
    return start < 0 ? undefined : JSON.parse(reason.slice(start + REWIND_PREFIX.length));
  } catch {
    return undefined;
  }
}

/** A task's search attributes at its start. `tenant` is as the index has it. */
export function indexOf(
  { createdAt }: TaskMemory,
  tenant: string | undefined,
): ({ key: typeof INDEX.tenant | typeof INDEX.state; value: string } | { key: typeof INDEX.created; value: Date })[] {
  return [
    { key: INDEX.created, value: new Date(createdAt) },
    { key: INDEX.state, value: 'working' },
    ...(tenant === undefined ? [] : [{ key: INDEX.tenant, value: tenant }]),
  ];
}
