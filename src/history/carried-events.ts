import { resolveText } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import type { EventBody } from '../task/events.js';
import type { Revision } from '../task/revision.js';
import type { CarriedEvent } from '../task/state.js';
import { type HasClient, unlessGone } from '../temporal/connect.js';
import { UsageError } from '../util/errors.js';
import { jsonBytes } from '../util/json.js';
import { cutNote, grouped } from '../util/text.js';
import type { Entry, FoldedRun } from './folded-run.js';
import { RecordedRun } from './recorded-run.js';

/* A sender knows nothing of a rewind and will not send again, so every outside event goes along to the new branch. */

/** They all become part of the workflow's state, which must fit a payload. */
const MAX_EVENTS: number = 1000;
const WHOLE_BYTES: number = 200_000;
const HEAD_CHARS: number = 100;

function eventIn(body: EventBody): CarriedEvent[] {
  return body.kind === 'event' && body.event ? [{ ...body.event, decisionId: body.decisionId }] : [];
}

/** All of a run's outside events, with those that no worker has read yet. The list only ever grows. */
export function eventsOfRun(run: FoldedRun): CarriedEvent[] {
  return [...run.entries.map(({ event }) => event), ...run.foreseen.events].flatMap(eventIn);
}

/** The outside events that a reset to this point of the chain's first run would lose. */
export function eventsAfter(chain: FoldedRun[], point: Entry): CarriedEvent[] {
  const recorded = chain.flatMap(({ entries }, index) =>
    entries.flatMap(({ event, workflowTask }) => {
      const isLater = index > 0 || workflowTask > point.workflowTask;
      return eventIn(event).filter(({ old }) => event.seq > point.event.seq && (isLater || old));
    }),
  );
  return [...recorded, ...(chain.at(-1)?.foreseen.events.flatMap(eventIn) ?? [])];
}

/** Stores the events for a revision to name. If they are large together, each keeps the head of its data and an artifact. */
export async function storeEvents(artifacts: ArtifactStore, events: CarriedEvent[]): Promise<string | undefined> {
  if (events.length > MAX_EVENTS)
    throw new UsageError(
      `${grouped(events.length)} outside events came after that step, and a rewind can bring ${grouped(MAX_EVENTS)} along. Go back to a later step, or fork the task.`,
    );
  const shortened = async (event: CarriedEvent): Promise<CarriedEvent> => {
    const whole = await resolveText(artifacts, event.data);
    if (whole.length <= 2 * HEAD_CHARS) return event;
    const artifact = event.data.artifact ?? (await artifacts.put(whole));
    return {
      ...event,
      data: { text: `${whole.slice(0, HEAD_CHARS)}\n[… ${cutNote(whole.length, artifact)} …]`, artifact },
    };
  };
  const fitted = jsonBytes(events) > WHOLE_BYTES ? await Promise.all(events.map(shortened)) : events;
  return events.length > 0 ? artifacts.put(JSON.stringify(fitted)) : undefined;
}

/** The events that a rewind brings along: those that it stored, and those that came while it was being made. */
export async function eventsOfRewind(
  temporal: HasClient,
  artifacts: ArtifactStore,
  taskId: string,
  { events: artifact, left }: Pick<Revision, 'events' | 'left'> = {},
): Promise<CarriedEvent[]> {
  const stored: CarriedEvent[] = artifact ? JSON.parse(await resolveText(artifacts, { text: '', artifact })) : [];
  const since: CarriedEvent[] = [];
  for (let runId = left?.runId; runId !== undefined; ) {
    const run: RecordedRun | undefined = await unlessGone(RecordedRun.read(temporal, taskId, runId));
    since.push(...(run ? eventsOfRun(run) : []));
    runId = run?.next;
  }
  return [...stored, ...since.slice(left?.events)];
}
