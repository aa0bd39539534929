import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { Decision, EventBody } from '../../task/events.js';
import { isVoid } from '../../task/pending-calls.js';
import type { TaskMemory, TaskRequest } from '../../task/state.js';
import { plural } from '../../util/text.js';
import { Button } from '../parts/basics.js';
import { literal } from '../parts/text.js';
import { useFeed } from './context.js';
import type { RequestEntry, TaskRecord } from './record.js';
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

/** Why a call that was approved has not been made, if it has not. */
function fateOf({ opened: { request }, decided, ending }: RequestEntry, memory: TaskMemory): string | undefined {
  if (!('tool' in request) || request.subtask || (decided?.verdict !== 'approve' && decided?.verdict !== 'edit'))
    return undefined;
  const calls = memory.steps.find(({ id }) => id === request.step)?.progress?.calls ?? [];
  const call = ending ? undefined : calls.find(({ id }) => id === request.call);
  if (ending?.outcome === 'not_run') return ending.result.replace(/ Call it.*/s, '');
  if (call?.state !== 'ready') return undefined;
  if (isVoid(call, memory)) return 'It will not be run, because a person has added to the goal since.';
  const ahead = calls.slice(0, calls.indexOf(call)).filter(({ state }) => state !== 'declined');
  if (ahead.length > 0) return `It has not run yet: it waits for ${plural(ahead.length, 'call')} before it.`;
  return memory.paused ? 'It has not run yet: the task is paused.' : undefined;
}

/** A step's question that has its answer is shown with that, as a part of the conversation. */
function isInTheThread(request: TaskRequest, standing: Standing): boolean {
  return (
    request.kind === 'question' &&
    Boolean(request.asker && !request.subtask) &&
    standing.state === 'closed' &&
    standing.decision?.verdict === 'answer'
  );
}

/** Every request that has been open on this page, in the order in which they came. A new one goes below the others. */
export function Requests({ open, record, stored, wanted }: RequestsProps): VNode {
  const [seen] = useState(() => new Map<string, TaskRequest>());
  // A rewind takes decisions out of the ledger, but not what was done on them.
  const [decisions] = useState(() => new Map<string, Decision>());
  const [shown, setShown] = useState<string[]>([]);
  const [inHand, setInHand] = useState<string[]>([]);
  const memory = useFeed().state.snapshot?.memory;
  const [gone, setGone] = useState<string[]>([]);
  for (const request of open) seen.set(request.id, request);

  const standingOf = (id: string): Standing => {
    const entry = record.requests.get(id);
    if (entry?.decided) decisions.set(id, entry.decided);
    if (!open.some((request) => request.id === id))
      return {
        state: 'closed',
        decision: decisions.get(id),
        isRewound: !entry,
        fate: entry && memory && fateOf(entry, memory),
      };
    const decision = stored.find((event) => event.kind === 'hitl' && event.phase === 'decided' && event.id === id);
    return decision && 'verdict' in decision
      ? { state: 'stored', decision }
      : { state: 'open', refusal: entry?.refusal };
  };
  const [answered] = useState(() => new Set<string>());
  // It goes while no other card is open, and so none can come under the pointer.
  for (const request of open.length === 0 ? seen.values() : [])
    if (isInTheThread(request, standingOf(request.id))) answered.add(request.id);
  const cards = [...seen.values()]
    .filter(({ id }) => !gone.includes(id) && !answered.has(id))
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
          inHand={inHand}
          onInHand={(is) => setInHand((ids) => [...ids.filter((id) => id !== request.id), ...(is ? [request.id] : [])])}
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
