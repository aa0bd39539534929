import type { JsonObject } from '../util/json.js';
import type { Text } from '../util/text.js';
import type { BatchRecord, BatchReview } from './batches.js';
import type {
  Arguments,
  CallOutcome,
  CallRecord,
  CallResult,
  Effect,
  NamedCall,
  PendingCall,
  Standing,
  ToolCallRecord,
  UnsettledCall,
  WaitSpec,
} from './calls.js';
import type { TaskConfig } from './config.js';
import type { TaskFile } from './files.js';
import type { Metadata } from './metadata.js';
import type { TaskStatus } from './status.js';
import type { Forwarded, Parentage, RequestOrigin, SubtaskSums } from './subtasks.js';
import type { Usage } from './usage.js';

export const STEP_STATUSES = ['planned', 'running', 'done', 'failed', 'skipped', 'interrupted'] as const;
export type StepStatus = (typeof STEP_STATUSES)[number];

/** Who carries out steps: the model with its tools, or the host's executor, which has this effect. */
export type Executing = 'model' | Effect;

/** What a worker has. */
export interface WorkerFacts {
  executor: Executing;
  /** Names its store. Absent while that is down. */
  store?: string;
  /** The folder that its tools work in. */
  workspace?: string;
}

/** The last thing that happened to the task as a whole: its goal was set or changed, a plan was made, a round of that plan ended, or a check ruled. */
export type Milestone = 'goal' | 'plan' | 'round' | 'unmet' | 'met';

export type Reason =
  | 'done'
  | 'unmet'
  | 'max_steps'
  | 'budget'
  | 'deadline'
  | 'stalled'
  | 'model_error'
  | 'invalid_input'
  | 'cancelled'
  | 'terminated';

export const THENS = ['continue', 'review', 'answer'] as const;
/** What follows when a step succeeds: the next step, a check beside a new plan, or a check of its reply as the answer. */
export type Then = (typeof THENS)[number];

export interface PlannedStep {
  action: string;
  source?: string;
  parallel?: boolean;
  then: Then;
}

export interface Step extends PlannedStep {
  id: number;
  status: StepStatus;
  result?: string;
  /** Holds the whole result, when `result` is only its head and tail. */
  artifact?: string;
}

/** How far a started step has come: enough to go on with it in a new run. */
export interface StepProgress {
  attempt: number;
  /** The attempt's turns: artifact ids, or the turn itself as JSON while the store is down. */
  turns: string[];
  /** The last turn's calls that have no result yet, in the model's order. */
  calls: PendingCall[];
  /** The results of its others. */
  results: CallResult[];
  /** The calls that changed something, over all attempts. */
  changes: CallRecord[];
  /** Why the attempt failed, until `verify` has ruled on it. */
  failure?: string;
  /** Why the attempt before this one failed. */
  retryOf?: { failure: string; advice?: string };
  /** The artifact with the turns of the last attempt that came to a reply. */
  transcript?: string;
}

export interface StepState extends Step {
  /** Whether the step changed something, as opposed to only reading. */
  changed?: boolean;
  /** The planner's own answer, which is this step's result. */
  reply?: Text;
  /** What a person decided about starting it, until that is acted on. */
  decision?: { verdict: Verdict; by?: string; action?: string; text?: string };
  progress?: StepProgress;
}

export interface Finding extends Text {
  step: number;
  action: string;
  /** The artifact with the step's calls and their results. */
  transcript?: string;
}

/** The findings that the summary has replaced. */
export interface FindingsArchive {
  /** Holds the newest of them, and names the artifacts with the others. */
  artifact: string;
  /** Of all of them together. */
  tokens: number;
  /** How many artifacts hold them. */
  count: number;
}

/** What the whole branch has done, however long ago. */
export interface WorkRecord {
  /** The steps that succeeded, as ranges of ids. */
  done: [first: number, last: number][];
  hasChanged: boolean;
  /** The newest calls that changed something or may have, each with one line of its result, and how many came before them. */
  changes: CallRecord[];
  earlierChanges: number;
  /** By tool, how many of its calls had each outcome. An older version's calls may be `uncounted`. */
  totals: { tool: string; counts: Partial<Record<CallOutcome, number>> }[];
  uncounted?: number;
  /** Sub-tasks have made calls that change things. */
  bySubtasks?: boolean;
}

