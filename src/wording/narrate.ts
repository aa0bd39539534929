import type { EventOf, TaskEvent } from '../task/events.js';
import { producedIn } from '../task/files.js';
import type { TaskMemory } from '../task/state.js';
import { formatCost } from '../task/usage.js';
import { describeWait } from '../task/waits.js';
import { clip, line, plural } from '../util/text.js';
import { describeCounts, describeSelection } from './batches.js';
import { commandOf } from './call-shapes.js';
import { describeChangedFiles } from './calls.js';
import { nameFiles } from './files.js';
import { describeSubtasks } from './subtasks.js';

/** An event in words. An `aside` is the model's own words, and a `minor` one is bookkeeping that live progress leaves out. */
export interface Narration {
  text: string;
  mood?: 'good' | 'bad' | 'notice' | 'aside' | 'minor';
}

const TAIL_LINES: number = 15;

const VERDICTS = {
  approve: 'Approved',
  edit: 'Edited',
  skip: 'Skipped',
  answer: 'Answered',
  timeout: 'Timed out',
  withdrawn: 'Withdrawn',
} as const;

function by(event: { by?: string }): string {
  return event.by ? ` by ${event.by}` : '';
}

function narrateRequest(event: EventOf<'hitl'>): Narration {
  if (event.phase === 'opened') {
    return {
      text: `Waiting for a person (${event.request.kind} ${event.request.id}): ${event.request.summary}`,
      mood: 'notice',
    };
  }
  if (event.phase === 'refused')
    return { text: `Refused the signal "${event.signal}"${by(event)}. ${event.why}`, mood: 'notice' };
  return {
    text: `${VERDICTS[event.verdict]}${by(event)}: ${event.id}${event.always ? `, and ${event.always === true ? 'always' : 'every call just like it'} in this ${event.lasts ? 'conversation' : 'task'}` : ''}${describeSelection(event)}${event.verdict === 'withdrawn' && event.text ? `. ${event.text}` : ''}`,
  };
}

/** Text with its own lines, none of which can pass for one of ours. */
function block(text: string, margin: string): string {
  return text.replace(/^/gm, `${margin}│ `);
}

/** The cause of a command's failure is at the end of what it printed. */
function endOf(output: string): string {
  const lines = output.split(/\r?\n/).filter((one) => one.trim() !== '');
  const tail = lines.slice(-TAIL_LINES).map((one) => clip(one.trimEnd(), 110));
  return tail.length > 0
    ? `\n${block([...(lines.length > TAIL_LINES ? ['…'] : []), ...tail].join('\n'), '      ')}`
    : '';
}

function narrateResult({
  tool,
  args,
  result,
  outcome,
  old,
  tries,
  file,
  files,
  changedFiles,
}: EventOf<'tool'>): Narration {
  const remark = old ? 'an old result' : outcome === 'unknown' ? 'outcome unknown' : tries && `at try ${tries}`;
  const head = `  ← ${tool}${remark ? ` (${remark})` : ''}`;
  const produced = producedIn(files);
  const [ending, ...output] = result.split('\n');
  const text =
    commandOf(args) !== undefined && outcome === 'error'
      ? `${head}: ${line(ending ?? '', 160)}${endOf(output.join('\n'))}`
      : `${head}${file && !result.includes(file) ? ` ${line(file, 80)}` : ''}: ${line(result, 160)}`;
  return {
    text: [
      text,
      changedFiles && !file && `    Changed: ${line(describeChangedFiles(changedFiles), 400)}`,
      produced.length > 0 && `    Returned: ${nameFiles(produced)}`,
    ]
      .filter(Boolean)
      .join('\n'),
    mood: outcome === 'ok' ? undefined : outcome === 'not_run' ? 'notice' : 'bad',
  };
}

function narrateModelCall({ call, model, usage }: EventOf<'model'>): string {
  const share = (tokens: number | undefined, name: string): string => (tokens ? ` (${tokens} ${name})` : '');
  const input = `${usage.inputTokens} tokens in${share(usage.cachedInputTokens, 'cached')}`;
  const output = `${usage.outputTokens} out${share(usage.reasoningTokens, 'reasoning')}`;
  const cost = usage.cost === undefined ? '' : `, ${formatCost(usage.cost)}`;
  return `Model call (${call}${model ? `, ${model}` : ''}): ${input}, ${output}${cost}`;
}

