import { addUsage, NO_USAGE, type Usage } from '../task/usage.js';
import type { Scores } from './grading.js';
import type { Trial } from './run-suite.js';

/** Counts, and then means for each trial. */
export interface Summary {
  trials: number;
  /** Trials of tasks that can be done; `completed` and `hits` are among these. */
  doable: number;
  completed: number;
  hits: number;
  /** Trials of impossible tasks that ended `failed`. */
  rightlyFailed: number;
  falseCompletions: number;
  modelErrors: number;
  steps: number;
  retries: number;
  tokens: number;
  seconds: number;
  /** Of all trials together. */
  usage: Usage;
  scores?: Scores & { judged: number };
}

function mean<T>(items: T[], of: (item: T) => number): number {
  return items.reduce((sum, item) => sum + of(item), 0) / Math.max(1, items.length);
}

export function summarise(trials: Trial[]): Summary {
  const doable = trials.filter(({ impossible }) => !impossible);
  const scores = trials.flatMap((trial) => trial.scores ?? []);
  return {
    trials: trials.length,
    doable: doable.length,
    completed: doable.filter(({ status }) => status === 'completed').length,
    hits: doable.filter(({ hit }) => hit).length,
    rightlyFailed: trials.filter(({ impossible, hit }) => impossible && hit).length,
    falseCompletions: trials.filter(({ falseCompletion }) => falseCompletion).length,
    modelErrors: trials.filter(({ reason }) => reason === 'model_error').length,
    steps: mean(trials, ({ steps }) => steps),
    retries: mean(trials, ({ retries }) => retries),
    tokens: mean(trials, ({ tokens }) => tokens),
    seconds: mean(trials, ({ seconds }) => seconds),
    usage: trials.map(({ usage }) => usage).reduce(addUsage, NO_USAGE),
    scores:
      scores.length === 0
        ? undefined
        : {
            judged: scores.length,
            attainment: mean(scores, ({ attainment }) => attainment),
            completeness: mean(scores, ({ completeness }) => completeness),
            hallucination: mean(scores, ({ hallucination }) => hallucination),
          },
  };
}
