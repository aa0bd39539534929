import type { CheckInput, HostVerdict } from '../activities/check.js';
import { weighEvidence } from '../task/evidence.js';
import { callModel } from './call-model.js';
import { CheckReads } from './check-reads.js';
import { compress } from './compress.js';
import type { Goal } from './goal.js';
import { planAhead } from './plan.js';
import { hostCalls, whyFailed } from './proxies.js';
import { type Run, Stop } from './run.js';

async function runHostCheck(run: Run): Promise<HostVerdict> {
  await run.waitFor(() => !run.memory.paused);
  return run
    .send(hostCalls(run, 'Run the check').hostCheck, { metadata: run.memory.metadata })
    .catch((error: unknown) => ({ ok: false, output: whyFailed(error) }));
}

/** Checks whether the goal is met. True when it is not, and a plan made meanwhile is still worth following. */
async function check(run: Run, goal: Goal): Promise<boolean> {
  const { draft } = run.memory;
  const reads = new CheckReads(run, 'check');
  const options = { summary: draft ? 'Check the answer' : 'Check the goal' };
  const input = (): CheckInput => {
    const { plannedAt = 0, lastStep, config, outputKey } = run.memory;
    // An earlier check has seen the results from before the plan. But an answer may rest on any.
    const resultsAfter = draft || plannedAt === lastStep ? 0 : plannedAt;
    return { ...reads.input(resultsAfter), draft, schema: draft && config.outputSchema, outputKey };
  };
  let claim = await callModel(run, 'check', options, input);
  while ('look' in claim) {
    goal.assertCurrent();
    await reads.make(claim.look);
    goal.assertCurrent();
    claim = await callModel(run, 'check', options, input);
  }
  const { files, resolved, output } = claim;
  goal.assertCurrent();
  const verdict = weighEvidence(run.memory, claim);
  // The host's check is of the whole, of which a sub-task does one piece.
  const host = verdict.done && claim.hasHostCheck && !run.memory.parent ? await runHostCheck(run) : undefined;
  if (host?.warning) run.warn(host.warning);
  goal.assertCurrent();

  if (host?.ok === false) {
    const missing = `The operator's check failed${host.output ? `:\n${host.output}` : '.'}`;
    run.record({ kind: 'check', done: false, missing, command: 'failed', files, artifact: host.artifact });
  } else {
    run.record({ kind: 'check', ...verdict, command: host && 'passed', files, resolved, output });
  }
  const { milestone, config, missing } = run.memory;
  if (milestone === 'unmet' && config.mode === 'fixed') {
    throw new Stop({ reason: 'unmet', detail: `The plan ran, but the goal is not met. ${missing ?? ''}`.trim() });
  }
  // The round left this for after the check, which an answer should not wait for.
  if (draft && milestone === 'unmet') await compress(run);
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
