import type { Effect } from '../task/calls.js';
import type { NewFile } from '../task/files.js';
import type { ToolContext } from './tool.js';

export interface ExecutorInput extends ToolContext {
  action: string;
  source?: string;
  step: number;
  /** The result is the task's answer, and goes to the person word for word. */
  isAnswer?: boolean;
  goal: string;
  /** What is known so far, as compact text for a prompt. */
  card: string;
  findings: string[];
  /** Those that people have given the task, if any. */
  files?: Required<NewFile>[];
  /** From 1. */
  attempt: number;
  /** What `verify` suggests after the attempt before this one failed. */
  advice?: string;
}

export interface ExecutorResult {
  answer: string;
  /** False fails the step, with `answer` as the reason. */
  ok?: boolean;
}

/** Carries out one step in place of the model and its tools. A throw or an empty answer fails the step. */
export interface Executor {
  (input: ExecutorInput): ExecutorResult | Promise<ExecutorResult>;
  /** Default: `idempotent`, retried with the same key. With `once`, only a person can have a step run again. */
  effect?: Effect;
  /** Default: an hour. */
  timeoutMs?: number;
}