/** An answer that waits for its check. */
export interface DraftAnswer extends Text {
  step: number;
  /** The answer as exact JSON, once it is known to fit the task's output schema. */
  output?: Text;
}

export interface TaskError {
  id: number;
  message: string;
  handling: string;
  resolved: boolean;
}

export interface ErrorState extends TaskError {
  /** What failed. A later success of the same thing resolves the error. */
  key: string;
  /** The name of the unsettled call that it is about. */
  call?: string;
}

/** A call from the effect log that a new call may be repeating. */
export interface EarlierCall {
  id: string;
  args: JsonObject;
  at: string;
  /** It had the very same arguments. */
  same: boolean;
  /** Absent when its outcome is unknown. It was then interrupted, or it threw this `error`. */
  result?: string;
  error?: string;
  /** Where it was made, such as "by task t-7". */
  made: string;
  /** Its changes to the workspace's files have been put back. */
  filesRestored?: true;
  notRestored?: string;
}

export interface CallRequest extends Arguments {
  step: number;
  /** The id of the step's pending call. */
  call: string;
  tool: string;
  schema?: JsonObject;
  /** What the call would change, such as a diff. */
  preview?: string;
  previewArtifact?: string;
  /** Why it is asked about, though it was approved or allowed. */
  why?: string;
  /** What the call is about, such as a command, where a person can allow just that for the rest of the task. */
  subject?: string;
  /** It asks even if its tool is allowed. */
  insists?: true;
  /** The newest calls of this tool that may or may not have taken effect. */
  unsettled?: UnsettledCall[];
}

export type RequestBody = { summary: string } & (
  | { kind: 'step'; step: number; action: string }
  /** Without an `asker`, it is the planner's. */
  | { kind: 'question'; question: string; asker?: { step: number; call: string } }
  | ({ kind: 'batch'; step: number; call: string; batch: string; total: number } & BatchReview)
  | ({ kind: 'tool' } & CallRequest)
  | ({ kind: 'repeat'; earlier: EarlierCall; callHash: string } & CallRequest)
);

/** Something that waits for a person. */
export type TaskRequest = RequestBody & { id: string; openedAt?: string; expiresAt?: string; subtask?: RequestOrigin };

/** How a request closed: by a person, by its time limit, or because it no longer applies. */
export type Verdict = 'approve' | 'edit' | 'skip' | 'answer' | 'timeout' | 'withdrawn';

/** A step is waiting for a time, or for the event of this `name`. */
export interface Wait extends Pick<WaitSpec, 'name'> {
  kind: 'sleep' | 'event';
  step: number;
  since: string;
  until?: string;
}

/** Something that an outside system has sent to a task. */
export interface OutsideEvent {
  name: string;
  id?: string;
  /** JSON, or nothing. */
  data: Text;
  receivedAt: string;
  /** It came on a branch that a rewind has abandoned. */
  old?: boolean;
}

/** An event that goes from one branch to the next, with what lets its sender find it there. */
export type CarriedEvent = OutsideEvent & { decisionId?: string };

/** What a step asked a person, and what they said. */
export interface PersonsAnswer {
  step: number;
  question: string;
  answer: string;
}

/** What a task has of the turns before it. */
export interface Follows {
  /** The task just before it. */
  id: string;
  /** The artifact that lists those turns. */
  turns?: string;
  /** What their messages do not show, or what has happened to them since. */
  accounts: Text[];
  /** Of all of them together. */
  usage?: Usage;
}

/** The agent's present understanding of one task. Plain data, bounded in size, changed only by `apply`. */
export interface TaskMemory {
  version: 2;
  id: string;
  name: string;
  goal: Text;
  /** What people added to the goal, word for word. */
  guidance: string[];
  /** The files that people gave it, and those that its tools handed back. */
  attached?: TaskFile[];
  produced?: TaskFile[];
  /** What the session and long-term memory had to say; absent until they were asked. */
  background?: Text[];
  /** The newest of the answers to its steps' questions. */
  answers?: PersonsAnswer[];
  follows?: Follows;
  /** Names the reply that started it. */
  message?: string;
  config: TaskConfig;
  metadata: Metadata;
  tenant?: string;
  /** Names the Standard Schema behind `config.outputSchema`. */
  outputKey?: string;

