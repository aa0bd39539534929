import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Decision, EventBody } from '../../task/events.js';
import type { TaskRequest } from '../../task/state.js';
import { Button } from '../parts/basics.js';
import { literal } from '../parts/text.js';
import type { TaskRecord } from './record.js';
import { RequestCard, type Standing } from './request-card.js';
import { describeDecision } from './request-subject.js';

export interface RequestsProps {
  open: TaskRequest[];
  record: TaskRecord;
  /** What a worker will record of the signals that are stored. */
  stored: EventBody[];
  /** The request that the address names. */
  wanted?: string;
}

/** Every request that has been open on this page, in the order in which they came. A new one goes below the others. */
export function Requests({ open, record, stored, wanted }: RequestsProps): VNode {
  const [seen] = useState(() => new Map<string, TaskRequest>());
  // A rewind takes decisions out of the ledger, but not what was done on them.
  const [decisions] = useState(() => new Map<string, Decision>());
  const [shown, setShown] = useState<string[]>([]);
  const [gone, setGone] = useState<string[]>([]);
  for (const request of open) seen.set(request.id, request);

  const standingOf = (id: string): Standing => {
    const entry = record.requests.get(id);
    if (entry?.decided) decisions.set(id, entry.decided);
    if (!open.some((request) => request.id === id))
      return { state: 'closed', decision: decisions.get(id), isRewound: !entry };
    const decision = stored.find((event) => event.kind === 'hitl' && event.phase === 'decided' && event.id === id);
    return decision && 'verdict' in decision
      ? { state: 'stored', decision }
      : { state: 'open', refusal: entry?.refusal };
  };
  const cards = [...seen.values()]
    .filter(({ id }) => !gone.includes(id))
    .map((request) => ({ request, standing: standingOf(request.id) }));
  const closed = cards.flatMap(({ request, standing }) => (standing.state === 'closed' ? request.id : []));
  const missed = wanted !== undefined && !seen.has(wanted) ? { ...record.requests.get(wanted) } : undefined;
  return (
    <div tabIndex={-1}>
      {missed && (
        <p class="notice" role="alert">
          The request that you came for is no longer open.
          {missed.opened &&
            missed.decided &&
            ` ${describeDecision(missed.decided)}: ${literal(missed.opened.request.summary)}`}
        </p>
      )}
      {cards.map(({ request, standing }) => (
        <RequestCard
          key={request.id}
          request={request}
          standing={standing}
          isWanted={request.id === wanted}
          shown={shown}
          onShown={() => setShown((ids) => [...ids, request.id])}
          mayLeave={open.length === 0}
          onLeave={() => setGone((ids) => [...ids, request.id])}
        />
      ))}
      {closed.length > 2 && (
        <p class="end">
          <Button class="plain" onClick={() => setGone([...gone, ...closed])}>
            Dismiss all that are decided
          </Button>
        </p>
      )}
    </div>
  );
}
