import type { Text } from '../util/text.js';
import type { BatchAdvance, BatchCounts, BatchProgress, Selection } from './batches.js';
import type {
  Arguments,
  CallTotal,
  ChangedFiles,
  Correction,
  Effect,
  NamedCall,
  NewCall,
  RequestTerms,
  Standing,
  ToolCallRecord,
} from './calls.js';
import type { Limits } from './config.js';
import type { TaskFile } from './files.js';
import type { Revision } from './revision.js';
import type {
  FindingsArchive,
  OutsideEvent,
  PlannedStep,
  Reason,
  StepStatus,
  TaskMemory,
  TaskRequest,
  Verdict,
  Wait,
  WorkerFacts,
} from './state.js';
import type { SubtaskSums } from './subtasks.js';
import type { Usage } from './usage.js';

export const MODEL_CALLS = ['plan', 'execute', 'check', 'verify', 'compress', 'final', 'judge'] as const;
export type ModelCall = (typeof MODEL_CALLS)[number];

/** Who sent the signal behind an event. `decisionId` lets the sender find its own in the ledger. */
export interface Attribution {
  by?: string;
  decisionId?: string;
}

/** What a planner or a check adds to the card. */
export interface CardNotes {
  files?: string[];
  /** Ids of errors that no longer stand. */
  resolved?: number[];
}

/** What else an approval allows for the rest of the task: the whole tool, or its calls with this subject, such as one command. */
export type Always = boolean | 'subject';

/** What checkpoints saw of a call. */
export interface FileNotes {
  changedFiles?: ChangedFiles;
  warning?: string;
}

export interface Decision extends Attribution, Partial<Arguments>, Selection {
  verdict: Verdict;
  action?: string;
  /** An answer, or the reason for a skip. */
  text?: string;
  always?: Always;
  /** What is always allowed stays so in the conversation's later turns. */
  lasts?: true;
  /** For a sub-task's request: the files of an answer, and whether it was closed in the sub-task itself. */
  files?: TaskFile[];
  inSubtask?: true;
}

/** The calls that may read for themselves before they reply. */
export type LookingCall = Extract<ModelCall, 'check' | 'final'>;

