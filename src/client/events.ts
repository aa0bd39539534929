import { type Cursor, cursorOf, follow, formatCursor, type Update } from '../history/follow.js';
import type { RecordedRun } from '../history/recorded-run.js';
import { withLiveText } from '../live/with-live-text.js';
import type { LiveText, TaskEvent } from '../task/events.js';
import type { Backend } from './launch.js';

export function withCursor({ event, memory }: Update): TaskEvent & { cursor: string } {
  return { ...event, cursor: formatCursor(cursorOf(memory)) };
}

/** The task's events from a cursor to its end, with the text that its models are writing among them. */
export async function* streamOf(
  { temporal, store }: Backend,
  run: RecordedRun,
  after: Cursor,
  signal: AbortSignal,
): AsyncGenerator<(TaskEvent & { cursor: string }) | LiveText> {
  const from = after.seq >= run.memory.seq ? run.memory : undefined;
  const updates = follow(temporal, run, { after, live: true, signal });
  for await (const item of withLiveText(updates, { taskId: run.taskId, start: after.seq, from, store: store.drafts }))
    yield 'event' in item ? withCursor(item) : item;
}
