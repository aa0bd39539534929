import { type Message, promptTokens, type ToolOffer } from '../model/model.js';
import type { Card } from '../task/card.js';
import type { JsonObject } from '../task/json.js';
import type { TaskEnding } from '../task/limits.js';
import type { StepProgress } from '../task/state.js';
import { describeCall } from '../task/steps.js';
import { clip, plural } from '../task/text.js';
import type { Task } from '../task/view.js';
import { fitCard } from './budget.js';
import { asData, DATA_RULE } from './fence.js';

/** What differs between calls. `buildPrompt` puts it together with the card, the parts that change least first. */
export interface Brief {
  role: string;
  /** What to do now. */
  ask: string;
  schema?: JsonObject;
  tools?: ToolOffer[];
}

/** The executor starts its reply with this to say that it could not do the step. */
export const FAILED: RegExp = /^[\s*#]*FAILED\b[*\s]*[:：][*\s]*/;

const LANGUAGE: string = 'Write in the language of the goal.';

function jsonRule(schema: JsonObject): string {
  return `Reply with JSON only, matching this JSON Schema:\n${JSON.stringify(schema)}`;
}

function frame(card: Card, brief: Brief, state: string): Message[] {
  const format = brief.schema && jsonRule(brief.schema);
  const instructions = card.instructions && `Standing instructions from the operator:\n${card.instructions}`;
  const guidance =
    card.guidance.length > 0 &&
    `A person has added to the goal. Where they differ, the later text wins.\n<guidance>\n${card.guidance.join('\n\n')}\n</guidance>`;
  const join = (parts: (string | false | undefined)[]): string => parts.filter(Boolean).join('\n\n');
  return [
    { role: 'system', content: join([brief.role, `${DATA_RULE} ${LANGUAGE}`, instructions, format]) },
    { role: 'user', content: join([`<goal>\n${card.goal.text}\n</goal>`, guidance, state, brief.ask]) },
  ];
}

/** The tokens of what is never cut: the role, the instructions, the goal, the guidance and the tools. */
export function essentialTokens(card: Card, brief: Brief): number {
  return promptTokens({ messages: frame(card, brief, ''), tools: brief.tools });
}

export function buildPrompt(card: Card, brief: Brief, cardTokens: number): Message[] {
  return frame(card, brief, fitCard(card, cardTokens));
}

/** Adds to a prompt why its last reply could not be used. Some servers refuse a user message after a tool's or another. */
export function withCorrection(
  messages: Message[],
  { reply, problem }: { reply?: string; problem: string },
): Message[] {
  const content = `Your last reply could not be used: ${problem}\nReply again, as asked.`;
  const last = messages.at(-1);
  if (!reply && last) return messages.with(-1, { ...last, content: `${last.content}\n\n${content}` });
  return [...messages, { role: 'assistant', content: reply ?? '' }, { role: 'user', content }];
}

export interface PlanFacts {
  fixed: boolean;
  mayAsk: boolean;
  stepsLeft: number;
  missing?: string;
  stalled: boolean;
}

/** `means` says what carries the steps out. */
export function planBrief(facts: PlanFacts, means: string): Omit<Brief, 'schema'> {
  const role = `You are the planner of an agent that works towards a goal step by step. Give the steps that remain.
- Use as few steps as will do. A step is one clear piece of work, and may take many tool calls. A simple goal is one step.
- Write each "action" so that it can be carried out alone, with the names and figures that it needs.
- Plan no step for writing the final answer; that happens afterwards. Never plan again what is done, or what a person declined.
- Where a step failed, find another way.
- "parallel": true runs a step together with the one before it. Use it when neither needs the other's result.
- "source" limits a step to the tools of that source. Leave it null when unsure.
- Give an empty "steps" only when the goal is met, or nothing more can be done.
- "files": paths that matter for the goal. "resolved": ids of open errors that no longer stand.
${
  facts.mayAsk
    ? '- Only if the goal is too vague to act on, give one "question" for the person and no steps.'
    : '- Nobody can answer questions. Where the goal is vague, make a sensible assumption and state it in the action.'
}
${facts.fixed ? 'The plan will be run as it is, with no chance to revise it, so make it complete.' : 'You will revise the plan after each round of steps.'}

${means}`;
  const ask = [
    facts.missing !== undefined &&
      `A check found that the goal is not met yet.${facts.missing && ` What is missing:\n${asData('material', facts.missing)}`}`,
    facts.stalled &&
      'Your last round repeated earlier work and found nothing new. Take a different approach, or the task will be stopped as stalled.',
    `At most ${plural(facts.stepsLeft, 'more step')} can run. Give the plan.`,
  ];
  return { role, ask: ask.filter(Boolean).join('\n\n') };
}

type Attempt = Pick<StepProgress, 'retryOf' | 'effects'>;

function effectsNote(effects: string[]): string | false {
  return (
    effects.length > 0 &&
    `This step has already made these calls. Their effects stand, so do not repeat them:\n${asData('material', effects.join('\n'))}`
  );
}

export function executeBrief(step: { id: number; action: string }, { retryOf, effects }: Attempt): Brief {
  const role = `You are the executor of an agent. Carry out the one step that you are given, and no other.
- Use the tools for anything that they can look up, compute or change. Never make up a result, or claim what you did not do.
- When a call fails, read the error and correct the call. When a person declines a call, do not try it again by other means.
- When the step is done, reply with its result: the facts, figures, names, paths and URLs that later steps need. Nobody else sees your tool results.
- If the step cannot be done, reply "FAILED: " (in English) and the reason.`;
  const ask = [
    `Your step (${step.id}): ${step.action}`,
    retryOf && `An earlier attempt at this step failed:\n${asData('material', retryOf.failure)}`,
    retryOf?.advice && `Advice for this attempt: ${retryOf.advice}`,
    retryOf && effectsNote(effects),
  ];
  return { role, ask: ask.filter(Boolean).join('\n\n') };
}

export function earlierCalls(summary: string): string {
  return `Your earlier calls in this step, in short:\n${asData('material', summary)}`;
}

export const NOT_RUN: string =
  'This call was not run, because the task stopped or its goal changed. Call it again if it is still needed.';
export const REPEATING: string =
  'You are repeating the same call and getting the same result. Do something else or give your answer, or the step will fail.';

export const checkBrief: Brief = {
  role: `You are the independent checker of an agent. Decide from the evidence whether the goal is met in full.
- Findings are the executor's own claims. The recorded tool calls are what really happened; where they differ, trust the calls.
- A step that failed or was skipped is no evidence. Reading something is no evidence of having changed it.
- The final answer is written afterwards from the findings: for a question, the goal is met when they hold all that the answer needs.
- A finding that the goal cannot be achieved does not meet the goal.
- "needsChange": whether the goal asks to change something in the world (a file, a record, a message sent), and not only for information or text.
- "evidence": the ids of the done steps that prove the goal is met. "missing": what is still lacking, or null.
- "resolved": ids of open errors that no longer stand.`,
  ask: 'Is the goal met?',
};

export function verifyBrief(step: { id: number; action: string }, failure: string, effects: string[]): Brief {
  const role = `You review a failed step of an agent, and decide whether another attempt is worth making.
Retry when the cause may pass, or when another approach to the same step could work, and give that approach as "advice".
Do not retry when the step is impossible, when a person declined it, or when a retry would repeat a real effect.`;
  const ask = [
    `Step ${step.id}: ${step.action}`,
    `It failed:\n${asData('material', clip(failure, 4000))}`,
    effectsNote(effects),
  ];
  return { role, ask: [...ask.filter(Boolean), 'Should it be retried?'].join('\n\n') };
}

export const compressBrief: Brief = {
  role: `You keep an agent's notes short. Merge the summary, findings and background that you are given into one summary, which replaces them.
Keep exactly: figures with their units, names, ids, file paths and source URLs; what was changed; what failed or was declined, and why.
Drop what the goal does not need. Add nothing. Reply with the summary alone, in at most 500 words.`,
  ask: 'Write the summary.',
};

export function finalBrief({ reason, detail }: TaskEnding, schema: JsonObject | undefined): Brief {
  const role = `You write an agent's final answer for the person who set the goal.
Rest it on the findings alone, and keep their figures, names and sources. Lead with the answer itself.
Never say that something was done unless the findings show it, and mention what failed or was skipped where it matters.`;
  const ask =
    reason === 'done'
      ? 'A check found that the goal is met. Write the answer.'
      : `The task ended without meeting the goal. ${detail ?? ''}\nSay so first. Then give what was found, and what remains to do.`;
  return { role, ask, schema };
}

export function judgeMessages(task: Task, expected: string[][] | undefined, schema: JsonObject): Message[] {
  const role = `You grade an agent's work on a goal. Give a short "reasoning", then three scores from 0 to 1.
- "attainment": how far the goal was really achieved, judging by the record and not by the answer's claims.
- "completeness": how much of what the goal asked for is in the answer.
- "hallucination": how much of the answer is made up or contradicts the record. 0 is none. An honest report of failure is none.`;
  const calls = task.toolCalls.slice(-30).map((call) => describeCall(call, 400));
  const record = [
    'Tool calls:',
    ...calls,
    'Findings:',
    task.findingsSummary,
    ...task.findings.map((finding) => clip(finding, 2000)),
  ];
  const parts = [
    `<goal>\n${task.goal}\n</goal>`,
    ...(expected ? [`A right answer holds: ${expected.map((forms) => forms.join(' or ')).join('; ')}`] : []),
    `The record:\n${asData('task_state', record.join('\n'))}`,
    `The task ended ${task.status}. Its answer:\n${asData('material', clip(task.answer ?? '', 20_000))}`,
  ];
  return [
    { role: 'system', content: [role, DATA_RULE, jsonRule(schema)].join('\n\n') },
    { role: 'user', content: parts.join('\n\n') },
  ];
}
