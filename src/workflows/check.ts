import { cardOf } from '../task/card.js';
import { weighEvidence } from '../task/evidence.js';
import { truncateFindings } from '../task/fallbacks.js';
import { findingsToCompress } from '../task/limits.js';
import { callModel, ifModelCan } from './call-model.js';
import { acting, whyFailed } from './proxies.js';
import { type Run, Stop } from './run.js';

async function runHostCheck(run: Run): Promise<{ ok: boolean; output: string }> {
  await run.waitFor(() => !run.memory.paused);
  return acting(run, 'Run the check')
    .hostCheck({ metadata: run.memory.metadata })
    .catch((error: unknown) => ({ ok: false, output: whyFailed(error) }));
}

/** Checks whether the goal is met. True when it is not, and a plan made meanwhile is still worth following. */
export async function check(run: Run): Promise<boolean> {
  const { goalVersion } = run;
  const { hostCheck, files, resolved, ...claim } = await callModel(run, 'check', { summary: 'Check the goal' }, () => ({
    card: cardOf(run.memory),
  }));
  const verdict = weighEvidence(run.memory, claim);
  const host = verdict.done && hostCheck && run.goalVersion === goalVersion ? await runHostCheck(run) : undefined;
  if (run.goalVersion !== goalVersion) return false;

  if (host?.ok === false) {
    const missing = `The operator's check failed${host.output ? `:\n${host.output}` : '.'}`;
    run.record({ kind: 'check', done: false, missing, command: 'failed', files });
  } else {
    run.record({ kind: 'check', ...verdict, command: host && 'passed', files, resolved });
  }
  const { due, config, missing } = run.memory;
  if (due !== 'deliver' && config.mode === 'fixed') {
    throw new Stop({ reason: 'unmet', detail: `The plan ran, but the goal is not met. ${missing ?? ''}`.trim() });
  }
  return due === 'plan' && !host;
}

/** Folds the oldest findings into the summary, when there are too many. */
export async function compress(run: Run): Promise<void> {
  const old = findingsToCompress(run.memory);
  if (old.length === 0) return;
  const written = await ifModelCan(
    run,
    'summarise the findings, so they were cut short',
    callModel(run, 'compress', { summary: `Summarise ${old.length} findings` }, () => ({
      card: { ...cardOf(run.memory), findings: old, steps: [], calls: [], background: [] },
    })),
  );
  const summary = written ?? truncateFindings(run.memory.findingsSummary, old);
  run.record({ kind: 'compress', dropped: old.length, summary, method: written ? 'model' : 'truncation' });
}
