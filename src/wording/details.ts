import type { TaskMemory, TaskRequest } from '../task/state.js';
import { describeUsage } from '../task/usage.js';
import { describeWait, waitsOf } from '../task/waits.js';
import { line } from '../util/text.js';

import { describeReview } from './batches.js';

const SHOWN_REQUESTS: number = 12;

/** Text as Markdown that shows exactly that text: no markup, link or HTML survives. */
function inert(text: string, max: number = 300): string {
  return line(text, max).replace(/[!-/:-@[-`{-~]/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** A short label for the timeline. The Web UI may read it as Markdown, so it has no characters that open markup. */
export function label(text: string): string {
  return line(text, 120).replace(/[<>[\]`]/g, (mark) => ({ '<': '‹', '>': '›', '[': '(', ']': ')' })[mark] ?? "'");
}

function renderRequest(request: TaskRequest): string[] {
  const { id } = request;
  const signal = (name: string, extra: string = ''): string => `- Signal \`${name}\` with \`{"id":"${id}"${extra}}\``;
  const skip = signal('skip', ',"reason":"…"');
  const head = `### Waiting for a person: ${request.kind} \`${id}\``;
  if (request.kind === 'question')
    return [head, inert(request.question, 2000), `${signal('answer', ',"text":"…"')}\n${skip}`];
  if (request.kind === 'batch')
    return [
      head,
      inert(request.summary),
      ...describeReview(request).map((text) => inert(text)),
      '`task-agent batch` lists its calls.',
      [signal('approve'), signal('approve', ',"except":[3,17]'), skip].join('\n'),
    ];
  const choices = (edit: string): string => [signal('approve'), signal('edit', edit), skip].join('\n');
  if (request.kind === 'step')
    return [head, `Step ${request.step}: ${inert(request.action, 8000)}`, choices(',"action":"…"')];

  const shown = [`Call: ${inert(`${request.tool} ${JSON.stringify(request.args)}`, 16_200)}`];
  if (request.why) shown.push(`**Asked again.** ${inert(request.why)}`);
  if (request.argsArtifact) shown.push('These arguments are cut short. `task-agent status` shows them whole.');
  if (request.kind === 'repeat') {
    const { at, args, result } = request.earlier;
    const outcome = result === undefined ? 'Its outcome is unknown.' : `Its result: ${inert(result)}`;
    shown.push(`**It may repeat this call**, made at ${inert(at)}: ${inert(JSON.stringify(args), 8000)}`, outcome);
  }
  return [head, ...shown, choices(',"args":{…}')];
}

/** The task's card, for the User Metadata tab of Temporal's Web UI. */
export function renderDetails(memory: TaskMemory): string {
  const { status, reason, usage, answer } = memory;
  const list = (title: string, items: string[]): string[] =>
    items.length > 0 ? [`### ${title}`, items.map((item) => `- ${inert(item)}`).join('\n')] : [];
  const steps = memory.steps.filter(({ id }) => Math.abs(id - memory.currentStep) <= 8);
  return [
    `**${status}**${reason ? ` (${reason})` : ''}: ${memory.stepCount} steps, ${describeUsage(usage, memory.spent)}`,
    ...memory.requests.slice(0, SHOWN_REQUESTS).flatMap(renderRequest),
    ...(memory.requests.length > SHOWN_REQUESTS ? ['More requests are open. `task-agent status` shows them all.'] : []),
    ...list('Waiting', waitsOf(memory).map(describeWait)),
    '### Goal',
    inert(memory.goal.text, 600),
    ...list('Guidance', memory.guidance),
    ...(answer ? ['### Answer', inert(answer.text, 2000)] : []),
    ...list(
      'Steps',
      steps.map(
        (step) =>
          `${step.id} (${step.status}) ${line(step.action, 140)}${step.result ? ` → ${line(step.result, 140)}` : ''}`,
      ),
    ),
    ...list(
      'Open errors',
      memory.errors.flatMap((error) => (error.resolved ? [] : [error.message])),
    ),
    ...list('Important files', memory.importantFiles),
  ].join('\n\n');
}