  /** The number and time of the last event applied. */
  seq: number;
  updatedAt: string;
  createdAt: string;
  /** When the deadline's clock started. */
  clockStart: string;

  status: TaskStatus;
  paused: boolean;
  milestone: Milestone;
  reason?: Reason;
  /** The reason in a sentence, with its remedy. */
  detail?: string;
  answer?: Text;
  draft?: DraftAnswer;

  steps: StepState[];
  currentStep: number;
  /** The highest step that was started or skipped. */
  lastStep: number;
  stepCount: number;
  /** What `lastStep` was when the plan was made. */
  plannedAt?: number;
  /** The transcript of the last step that ran alone, which the next step goes on from. */
  conversation?: string;
  record: WorkRecord;
  standing?: Standing;
  batches?: BatchRecord[];
  /** It has no model, and only proposes the calls that make up for that task's. */
  reverts?: { taskId: string; seed: string };
  parent?: Parentage;
  subtasks?: SubtaskSums;
  outbox?: Forwarded[];
  /** Its calls of unknown outcome, on any branch. */
  unsettled: NamedCall[];
  toolCalls: ToolCallRecord[];
  errors: ErrorState[];
  errorCount: number;
  importantFiles: string[];
  findings: Finding[];
  findingsSummary: string;
  archive?: FindingsArchive;
  /** The size past which findings are compressed, once a plan has told what suits the models. */
  findingsTokens?: number;
  warnings: string[];
  usage: Usage;
  /** The known cost of all of the task's calls, those of abandoned branches too. `maxCost` is tested against it. */
  spent?: number;

  /** What the last check found missing. */
  missing?: string;
  /** Holds the whole output of the host's check, when `missing` has only its head and tail. */
  missingArtifact?: string;
  /** The check found the goal met with nothing to change. */
  alreadySo?: boolean;
  /** The steps that the check rests its verdict on. */
  evidence: number[];
  /** Fingerprints of what recent steps did and found, and how many rounds in a row added none. */
  seen: string[];
  idleRounds: number;

  requests: TaskRequest[];
  /** Questions in a row that got no answer. */
  unanswered: number;
  decided: { id: string; verdict: Verdict; by?: string }[];
  /** What a person allowed for the rest of this task: tools, and `tool(subject)` for one subject, letter for letter. */
  allowed: string[];
  /** Those of them that were allowed for the whole conversation. */
  lasting?: string[];
  /** The events that no wait has taken yet, and the ids of the newest that came. */
  inbox?: OutsideEvent[];
  eventIds?: string[];
  effects: EffectPosition;
  /** Who carries out the task's steps, and the store that its first worker had. */
  worker?: WorkerFacts;
}

/** A person's decision on a `repeat` request about a row of the effect log. */
export interface Ruling {
  id: string;
  /** They approved a call with the very same arguments. */
  same: boolean;
  /** They said no to the call that has this hash. */
  declined?: string;
}

/** Where this branch stands in the effect log. */
export interface EffectPosition {
  /** The number of calls that this branch has logged, with the places that it has `reserved` for the calls of batches. */
  position: number;
  reserved?: number;
  /** Goes into every idempotency key. A fork keeps it. */
  seed: string;
  /** Rows that a person already ruled on, on this branch. */
  settled: Ruling[];
  /** The tasks that this one was forked from, each with the position and the time at which it left. */
  sources: { taskId: string; position: number; at: string; subtaskCalls?: number }[];
  /** How many of this branch's calls have started sub-tasks. */
  subtaskCalls?: number;
  /** Further tasks whose calls from a position on may be repeated here: the sub-tasks of other branches, and a sub-task's parents. */
  others?: { taskId: string; position: number }[];
  /** The calls of unknown outcome that the tasks which this one follows have left. */
  doubts?: Doubt[];
}

/** Enough of a row in the effect log to know its repeat, also once its task is deleted. */
export interface Doubt {
  taskId: string;
  id: string;
  at: string;
  tool: string;
  key: string;
  argsHash: string;
  parsedHash?: string;
  subjectHash?: string;
}
