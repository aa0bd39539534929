import type { ComponentChildren, VNode } from 'preact';
import { describeUsage, formatCost } from '../../task/usage.js';
import type { Task } from '../../task/view.js';
import { line, plural } from '../../util/text.js';
import { taskLink } from '../address.js';
import { Badge, formatDuration, Time } from '../parts/basics.js';
import { Json } from '../parts/text.js';

function Fact({ title, when, children }: { title: string; when: unknown; children: ComponentChildren }): VNode | null {
  return when ? (
    <>
      <dt>{title}</dt>
      <dd>{children}</dd>
    </>
  ) : null;
}

function describeLimits({ maxSteps, maxCost, maxTokens, deadline }: Task['config']): string {
  return [
    plural(maxSteps, 'step'),
    maxCost && formatCost(maxCost),
    maxTokens && plural(maxTokens, 'token'),
    deadline && formatDuration(deadline * 1000),
  ]
    .filter(Boolean)
    .join(', ');
}

export function Facts({ task, source, link }: { task: Task; source?: string; link?: string }): VNode {
  const { usage, errors, importantFiles, metadata, evidence, follows = '', reverts = '', parent = '' } = task;
  return (
    <aside class="card" aria-label="About the task">
      <dl>
        <Fact title="Goal" when={task.goal !== task.name}>
          <p class="text scroll">{task.goal}</p>
        </Fact>
        <Fact title="Tenant" when={task.tenant}>
          {task.tenant}
        </Fact>
        <Fact title="Forked from" when={source}>
          <a href={taskLink(source ?? '')}>{source}</a>
        </Fact>
        <Fact title="Follows" when={follows}>
          <a href={taskLink(follows)}>{follows}</a>
        </Fact>
        <Fact title="Sub-task of" when={parent}>
          <a href={taskLink(parent)}>{parent}</a>
        </Fact>
        <Fact title="Reverts" when={reverts}>
          <a href={taskLink(reverts)}>{reverts}</a>
        </Fact>
        <Fact title="Used" when>
          {plural(task.stepCount, 'step')}, {plural(usage.modelCalls, 'model call')}, {describeUsage(usage, task.spent)}
        </Fact>
        <Fact title="Limits" when>
          {describeLimits(task.config)}
        </Fact>
        <Fact title="Evidence" when={task.status === 'completed' && evidence.length}>
          Step {evidence.join(', ')}
        </Fact>
        <Fact title="Important files" when={importantFiles.length}>
          <div class="scroll">
            {importantFiles.map((file) => (
              <p key={file}>
                <code>{file}</code>
              </p>
            ))}
          </div>
        </Fact>
        <Fact title="Errors" when={errors.length}>
          <div class="scroll">
            {errors.map(({ id, message, resolved }) => (
              <p key={id}>
                <Badge status={resolved ? 'resolved' : 'open'} /> {line(message, 110)}
              </p>
            ))}
          </div>
        </Fact>
        <Fact title="Earlier findings" when={task.findingsSummary}>
          <p class="text scroll">{task.findingsSummary}</p>
        </Fact>
        <Fact title="Metadata" when={Object.keys(metadata).length}>
          <Json value={metadata} />
        </Fact>
        <Fact title="Started" when>
          <Time at={task.createdAt} />
        </Fact>
        <Fact title="Id" when>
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