export type EventBody =
  | { kind: 'started' }
  | ({ kind: 'resumed'; limits?: Limits } & Attribution)
  | { kind: 'forked'; from: string; to: number; limits?: Limits; standing?: Standing }
  /** `spent` is what the task had cost before. A reader whose branch was abandoned also gets the `state` to go on from. */
  | ({ kind: 'rewound'; spent?: number; standing?: Standing; state?: TaskMemory } & Partial<
      Omit<Revision, 'hostSteps'>
    >)
  | { kind: 'recall'; background: Text[]; turns: number; memories: number }
  /** A plan too large for one event continues in the next, with `append`. */
  | ({
      kind: 'plan' | 'replan';
      steps: PlannedStep[];
      append?: boolean;
      /** The planner answered the goal itself. This is the result of its one step. */
      answer?: Text;
      findingsTokens?: number;
    } & CardNotes)
  | { kind: 'round'; steps: number[] }
  | { kind: 'round_end'; fingerprints: string[] }
  | { kind: 'step'; step: number; status?: StepStatus; action?: string; result?: string }
  | {
      kind: 'model';
      call: ModelCall;
      step?: number;
      model?: string;
      usage: Usage;
      /** Times that it was sent before, by a worker that went silent. `usage` counts them. */
      resent?: number;
      /** How long the model took. Absent for a call that never reported back. */
      ms?: number;
      /** What it said besides its answer. */
      remark?: string;
    }
  /** What the task's worker has, when that is news. */
  | ({ kind: 'worker' } & WorkerFacts)
  /** With `fallback`, the next try goes to the model of that name. */
  | {
      kind: 'retry';
      call: ModelCall;
      step?: number;
      attempt: number;
      waitMs: number;
      message: string;
      fallback?: string;
    }
  /** `remark` is what the model said beside its calls. Calls too many for one event continue in the next, with `append`. */
  | { kind: 'turn'; step: number; turn: string; calls: NewCall[]; remark?: string; append?: boolean }
  /** A call is sent to a worker. `command` is there when it has several lines, which the summary runs together. */
  | { kind: 'call'; step: number; call: string; tool: string; summary: string; command?: string; isExecutor?: true }
  /** The worker did not make it, and has found its `effect` to be this. */
  | { kind: 'returned'; step: number; call: string; effect: Effect; resumes?: string }
  | ({
      kind: 'tool';
      call: string;
      /** The call has a row in the effect log. */
      logged?: boolean;
      /** How often it was started, when that is more than once. */
      tries?: number;
      /** What the call was about, for telling when its error is resolved. */
      subject?: string;
      /** It was a wait for an outside event, so its result may hold that event's data. */
      awaitedEvent?: true;
      /** It was a question, and its result is a person's own words. */
      isAnswer?: true;
    } & Omit<ToolCallRecord, 'acted'>)
  /** A read that the check, or the writer of the answer, made. `result` is its first line. */
  | ({ kind: 'look'; call: LookingCall; summary: string } & Pick<ToolCallRecord, 'tool' | 'outcome' | 'result'>)
  | {
      kind: 'execute';
      step: number;
      action: string;
      source?: string;
      attempt: number;
      ok: boolean;
      result: string;
      artifact?: string;
      /** A host's executor ran the step, and it may have changed something. */
      changed?: boolean;
      /** The artifact with the attempt's turns. */
      transcript?: string;
      /** It ran beside other steps, on a copy of the conversation. */
      parallel?: boolean;
    }
  | ({ kind: 'batch'; step: number; call: string } & (
      | ({ phase: 'proposed'; counts: BatchCounts } & Pick<BatchProgress, 'said' | 'toAsk' | 'ofSubtasks'>)
      /** A worker goes through some of it, and has so many `places` in the effect log. */
      | { phase: 'sent'; places: number }
      /** Without `counts`, the worker did not report. */
      | {
          phase: 'applied';
          counts?: BatchCounts;
          progress?: BatchAdvance;
        }
      | { phase: 'closed'; counts: BatchCounts }
    ))
  | { kind: 'subtasks'; phase: 'began'; step: number; call: string }
  /** `forwarded` are the requests whose decisions they have been sent. `left` are those of other branches whose calls stand. */
  | { kind: 'subtasks'; phase: 'counted'; sums: SubtaskSums; forwarded?: string[]; left?: string[] }
  /** Calls that have no event each, and those of them whose outcome is unknown. */
  | { kind: 'totals'; totals: CallTotal[] }
  | { kind: 'unsettled'; calls: NamedCall[] }
  /** Calls that are on record have been settled or put back since. */
  | { kind: 'corrected'; calls: Correction[] }
  /** What a person had allowed for the rest of the task asks again. */
  | ({ kind: 'revoked'; allowed: string[] } & Attribution)
  /** A call took the branch's next position in the effect log. */
  | { kind: 'effect'; step: number }
  | { kind: 'verify'; step: number; retry: boolean; advice?: string }
  | { kind: 'compress'; dropped: number; summary: string; method: 'model' | 'truncation'; archive?: FindingsArchive }
  | ({
      kind: 'check';
      done: boolean;
      missing?: string;
      evidence?: number[];
      alreadySo?: boolean;
      command?: 'passed' | 'failed';
      /** Holds the whole output of a host's check that failed. */
      artifact?: string;
      /** The answer that was checked as exact JSON, if it fits the task's output schema. */
      output?: Text;
    } & CardNotes)
  | { kind: 'hitl'; phase: 'opened'; request: TaskRequest; terms?: RequestTerms }
  | ({ kind: 'hitl'; phase: 'decided'; id: string } & Decision)
  | ({
      kind: 'hitl';
      phase: 'refused';
      signal: string;
      id?: string;
      why: string;
      /** The request can still be decided. */
      stillOpen?: boolean;
      /** It came when the task's end was settled. */
      isEnding?: true;
    } & Attribution)
  | { kind: 'wait'; phase: 'began'; wait: Wait & { call: string; tool: string } }
  | { kind: 'wait'; phase: 'ended'; step: number; call: string; by: 'time' | 'event' | 'steer' | 'cancel' }
  /** Without `event`, its id had come before. */
  | ({ kind: 'event'; name: string; event?: OutsideEvent } & Attribution)
  /** Files that come with the steer or the answer that follows, or that sub-tasks, or calls which still stand, have handed back. */
  | { kind: 'files'; from: 'person' | 'standing' | 'subtasks'; files: TaskFile[] }
  | ({ kind: 'steer'; text: string } & Attribution)
  | ({ kind: 'pause' } & Attribution)
  | ({ kind: 'resume'; limits?: Limits } & Attribution)
  | { kind: 'warning'; message: string }
  | {
      kind: 'final';
      status: 'completed' | 'failed' | 'cancelled';
      reason: Reason;
      detail?: string;
      answer: string;
      artifact?: string;
      /** The steps that were under way. */
      interrupted?: number[];
    };

/** One entry of a task's ledger. `seq` counts from 1 along the current branch. */
export type TaskEvent = EventBody & { seq: number; at: string };

export type EventOf<K extends TaskEvent['kind']> = TaskEvent & { kind: K };

/** A model's text as it is written, or the withdrawal of the reply so far. Neither is ever in the ledger. */
export type LiveText =
  { kind: 'delta'; call: ModelCall; step?: number; text: string } | { kind: 'discard'; call: ModelCall; step?: number };

export function isLiveText(item: TaskEvent | LiveText): item is LiveText {
  return item.kind === 'delta' || item.kind === 'discard';
}
