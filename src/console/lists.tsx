import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { TASK_STATUSES } from '../task/state.js';
import { plural } from '../task/text.js';
import type { TaskSummary } from '../task/view.js';
import { usePolled } from './hooks.js';
import { Badge, Problem, Time } from './parts.js';

export function taskLink(id: string): string {
  return `#/tasks/${encodeURIComponent(id)}`;
}

export function Inbox({ tasks, problem }: { tasks?: TaskSummary[]; problem?: string }): VNode {
  return (
    <>
      <h1>Inbox</h1>
      <Problem text={problem} />
      {tasks?.length === 0 && <p class="empty">Nothing is waiting for a person.</p>}
      <ul class="rows">
        {tasks?.flatMap(({ id, name, requests }) =>
          requests.map((request) => (
            <li key={request.id}>
              <a href={taskLink(id)}>
                <span>
                  <strong>{name}</strong>
                  <small>{request.summary}</small>
                </span>
                <Badge status={request.kind} />
              </a>
            </li>
          )),
        )}
      </ul>
    </>
  );
}

export function TaskList(): VNode {
  const [status, setStatus] = useState('');
  const [limit, setLimit] = useState(100);
  const { data: tasks, problem } = usePolled<TaskSummary[]>(`?status=${status}&limit=${limit}`);
  return (
    <>
      <div class="title">
        <h1>Tasks</h1>
        <select aria-label="Status" onChange={(event) => setStatus(event.currentTarget.value)}>
          <option value="">Any status</option>
          {TASK_STATUSES.map((name) => (
            <option key={name}>{name}</option>
          ))}
        </select>
      </div>
      <Problem text={problem} />
      {tasks?.length === 0 && (
        <p class="empty">
          No tasks here. <a href="#/new">Start one.</a>
        </p>
      )}
      <ul class="rows">
        {tasks?.map(({ id, name, status, stepCount, createdAt }) => (
          <li key={id}>
            <a href={taskLink(id)}>
              <span>
                <strong>{name}</strong>
                <small>
                  <Time at={createdAt} /> · {plural(stepCount, 'step')} · {id}
                </small>
              </span>
              <Badge status={status} />
            </a>
          </li>
        ))}
      </ul>
      {tasks?.length === limit && (
        <button type="button" onClick={() => setLimit(limit + 200)}>
          Show more
        </button>
      )}
    </>
  );
}
