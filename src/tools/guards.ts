import { AsyncLocalStorage } from 'node:async_hooks';
import type { Env } from '../settings/env.js';
import type { NewFile } from '../task/files.js';

/** Turns a command into one that runs in the sandbox. `end` tidies up after it, and gives what the model should be told. */
export type Confine = (
  command: string,
  cwd: string,
  hosts?: string[],
) => Promise<{ command: string; env: Env; end(): Promise<string> }>;

export interface Guards {
  confine?: Confine;
  /** Patterns of the paths that rules keep from being read. */
  unreadable?: string[];
  /** Finds one of the task's own files, by its name or its artifact's id. */
  findFile?(nameOrId: string): Promise<NewFile | undefined>;
}

const KEY: symbol = Symbol.for('task-agent guards');

/**
 * What the worker holds the present call to. It does not travel in the call's context, which a host's wrapper around a tool
 * may build anew, and it is shared by every copy of this package in the process.
 */
export const guards: AsyncLocalStorage<Guards> = Reflect.get(globalThis, KEY) ?? new AsyncLocalStorage();
Reflect.set(globalThis, KEY, guards);
