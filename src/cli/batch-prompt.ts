import type { Choice } from '../client/signals.js';
import type { TaskRequest } from '../task/state.js';
import { messageOf } from '../util/errors.js';
import { plural } from '../util/text.js';
import type { RequestContext } from '../watch-task.js';
import { parseNumbers } from './call-numbers.js';
import { renderBatchCall } from './render/batches.js';
import { note } from './render/terminal.js';

/** So many calls are shown before anybody asks for all. */
const AT_FIRST: number = 5;

/** The prompts of a terminal. Each throws if it is closed. */
export interface Asking {
  select(message: string, options: { value: string; label: string }[], initialValue: string): Promise<string>;
  text(message: string, validate?: (text?: string) => string | undefined): Promise<string>;
}

async function askNumbers({ text }: Asking, message: string): Promise<number[]> {
  const read = (typed: string = ''): number[] => (typed.trim() ? parseNumbers(typed, 'That') : []);
  const validate = (typed?: string): string | undefined => {
    try {
      return void read(typed);
    } catch (error) {
      return messageOf(error);
    }
  };
  return read(await text(`${message} (such as 3,17,20-25; empty for none)`, validate));
}

/** Lets a person look through a batch and choose its calls. Nothing is decided until they approve or skip. */
export async function chooseCalls(
  { count, repeats, review }: TaskRequest & { kind: 'batch' },
  context: RequestContext,
  asking: Asking,
): Promise<Choice> {
  const calls = await context.calls();
  note(calls.slice(0, AT_FIRST).map(renderBatchCall).join('\n'));
  if (calls.length > AT_FIRST) note(`        and ${plural(calls.length - AT_FIRST, 'more call')}`, 'dim');
  let [except, again]: [number[], number[]] = [[], []];
  for (;;) {
    const [left, named] = [new Set(except), new Set(again)];
    const chosen = calls.filter(
      ({ number, status }) => !left.has(number) && (status === 'proposed' || named.has(number)),
    );
    const options = [
      {
        value: 'approve',
        label: chosen.length > 0 ? `Approve ${plural(chosen.length, 'call')}` : 'Go on, and make none',
      },
      ...(count > AT_FIRST ? [{ value: 'show', label: `Show all ${plural(count, 'call')}` }] : []),
      ...(count > repeats ? [{ value: 'except', label: 'Leave some out' }] : []),
      ...(repeats > 0 ? [{ value: 'again', label: 'Make some again that may have been made' }] : []),
      { value: 'skip', label: 'Skip them all' },
    ];
    // A stray Enter must not make thousands of calls.
    const initial = count > AT_FIRST && except.length + again.length === 0 ? 'show' : 'approve';
    const picked = await asking.select(review > 1 ? 'Go on with this batch?' : 'Make these calls?', options, initial);
    if (picked === 'approve') return { decision: 'approve', except, again };
    if (picked === 'skip')
      return { decision: 'skip', reason: (await asking.text('Why? The model is told (optional)')) || undefined };
    if (picked === 'show') for (const call of calls) note(renderBatchCall(call));
    else if (picked === 'except') except = await askNumbers(asking, 'The calls to leave out');
    else again = await askNumbers(asking, 'The calls to make again');
  }
}
