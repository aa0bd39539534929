import type { EffectRow } from '../store/ports/effects.js';
import { addTo } from '../util/lists.js';
import { isOfBatch } from './batches.js';
import type { Claim, ClaimScope, ClaimStore } from './claim-terms.js';
import { neighboursOf } from './earlier-calls.js';
import type { EarlierRow } from './rules.js';

function marksOf({ argsHash, parsedHash, businessKey, subjectHash }: EffectRow): string[] {
  return [argsHash, parsedHash, businessKey && `key ${businessKey}`, subjectHash && `subject ${subjectHash}`].flatMap(
    (mark) => mark || [],
  );
}

/**
 * The earlier calls that those of one batch might repeat. A single call reads all that its family has left standing, which a
 * batch after a rewind would do for each of its calls. So they are read once, and each call gets those that are like it. The
 * queues, which keep two calls from doing one thing, are still read each time.
 */
export class BatchScope implements ClaimScope {
  private readonly byTool: Map<string, Promise<Map<string, EarlierRow[]>>> = new Map();
  /** Those on other branches that no call has been like so far. */
  readonly unmatched: Set<string> = new Set();
  private liveKeys: Promise<Set<string>> | undefined;

  constructor(
    private readonly store: ClaimStore,
    private readonly batch: string,
  ) {}

  async neighbours(claim: Claim): Promise<EarlierRow[]> {
    const { tool } = claim.row;
    if (!this.byTool.has(tool)) this.byTool.set(tool, this.index(claim));
    const index = await this.byTool.get(tool);
    const alike = [...new Set(marksOf(claim.row).flatMap((mark) => index?.get(mark) ?? []))];
    return Promise.all(
      alike.map(async ({ row, by }) => ({ by, row: (await this.store.effects.get(row.taskId, row.id)) ?? row })),
    );
  }

  /** Notes that a person is shown a call as a repeat of this one. */
  matched(id: string): void {
    this.unmatched.delete(id);
  }

  async takeKey(taskId: string, key: string): Promise<boolean> {
    this.liveKeys ??= this.store.effects
      .list(taskId)
      .then((rows) => new Set(rows.flatMap((row) => (!row.abandoned && row.outcome?.ok ? row.key : []))));
    const keys = await this.liveKeys;
    return keys.size < keys.add(key).size;
  }

  private async index(claim: Claim): Promise<Map<string, EarlierRow[]>> {
    const index = new Map<string, EarlierRow[]>();
    for (const earlier of await neighboursOf(this.store, claim)) {
      const { row, by } = earlier;
      if (isOfBatch(row.id, this.batch)) continue;
      for (const mark of marksOf(row)) addTo(index, mark, earlier);
      if (by === 'family' && claim.effect === 'once' && row.outcome?.ok !== false && !row.isReverted)
        this.unmatched.add(row.id);
    }
    return index;
  }
}
