import { cardOf } from '../task/card.js';
import { weighEvidence } from '../task/evidence.js';
import { callModel } from './call-model.js';
import type { Goal } from './goal.js';
import { planAhead } from './plan.js';
import { hostCalls, whyFailed } from './proxies.js';
import { type Run, Stop } from './run.js';
import { factsIn } from './versions.js';

async function runHostCheck(run: Run): Promise<{ ok: boolean; output: string }> {
  await run.waitFor(() => !run.memory.paused);
  return hostCalls(run, 'Run the check')
    .hostCheck(run.references.pack({ metadata: run.memory.metadata }))
    .catch((error: unknown) => ({ ok: false, output: whyFailed(error) }));
}

/** Checks whether the goal is met. True when it is not, and a plan made meanwhile is still worth following. */
async function check(run: Run, goal: Goal): Promise<boolean> {
  const claim = await callModel(run, 'check', { summary: 'Check the goal' }, () => ({ card: cardOf(run.memory) }));
  const { files, resolved } = claim;
  goal.assertCurrent();
  const verdict = weighEvidence(run.memory, claim);
  const host = verdict.done && factsIn(claim).check ? run.references.unpack(await runHostCheck(run)) : undefined;
  goal.assertCurrent();

  if (host?.ok === false) {
    const missing = `The operator's check failed${host.output ? `:\n${host.output}` : '.'}`;
    run.record({ kind: 'check', done: false, missing, command: 'failed', files });
  } else {
    run.record({ kind: 'check', ...verdict, command: host && 'passed', files, resolved });
  }
  const { milestone, config, missing } = run.memory;
  if (milestone === 'unmet' && config.mode === 'fixed') {
    throw new Stop({ reason: 'unmet', detail: `The plan ran, but the goal is not met. ${missing ?? ''}`.trim() });
  }
  return milestone === 'unmet' && !host;
}

/** Checks the goal. `withPlan` makes the next plan meanwhile, to be followed if the check finds that there is more to do. */
export async function review(run: Run, goal: Goal, withPlan: boolean): Promise<void> {
  const next = withPlan ? planAhead(run, goal) : undefined;
  const planStands = await check(run, goal).catch((error: unknown) => {
    next?.discard();
    throw error;
  });
  if (planStands) await next?.adopt();
  else next?.discard();
}
