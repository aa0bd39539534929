import { render, type VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { TaskSummary } from '../task/view.js';
import { LOCKED, settings } from './api.js';
import { usePolled } from './hooks.js';
import { Inbox, TaskList } from './lists.js';
import { NewTask } from './new-task.js';
import { Form, Problem } from './parts.js';
import { TaskPage } from './task-page.js';

function useWindowEvent(name: string, listener: () => void): void {
  useEffect(() => {
    addEventListener(name, listener);
    return () => removeEventListener(name, listener);
  }, [name]);
}

function Pages(): VNode {
  const [route, setRoute] = useState(location.hash);
  const main = useRef<HTMLElement>(null);
  useWindowEvent('hashchange', () => {
    setRoute(location.hash);
    main.current?.focus({ preventScroll: true });
  });
  const waiting = usePolled<TaskSummary[]>('?inbox=1&limit=1000');
  const paused = usePolled<TaskSummary[]>('?status=paused&limit=1000');
  // What has waited longest comes first.
  const inbox =
    waiting.data && [...waiting.data, ...(paused.data ?? [])].filter(({ requests }) => requests.length > 0).reverse();
  const count = inbox?.reduce((sum, { requests }) => sum + requests.length, 0) ?? 0;
  useEffect(() => {
    document.title = count > 0 ? `(${count}) task-agent` : 'task-agent';
  }, [count]);

  const [, page = '', id] = route.split('/');
  const current = (name: string): 'page' | undefined => (name === page ? 'page' : undefined);
  return (
    <>
      <nav>
        <b>task-agent</b>
        <a href="#/" aria-current={current('')}>
          Inbox{count > 0 && <span class="count">{count}</span>}
        </a>
        <a href="#/tasks" aria-current={current('tasks')}>
          Tasks
        </a>
        <a href="#/new" aria-current={current('new')}>
          New task
        </a>
        <input
          aria-label="Your name, for the record"
          placeholder="Your name"
          defaultValue={settings.name()}
          onInput={(event) => settings.setName(event.currentTarget.value)}
        />
      </nav>
      <main ref={main} tabIndex={-1}>
        {id ? (
          <TaskPage key={id} id={decodeURIComponent(id)} />
        ) : page === 'tasks' ? (
          <TaskList />
        ) : page === 'new' ? (
          <NewTask />
        ) : (
          <Inbox tasks={inbox} problem={waiting.problem} />
        )}
      </main>
    </>
  );
}

function Console(): VNode {
  const [locked, setLocked] = useState(false);
  useWindowEvent(LOCKED, () => setLocked(true));
  if (!locked) return <Pages />;
  return (
    <main class="narrow">
      <h1>task-agent</h1>
      <Form
        class="card"
        onSubmit={(field) => {
          settings.setToken(field('token'));
          setLocked(false);
        }}
      >
        <label>
          Access token
          <input name="token" type="password" pattern="[ -~]+" required autoComplete="current-password" />
        </label>
        <Problem text={settings.hasToken() ? 'That token was not accepted.' : undefined} />
        <div class="buttons">
          <button type="submit" class="primary">
            Open
          </button>
        </div>
      </Form>
    </main>
  );
}

render(<Console />, document.body);
