import type { FileDiff } from '../../checkpoints/diff.js';
import type { PastEffect } from '../../effects/standing.js';
import { EXECUTOR, mayBeReverted, nameOf, summarizeCall } from '../../task/calls.js';
import type { TaskRequest } from '../../task/state.js';
import type { SubtaskSummary } from '../../task/subtasks.js';
import { describeUsage } from '../../task/usage.js';
import type { Task } from '../../task/view.js';
import { describeWait } from '../../task/waits.js';
import type { JsonObject } from '../../util/json.js';
import { line, plural } from '../../util/text.js';
import { describeReview } from '../../wording/batches.js';
import { editOf } from '../../wording/call-shapes.js';
import { describeEarlier, describeEarlierOutcome, describeUnsettled, remarksOn } from '../../wording/calls.js';
import { formatBytes } from '../../wording/files.js';
import { whoseRequest } from '../../wording/subtasks.js';
import { describeBatches } from './batches.js';
import { renderChanged } from './files.js';
import { glanceAtSubtasks } from './subtasks.js';
import { indent, localTime } from './terminal.js';

const LISTED_EFFECTS: number = 20;
const MARKS = { planned: '·', running: '▸', done: '✓', failed: '✗', skipped: '–', interrupted: '!' } as const;

/** A call as people read it. A text of several lines is shown as lines, and an edit as a diff. */
function renderCall(tool: string, args: JsonObject): string {
  const edit = editOf(args);
  if (edit) return `${tool} ${JSON.stringify(edit.rest)}\n${indent(edit.before, '-')}\n${indent(edit.after, '+')}`;
  const hasLines = (entry: [string, unknown]): entry is [string, string] =>
    typeof entry[1] === 'string' && entry[1].includes('\n');
  const others = Object.entries(args).filter((entry) => !hasLines(entry));
  const blocks = Object.entries(args)
    .filter(hasLines)
    .map(([name, text]) => `\n${JSON.stringify(name)}:\n${indent(text, '│ ')}`);
  const json =
    others.length > 0 || blocks.length === 0 ? ` ${JSON.stringify(Object.fromEntries(others), null, 2)}` : '';
  return tool + json + blocks.join('');
}

/** All that a request is about. Nothing is cut, since an approval is bound to all of it. */
export function renderRequest(request: TaskRequest): string {
  return [whoseRequest(request), renderSubject(request)].filter(Boolean).join('\n');
}

function renderSubject(request: TaskRequest): string {
  if (request.kind === 'question') return request.question;
  if (request.kind === 'step')
    return `${request.subtask ? 'Its next step' : `Step ${request.step}`}: ${request.action}`;
  if (request.kind === 'batch') return [request.summary, ...describeReview(request)].join('\n');
  const now = request.preview ? `${request.tool}\n${request.preview}` : renderCall(request.tool, request.args);
  if (request.kind === 'tool') {
    const doubts = request.unsettled?.map(describeUnsettled) ?? [];
    const earlier =
      doubts.length > 0 ? ['Mind that these earlier calls may or may not have taken effect:', ...doubts] : [];
    return [request.why, now, ...earlier].filter(Boolean).join('\n');
  }
  const { earlier } = request;
  return `Now: ${now}\nEarlier, at ${localTime(earlier.at)}, ${describeEarlier(earlier)}: ${renderCall(request.tool, earlier.args)}\n${describeEarlierOutcome(earlier)}`;
}

export function howToDecide(taskId: string, request: TaskRequest): string {
  const { id, kind } = request;
  if (kind === 'batch')
    return `task-agent batch ${taskId} ${request.batch}   (lists its calls)\ntask-agent approve ${taskId} --request ${id} [--except 3,17]${request.repeats > 0 ? ' [--again 5]' : ''}   (or skip)`;
  const verbs = kind === 'question' ? `answer ${taskId} TEXT` : `approve ${taskId}`;
  const edit = { step: ', or edit with --action TEXT', tool: ', or edit with --args JSON', repeat: '', question: '' }[
    kind
  ];
  return `task-agent ${verbs} --request ${id}   (or skip${edit})`;
}

export function renderOutcome({ status, reason, stepCount, usage, spent }: Task): string {
  const why = reason && reason !== 'done' && reason !== status ? ` (${reason})` : '';
  return `${status}${why} · ${plural(stepCount, 'step')} · ${plural(usage.modelCalls, 'model call')} · ${describeUsage(usage, spent)}`;
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? [`${title}\n${indent(lines.join('\n'))}`] : [];
}

