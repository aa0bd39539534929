import { EventEmitter } from 'node:events';
import type { Draft } from '../store/ports/replies.js';

/** A watcher reads a draft that is over when it reaches that place in the ledger, which is a moment later. */
const KEEP_MS: number = 10_000;

const drafts: Map<string, Map<string, Draft>> = new Map();
const changes: EventEmitter = new EventEmitter().setMaxListeners(0);

/** The drafts of this process's workers, for the watchers in this process. */
export const board = {
  post(draft: Draft): void {
    const { taskId, id, state } = draft;
    const ofTask = drafts.get(taskId) ?? new Map<string, Draft>();
    drafts.set(taskId, ofTask.set(id, draft));
    const forget = (): void => void (ofTask.delete(id) && ofTask.size === 0 && drafts.delete(taskId));
    if (state !== 'writing') setTimeout(forget, KEEP_MS).unref();
    changes.emit(`task ${taskId}`, draft);
  },

  /** Tells of the task's drafts so far, and then of each change. The result ends that. */
  watch(taskId: string, listener: (draft: Draft) => void): () => void {
    for (const draft of drafts.get(taskId)?.values() ?? []) listener(draft);
    changes.on(`task ${taskId}`, listener);
    return () => void changes.off(`task ${taskId}`, listener);
  },
};
