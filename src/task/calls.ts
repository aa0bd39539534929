import { fingerprint } from '../util/fingerprint.js';
import { type JsonObject, jsonBytes } from '../util/json.js';
import { clip, line } from '../util/text.js';
import type { BatchProgress } from './batches.js';
import type { CallFile, TaskFile } from './files.js';

export const EFFECTS = ['read', 'idempotent', 'once'] as const;
/** What calling a tool does to the world, and so whether it asks first and may be repeated. */
export type Effect = (typeof EFFECTS)[number];

/** A step by the host's executor is a call with this name and id. Its arguments are `{ action }`. */
export const EXECUTOR: string = 'executor';

/** The calls of a turn go into history together, and so do their results. */
export const MAX_CALLS_A_TURN: number = 32;
export const TOO_MANY_CALLS: string = `This call was not run, because a turn can have at most ${MAX_CALLS_A_TURN} calls. Make it in your next turn.`;

export const COUNTED_WITH_ITS_REPEAT: string = 'It was repeated under the same key, and that call counts for both.';

/** A tool's arguments. When they are large, `args` is a preview and the artifact holds them whole. */
export interface Arguments {
  args: JsonObject;
  argsArtifact?: string;
}

export interface FileChange {
  /** From the workspace's root. A file that was renamed is one deleted and one added. */
  path: string;
  status: 'added' | 'modified' | 'deleted';
}

/** The first few of the files that a call changed, and how many there are in all. */
export interface ChangedFiles {
  files: FileChange[];
  count: number;
}

/** It was made; it failed; nobody knows; a person declined it; or its turn never came. */
export const CALL_OUTCOMES = ['ok', 'error', 'unknown', 'skipped', 'not_run'] as const;
export type CallOutcome = (typeof CALL_OUTCOMES)[number];

/** What became of a call. Prompts, the terminal and the console all render this, and nothing else. */
export interface CallRecord extends Arguments {
  step: number;
  /** Its id in its step's conversation. The effect log does not have it. */
  call?: string;
  tool: string;
  /** `args` is cut short, and `name` is what `nameOf` gave for the whole. */
  isGist?: true;
  name?: string;
  outcome: CallOutcome;
  result: string;
  /** Holds the whole result, when `result` is only its head and tail. */
  artifact?: string;
  /** The call was not made, and `result` has that of an earlier call: from another branch, say. */
  old?: boolean;
  /** Who approved, edited or declined it. */
  by?: string;
  /** A person changed the arguments, and this is the start of those that the model had given. */
  edited?: boolean;
  proposed?: string;
  /** Its outcome was unknown, until this person ruled on it. */
  ruledBy?: string;
  /** It changed something, or may have. */
  acted?: true;
  /** The workspace file that it read or wrote. */
  file?: string;
  /** The files that came with its result. */
  files?: CallFile[];
  changedFiles?: ChangedFiles;
  /** Its changes to the workspace's files have been put back. It may have done more, unless it is `undone`. */
  filesRestored?: true;
  undone?: true;
  /** Where it may have changed files that could not be put back. */
  notRestored?: string;
}

/** Calls that have no record each: those of a batch, and a script's reads. */
export interface CallTotal {
  tool: string;
  outcome: CallOutcome;
  count: number;
}

/** A call of the task's own branch. */
export interface ToolCallRecord extends CallRecord {
  effect: Effect;
}

/** A call that may or may not have taken effect. */
export type UnsettledCall = Pick<CallRecord, 'step' | 'tool' | 'args'>;

/** The same, with what tells it from others though its arguments are cut short. */
export type NamedCall = UnsettledCall & { name: string };

/** What has become known of a call since it was recorded. */
export interface Correction extends Pick<CallRecord, 'ruledBy' | 'filesRestored' | 'undone' | 'notRestored'> {
  name: string;
  /** Whether a call of unknown outcome took effect, and what it gave. */
  made?: boolean;
  result?: string;
}

/** What other branches did that still stands. */
export interface Standing {
  /** The newest of the calls. */
  calls: CallRecord[];
  /** How many more there are, and the artifact that lists them all. */
  more?: { count?: number; artifact?: string };
  /** One of them succeeded. */
  hasChanged: boolean;
  /** The newest of those whose outcome is unknown. */
  unsettled?: NamedCall[];
  /** The files that they handed back. The ledger has those in events of their own. */
  files?: TaskFile[];
  /** The store was down, so nobody knows what they are. */
  isUnlisted?: true;
}

/** What the model is told about one of its tool calls. */
export interface CallResult extends Pick<CallRecord, 'artifact' | 'file' | 'files' | 'acted'> {
  call: string;
  text: string;
  /** `text` says why the call was not made, or what a person answered. It holds no words of a tool's. */
  isNote?: true;
  /** The percentage of it that the model was shown, if that was not all. */
  seen?: number;
  /** The key of the whole text, when `text` was cut so that a new run could start. */
  whole?: string;
}

/** What a wait is for. A `sleep` always has its `seconds`, and a `question` its text. */
export interface WaitSpec {
  kind: 'sleep' | 'event' | 'question';
  question?: string;
  name?: string;
  seconds?: number;
}

