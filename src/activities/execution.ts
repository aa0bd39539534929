import { Context } from '@temporalio/activity';
import type { Metadata } from '../task/metadata.js';
import type { Ancestor } from '../task/subtasks.js';
import type { TaskContext } from '../tools/tool.js';

/** Whose task an activity works for. `family` is the seed that the task shares with its forks. */
export interface TaskOwner {
  tenant?: string;
  family: string;
  /** For a sub-task: the tasks that it works for. */
  line?: Ancestor[];
}

const owners: WeakMap<Context, TaskOwner> = new WeakMap();

/** Takes the owner from the current activity's input. */
export function noteOwner(owner: TaskOwner): void {
  owners.set(Context.current(), owner);
}

/** The task and run of the current activity. A local one has no owner until it has found out. */
export function execution(): TaskOwner & { taskId: string; runId: string } {
  const context = Context.current();
  const { workflowId = '', runId = '' } = context.info.workflowExecution ?? {};
  const { tenant, family = '', line } = owners.get(context) ?? {};
  return { tenant, family, line, taskId: workflowId, runId };
}

/** Names the current activity. Its retries share the name, and the same activity on another branch does not. */
export function activityKey(): string {
  return `${execution().runId}/${Context.current().info.activityId}`;
}

/** What the host's code is told of the task. */
export function contextOf(metadata: Metadata): TaskContext {
  const { taskId, tenant } = execution();
  return { taskId, metadata, ...(tenant !== undefined && { tenant }) };
}
