import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { spentBudget } from '../task/limits.js';
import { line, plural } from '../task/text.js';
import { describeUsage } from '../task/usage.js';
import type { Task } from '../task/view.js';
import { act, taskPath } from './api.js';
import { useAction, useTask } from './hooks.js';
import { Badge, Dialog, Form, Json, Markdown, Problem, Said, Time } from './parts.js';
import { RequestCard } from './request.js';
import { Steps } from './steps.js';

const LIMIT_LABELS = {
  maxSteps: 'New step limit',
  maxTokens: 'New token budget',
  maxCost: 'New budget, in US dollars',
};

function Controls({ task, wake }: { task: Task; wake(): void }): VNode | null {
  const action = useAction();
  const [cancelling, setCancelling] = useState(false);
  const send = (verb: string, body?: object): Promise<boolean> =>
    action.run(() => act(taskPath(task.id, `/${verb}`), body)).finally(wake);
  const { status, reason, config } = task;

  if (status === 'failed' && reason !== 'invalid_input') {
    const limit = reason === 'max_steps' ? 'maxSteps' : reason === 'budget' ? spentBudget(task)?.limit : undefined;
    return (
      <Form class="inline" onSubmit={(field) => send('resume', limit && { [limit]: Number(field('limit')) })}>
        {limit && (
          <label>
            {LIMIT_LABELS[limit]}
            <input
              name="limit"
              type="number"
              min={limit === 'maxCost' ? 0 : 1}
              step={limit === 'maxCost' ? 'any' : 1}
              required
              defaultValue={String((config[limit] ?? 0) * 2)}
            />
          </label>
        )}
        <button type="submit" disabled={action.busy}>
          Resume
        </button>
        <Said action={action} />
      </Form>
    );
  }
  if (reason) return null;
  return (
    <Form
      class="inline"
      onSubmit={async (field, form) => (await send('steer', { text: field('text') })) && form.reset()}
    >
      <input name="text" aria-label="Add to the goal" placeholder="Add to the goal…" required />
      <button type="submit" disabled={action.busy}>
        Steer
      </button>
      <button type="button" disabled={action.busy} onClick={() => send(status === 'paused' ? 'resume' : 'pause')}>
        {status === 'paused' ? 'Resume' : 'Pause'}
      </button>
      <button type="button" class="danger" disabled={action.busy} onClick={() => setCancelling(true)}>
        Cancel
      </button>
      <Said action={action} />
      {cancelling && (
        <Dialog title="Cancel this task?" onClose={() => setCancelling(false)}>
          <p>Calls under way are stopped, and what was found is delivered.</p>
          <div class="buttons">
            <button type="button" onClick={() => setCancelling(false)}>
              Keep going
            </button>
            <button type="button" class="danger" onClick={() => send('cancel').finally(() => setCancelling(false))}>
              Cancel the task
            </button>
          </div>
        </Dialog>
      )}
    </Form>
  );
}

function Fact({
  title,
  when = true,
  children,
}: {
  title: string;
  when?: unknown;
  children: ComponentChildren;
}): VNode | null {
  return when ? (
    <>
      <dt>{title}</dt>
      <dd>{children}</dd>
    </>
  ) : null;
}

function Card({ task, link }: { task: Task; link?: string }): VNode {
  const { usage, errors, importantFiles, metadata, evidence } = task;
  return (
    <aside class="card" aria-label="The task's card">
      <dl>
        <Fact title="Goal" when={task.goal !== task.name}>
          <p class="text scroll">{task.goal}</p>
        </Fact>
        <Fact title="Usage">
          {plural(task.stepCount, 'step')}, {plural(usage.modelCalls, 'model call')}, {describeUsage(usage, task.spent)}
        </Fact>
        <Fact title="Evidence" when={task.status === 'completed' && evidence.length}>
          Step {evidence.join(', ')}
        </Fact>
        <Fact title="Important files" when={importantFiles.length}>
          {importantFiles.map((file) => (
            <p key={file}>
              <code>{file}</code>
            </p>
          ))}
        </Fact>
        <Fact title="Errors" when={errors.length}>
          {errors.map(({ id, message, resolved }) => (
            <p key={id}>
              <Badge status={resolved ? 'resolved' : 'open'} /> {line(message, 110)}
            </p>
          ))}
        </Fact>
        <Fact title="Earlier findings" when={task.findingsSummary}>
          <p class="text scroll">{task.findingsSummary}</p>
        </Fact>
        <Fact title="Metadata" when={Object.keys(metadata).length}>
          <Json value={metadata} />
        </Fact>
        <Fact title="Started">
          <Time at={task.createdAt} />
        </Fact>
        <Fact title="Id">
          <code>{task.id}</code>
        </Fact>
      </dl>
      {link && (
        <a href={link} target="_blank" rel="noreferrer">
          Open in Temporal
        </a>
      )}
    </aside>
  );
}

export function TaskPage({ id }: { id: string }): VNode {
  const { task, link, activity, replies = [], problem, wake } = useTask(id);
  if (!task) return problem ? <Problem text={problem} /> : <p class="quiet">Loading…</p>;
  const writing = replies.find(({ call }) => call === 'final' || call === 'plan')?.text;
  const draft = writing ?? task.draft;
  const now =
    task.status === 'pending'
      ? 'Waiting for a worker'
      : task.status === 'waiting'
        ? 'Waiting for your decision'
        : (activity ?? task.nextAction);
  return (
    <>
      <h1 class="text">{task.name}</h1>
      <p class="state" role="status">
        <Badge status={task.status} /> <span class="quiet">{line(task.detail ?? now, 400)}</span>
      </p>
      <Problem text={problem && `${problem} Trying again…`} />
      {task.warnings.map((warning) => (
        <p key={warning} class="notice">
          {warning}
        </p>
      ))}
      <div class="columns">
        <div>
          {task.requests.map((request) => (
            <RequestCard key={request.id} taskId={id} request={request} />
          ))}
          {task.answer && (
            <section class="card" aria-label="Answer">
              <h2>Answer</h2>
              {task.output === undefined ? <Markdown text={task.answer} /> : <Json value={task.output} />}
            </section>
          )}
          {draft && (
            <section class="card" aria-label="Draft" aria-busy="true">
              <h2>{writing ? 'Writing the answer…' : 'Draft, being checked…'}</h2>
              {task.config.outputSchema ? <pre>{draft}</pre> : <Markdown text={draft} />}
            </section>
          )}
          <Steps task={task} replies={replies} onRewound={wake} />
          <Controls task={task} wake={wake} />
        </div>
        <Card task={task} link={link} />
      </div>
    </>
  );
}
