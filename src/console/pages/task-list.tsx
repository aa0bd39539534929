import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { TASK_STATUSES } from '../../task/status.js';
import type { TaskSummary } from '../../task/view.js';
import { plural } from '../../util/text.js';
import { taskLink } from '../address.js';
import { type Query, queryOf } from '../api.js';
import { POLL_MS, useLoaded } from '../hooks/loading.js';
import { useKeptPlace } from '../hooks/window.js';
import { Badge, Button, Problem, Time } from '../parts/basics.js';
import { literal } from '../parts/text.js';

const PAGE: number = 100;
const MAX_ROWS: number = 10_000;
const TYPING_MS: number = 250;
/** A search may read every task's row. */
const SEARCH_POLL_MS: number = 15_000;

function Row({
  task: { id, name, status, stepCount, createdAt, tenant, error, turns = 1 },
}: {
  task: TaskSummary;
}): VNode {
  return (
    <li>
      <a href={taskLink(id)}>
        <span>
          <strong>{name}</strong>
          <small>
            {tenant !== undefined && `${literal(tenant)} · `}
            <Time at={createdAt} /> · {turns > 1 ? plural(turns, 'turn') : plural(stepCount, 'step')} · {id}
          </small>
        </span>
        <Badge status={error ? 'unreadable' : status} />
      </a>
    </li>
  );
}

/** Its filter and its length are in the address, so that they survive Back and a reload. */
export function TaskList({ query }: { query: URLSearchParams }): VNode {
  const status = TASK_STATUSES.find((name) => name === query.get('status'));
  const search = query.get('search') ?? '';
  const limit = Math.min(MAX_ROWS, Math.max(PAGE, Math.floor(Number(query.get('limit'))) || 0));
  const { data, problem } = useLoaded<TaskSummary[]>(
    queryOf({ status, search: search.trim(), limit, conversations: 1 }),
    {
      everyMs: search ? SEARCH_POLL_MS : POLL_MS,
    },
  );
  const shown = useRef(data);
  shown.current = data ?? shown.current;
  const tasks = shown.current;
  useKeptPlace(tasks !== undefined);

  const field = useRef<HTMLInputElement>(null);
  const typing = useRef<ReturnType<typeof setTimeout> | undefined>(undefined);
  // The address also changes by a link, and by Back.
  useLayoutEffect(() => {
    if (field.current && field.current !== document.activeElement) field.current.value = search;
  }, [search]);
  const change = (changes: Query): void => {
    clearTimeout(typing.current);
    if (field.current) location.replace(`#/tasks${queryOf({ status, search: field.current.value, ...changes })}`);
  };
  return (
    <>
      <h1>Tasks</h1>
      <search class="inline">
        <input
          ref={field}
          type="search"
          aria-label="Find a task"
          placeholder="Find by goal, name, id or metadata"
          maxLength={200}
          defaultValue={search}
          onInput={() => {
            clearTimeout(typing.current);
            typing.current = setTimeout(() => change({}), TYPING_MS);
          }}
        />
        <select
          aria-label="Status"
          value={status ?? ''}
          onChange={(event) => change({ status: event.currentTarget.value })}
        >
          <option value="">Any status</option>
          {TASK_STATUSES.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </search>
      {query.has('deleted') && (
        <p class="notice good" role="status">
          The task was deleted.
        </p>
      )}
      <Problem text={problem} />
      {data?.length === 0 && (
        <p class="empty">{search || status ? 'No task fits.' : <a href="#/new">Start the first task.</a>}</p>
      )}
      <ul class="rows" aria-busy={!data}>
        {tasks?.map((task) => (
          <Row key={task.id} task={task} />
        ))}
      </ul>
      {tasks && tasks.length >= (data ? limit : PAGE) && limit < MAX_ROWS && (
        <Button inert={!data} onClick={() => change({ limit: limit + 2 * PAGE })}>
          Show more
        </Button>
      )}
    </>
  );
}
