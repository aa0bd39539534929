import type { EventBody } from '../task/events.js';
import { MAX_FILES_AT_ONCE } from '../task/files.js';
import type { ResetNews } from '../task/protocol.js';
import type { Revision } from '../task/revision.js';
import { isOpen } from '../task/steps.js';
import { roundCost } from '../task/usage.js';
import { inParts } from '../util/lists.js';
import { recordPlan } from './plan.js';
import { remember } from './recall.js';
import type { Run } from './run.js';

/** Makes the change that a rewind or a fork asks for, just before its step runs. */
export function revise(run: Run, { actions, guidance, replan, unpause, by }: Revision): void {
  if (unpause) run.record({ kind: 'resume', by });
  for (const { id } of run.memory.steps.filter(isOpen)) {
    const action = actions[id];
    if (action) run.record({ kind: 'step', step: id, action });
  }
  const open = run.memory.steps.filter((step) => isOpen(step) && step.id > run.memory.lastStep);
  for (const text of guidance) run.record({ kind: 'steer', text, by });
  // Guidance drops the plan, but a person who also names the step's action means that step to run.
  if (guidance.length > 0 && !replan)
    recordPlan(run, { steps: open.map(({ action, source, parallel, then }) => ({ action, source, parallel, then })) });
}

/** Records a rewind or a fork. The files that still stand may be many, so they follow in events of their own. */
export function recordBranching(run: Run, event: EventBody & { kind: 'rewound' | 'forked' }): void {
  const { standing } = event;
  run.record({ ...event, standing: standing && { ...standing, files: undefined } });
  for (const files of inParts(standing?.files ?? [], MAX_FILES_AT_ONCE))
    run.record({ kind: 'files', from: 'standing', files });
}

/** Records a reset at once, and then withdraws what the abandoned branch had concluded. */
export function takeUpReset(
  run: Run,
  { revision, spent, standing, corrections, events, subtasks }: ResetNews,
): Promise<void> {
  const { hostSteps: _h, left: _l, ...asked }: Partial<Revision> = revision ?? {};
  recordBranching(run, {
    kind: 'rewound',
    ...asked,
    spent: spent && roundCost(spent + (run.memory.subtasks?.spent ?? 0)),
    standing,
  });
  if (subtasks) run.record({ kind: 'subtasks', phase: 'counted', ...subtasks });
  run.correct(corrections);
  // It may have been taken back on the branch that was left.
  if (run.memory.allowed.length > 0) run.record({ kind: 'revoked', allowed: run.memory.allowed });
  for (const { decisionId, ...event } of events)
    if (event.id === undefined || !run.memory.eventIds?.includes(event.id))
      run.record({ kind: 'event', name: event.name, event: { ...event, old: true }, decisionId });
  if (revision) revise(run, revision);
  return remember(run);
}
