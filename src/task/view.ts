import { type JsonObject, jsonBytes } from '../util/json.js';
import { grouped, line } from '../util/text.js';
import { type Batch, toBatch } from './batches.js';
import type { FileChange, ToolCallRecord, UnsettledCall } from './calls.js';
import type { TaskConfig } from './config.js';
import type { TaskFile } from './files.js';
import type { Metadata } from './metadata.js';
import { nextMove } from './next.js';
import { batchesUnderWay } from './pending-calls.js';
import { ABOUT_MEMO, RUN_VERSION, SUMMARY_MEMO, VERSION_MEMO } from './protocol.js';
import { hasEnded } from './reducer.js';
import type { PersonsAnswer, Reason, Step, TaskError, TaskMemory, TaskRequest, Wait } from './state.js';
import type { TaskStatus } from './status.js';
import { isOpen } from './steps.js';
import { hasSubtasksUnderWay, parentOf } from './subtask-events.js';
import type { SubtaskCounts } from './subtasks.js';
import type { Usage } from './usage.js';
import { describeWait, waitsOf } from './waits.js';

/** A task as JSON: the same from the CLI, the library and the API. */
export interface Task<Output = unknown> {
  id: string;
  name: string;
  /** With what people added by `steer` or by answering a question. */
  goal: string;
  /** Holds the whole goal, when `goal` has only its head and tail. Only a bare workflow result is like that. */
  goalArtifact?: string;
  metadata: Metadata;
  tenant?: string;
  status: TaskStatus;
  reason?: Reason;
  /** The reason in a sentence. */
  detail?: string;
  answer?: string;
  /** Holds the whole answer, when `answer` is only its head and tail. Only a bare workflow result is like that. */
  answerArtifact?: string;
  /** The answer that is being checked. It may yet be withdrawn. */
  draft?: string;
  /** The answer, parsed, when the task completed with an output schema. */
  output?: Output;
  /** The steps that a completed task's check rests on. */
  evidence: number[];
  findings: string[];
  findingsSummary: string;
  currentStep: number;
  stepCount: number;
  steps: Step[];
  toolCalls: ToolCallRecord[];
  /** Its calls that may or may not have taken effect. */
  unsettled: UnsettledCall[];
  batches: Batch[];
  /** The task whose calls it reverts. */
  reverts?: string;
  /** The task whose sub-task it is, and how many of its own have each status. */
  parent?: string;
  subtasks?: SubtaskCounts;
  errors: TaskError[];
  importantFiles: string[];
  /** The files that its tools have handed back, and those that people gave it. */
  files: TaskFile[];
  attachments?: TaskFile[];
  /** The folder that its tools work in. */
  workspace?: string;
  /** The files there that it has changed, on any branch, and that are not put back. A bare workflow result lacks it. */
  changes?: FileChange[];
  /** The task that it follows. */
  follows?: string;
  /** What its steps have asked a person, and what they said. */
  answers?: PersonsAnswer[];
  nextAction: string;
  requests: TaskRequest[];
  /** What people have allowed for the rest of the task: `TOOL`, or `TOOL(SUBJECT)`. */
  allowed: string[];
  waits: Wait[];
  warnings: string[];
  /** Of the current branch. */
  usage: Usage;
  /** The known cost of all of its calls in US dollars, those of abandoned branches too. */
  spent?: number;
  config: TaskConfig;
  /** The number of the last event. */
  seq: number;
  createdAt: string;
  updatedAt: string;
}

/** The part of a list's row that the workflow keeps up to date. */
export interface TaskProgress {
  id: string;
  name: string;
  status: TaskStatus;
  reason?: Reason;
  stepCount: number;
  requests: Pick<TaskRequest, 'id' | 'kind' | 'summary' | 'openedAt'>[];
  waits: Wait[];
  createdAt: string;
}

/** A task as lists show it. */
export interface TaskSummary extends TaskProgress {
  tenant?: string;
  metadata: Metadata;
  queue: string;
  /** Pass it as `after` for the rows that follow this one. */
  cursor: string;
  /** In a list of `conversations`: how many turns its own has. `name` is then that of the first. */
  turns?: number;
  /** Why the task cannot be read. The row then has only what Temporal itself knows. */
  error?: string;
}

/** The part of a row that never changes. Metadata that `isLarge` is left out, since a memo has little room. */
export interface About {
  tenant?: string;
  metadata?: Metadata;
  isLarge?: boolean;
  /** The start of the goal, for a search, unless the name has it all. */
  goal?: string;
}

/** Temporal Cloud allows a memo 40 KB in all. */
const MEMO_METADATA_BYTES: number = 2000;
const MEMO_GOAL_CHARS: number = 1000;

