import type { VNode } from 'preact';
import type { Task } from '../../task/view.js';
import { taskLink } from '../address.js';
import { post, taskPath } from '../api.js';
import { useAction } from '../hooks/action.js';
import { useAttachments } from '../hooks/attachments.js';
import { useLoaded } from '../hooks/loading.js';
import { useStartOnce } from '../hooks/start-once.js';
import { Button, Problem, Said } from '../parts/basics.js';
import { Checkbox, Field, Form, LIMITS, LimitField, limitsIn, type Values } from '../parts/form.js';

export function NewTask({ follows }: { follows?: string }): VNode {
  const action = useAction();
  const source = useLoaded<Task>(follows && taskPath(follows));
  const key = `new task ${follows ?? ''}`;
  const once = useStartOnce(key, 'Start');
  const attachments = useAttachments();

  const start = (values: Values): Promise<undefined> => {
    // What is left empty is not sent, so that the server's own defaults hold.
    const { goal, mode, session, hitl, memory } = values;
    const body = {
      goal,
      follows,
      interactive: true,
      mode,
      session,
      hitl: hitl && true,
      memory: memory && true,
      ...limitsIn(values),
    };
    return once.start({ ...body, files: attachments.gist }, async (id) =>
      post('/run', { ...body, goal: goal ?? '', id, files: await attachments.encode() }),
    );
  };
  return (
    <>
      <h1>{follows ? 'Follow up' : 'New task'}</h1>
      {follows && (
        <p>
          It continues the conversation of <a href={taskLink(follows)}>{source.data?.name ?? follows}</a>.
        </p>
      )}
      <Problem text={source.problem} />
      <Form class="card" action={action} onSubmit={start} draft={key}>
        <Field label="Goal">
          <textarea name="goal" rows={5} required />
        </Field>
        <p>
          {attachments.button} <span class="quiet">or drop or paste files here</span>
        </p>
        {attachments.list}
        <Checkbox name="hitl" label="Ask before every step" />
        <details>
          <summary>More settings</summary>
          <Field label="Planning">
            <select name="mode">
              <option value="">The server's default</option>
              <option value="replan">Plan, and revise the plan as needed</option>
              <option value="direct">Start at once; plan only if that fails</option>
              <option value="fixed">Follow one fixed plan</option>
            </select>
          </Field>
          <div class="fields">
            {LIMITS.map((name) => (
              <LimitField key={name} name={name} />
            ))}
          </div>
          <Field label="Session">
            <input name="session" />
          </Field>
          <Checkbox name="memory" label="Use long-term memory" />
        </details>
        <div class="buttons">
          <Button class="primary" inert={action.busy}>
            Start
          </Button>
        </div>
        <Said action={action} />
        {action.said?.code === 'no_reply' && (
          <p class="quiet">You can press Start again: it cannot start the task twice.</p>
        )}
        {once.notice}
      </Form>
    </>
  );
}
