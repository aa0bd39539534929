import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { mayBeReverted } from '../../task/calls.js';
import type { Limits } from '../../task/config.js';
import { spentBudget } from '../../task/limits.js';
import type { Task } from '../../task/view.js';
import { plural } from '../../util/text.js';
import { act, queryOf, remove, taskPath } from '../api.js';
import type { Action } from '../hooks/action.js';
import { useStartOnce } from '../hooks/start-once.js';
import { useHasHeld } from '../hooks/window.js';
import { Badge, Button, Problem, Said } from '../parts/basics.js';
import { Confirm } from '../parts/confirm.js';
import { Form, LimitField, limitsIn } from '../parts/form.js';
import { useFeed } from './context.js';
import { ReplyBox } from './reply-box.js';

const DONE = {
  pause: 'Paused. A call that has begun runs to its end.',
  resume: 'Resumed.',
  cancel: 'Cancelled.',
} as const;

type Send = (verb: keyof typeof DONE, body?: object) => Promise<string>;

function WhileOpen({ task, action, send }: { task: Task; action: Action; send: Send }): VNode {
  const [isAsking, setAsking] = useState(false);
  const { stored = [] } = useFeed().state.pending ?? {};
  const last = stored.findLast(({ kind }) => kind === 'pause' || kind === 'resume')?.kind;
  const isPaused = last ? last === 'pause' : task.status === 'paused';
  const hasHeld = useHasHeld(isPaused);
  const cancel = async (): Promise<void> => {
    const confirmation = await send('cancel');
    action.run(async () => confirmation);
  };
  return (
    <>
      <Button
        inert={action.busy}
        moving={!hasHeld}
        onClick={() => action.run(() => send(isPaused ? 'resume' : 'pause'))}
      >
        {isPaused ? 'Resume' : 'Pause'}
      </Button>
      <Button class="danger" onClick={() => setAsking(true)}>
        Cancel
      </Button>
      {isAsking && (
        <Confirm
          title="Cancel this task?"
          text="Calls under way are stopped, and what was found is delivered."
          yes="Cancel the task"
          no="Keep going"
          work={cancel}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}

function limitThatEnded(task: Task): keyof Limits | undefined {
  if (task.reason === 'deadline') return 'deadline';
  return task.reason === 'max_steps' ? 'maxSteps' : task.reason === 'budget' ? spentBudget(task)?.limit : undefined;
}

/** It needs no confirmation, since the new task only proposes. What changed only files is for Undo. */
function Revert({ action }: { action: Action }): VNode | null {
  const { id, state } = useFeed();
  const { start } = useStartOnce(`revert ${id}`, 'Revert');
  const { record, standing, subtasks } = state.snapshot?.memory ?? {};
  if (![...(record?.changes ?? []), ...(standing?.calls ?? [])].some(mayBeReverted) && !subtasks?.calls.length)
    return null;
  const revert = (): Promise<undefined> => start({}, (newId) => act(taskPath(id, '/revert'), { id: newId }));
  return (
    <Button inert={action.busy} onClick={() => action.run(revert)}>
      Revert
    </Button>
  );
}

function OnceEnded({ task, action, send }: { task: Task; action: Action; send: Send }): VNode {
  const [isAsking, setAsking] = useState(false);
  const limit = limitThatEnded(task);
  const erase = async (): Promise<void> => {
    await remove(taskPath(task.id));
    location.replace('#/tasks?deleted');
  };
  return (
    <>
      {task.status === 'failed' && task.reason !== 'invalid_input' && (
        <Form class="inline" action={action} onSubmit={(values) => send('resume', limitsIn(values))}>
          {limit && <LimitField name={limit} value={(task.config[limit] ?? 0) * 2} />}
          <Button class="primary" inert={action.busy}>
            Resume
          </Button>
        </Form>
      )}
      <a class="button" href={`#/new${queryOf({ follows: task.id })}`} title="Go on from here with other settings">
        Follow up
      </a>
      <Revert action={action} />
      <Button class="danger" onClick={() => setAsking(true)}>
        Delete
      </Button>
      {isAsking && (
        <Confirm
          title="Delete this task?"
          text="Its record, its answer and its checkpoints are removed for good. What it did stays done."
          yes="Delete the task"
          no="Keep it"
          work={erase}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}

function showRequests(): void {
  const card = document.querySelector<HTMLElement>('.request.open');
  card?.focus({ preventScroll: true });
  card?.scrollIntoView({ block: 'nearest' });
}

export interface ControlsProps {
  task: Task;
  status: string;
  /** The page's, since a rewind is confirmed here too. */
  action: Action;
  /** Why the page cannot keep up with the task. */
  problem?: string;
}

/** A bar that stays at the window's lower edge. */
export function Controls({ task, status, action, problem }: ControlsProps): VNode {
  const feed = useFeed();
  useEffect(action.clearError, [task.status]);
  const send: Send = async (verb, body) => {
    const { accepted } = await act(taskPath(task.id, `/${verb}`), body).finally(() => feed.wake());
    return accepted ? DONE[verb] : 'Stored. It takes effect when a worker takes it up.';
  };
  return (
    <section class="controls" aria-label="Controls" tabIndex={-1}>
      <Problem text={problem && `This page may be out of date. ${problem} Trying again…`} />
      <Said action={action} />
      <span class="where">
        <Badge status={status} />
        {task.requests.length > 0 && (
          <Button class="plain" onClick={showRequests}>
            {plural(task.requests.length, 'request')}
          </Button>
        )}
      </span>
      <ReplyBox task={task} action={action} />
      {task.reason ? (
        <OnceEnded task={task} action={action} send={send} />
      ) : (
        <WhileOpen task={task} action={action} send={send} />
      )}
    </section>
  );
}
