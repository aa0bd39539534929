import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { PastStep, TaskHistory } from '../client/history.js';
import { messageOf } from '../task/errors.js';
import type { LiveReply } from '../task/replies.js';
import type { ToolCallRecord } from '../task/state.js';
import { line } from '../task/text.js';
import type { Task } from '../task/view.js';
import { act, get, taskPath } from './api.js';
import { useAction } from './hooks.js';
import { Badge, Dialog, Form, Json, Problem, Said } from './parts.js';

function Call({ call: { tool, args, outcome, result } }: { call: ToolCallRecord }): VNode {
  return (
    <details class={`call ${outcome}`}>
      <summary>
        <code>{tool}</code>{' '}
        <span class="quiet">
          {line(
            Object.values(args)
              .map((value) => (typeof value === 'string' ? value : JSON.stringify(value)))
              .join(', '),
            70,
          )}
        </span>
        {outcome !== 'ok' && <Badge status={outcome} />}
      </summary>
      <Json value={args} />
      <pre>{result}</pre>
    </details>
  );
}

function Consequences({ past: { cannotUndo, cannotUndoCount, round, step } }: { past: PastStep }): VNode {
  return (
    <>
      {round !== step && <p>It ran together with others, so the task goes back to step {round}.</p>}
      <p>{cannotUndoCount === 0 ? 'No call on record has changed anything since.' : 'These calls cannot be undone:'}</p>
      <ul>
        {cannotUndo.map(({ tool, args, step }, index) => (
          <li key={index}>
            Step {step}: <code>{tool}</code> {line(JSON.stringify(args), 100)}
          </li>
        ))}
        {cannotUndoCount > cannotUndo.length && <li>and {cannotUndoCount - cannotUndo.length} more</li>}
      </ul>
    </>
  );
}

function Rewind({ id, to, onClose }: { id: string; to: number; onClose(): void }): VNode {
  const [{ past, problem }, setFound] = useState<{ past?: PastStep; problem?: string }>({});
  const action = useAction();
  useEffect(() => {
    get<TaskHistory>(`/history?id=${encodeURIComponent(id)}`).then(
      ({ steps }) => {
        const past = steps.find(({ step }) => step === to);
        setFound({
          past,
          problem: past
            ? undefined
            : "This step is not in this task's own history. Rewind the task that it was forked from.",
        });
      },
      (error: unknown) => setFound({ problem: messageOf(error) }),
    );
  }, [id, to]);
  const rewind = async (field: (name: string) => string): Promise<void> => {
    const body = { to, action: field('action') || undefined, steer: field('steer') || undefined };
    if (await action.run(() => act(taskPath(id, '/rewind'), body))) onClose();
  };
  return (
    <Dialog title={`Rewind to before step ${to}`} onClose={onClose}>
      {past && <Consequences past={past} />}
      <Problem text={problem} />
      <Form onSubmit={rewind}>
        <label>
          Do this instead (optional)
          <input name="action" />
        </label>
        <label>
          Add guidance (optional)
          <input name="steer" />
        </label>
        <div class="buttons">
          <button type="submit" class="primary" disabled={!past || action.busy}>
            Rewind
          </button>
          <button type="button" onClick={onClose}>
            Keep as it is
          </button>
        </div>
      </Form>
      <Said action={action} />
    </Dialog>
  );
}

export function Steps({ task, replies, onRewound }: { task: Task; replies: LiveReply[]; onRewound(): void }): VNode {
  const [to, setTo] = useState<number>();
  const close = (): void => {
    setTo(undefined);
    onRewound();
  };
  return (
    <section aria-label="Steps">
      <h2>Steps</h2>
      {task.steps.length === 0 && <p class="quiet">No plan yet.</p>}
      {(task.steps[0]?.id ?? 1) > 1 && <p class="quiet">Earlier steps are in the ledger.</p>}
      <ol class="steps">
        {task.steps.map(({ id, status, action, result }) => (
          <li key={id} class={status}>
            <span class="number">{id}</span>
            <div>
              <header>
                <strong class="text">{action}</strong>
                <Badge status={status} />
                {status !== 'planned' && (
                  <button
                    type="button"
                    class="plain"
                    aria-label={`Rewind to here: step ${id}`}
                    onClick={() => setTo(id)}
                  >
                    Rewind to here
                  </button>
                )}
              </header>
              {task.toolCalls
                .filter(({ step }) => step === id)
                .map((call, index) => (
                  <Call key={index} call={call} />
                ))}
              {result && <p class="text">{result}</p>}
              {replies.map(
                ({ step, text }) =>
                  step === id && (
                    <p key={step} class="text writing">
                      {text}
                    </p>
                  ),
              )}
            </div>
          </li>
        ))}
      </ol>
      {to !== undefined && <Rewind id={task.id} to={to} onClose={close} />}
    </section>
  );
}
