import { proxySinks, type Sinks } from '@temporalio/workflow';
import type { StepState, TaskMemory } from '../task/state.js';
import { type FinishedSpan, inside, usageAttributes } from '../task/trace.js';

export interface TraceSinks extends Sinks {
  traces: { report(span: FinishedSpan): void };
}

/** Temporal leaves out a sink's calls on replay, so each span is reported once. */
const { traces } = proxySinks<TraceSinks>();

export function reportStep(memory: TaskMemory, { id, status, action, result }: StepState, start: number): void {
  traces.report({
    ...inside(memory),
    own: inside(memory, id).parent,
    name: `step ${id}`,
    start,
    end: Date.now(),
    attributes: { 'task_agent.task.id': memory.id, 'task_agent.step.id': id, 'task_agent.step.status': status },
    error: status === 'failed' ? 'step_failed' : undefined,
    content: { 'task_agent.step.action': action, 'task_agent.step.result': result },
  });
}

export function reportTask(memory: TaskMemory): void {
  const { parent: own, ...keys } = inside(memory);
  traces.report({
    ...keys,
    parent: memory.parent?.trace.parent,
    own,
    name: 'invoke_agent task-agent',
    start: Date.parse(memory.clockStart),
    end: Date.now(),
    attributes: {
      'gen_ai.operation.name': 'invoke_agent',
      'gen_ai.agent.name': 'task-agent',
      'task_agent.task.id': memory.id,
      'task_agent.task.status': memory.status,
      'task_agent.task.reason': memory.reason,
      ...usageAttributes(memory.usage, 'task_agent'),
    },
    error: memory.status === 'failed' ? memory.reason : undefined,
    content: { 'task_agent.task.goal': memory.goal.text, 'task_agent.task.answer': memory.answer?.text },
  });
}
