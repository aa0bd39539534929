import { setTimeout as sleep } from 'node:timers/promises';
import type { Draft, DraftStore } from '../store/ports/replies.js';
import { board } from './board.js';

const SAVE_EVERY_MS: number = 250;
/** The longest that a call waits for a slow store to take the end of its text. */
const END_PATIENCE_MS: number = 500;

/**
 * Hands a worker's drafts to watchers: at once in this process, and to others through the store, all in one write a
 * few times a second. A reply that is over before the next write is never stored. A store that fails loses only this.
 * History would gain an event for each token, and a heartbeat is a billed Action on Temporal Cloud.
 */
export class DraftPublisher {
  private readonly unsaved: Map<string, Draft> = new Map();
  private readonly stored: Set<string> = new Set();
  private timer: NodeJS.Timeout | undefined;
  private saving: Promise<void> = Promise.resolve();

  constructor(private readonly store: DraftStore) {}

  /** Never rejects. For a draft that is over, it waits until other processes can read that. */
  async publish(draft: Draft): Promise<void> {
    board.post(draft);
    this.unsaved.set(draft.id, draft);
    if (draft.state === 'writing') this.timer ??= setTimeout(() => void this.save(), SAVE_EVERY_MS).unref();
    else if (!this.stored.delete(draft.id)) this.unsaved.delete(draft.id);
    else await Promise.race([this.save(), sleep(END_PATIENCE_MS, undefined, { ref: false })]);
  }

  private save(): Promise<void> {
    const write = async (): Promise<void> => {
      clearTimeout(this.timer);
      this.timer = undefined;
      const drafts = [...this.unsaved.values()];
      this.unsaved.clear();
      for (const { id, state } of drafts) if (state === 'writing') this.stored.add(id);
      if (drafts.length > 0) await this.store.save(drafts);
    };
    this.saving = this.saving.then(write).catch(() => undefined);
    return this.saving;
  }
}
