import { executeChild, workflowInfo } from '@temporalio/workflow';
import type { Task, TaskInput } from 'task-agent/client';

/** A workflow of the host's own, with a task as its child. A task that fails rejects with a `ChildWorkflowFailure`. */
export async function onboard(customer: string): Promise<string> {
  const task = await executeChild<(input: TaskInput) => Promise<Task>>('taskWorkflow', {
    workflowId: `${workflowInfo().workflowId}-welcome`,
    taskQueue: 'onboarding-agent',
    args: [{ goal: `Write a welcome note for ${customer}`, tenant: customer }],
  });
  return `${task.status}: ${task.answer}`;
}
