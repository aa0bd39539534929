import { workflowInfo } from '@temporalio/workflow';
import type { Revision } from '../task/input.js';
import { isOpen, nextRound } from '../task/steps.js';
import { local } from './activities.js';
import { recordPlan } from './planning.js';
import { remember } from './remembering.js';
import { compress } from './review.js';
import { Handover, type Run, together } from './run.js';
import { runStep } from './step.js';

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
    recordPlan(run, { steps: open.map(({ action, source, parallel }) => ({ action, source, parallel })) });
}

/** Notices that the workflow was reset since the last round, and takes up the rewind's revision. */
async function takeUpRewind(run: Run): Promise<void> {
  const { runId, revision, executor } = await run.ledger.across(local.beginRound(run.knownRun));
  run.executor = executor;
  if (runId === run.knownRun) return;
  run.knownRun = runId;
  run.record({ kind: 'rewound', ...revision });
  if (revision) revise(run, revision);
  await remember(run);
}

export async function runRound(run: Run): Promise<void> {
  if (run.rounds++ > 0 && workflowInfo().continueAsNewSuggested) throw new Handover();

  // This event marks the point that a rewind resets to. It comes before the gate, since a rewind may move the limits.
  const fresh = nextRound(run.memory).filter((step) => !step.progress);
  run.record({ kind: 'round', steps: fresh.map((step) => step.id) });
  await takeUpRewind(run);
  await run.gate(!nextRound(run.memory).some((step) => step.id <= run.memory.lastStep));

  const steps = nextRound(run.memory);
  if (steps.length === 0) return;
  const fingerprints = await together(
    run,
    steps.map((step) => runStep(run, step.id)),
  );
  run.record({ kind: 'round_end', fingerprints: fingerprints.flat() });
  await compress(run);
}
