import type { StandardSchema } from '../schema/standard-schema.js';
import type { Effect, WaitSpec } from '../task/calls.js';
import type { NewFile } from '../task/files.js';
import type { Metadata } from '../task/metadata.js';
import { brand } from '../util/brand.js';
import type { JsonObject } from '../util/json.js';

export interface TaskContext {
  taskId: string;
  /** The task's own `metadata`. It comes from the caller, never from the model. */
  metadata: Metadata;
  /** Whose task it is. */
  tenant?: string;
}

export interface ToolContext extends TaskContext {
  /** Aborts on a timeout, a cancellation, a rewind or a shutdown. */
  signal: AbortSignal;
  /** The same for every retry of one call. Pass it to any API that takes one. */
  idempotencyKey: string;
}

/** What a call would change, shown to the person who is asked. */
export interface Preview {
  text: string;
  /** A fingerprint of what the preview assumes. If it differs when the call is due, the person is asked again. */
  basis?: string;
}

/** What a tool has found out about a call whose outcome was unknown. `result` is as `run` would have given it. */
export type Reconciled = { made: true; result?: unknown } | { made: false };

/** A call of one of the worker's tools. */
export interface Reversal {
  tool: string;
  args: JsonObject;
}

export interface Tool<Args = JsonObject> {
  name: string;
  description: string;
  /** The arguments, as a zod or any Standard Schema, or as a JSON Schema of an object. */
  schema: StandardSchema<Args> | JsonObject;
  /**
   * Gives text, any JSON value or a `ToolResult`. What it throws is shown to the model, and leaves it unknown whether a
   * change was made. To say that none was, return a `ToolResult` with `ok: false`.
   */
  run(args: Args, context: ToolContext): unknown;
  /** Default: `once`. */
  effect?: Effect;
  /** Such as `kb`, `db`, `web` or `code`. A step that names a source sees only its tools and those with none. */
  source?: string;
  /** Decides call by call whether to ask, in place of the effect. */
  needsApproval?(args: Args, context: TaskContext): boolean | Promise<boolean>;
  /** What the call would change. If it throws, the call is turned away before anybody is asked. */
  preview?(args: Args, context: TaskContext): Preview | Promise<Preview>;
  /**
   * Names what a call does in the world, such as `refund:1042`. A second call with that key, from any task and with any
   * arguments, asks a person first, unless the first is known not to have been made.
   */
  businessKey?(args: Args, context: TaskContext): string | undefined | Promise<string | undefined>;
  /** Equal calls in one task are ordinary. Otherwise the second `once` call asks a person first. */
  repeatable?: boolean;
  /**
   * Finds out whether a call of unknown outcome took effect, before a person is asked. It gets that call's arguments and
   * context, and gives nothing when it cannot tell.
   */
  reconcile?(args: Args, context: ToolContext): Reconciled | undefined | Promise<Reconciled | undefined>;
  /**
   * Names the call that makes up for one of this tool's, given its arguments and its result: parsed, if that is JSON. It gives
   * nothing for a call that has no way back.
   */
  revert?(args: Args, result: unknown): Reversal | undefined | Promise<Reversal | undefined>;
  /** What a call is about, such as a path. Rules match it, and a success resolves the open errors of the same subject. */
  subject?(args: Args): string;
  /** Default: an hour. */
  timeoutMs?: number;
  /** @internal It comes with task-agent, and gives a script nothing to work on. */
  isBuiltIn?: boolean;
  /** @internal Its server validates the arguments too, so a schema that cannot be compiled is no reason to refuse. */
  checksItself?: boolean;
  /** @internal Its `needsApproval` is for rare cases, so the check may use it for the others. */
  asksRarely?: boolean;
  /** @internal Its subject is for rules alone: a success resolves all of its errors. */
  anySuccessResolves?: boolean;
  /** @internal It is a wait, which the workflow keeps in place of calling `run`. */
  wait?(args: Args): WaitSpec;
  /** @internal It is a sub-task, which the workflow has started in place of calling `run`. */
  startsATask?: true;
  /** @internal The real path of the folder that it works in. */
  workspace?: string;
  /** @internal The hosts that a command asks to reach. */
  hosts?(args: Args): string[];
  /** @internal What its subject is there. */
  touches?: 'read path' | 'written path' | 'command';
}

/** What a call is about, for rules. A path is the one that it really leads to, from the workspace's root. */
export interface Subject {
  text: string;
  /** A path before its links are followed. */
  asGiven?: string;
  /** The file has other names, which may be anywhere. */
  isHardLink?: boolean;
  hosts?: string[];
}

/** How a worker guards the folder of its `workspaceTools`. */
export interface WorkspaceOptions {
  /** Runs commands, and a `commandCheck`, where they can change only the workspace. They and edits then need no approval. */
  sandbox?: boolean;
  /** The hosts that they can reach from there. With any, commands need approval again. */
  sandboxHost?: string[];
  /** Files and folders that they can read, besides the project, the system and the programs on PATH. */
  sandboxRead?: string[];
  /** Files and folders that they can write though `undo` cannot put them back, such as a cache or a large folder of data. */
  sandboxWrite?: string[];
  /** `false` leaves the workspace's AGENTS.md out of the prompts. */
  agentsMd?: boolean;
  /** @internal Files that the worker was set up from, which nothing in the sandbox may change. */
  ownFiles?: string[];
}

/** A tool of any arguments. */
export type AnyTool = Tool<unknown>;

export type Checked = { args: unknown } | { problem: string };

export interface ToolArguments {
  /** The whole JSON Schema. A model adapter makes it portable. */
  parameters: JsonObject;
  check(args: JsonObject): Promise<Checked>;
}

/** A tool as the model is offered it. */
export interface OfferedTool extends ToolArguments {
  /** Legal for the API, and unique. */
  name: string;
  effect: Effect;
  tool: AnyTool;
  /** It comes from a `ToolProvider`. */
  provided: boolean;
}

/** Tools that can change while a worker runs, such as an MCP server's. */
export interface ToolProvider {
  /** `onNotice` is for naming a tool that had to be left out. */
  list(onNotice?: (message: string) => void): Promise<AnyTool[]>;
  /** Values that must not appear in any result. */
  secrets?: string[];
  close(): Promise<void>;
}

/** Gives `run` its argument types from its schema. */
export function defineTool<Args = JsonObject>(tool: Tool<Args>): Tool<Args> {
  return tool;
}

/** A result with more to say than its text. */
export class ToolResult {
  constructor(
    readonly text: string,
    readonly notes: {
      /** False says that the call was not made, and opens an error on the card. */
      ok?: boolean;
      /** Makes that file of the workspace important. */
      file?: string;
      /** The model is shown them, and people get them as the task's `files`. */
      files?: NewFile[];
      /** @internal A file that was read, and that only the model is shown. */
      shown?: NewFile;
    } = {},
  ) {}
}

/** Thrown by a tool whose call was cut short. It is handled like a crash: tried again if that is safe, or else asked about. */
export class ToolInterrupted extends Error {
  override readonly name: string = 'ToolInterrupted';
}

/** @internal Thrown where it is certain that a call has changed nothing. */
export class NotMade extends Error {}

brand(NotMade, 'NotMade');
brand(ToolResult, 'ToolResult');
brand(ToolInterrupted, 'ToolInterrupted');

/** The host's own test of a task. A task is `completed` only once it passes; its output goes to the next plan. */
export type Check = (
  context: TaskContext & { signal: AbortSignal },
) => boolean | CheckResult | Promise<boolean | CheckResult>;

export interface CheckResult {
  ok: boolean;
  output?: string;
}