/** `memory` is the state once the event is applied, where the reader has it. */
export function narrate(event: TaskEvent, memory?: TaskMemory): Narration {
  switch (event.kind) {
    case 'started':
      return { text: 'Started', mood: 'minor' };
    case 'resumed':
    case 'resume':
      return { text: `Resumed${by(event)}` };
    case 'forked':
      return { text: `Forked from ${event.from}, before step ${event.to}`, mood: 'notice' };
    case 'rewound':
      return { text: `Rewound${event.to ? ` to before step ${event.to}` : ''}${by(event)}`, mood: 'notice' };
    case 'recall':
      return { text: `Recalled ${plural(event.turns, 'earlier task')} and ${event.memories} from long-term memory` };
    case 'plan':
    case 'replan': {
      if (event.kind === 'plan' && memory?.config.mode === 'direct')
        return { text: 'The goal is step 1', mood: 'minor' };
      if (event.answer) return { text: 'Plan: the goal needs no tool, so the planner has answered it' };
      const actions = event.steps.slice(0, 8).map(({ action }) => `\n  - ${line(action, 140)}`);
      return {
        text: `${event.kind === 'plan' ? 'Plan' : 'New plan'}: ${plural(event.steps.length, 'step')}${actions.join('')}`,
      };
    }
    case 'round':
      return { text: `Round of step ${event.steps.join(', ') || '(none new)'}`, mood: 'minor' };
    case 'round_end':
      return { text: 'Round over', mood: 'minor' };
    case 'step': {
      const action = event.action ?? memory?.steps.find(({ id }) => id === event.step)?.action ?? '';
      if (event.status === 'running') return { text: `Step ${event.step}: ${line(action, 200)}` };
      if (!event.status) return { text: `Step ${event.step} is now: ${line(action, 200)}` };
      return {
        text: `Step ${event.step} ${event.status}: ${line(event.result ?? '', 200)}`,
        mood: event.status === 'failed' ? 'bad' : 'notice',
      };
    }
    case 'model':
      if (event.remark && !event.resent) return { text: block(event.remark, '  '), mood: 'aside' };
      if (!event.resent) return { text: narrateModelCall(event), mood: 'minor' };
      return {
        text: `${narrateModelCall(event)}. It was sent ${event.resent + 1} times, because a worker went silent.`,
        mood: 'notice',
      };
    case 'worker':
      return {
        text: `Steps are carried out by ${event.executor === 'model' ? 'the model' : "the host's executor"}`,
        mood: 'minor',
      };
    case 'retry': {
      const when = event.waitMs > 0 ? `in ${(event.waitMs / 1000).toFixed(1)} s` : 'now';
      const model = event.fallback ? ` with ${event.fallback}` : '';
      return { text: `Retrying ${event.call} ${when}${model}: ${line(event.message, 200)}`, mood: 'notice' };
    }
    case 'turn':
      return event.remark
        ? { text: block(event.remark, '  '), mood: 'aside' }
        : { text: `Step ${event.step} wants tools`, mood: 'minor' };
    case 'effect':
      return { text: `Step ${event.step} has an effect on record`, mood: 'minor' };
    case 'corrected': {
      const settled = event.calls.flatMap(({ name, made, ruledBy }) =>
        made === undefined
          ? []
          : `The unsettled call ${name} was ${made ? 'made' : 'not made'}${ruledBy ? `, says ${ruledBy}` : ''}`,
      );
      const restored = event.calls.filter(({ filesRestored }) => filesRestored).length;
      const files = restored > 0 ? [`The files of ${plural(restored, 'earlier call')} have been put back`] : [];
      return { text: [...settled, ...files].join('. '), mood: 'notice' };
    }
    case 'revoked':
      return { text: `No longer allowed${by(event)}: ${line(event.allowed.join(', '), 200)}`, mood: 'notice' };
    case 'returned':
      return { text: `A worker turned back a call of step ${event.step}`, mood: 'minor' };
    case 'call':
      if (event.isExecutor) return { text: `Step ${event.step} goes to the host's executor`, mood: 'minor' };
      return {
        text: event.command
          ? `  → ${event.tool}\n${block(event.command, '      ')}`
          : `  → ${line(event.summary, 160)}`,
      };
    case 'tool':
      return narrateResult(event);
    case 'look':
      return {
        text: `  ${event.call === 'check' ? 'The check looks' : 'Reading for the answer'}: ${line(event.summary, 160)}${event.outcome === 'ok' ? '' : ` (${line(event.result, 120)})`}`,
      };
    case 'execute':
      if (memory?.draft?.step === event.step)
        return { text: '  ✓ The answer is written, and goes to the check', mood: 'good' };
      if (event.ok) return { text: `  ✓ ${line(event.result, 200)}`, mood: 'good' };
      return {
        text: `  ✗ Attempt ${event.attempt} at step ${event.step} failed: ${line(event.result, 200)}`,
        mood: 'bad',
      };
    case 'verify':
      return {
        text: `  ${event.retry ? 'Trying again' : 'Not worth another try'}${event.advice ? `: ${line(event.advice, 200)}` : ''}`,
      };
    case 'compress':
      return {
        text: `${event.method === 'model' ? 'Summarised' : 'Cut short'} ${plural(event.dropped, 'older finding')}`,
      };
    case 'check': {
      if (event.command === 'failed')
        return {
          text: `Check: not done yet. The operator's check failed${endOf(event.missing?.replace(/^.*/, '') ?? '')}`,
        };
      if (!event.done) return { text: `Check: not done yet${event.missing ? `. ${line(event.missing, 200)}` : ''}` };
      const evidence = event.evidence?.length ? `, on the evidence of step ${line(event.evidence.join(', '), 80)}` : '';
      return {
        text: `Check: ${event.alreadySo ? 'it was already so' : 'done'}${evidence}${event.command ? '; your own check passed too' : ''}`,
        mood: 'good',
      };
    }
    case 'hitl':
      return narrateRequest(event);
    case 'wait':
      if (event.phase === 'began') return { text: `  ${describeWait(event.wait)}`, mood: 'notice' };
      return { text: `The wait of step ${event.step} is over`, mood: 'minor' };
    case 'event': {
      const remark = event.event ? (event.event.old ? ', from before the rewind' : '') : ', again: it counts once';
      return { text: `Received the event ${event.name}${remark}`, mood: 'notice' };
    }
    case 'batch':
      if (event.phase === 'proposed')
        return { text: `  Batch ${event.counts.id} is proposed: ${plural(event.counts.total, 'call')}` };
      if (event.phase !== 'applied' || !event.counts)
        return { text: `The batch of step ${event.step} is ${event.phase}`, mood: 'minor' };
      return { text: `    ${describeCounts(event.counts)}`, mood: event.progress?.isThrough ? 'minor' : undefined };
    case 'subtasks':
      return {
        text:
          event.phase === 'began'
            ? `Step ${event.step} starts sub-tasks`
            : `Sub-tasks: ${describeSubtasks(event.sums.counts)}`,
        mood: 'minor',
      };
    case 'totals':
      return {
        text: `Counted ${event.totals.map(({ tool, outcome, count }) => `${count} × ${tool} (${outcome})`).join(', ')}`,
        mood: 'minor',
      };
    case 'unsettled':
      return {
        text: `${plural(event.calls.length, 'call')} of a batch may or may not have taken effect`,
        mood: 'minor',
      };
    case 'files':
      return {
        text: `${{ person: 'Attached', standing: 'Kept from an earlier branch', subtasks: 'From sub-tasks' }[event.from]}: ${nameFiles(event.files)}`,
      };
    case 'steer':
      return { text: `Steered${by(event)}: ${line(event.text, 200)}`, mood: 'notice' };
    case 'pause':
      return { text: `Paused${by(event)}`, mood: 'notice' };
    case 'warning':
      return { text: `Warning: ${event.message}`, mood: 'notice' };
    case 'final':
      return {
        text: `Ended ${event.status} (${event.reason})${event.detail ? `: ${event.detail}` : ''}`,
        mood: 'minor',
      };
  }
}
