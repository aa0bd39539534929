import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { hasEnded } from '../../task/reducer.js';
import type { TaskMemory } from '../../task/state.js';
import { TASK_STATUSES } from '../../task/status.js';
import { type SubtaskCounts, type SubtaskSummary, unfinishedFirst } from '../../task/subtasks.js';
import { addUsage, describeUsage, NO_USAGE } from '../../task/usage.js';
import { grouped } from '../../util/text.js';
import { describeSubtasks } from '../../wording/subtasks.js';
import { taskLink } from '../address.js';
import { taskPath } from '../api.js';
import { POLL_MS, useLoaded } from '../hooks/loading.js';
import { Badge, Button, Fold, Problem } from '../parts/basics.js';
import { literal } from '../parts/text.js';

const AT_FIRST: number = 20;

function countsOf(subtasks: SubtaskSummary[]): SubtaskCounts {
  return Object.fromEntries(
    TASK_STATUSES.map((status) => [status, subtasks.filter((one) => one.status === status).length]),
  );
}

function Tree({ subtasks }: { subtasks: SubtaskSummary[] }): VNode {
  const [count, setCount] = useState(AT_FIRST);
  const ordered = unfinishedFirst(subtasks);
  return (
    <ul class="tree">
      {ordered.slice(0, count).map(({ id, name, status, usage, old, subtasks: theirs }, index) => (
        <li key={`${index} ${id}`} class="entry">
          <Badge status={status} /> <a href={taskLink(id)}>{literal(name)}</a>{' '}
          <small class="quiet">{old ? 'an earlier result' : describeUsage(usage)}</small>
          {theirs && (
            <Fold summary={`Its own: ${describeSubtasks(countsOf(theirs))}`}>
              <Tree subtasks={theirs} />
            </Fold>
          )}
        </li>
      ))}
      {subtasks.length > count && (
        <li>
          <Button class="plain" onClick={() => setCount(count * 5)}>
            Show more ({grouped(subtasks.length - count)})
          </Button>
        </li>
      )}
    </ul>
  );
}

export function Subtasks({ memory: { id, status, subtasks: sums } }: { memory: TaskMemory }): VNode | null {
  const total = Object.values(sums?.counts ?? {}).reduce((sum, count) => sum + count, 0);
  const { data, problem } = useLoaded<SubtaskSummary[]>(total > 0 ? taskPath(id, '/subtasks') : undefined, {
    everyMs: hasEnded(status) ? undefined : POLL_MS + total,
    version: status,
  });
  if (!sums || total === 0) return null;
  const usage = data?.reduce((sum, one) => addUsage(sum, one.usage), NO_USAGE) ?? sums.usage;
  return (
    <section class="card" aria-label="Sub-tasks">
      <h2>Sub-tasks</h2>
      <p>
        {describeSubtasks(data ? countsOf(data) : sums.counts)} <span class="quiet">· {describeUsage(usage)}</span>
      </p>
      <Problem text={problem} />
      {data && <Tree subtasks={data} />}
    </section>
  );
}