function nextAction(memory: TaskMemory): string {
  if (hasEnded(memory.status)) return '';
  if (memory.paused) return 'Wait to be resumed';
  const [request] = memory.requests;
  if (request) return `Wait for a person: ${request.summary}`;
  const [wait] = waitsOf(memory);
  if (wait) return describeWait(wait);
  const underWay = batchesUnderWay(memory);
  const batch = memory.batches?.find(({ id }) => underWay.includes(id));
  if (batch)
    return `Make the calls of batch ${batch.id}: ${grouped(batch.made + batch.failed + batch.unknown + batch.skipped)} of ${grouped(batch.total)}`;
  if (hasSubtasksUnderWay(memory)) return 'Wait for its sub-tasks';
  const move = nextMove(memory);
  if (move === 'round')
    return (memory.steps.find(({ progress }) => progress) ?? memory.steps.find(isOpen))?.action ?? '';
  if (move === 'plan') return 'Plan the next steps';
  if (move === 'deliver') return 'Write the answer';
  return memory.draft ? 'Check the answer' : 'Check whether the goal is met';
}

export function viewOf(memory: TaskMemory): Task {
  const { answer } = memory;
  const structured = memory.status === 'completed' && memory.config.outputSchema && answer && !answer.artifact;
  return {
    id: memory.id,
    name: memory.name,
    goal: [memory.goal.text, ...memory.guidance].join('\n\n'),
    goalArtifact: memory.goal.artifact,
    metadata: memory.metadata,
    tenant: memory.tenant,
    status: memory.status,
    reason: memory.reason,
    detail: memory.detail,
    answer: answer?.text,
    answerArtifact: answer?.artifact,
    draft: hasEnded(memory.status) ? undefined : memory.draft?.text,
    output: structured ? JSON.parse(answer.text) : undefined,
    evidence: memory.evidence,
    findings: memory.findings.map((finding) => finding.text),
    findingsSummary: memory.findingsSummary,
    currentStep: memory.currentStep,
    stepCount: memory.stepCount,
    steps: memory.steps.map(({ id, action, progress: _p, changed: _c, reply: _r, decision: _d, ...step }) => ({
      id,
      action,
      ...step,
    })),
    toolCalls: memory.toolCalls,
    unsettled: memory.unsettled.map(({ step, tool, args }) => ({ step, tool, args })),
    batches: memory.batches?.map(toBatch) ?? [],
    reverts: memory.reverts?.taskId,
    parent: parentOf(memory),
    subtasks: memory.subtasks?.counts,
    errors: memory.errors.map(({ key: _k, call: _c, ...error }) => error),
    importantFiles: memory.importantFiles,
    files: memory.produced ?? [],
    attachments: memory.attached,
    workspace: memory.worker?.workspace,
    follows: memory.follows?.id,
    answers: memory.answers,
    nextAction: nextAction(memory),
    requests: memory.requests,
    allowed: memory.allowed,
    waits: waitsOf(memory),
    warnings: memory.warnings,
    usage: memory.usage,
    spent: memory.spent,
    config: memory.config,
    seq: memory.seq,
    createdAt: memory.createdAt,
    updatedAt: memory.updatedAt,
  };
}

export function summaryOf(memory: TaskMemory): TaskProgress {
  const { id, name, status, reason, stepCount, requests, createdAt } = memory;
  const brief = requests
    .slice(0, 32)
    .map(({ id, kind, summary, openedAt }) => ({ id, kind, summary: line(summary, 160), openedAt }));
  return { id, name, status, reason, stepCount, requests: brief, waits: waitsOf(memory).slice(0, 4), createdAt };
}

export function aboutOf({ tenant, metadata, goal, name }: TaskMemory): About {
  const start = line(goal.text, MEMO_GOAL_CHARS);
  return {
    tenant,
    ...(jsonBytes(metadata) > MEMO_METADATA_BYTES ? { isLarge: true } : { metadata }),
    ...(start !== name && { goal: start }),
  };
}

/** The memo that a run starts with. */
export function memoOf(memory: TaskMemory): JsonObject {
  return { [SUMMARY_MEMO]: summaryOf(memory), [ABOUT_MEMO]: aboutOf(memory), [VERSION_MEMO]: RUN_VERSION };
}

/** An open task's state in the search index. It is coarse, since each change is one more event in history. */
export function indexedStateOf({ status, requests }: Pick<TaskProgress, 'status' | 'requests'>): string {
  if (status === 'waiting') return requests.length > 0 ? 'asking' : 'waiting';
  return status === 'paused' ? 'paused' : 'working';
}
