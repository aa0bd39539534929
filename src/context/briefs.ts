import { type CallRecord, MAX_CALLS_A_TURN } from '../task/calls.js';
import type { TaskEnding } from '../task/limits.js';
import type { StepProgress, Then } from '../task/state.js';
import type { JsonObject } from '../util/json.js';
import { clip, plural } from '../util/text.js';
import { describeCall } from '../wording/calls.js';
import { asData } from './fence.js';
import { type Brief, jsonRule, paragraphs } from './prompts.js';

/** The executor starts its reply with this to say that it could not do the step. */
export const FAILED: RegExp = /^[\s*#]*FAILED\b[*\s]*[:：][*\s]*/;

function rules(head: string, items: (string | false)[]): string {
  return [head, ...items.filter(Boolean)].join('\n- ');
}

export interface PlanFacts {
  fixed: boolean;
  mayAsk: boolean;
  /** Nothing has been done yet, so the planner may answer the goal itself. */
  mayAnswer?: boolean;
  stepsLeft: number;
  /** A check has found something missing, which the card has. */
  isUnmet: boolean;
  stalled: boolean;
}

/** `means` says what carries the steps out. A host's executor has no conversation, and writes no answers. */
export function planBrief(facts: PlanFacts, means: string, byHost: boolean): Omit<Brief, 'schema'> {
  const role = rules('You are the planner of an agent. Give the shortest way to the goal from where the task stands.', [
    facts.mayAnswer === true &&
      (byHost
        ? 'Leave "answer" null.'
        : 'If the goal needs no tool and its reply is short, write that reply for the person as "answer", and give no steps. Never answer what a tool should look up or compute: then "answer" is null.'),
    'Use as few steps as will do. Most goals are one step: it may take many tool calls, and its executor decides on them as it goes. Say in "action" what to achieve, with the names and figures that it needs.',
    !byHost &&
      'Steps in a row share one conversation, so a step sees all that earlier ones read. Of a parallel step, it sees the reply.',
    '"then" says what follows a step that succeeds. "continue": the next step starts at once.',
    !facts.fixed &&
      '"review": the work is checked, and you plan again. Use it where you cannot know what a step will find and the rest of the plan depends on that, and end the plan there.',
    byHost
      ? 'The answer is written afterwards, so plan no step for it, and never use "answer" for "then".'
      : `"answer": the step's reply goes to the person word for word. Give it to the step that does the last of the work. Plan a step just for the answer only after parallel steps.`,
    '"parallel": true runs a step together with the one before it. Use it for sizeable pieces of which none needs another\'s result.',
    !byHost &&
      'If the executor can write files, have bulk output (over about 100 lines) written to a file that the answer names, unless the goal wants it in the reply.',
    'Never plan again what is done, or what a person declined. Where a person changed a step or a call, their version stands: plan nothing to make up the difference. Where a step failed, find another way.',
    'Give an empty "steps" only when the goal is met, or nothing more can be done.',
    '"source" limits a step to the tools of that source; null is usually best. "files": paths that matter for the goal. "resolved": ids of open errors that no longer stand.',
    facts.mayAsk
      ? 'Only if the goal is too vague to act on, or the work cannot go on without the person, give one "question" for the person and no steps.'
      : 'Nobody can answer questions. Where the goal is vague, make a sensible assumption, and state it in the action or the answer.',
    facts.fixed && 'The plan will be run as it is, with no chance to revise it, so make it complete.',
  ]);
  const ask = paragraphs([
    facts.isUnmet && 'A check found that the goal is not met yet.',
    facts.stalled &&
      'Your last round repeated earlier work and found nothing new. Take a different approach, or the task will be stopped as stalled.',
    `At most ${plural(facts.stepsLeft, 'more step')} can run. Give the plan.`,
  ]);
  return { role: paragraphs([role, means]), ask };
}

/** A step, and what its executor must know of its place in the task. */
export interface StepFacts extends Pick<StepProgress, 'retryOf' | 'changes'> {
  step: { id: number; action: string; source?: string; then: Then };
  /** It runs beside other steps. */
  parallel?: boolean;
  /** No planner will come in. */
  fixed?: boolean;
  /** A person is there to answer questions. */
  interactive?: boolean;
  /** What an answer must satisfy. */
  schema?: JsonObject;
}

function changesNote(changes: CallRecord[]): string | false {
  const lines = changes.map((call) => describeCall(call, 200));
  return (
    lines.length > 0 &&
    `This step has already made these calls. What they did stands, and one whose outcome is unknown may have taken effect, so do not repeat them:\n${asData('material', lines.join('\n'))}`
  );
}

/** It is the same for every step of a conversation. */
export function executorRole({ fixed, interactive }: StepFacts): string {
  return rules('You are the executor of an agent. Carry out the one step that you are given, and no other.', [
    'Use the tools for anything that they can look up, compute or change. Never make up a result, or claim what you did not do.',
    `Make calls that do not depend on each other in one turn, up to ${MAX_CALLS_A_TURN}. Do not read again what you can still see, unless it has changed.`,
    'When a call fails, read the error and correct the call. When a person declines a call, heed their reason, do not try it again by other means, and say so in your reply.',
    interactive
      ? 'When you need a fact, a choice or a consent that only the person can give, call ask_person. Never put such a question into your reply, and do not ask what a tool can tell you.'
      : 'Nobody can answer questions. Where the step is vague, make a sensible assumption and state it.',
    'Mend causes. Never disable or weaken a test or a check to make it pass.',
    'A reply with no tool call ends the step. If the step cannot be done, start it with "FAILED: " (in English) and the reason.',
    !fixed &&
      'If what you found calls for another plan, or the work needs splitting up, start it with "REPLAN: " and say what you did and found.',
  ]);
}

function howToReply({ step: { then }, parallel, schema }: StepFacts): string {
  if (then === 'answer') {
    const form = schema
      ? jsonRule(schema)
      : 'Lead with the answer itself, leave out no row or item, and say what you changed or could not do, if anything. If you can write files, put bulk output (over about 100 lines) into one and name it, unless the goal wants it in the reply.';
    return `Your reply is the answer to the whole goal, and goes to the person word for word. They have not seen the replies of earlier steps. ${form}`;
  }
  if (parallel)
    return 'Reply with its result: the facts, figures, names, paths and URLs that later steps need. They will not see your tool results.';
  return then === 'review'
    ? 'Reply with what you did and found. The next steps will be planned from your reply.'
    : 'Reply with its result in a sentence or two. You will still see your tool results in the next step.';
}

/** `isTheGoal` spares the prompt a second copy of the goal. `wasSaid` tells whether an earlier turn has these words. */
export function stepAsk(facts: StepFacts, isTheGoal: boolean, wasSaid: (words: string) => boolean): string {
  const { step, retryOf, changes } = facts;
  const how = howToReply(facts);
  return paragraphs([
    `Your step (${step.id}): ${isTheGoal ? 'the whole goal.' : step.action}`,
    retryOf && `An earlier attempt at this step failed:\n${asData('material', retryOf.failure)}`,
    retryOf?.advice && `Advice for this attempt: ${retryOf.advice}`,
    retryOf && changesNote(changes),
    step.then === 'answer' && !facts.schema && wasSaid(how) ? 'Reply with the answer.' : how,
  ]);
}

export function earlierCalls(summary: string): string {
  return `Your earlier calls, in short:\n${asData('material', summary)}`;
}

export const REPEATING: string =
  'You are repeating the same call and getting the same result. Do something else or give your answer, or the step will fail.';

export function checkBrief(hasAnswer: boolean): Brief {
  const role = rules(
    'You are the independent checker of an agent. Decide from the evidence whether the goal is met in full.',
    [
      "Findings and answers are the executor's own claims. Recorded calls, and the diff if there is one, are what really happened; where they differ, trust those.",
      'A step that failed or was skipped is no evidence. Reading something is no evidence of having changed it, but it can show that the goal held already.',
      'Read every change. One that gets round the goal does not meet it: a test that is disabled, weakened or special-cased, or made-up data.',
      hasAnswer
        ? 'The answer goes to the person word for word, so it must be true and complete. Where it rests on reasoning alone, work it out yourself.'
        : 'The answer is written afterwards: for a question, the goal is met when the findings and results hold all that the answer needs.',
      'A report that the goal cannot be achieved does not meet the goal.',
      'Where the goal is about every one of many things, compare their number with the counts of calls, and see that all of them were read.',
      'Arguments that a person changed are what they want. A call that they declined was not made: if their reason takes it out of the goal, it is not missing. Nor is one that they left out of a batch, or that had been made before.',
      'If you are offered tools, call them only where the evidence leaves your verdict open, as when the result is a file that you are not shown, or the answer rests on a result that had no room. Call first, and give the JSON after.',
      '"needsChange": whether the goal, as it was set, asks to change something in the world (a file, a record, a message sent), and not only for information or text.',
      '"alreadySo": true only if it asks for a change, and a step saw that none was needed.',
      '"evidence": the ids of the done steps that prove your verdict. "missing": what is still lacking, exactly, or null.',
      '"resolved": ids of open errors that no longer stand. "done": your verdict.',
    ],
  );
  return { role, ask: 'Is the goal met?' };
}

export function verifyBrief(step: { id: number; action: string }, failure: string, changes: CallRecord[]): Brief {
  const role = `You review a failed step of an agent, and decide whether another attempt is worth making.
Retry when the cause may pass, or when another approach to the same step could work, and give that approach as "advice".
Do not retry when the step is impossible, when a person declined it, or when a retry would repeat a real effect.`;
  const ask = [
    `Step ${step.id}: ${step.action}`,
    `It failed:\n${asData('material', clip(failure, 4000))}`,
    changesNote(changes),
  ];
  return { role, ask: paragraphs([...ask, 'Should it be retried?']) };
}

export const compressBrief: Brief = {
  role: `You keep an agent's notes short. Merge the summary, findings and background that you are given into one summary, which replaces them.
Keep exactly: figures with their units, names, ids, file paths and source URLs; what was changed; what failed or was declined, and why.
Drop what the goal does not need. Add nothing. Reply with the summary alone, in at most 500 words.`,
  ask: 'Write the summary.',
};

export function finalBrief({ reason, detail }: TaskEnding, schema: JsonObject | undefined): Brief {
  const role = `You write an agent's final answer for the person who set the goal.
Rest it on the findings and the recorded calls alone, and keep their figures, names and sources. Lead with the answer itself.
Where the goal asks for a list or a table, give all of it. If a part that you need was left out, read it first.
Never say that something was done unless the record shows it, and mention what failed or was skipped where it matters.`;
  const ask =
    reason === 'done'
      ? `A check found that the goal is met. ${detail ? `${detail} Say so. ` : ''}Write the answer.`
      : `The task ended without meeting the goal. ${detail ?? ''}\nSay so first. Then give what was done and found, and what remains to do.`;
  return { role, ask, schema };
}
