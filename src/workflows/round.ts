import { patched, workflowInfo } from '@temporalio/workflow';
import type { Revision } from '../task/revision.js';
import { isOpen, nextRound } from '../task/steps.js';
import { compress } from './check.js';
import { remember } from './memories.js';
import { recordPlan } from './plan.js';
import { local } from './proxies.js';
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

/**
 * After a reset the run id differs for the past too, so it cannot be branched on. `patched` makes it safe: it records
 * that this round saw a new id, and on replay it answers from that record alone. Other rounds write nothing.
 */
function wasReset(run: Run): boolean {
  const { runId, unsafe } = workflowInfo();
  return (unsafe.isReplaying || runId !== run.knownRun) && patched(`reset-${run.memory.seq}`);
}

/** Takes up the revision of a rewind, if the workflow was reset since the last round. */
async function takeUpRewind(run: Run): Promise<void> {
  if (!wasReset(run)) return;
  const { runId, revision, spent } = await local.readReset();
  run.knownRun = runId;
  run.record({ kind: 'rewound', ...revision, spent });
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

  // A plan says who executes, but a run that goes on from a TaskMemory may not have made one.
  run.executor ??= await local.whoExecutes();
  const steps = nextRound(run.memory);
  if (steps.length === 0) return;
  const fingerprints = await together(
    run,
    steps.map((step) => runStep(run, step.id)),
  );
  run.record({ kind: 'round_end', fingerprints: fingerprints.flat() });
  await compress(run);
}
