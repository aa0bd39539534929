import type { JsonObject } from '../util/json.js';
import { line, type Text } from '../util/text.js';
import type { BatchRecord } from './batches.js';
import { type CallRecord, inBrief, type Standing, type ToolCallRecord, type UnsettledCall } from './calls.js';
import type { TaskFile } from './files.js';
import type { Finding, FindingsArchive, PersonsAnswer, StepStatus, TaskMemory } from './state.js';
import { isOpen } from './steps.js';
import type { SubtaskSums } from './subtasks.js';

const SHOWN_CALLS: number = 20;
const SHOWN_OF_A_KIND: number = 10;
/** How much of a call's arguments, and of its result, the card shows. */
export const CALL_CHARS: number = 240;

/** The part of TaskMemory that prompts are built from. It is all that a model activity receives of the task. */
export interface Card {
  taskId: string;
  goal: Text;
  guidance: string[];
  attached?: TaskFile[];
  /** The newest of the files that tools have handed back, and how many there are. */
  produced?: { files: TaskFile[]; count: number };
  instructions?: string;
  /** Added by a worker: the workspace's AGENTS.md. */
  project?: string;
  /** For the host's `Model`. No prompt shows it. */
  metadata?: JsonObject;
  background: Text[];
  /** The artifact that lists the conversation's earlier turns. */
  earlier?: string;
  answers?: PersonsAnswer[];
  stepCount: number;
  steps: { id: number; action: string; status: StepStatus }[];
  summary: string;
  archive?: FindingsArchive;
  findings: Finding[];
  /** What the tools really did lately. */
  calls: Omit<ToolCallRecord, 'call'>[];
  errors: { id: number; message: string }[];
  files: string[];
  /** What the last check found missing. */
  missing?: Text;
  standing?: Standing;
  batches?: BatchRecord[];
  subtasks?: SubtaskSums;
  unsettled?: UnsettledCall[];
  /** The newest calls that people changed or ruled on, and those whose changes to files they put back. */
  amended?: CallRecord[];
  ruled?: CallRecord[];
  takenBack?: CallRecord[];
  /** Added by a worker: the date and the workspace, and the archived findings where they fit. */
  surroundings?: string;
  archived?: string;
}

/** The findings. Where the card shows a step's calls only in part, its finding names the artifact with all of them. */
function findingsOf({ findings, toolCalls }: TaskMemory): Finding[] {
  const isCut = ({ args, result, files }: ToolCallRecord): boolean =>
    files !== undefined || result.length > CALL_CHARS || JSON.stringify(args).length > CALL_CHARS;
  // Calls leave the memory only when those that it has are many or large.
  const lacks = toolCalls.length > SHOWN_CALLS || toolCalls.some(isCut);
  return lacks ? findings : findings.map(({ transcript: _, ...finding }) => finding);
}

export function ruledCalls({ record }: TaskMemory): CallRecord[] | undefined {
  const ruled = record.changes.filter(({ ruledBy }) => ruledBy !== undefined).slice(-SHOWN_OF_A_KIND);
  return ruled.length > 0 ? ruled.map((call) => inBrief(call, CALL_CHARS)) : undefined;
}

export function cardOf(memory: TaskMemory): Card {
  const shown = [
    ...memory.steps.filter((step) => !isOpen(step)).slice(-20),
    ...memory.steps.filter(isOpen).slice(0, 20),
  ];
  const someOf = <Call>(calls: Call[]): Call[] | undefined =>
    calls.length > 0 ? calls.slice(-SHOWN_OF_A_KIND) : undefined;
  const changes = (test: (call: CallRecord) => unknown): CallRecord[] | undefined =>
    someOf(memory.record.changes.filter(test))?.map((call) => inBrief(call, CALL_CHARS));
  return {
    taskId: memory.id,
    goal: memory.goal,
    guidance: memory.guidance,
    attached: memory.attached,
    produced: memory.produced && { files: memory.produced.slice(-SHOWN_CALLS), count: memory.produced.length },
    instructions: memory.config.instructions,
    metadata: memory.metadata,
    background: [...(memory.background ?? []), ...(memory.follows?.accounts ?? [])],
    earlier: memory.follows?.turns,
    answers: memory.answers,
    stepCount: memory.stepCount,
    steps: shown.map(({ id, action, status }) => ({ id, action: line(action, 200), status })),
    summary: memory.findingsSummary,
    archive: memory.archive,
    findings: findingsOf(memory),
    calls: memory.toolCalls.slice(-SHOWN_CALLS).map(({ call: _c, file: _f, ...call }) => inBrief(call, CALL_CHARS)),
    errors: memory.errors.filter((error) => !error.resolved).map(({ id, message }) => ({ id, message })),
    files: memory.importantFiles,
    missing: memory.missing ? { text: memory.missing, artifact: memory.missingArtifact } : undefined,
    standing: memory.standing,
    batches: memory.batches?.slice(-SHOWN_CALLS),
    subtasks: memory.subtasks,
    unsettled: someOf(memory.unsettled),
    amended: changes(({ edited }) => edited),
    ruled: ruledCalls(memory),
    takenBack: changes(({ filesRestored }) => filesRestored),
  };
}

/** For judging what was done, and not what the planner means to do. */
export function withoutPlan(card: Card): Card {
  return { ...card, steps: card.steps.filter((step) => step.status !== 'planned') };
}