/** The calls of unknown outcome, each with the command that settles it. */
export function renderUnsettled({ id, unsettled }: Task): string[] {
  const lines = unsettled.map((call) => {
    return `Step ${call.step}: ${summarizeCall(call.tool, call.args)}\n  task-agent settle ${id} --call ${nameOf(call)} --made   (or --not-made)`;
  });
  return section('Unsettled: these calls may or may not have taken effect', lines);
}

export function renderBatches(task: Task): string[] {
  return section('Batches', describeBatches(task));
}

/** The files that its tools have handed back, each with the id that saves it. */
export function renderProduced({ files }: Task): string[] {
  const lines = files.map(({ name, bytes, artifact }) => `${artifact}  ${name} (${formatBytes(bytes)})`);
  return section('Files (to save one: task-agent artifact ID --out PATH)', lines);
}

/** The files that the task changed, apart from the others that matter, and its errors, each open or resolved. */
export function renderNotes(
  { importantFiles, errors, changes }: Task,
  counted: FileDiff[] | undefined = changes,
): string[] {
  const states = errors.map(
    ({ resolved, message, handling }) => `${resolved ? 'resolved' : 'open'}: ${line(message, 160)} (${handling})`,
  );
  const others = importantFiles.filter((file) => !counted?.some(({ path }) => path === file));
  return [
    ...section(counted ? 'Other important files' : 'Important files', others),
    ...section('Errors', states),
    ...(counted ? [renderChanged(counted)] : []),
  ];
}

export function renderTask(task: Task, subtasks: SubtaskSummary[] = []): string {
  const steps = task.steps.map(
    ({ id, status, action, result }) =>
      `${MARKS[status]} ${id}. ${line(action, 160)}${status === 'interrupted' ? ' (interrupted)' : ''}${result ? `\n     ${line(result, 160)}` : ''}`,
  );
  return [
    [`${task.id}: ${renderOutcome(task)}`, task.detail, task.nextAction && `Next: ${line(task.nextAction, 160)}`]
      .filter(Boolean)
      .join('\n'),
    ...section('Goal', [line(task.goal, 600)]),
    ...section('Attached', task.attachments?.map(({ name, artifact }) => `${artifact}  ${name}`) ?? []),
    ...section('Steps', steps),
    ...section('Sub-task of', task.parent ? [task.parent] : []),
    ...section('Sub-tasks', glanceAtSubtasks(task, subtasks)),
    ...renderBatches(task),
    ...renderUnsettled(task),
    ...renderNotes(task),
    ...section('Always allowed (task-agent revoke takes one back)', task.reason ? [] : task.allowed),
    ...section(
      'Evidence',
      task.status === 'completed' && task.evidence.length > 0 ? [`step ${task.evidence.join(', ')}`] : [],
    ),
    ...section(
      'Waiting',
      task.waits.map(
        (wait) =>
          `Step ${wait.step}: ${describeWait(wait)} (since ${wait.since})${wait.name ? `\ntask-agent send ${task.id} ${wait.name} [JSON]` : ''}`,
      ),
    ),
    ...section('Warnings', task.warnings),
    ...task.requests.flatMap((request) =>
      section(`Waiting for a person (${request.kind} ${request.id})`, [
        renderRequest(request),
        howToDecide(task.id, request),
      ]),
    ),
    ...section('Draft of the answer, being checked', task.draft ? [task.draft] : []),
    ...section('Answer', task.answer ? [task.answer] : []),
    ...renderProduced(task),
  ].join('\n\n');
}

/** The last few, with how many there are and where all of them are listed. */
export function renderSomeEffects(effects: PastEffect[], taskId: string): string {
  const last = renderEffects(effects.slice(-LISTED_EFFECTS));
  if (effects.length <= LISTED_EFFECTS) return last;
  return `${plural(effects.length, 'call')}, of which these are the last ${LISTED_EFFECTS}. For all: task-agent history ${taskId} --json\n${last}`;
}

/** A line to go below a list of calls that still stand. What only changed files is for `undo`. */
export function howToRevert(effects: PastEffect[], taskId: string): string {
  return effects.some(mayBeReverted)
    ? `\nOnce the task has ended, \`task-agent revert ${taskId}\` proposes the calls that make up for its own, where their tools name any.`
    : '';
}

function renderEffects(effects: PastEffect[]): string {
  const outcomes = {
    ok: '',
    error: ' (gave an error)',
    unknown: ' (outcome unknown)',
    skipped: ' (declined)',
    not_run: ' (not run)',
  };
  return effects
    .map((call) => {
      const { step, tool, args, outcome } = call;
      const doubt = tool === EXECUTOR ? ', which may have changed things' : '';
      const remarks = remarksOn(call).map((remark) => ` (${remark})`);
      return `step ${step}: ${tool} ${line(JSON.stringify(args), 120)}${doubt}${outcomes[outcome]}${remarks.join('')}`;
    })
    .join('\n');
}
