import type { RefObject, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Thread } from '../../client/conversations/conversations.js';
import type { Task } from '../../task/view.js';
import { plural } from '../../util/text.js';
import { describeChanges } from '../../wording/calls.js';
import { taskLink } from '../address.js';
import { taskPath } from '../api.js';
import { POLL_MS, useLoaded } from '../hooks/loading.js';
import { Badge, Button, Problem } from '../parts/basics.js';
import { Markdown } from '../parts/markdown.js';
import { literal } from '../parts/text.js';
import { Files } from './files.js';

const PAGE: number = 20;
const MAX_TURNS: number = 1000;

export interface ShownThread extends Thread {
  /** The turn that the page shows in full. */
  id?: string;
  anchor: RefObject<HTMLHeadingElement | null>;
  showMore(): void;
  /** Keeps that turn in view while those above it load, until the person scrolls. */
  keepPlace(): void;
}

export function useThread(id: string | undefined): ShownThread {
  const [limit, setLimit] = useState(PAGE);
  const { data } = useLoaded<Thread>(id && taskPath(id, '/conversation', { limit }), { everyMs: POLL_MS });
  const last = useRef<Thread>({ turns: [], earlier: 0 });
  last.current = data ?? last.current;
  const anchor = useRef<HTMLHeadingElement>(null);
  const hasMoved = useRef(false);
  useEffect(() => {
    const left = new AbortController();
    for (const name of ['wheel', 'touchmove', 'pointerdown'])
      addEventListener(name, () => Object.assign(hasMoved, { current: true }), { signal: left.signal, passive: true });
    return () => left.abort();
  }, []);
  const keepPlace = (): void => {
    if (!hasMoved.current && anchor.current) scrollBy(0, anchor.current.getBoundingClientRect().top - innerHeight / 3);
  };
  return { ...last.current, id, anchor, keepPlace, showMore: () => setLimit(Math.min(MAX_TURNS, limit + 2 * PAGE)) };
}

/** The questions of a task's steps that have been answered. */
export function Exchanges({ task: { answers = [] } }: { task: Task }): VNode {
  return (
    <>
      {answers.map(({ question, answer }, index) => (
        <div class="exchange" key={`${index} ${question}`}>
          <Markdown text={question} />
          <p class="said text">{answer}</p>
        </div>
      ))}
    </>
  );
}

function Turn({ id, name, onShown }: Thread['turns'][number] & { onShown?(): void }): VNode {
  const [isOver, setOver] = useState(false);
  const { data, problem } = useLoaded<Task>(taskPath(id), {
    everyMs: isOver ? undefined : POLL_MS,
    version: isOver ? 1 : 0,
  });
  useEffect(() => setOver(data?.reason !== undefined), [data?.reason]);
  useLayoutEffect(() => onShown?.(), [data === undefined]);
  const facts = data && [
    data.toolCalls.length > 0 && plural(data.toolCalls.length, 'call'),
    data.changes?.length && `changed ${literal(describeChanges(data.changes, 3))}`,
    data.unsettled.length > 0 && `${plural(data.unsettled.length, 'call')} of unknown outcome`,
  ];
  return (
    <li>
      <p class="said text">{data?.goal ?? name}</p>
      <Files task={id} files={data?.attachments} label="Attached" />
      <Problem text={problem} />
      {data && <Exchanges task={data} />}
      {data?.answer && <Markdown text={data.answer} />}
      <Files task={id} files={data?.files} label="Files" />
      <p class="quiet">
        {data && data.status !== 'completed' && <Badge status={data.status} />}{' '}
        <a href={taskLink(id)}>Open this turn</a>
        {facts?.flatMap((fact) => (fact ? ` · ${fact}` : []))}
      </p>
    </li>
  );
}

/** The conversation's turns on one side of the one that is shown in full. */
export function Turns({ thread, side }: { thread: ShownThread; side: 'before' | 'after' }): VNode | null {
  const { turns, earlier, id, showMore, keepPlace } = thread;
  const place = turns.findIndex((turn) => turn.id === id);
  const shown = side === 'before' ? turns.slice(0, Math.max(0, place)) : turns.slice(place + 1);
  // A turn that is older than those that are loaded stands above the gap.
  const hasGap = earlier > 0 && turns.length < MAX_TURNS && (side === 'before') === place >= 0;
  if (shown.length === 0 && !hasGap) return null;
  return (
    <ol class="thread" aria-label={side === 'before' ? 'Earlier turns' : 'Later turns'}>
      {hasGap && (
        <li>
          <Button class="plain" onClick={showMore}>
            Show more turns
          </Button>
        </li>
      )}
      {shown.map((turn) => (
        <Turn key={turn.id} {...turn} onShown={side === 'before' ? keepPlace : undefined} />
      ))}
    </ol>
  );
}
