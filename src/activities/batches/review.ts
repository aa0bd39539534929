import { pagesOf, toCall } from '../../effects/batches.js';
import type { AlreadyMade, Repeat } from '../../effects/claim-terms.js';
import { resolveText } from '../../store/artifacts.js';
import type { BatchRow, BatchStore } from '../../store/ports/batches.js';
import { type BatchOrders, type BatchReview, Tally } from '../../task/batches.js';
import { line } from '../../util/text.js';
import { describeEarlier, describeEarlierOutcome } from '../../wording/calls.js';
import type { Dependencies } from '../dependencies.js';

/** A request goes into the ledger. The console works out its own figures from all of the calls. */
const SHOWN = { tools: 8, figures: 6, notes: 6, noteChars: 500 };

/** What a row says of the earlier call that it would repeat. */
export function asRepeat(found: Repeat | AlreadyMade): Pick<BatchRow, 'isRepeat' | 'earlier' | 'note'> {
  const { id, at } = found.earlier;
  if (found.kind === 'already made')
    return {
      isRepeat: true,
      earlier: { id, isMade: true },
      note: `The tool has checked: the call of ${at} did take effect.`,
    };
  const { earlier } = found;
  const args = earlier.same ? '' : `, with ${line(JSON.stringify(earlier.args), 200)}`;
  const note = `It was called at ${at}, ${describeEarlier(earlier)}${args}. ${line(describeEarlierOutcome(earlier), 300)}`;
  return { isRepeat: true, earlier: { id, isMade: earlier.result !== undefined }, note };
}

/** What to ask about the calls of a review. Nothing if it has none. */
export async function reviewOf(
  batches: BatchStore,
  batch: { id: string; total: number },
  review: number,
  notes: string[],
): Promise<BatchReview | undefined> {
  const tally = new Tally();
  let [count, repeats] = [0, 0];
  for await (const page of pagesOf(batches, batch, review))
    for (const row of page.filter(({ status }) => status !== 'made' && status !== 'failed')) {
      count++;
      if (row.isRepeat) repeats++;
      else tally.add(toCall(row, false));
    }
  if (count === 0) return undefined;
  const all = tally.result;
  const others = all.slice(SHOWN.tools).reduce((sum, one) => sum + one.count, 0);
  const tools = all.slice(0, SHOWN.tools).map(({ figures, ...tool }) => ({
    ...tool,
    figures: figures.slice(0, SHOWN.figures).map(({ name, ...rest }) => ({ name: line(name, 30), ...rest })),
  }));
  return {
    review,
    count,
    repeats,
    tools: others > 0 ? [...tools, { tool: '(other tools)', count: others, figures: [] }] : tools,
    notes: notes.slice(0, SHOWN.notes).map((note) => line(note, SHOWN.noteChars)),
  };
}

/** Marks the calls of a review as a person has chosen them. */
export async function storeDecision({ store, cache }: Dependencies, { id, decision }: BatchOrders): Promise<void> {
  const { selectionArtifact: artifact } = decision;
  const chosen = artifact ? JSON.parse(await resolveText(cache, { text: '', artifact })) : decision;
  await store.batches.decide(id, decision, chosen);
}
