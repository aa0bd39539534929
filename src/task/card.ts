import type { JsonObject } from './json.js';
import type { Finding, StepStatus, TaskMemory } from './state.js';
import { describeCall, isOpen } from './steps.js';
import { line, type Text } from './text.js';

/** The part of TaskMemory that prompts are built from. It is all that a model activity receives of the task. */
export interface Card {
  taskId: string;
  goal: Text;
  guidance: string[];
  instructions?: string;
  /** For the host's `Model`. No prompt shows it. */
  metadata?: JsonObject;
  background: Text[];
  stepCount: number;
  steps: { id: number; action: string; status: StepStatus }[];
  summary: string;
  findings: Finding[];
  /** What the tools really did lately, a line a call. */
  calls: string[];
  errors: { id: number; message: string }[];
  files: string[];
}

export function cardOf(memory: TaskMemory): Card {
  const shown = [
    ...memory.steps.filter((step) => !isOpen(step)).slice(-20),
    ...memory.steps.filter(isOpen).slice(0, 20),
  ];
  return {
    taskId: memory.id,
    goal: memory.goal,
    guidance: memory.guidance,
    instructions: memory.config.instructions,
    metadata: memory.metadata,
    background: memory.background ?? [],
    stepCount: memory.stepCount,
    steps: shown.map(({ id, action, status }) => ({ id, action: line(action, 200), status })),
    summary: memory.findingsSummary,
    findings: memory.findings,
    calls: memory.toolCalls.slice(-20).map((call) => `step ${call.step}, ${call.effect}: ${describeCall(call, 240)}`),
    errors: memory.errors.filter((error) => !error.resolved).map(({ id, message }) => ({ id, message })),
    files: memory.importantFiles,
  };
}

/** The card as compact text: what is known so far, without the goal. */
export function renderCard(card: Card): string {
  const section = (title: string, lines: string[]): string[] =>
    lines.length > 0 ? [`${title}:\n${lines.join('\n')}`] : [];
  const sections = [
    ...section(
      'Steps',
      card.steps.map(({ id, status, action }) => `${id}. [${status}] ${action}`),
    ),
    ...section('Summary of earlier findings', card.summary ? [card.summary] : []),
    ...section(
      'Findings',
      card.findings.map(({ step, action, text }) => `- Step ${step} (${action}): ${text}`),
    ),
    ...section(
      'Tool calls, as recorded',
      card.calls.map((call) => `- ${call}`),
    ),
    ...section(
      'Open errors',
      card.errors.map(({ id, message }) => `- Error ${id}: ${message}`),
    ),
    ...section('Important files', card.files),
  ];
  return sections.join('\n\n') || 'Nothing has been done yet.';
}

/** For judging what was done, and not what the planner means to do. */
export function withoutPlan(card: Card): Card {
  return { ...card, steps: card.steps.filter((step) => step.status !== 'planned') };
}