/** What a request about a repeat must remember, to act on its decision. */
export interface RepeatTerms {
  /** What a yes covers: the earlier calls that the log held. */
  covers: string[];
  /** The earlier call is this very one, interrupted. */
  isOwn?: boolean;
  /** The earlier call is an equal one that this branch has no record of, so what is known of it is known of this one. */
  standsIn?: boolean;
  /** The earlier call succeeded with the very same arguments, and no file has been changed since. */
  satisfied: boolean;
  /** The earlier call's result, of which the request has only a part. */
  result?: string;
}

/** What goes with a request about a call, and is not for people to read. */
export interface RequestTerms {
  /** A fingerprint of what the preview assumed. */
  basis?: string;
  repeat?: RepeatTerms;
}

export type CallState =
  /** It is made when its turn comes. A worker turns it back if it still needs an approval. */
  | { state: 'ready' }
  | { state: 'asking'; request: string; terms: RequestTerms }
  /** A person said no, or has answered its question, and the model has yet to be told. */
  | ({ state: 'declined' } & Pick<CallRecord, 'outcome' | 'result' | 'old'>)
  | { state: 'running' }
  | { state: 'waiting'; since: string; until?: string };

/** A `script` or a `revert` becomes a `batch` once it has proposed one. */
export type CallKind =
  | { kind: 'tool' | 'executor' | 'script' | 'revert' | 'subtask' }
  | { kind: 'wait'; wait: WaitSpec }
  | { kind: 'batch'; batch: BatchProgress };

/** A call as a turn brings it. */
export type NewCall = CallKind &
  Arguments & {
    id: string;
    tool: string;
    effect: Effect;
    /** Makes its idempotency key its own. */
    seed: string;
    /** How much guidance the task had when it was wanted or last approved. More voids it. */
    guidance?: number;
    /** Why it cannot be made. One that `isOneTooMany` has no fault of its own. */
    problem?: string;
    isOneTooMany?: true;
    /** It is a read that the turn's own activity began, and got no result for. */
    wasTried?: true;
  };

/** Whether a call waits for all before it in its turn, and all behind it wait for it. Other reads run together. */
export function keepsOrder({ effect, kind }: Pick<NewCall, 'effect' | 'kind'>): boolean {
  return effect !== 'read' || (kind !== 'tool' && kind !== 'subtask');
}

/** What people and workers have added to a call. */
export interface CallHistory extends Pick<CallRecord, 'by' | 'edited' | 'proposed'> {
  /** A person approved it, having seen a preview of this basis. If they `edited` it, that was of the old arguments. */
  approved?: { basis?: string; edited?: boolean };
  /** The earlier calls that a person has allowed it to repeat. */
  repeatApproved?: string[];
  /** Its own row in the effect log, from a try whose outcome was unknown. */
  resumes?: string;
  /** The row of an earlier call that a person was being asked about when its outcome became known. */
  awaited?: string;
  /** It has begun to start sub-tasks, as so many calls of its branch had before it. */
  ordinal?: number;
}

/** A call that has no result yet, with all that any run needs to go on with it. */
export type PendingCall = NewCall & CallHistory & CallState;

const GIST_BYTES: number = 700;

/** The first few arguments, each cut short. */
export function gistOf(args: JsonObject, chars: number = 120): JsonObject {
  const entries = Object.entries(args).slice(0, 4);
  const spell = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value));
  return Object.fromEntries(entries.map(([name, value]) => [line(name, 40), clip(spell(value), chars)]));
}

/** A result's head and tail on one line, with its line breaks marked, so that rows and figures do not run together. */
export function gistOfResult(result: string, max: number): string {
  return clip(result.trim(), max).replace(/\s+/g, (gap) => (gap.includes('\n') ? ' ⏎ ' : ' '));
}

/** The same in the effect log and in the ledger. Equal calls of one step share it, and those of others differ only in front. */
export function nameOf({ step, tool, args, name }: UnsettledCall & { name?: string }): string {
  return name ?? `${step}-${fingerprint([tool, args])}`;
}

export function toNamed(call: UnsettledCall & { name?: string }, maxBytes: number = GIST_BYTES): NamedCall {
  const { step, tool, args } = call;
  return { step, tool, args: jsonBytes(args) > maxBytes ? gistOf(args) : args, name: nameOf(call) };
}

/** Whether it is known to have changed something that has not been put back. A command can do so and fail. */
export function isAChange({ outcome, changedFiles, filesRestored }: CallRecord): boolean {
  return (outcome === 'ok' || changedFiles !== undefined) && !filesRestored;
}

/** The record at a bounded size, for lists that go into many prompts. */
export function inBrief<Call extends CallRecord>(call: Call, resultChars: number): Call {
  const brief = {
    ...call,
    result: clip(call.result, resultChars),
    files: undefined,
    changedFiles: countOf(call.changedFiles),
  };
  if (jsonBytes(call.args) <= GIST_BYTES) return brief;
  return { ...brief, args: gistOf(call.args), isGist: true, name: nameOf(call) };
}

/** How many files changed, without their names. */
export function countOf(changed: ChangedFiles | undefined): ChangedFiles | undefined {
  return changed && { files: [], count: changed.count };
}

export function summarizeCall(tool: string, args: JsonObject): string {
  return `${tool} ${line(JSON.stringify(args), 200)}`;
}

/** Whether `revert` may have something to do for a call. What changed files is for `undo`. */
export function mayBeReverted({ outcome, tool, file, changedFiles }: CallRecord): boolean {
  return outcome === 'ok' && tool !== EXECUTOR && !file && !changedFiles;
}
