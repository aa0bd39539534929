import { clip } from '../util/text.js';
import type { CardNotes } from './events.js';
import { MAX_PRODUCED, type TaskFile } from './files.js';
import type { ErrorState, TaskMemory } from './state.js';

const MAX_ERRORS: number = 30;
const MAX_ERROR_CHARS: number = 1000;
const MAX_FILES: number = 30;
const TOO_MANY_TO_LIST: string = `Only the newest ${MAX_PRODUCED} of its files are listed. Its events name them all.`;

/** Records a failure. One that is already open under the same key is brought up to date, not doubled. */
export function openError(memory: TaskMemory, key: string, text: string, handling: string, call?: string): TaskMemory {
  const message = clip(text, MAX_ERROR_CHARS);
  const open = memory.errors.find((error) => error.key === key && !error.resolved);
  if (open) {
    const errors = memory.errors.map((error) => (error === open ? { ...error, message, handling, call } : error));
    return { ...memory, errors };
  }
  const errorCount = memory.errorCount + 1;
  const errors = [...memory.errors, { id: errorCount, key, message, handling, call, resolved: false }];
  const oldestResolved = errors.findIndex((error) => error.resolved);
  if (errors.length > MAX_ERRORS) errors.splice(Math.max(0, oldestResolved), 1);
  return { ...memory, errors, errorCount };
}

export function resolveErrors(
  memory: TaskMemory,
  matches: (error: ErrorState) => boolean,
  handling?: string,
): TaskMemory {
  const errors = memory.errors.map((error) =>
    !error.resolved && matches(error) ? { ...error, resolved: true, handling: handling ?? error.handling } : error,
  );
  return { ...memory, errors };
}

export function addFiles(memory: TaskMemory, files: string[]): TaskMemory {
  if (files.length === 0) return memory;
  const others = memory.importantFiles.filter((file) => !files.includes(file));
  return { ...memory, importantFiles: [...others, ...new Set(files)].slice(-MAX_FILES) };
}

/** A file that is handed back again is listed once. */
export function addProduced(memory: TaskMemory, files: TaskFile[]): TaskMemory {
  if (files.length === 0) return memory;
  const all = new Map([...(memory.produced ?? []), ...files].map((file) => [`${file.artifact} ${file.name}`, file]));
  const produced = [...all.values()].slice(-MAX_PRODUCED);
  const warnings = all.size > MAX_PRODUCED ? [...new Set([...memory.warnings, TOO_MANY_TO_LIST])] : memory.warnings;
  return { ...memory, produced, warnings };
}

export function applyNotes(memory: TaskMemory, { files = [], resolved = [] }: CardNotes): TaskMemory {
  // Only the check command itself can resolve its own failure.
  const cleared = (error: ErrorState): boolean => resolved.includes(error.id) && error.key !== 'check';
  return resolveErrors(addFiles(memory, files), cleared, 'worked around');
}
