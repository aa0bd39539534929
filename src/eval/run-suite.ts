import { cpSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import pLimit from 'p-limit';
import { type Agent, createAgent } from '../agent.js';
import { siteOf } from '../checkpoints/checkpoints.js';
import type { Model } from '../model/model.js';
import type { Env } from '../settings/env.js';
import { homeOf } from '../settings/env.js';
import { MODES, type TaskConfig } from '../task/config.js';
import type { Reason } from '../task/state.js';
import type { TaskStatus } from '../task/status.js';
import { totalTokens, type Usage } from '../task/usage.js';
import type { Task } from '../task/view.js';
import { runShell } from '../tools/workspace/command.js';
import { workspaceTools } from '../tools/workspace/index.js';
import { messageOf, UsageError } from '../util/errors.js';
import type { WorkerOptions } from '../worker.js';
import { type Scores, scoreByModel, scoreByRules, shareFound } from './grading.js';
import type { SuiteTask } from './suite.js';

const CHECK_SECONDS: number = 300;

export interface Trial {
  task: string;
  mode: TaskConfig['mode'];
  round: number;
  /** For `task-agent status` and `events`. */
  taskId: string;
  status: TaskStatus;
  reason?: Reason;
  detail?: string;
  answer?: string;
  impossible: boolean;
  /** The answer passed the suite's own check. For an impossible task: it gave up, and not for a model error. */
  hit: boolean;
  falseCompletion: boolean;
  steps: number;
  /** Of steps, and of model calls. */
  retries: number;
  tokens: number;
  /** With the cached and reasoning tokens, and the cost. The judge's call is not in it. */
  usage: Usage;
  seconds: number;
  scores?: Scores;
  judgeError?: string;
}

export interface SuiteOptions {
  /** Makes a worker's options. A worker closes its tools, so each needs its own. */
  worker(): Promise<WorkerOptions>;
  env: Env;
  rounds: number;
  concurrency: number;
  judge?: Model | 'rules';
  signal: AbortSignal;
  onTrial(trial: Trial): void;
  /** An error stopped the suite after some trials, whose results are still given. */
  onStopped(error: unknown): void;
}

/** Nobody is there to ask, so whatever is not allowed is declined. File edits are allowed, since they hit a copy. */
async function startAgent({ worker, env }: SuiteOptions, workspace?: string): Promise<Agent> {
  const options = await worker();
  return createAgent({
    ...options,
    // Whatever the options say, a suite must not take other tasks' work.
    queue: undefined,
    tools: [...(options.tools ?? []), ...(workspace ? workspaceTools(workspace, env) : [])],
    // A task that has no folder has nothing to put into a sandbox.
    ...(!workspace && { sandbox: false, sandboxHost: [], sandboxRead: [] }),
    allow: [...(options.allow ?? []), ...(workspace ? ['write_file', 'edit_file'] : [])],
    onRequest: () => ({ decision: 'skip', reason: 'This tool is not allowed here. Do without it.', by: 'eval' }),
  });
}

async function isHit(spec: SuiteTask, task: Task, folder: string, { env, signal }: SuiteOptions): Promise<boolean> {
  if (spec.impossible) return task.status === 'failed' && task.reason !== 'model_error';
  if (spec.expected && shareFound(task.answer ?? '', spec.expected) < 1) return false;
  if (!spec.check) return true;
  const answerFile = join(folder, 'answer.txt');
  writeFileSync(answerFile, task.answer ?? '');
  const options = {
    cwd: join(folder, 'workspace'),
    env,
    seconds: CHECK_SECONDS,
    signal,
    variables: { ANSWER_FILE: answerFile },
  };
  return (await runShell(spec.check, options)).ok;
}

async function judged(
  spec: SuiteTask,
  task: Task,
  hit: boolean,
  { judge, signal }: SuiteOptions,
): Promise<Pick<Trial, 'scores' | 'judgeError'>> {
  if (judge === undefined) return {};
  if (judge === 'rules') return { scores: scoreByRules(task, hit, spec.expected) };
  return scoreByModel(judge, task, spec.expected, signal).then(
    (scores) => ({ scores }),
    (error: unknown) => ({ judgeError: messageOf(error) }),
  );
}

async function runTrial(
  shared: Agent,
  spec: SuiteTask,
  mode: Trial['mode'],
  round: number,
  options: SuiteOptions,
): Promise<Trial> {
  const folder = mkdtempSync(join(tmpdir(), 'task-agent-eval-'));
  const workspace = join(folder, 'workspace');
  let own: Agent | undefined;
  try {
    mkdirSync(workspace);
    if (spec.workspace) cpSync(spec.workspace, workspace, { recursive: true, verbatimSymlinks: true });
    for (const [name, content] of Object.entries(spec.files ?? {})) {
      mkdirSync(dirname(join(workspace, name)), { recursive: true });
      writeFileSync(join(workspace, name), content);
    }
    own = spec.workspace || spec.files ? await startAgent(options, workspace) : undefined;
    const { client, start } = own ?? shared;
    const began = Date.now();
    const { id } = await start(spec.goal, { mode, maxSteps: spec.maxsteps, name: `eval: ${spec.id}`.slice(0, 200) });
    let retries = 0;
    try {
      for await (const event of client.events(id, { follow: true, signal: options.signal })) {
        if (event.kind === 'retry' || (event.kind === 'verify' && event.retry)) retries++;
      }
    } catch (error) {
      await client.cancel(id).catch(() => undefined);
      throw error;
    }
    const seconds = (Date.now() - began) / 1000;
    const task = await client.status(id);
    const { status, reason, detail, answer, stepCount: steps, usage } = task;
    const hit = await isHit(spec, task, folder, options);
    return {
      task: spec.id,
      mode,
      round,
      taskId: id,
      status,
      reason,
      detail,
      answer,
      impossible: spec.impossible,
      hit,
      falseCompletion: status === 'completed' && !hit,
      steps,
      retries,
      tokens: totalTokens(usage),
      usage,
      seconds,
      ...(await judged(spec, task, hit, options)),
    };
  } finally {
    await own?.close(0);
    const checkpoints = siteOf(join(realpathSync(folder), 'workspace'), homeOf(options.env)).folder;
    for (const path of [folder, checkpoints]) rmSync(path, { recursive: true, force: true });
  }
}

/** Runs each task in each mode, each time in a fresh copy of its workspace. When aborted, it gives the trials so far. */
export async function runSuite(suite: SuiteTask[], given: SuiteOptions): Promise<Trial[]> {
  const broken = new AbortController();
  const options = { ...given, signal: AbortSignal.any([given.signal, broken.signal]) };
  const shared = await startAgent(options);
  const plan = Array.from({ length: options.rounds }, (_, index) =>
    suite.flatMap((spec) => MODES.map((mode) => ({ spec, mode, round: index + 1 }))),
  );
  const trials = await pLimit(options.concurrency).map(plan.flat(), async ({ spec, mode, round }): Promise<Trial[]> => {
    try {
      options.signal.throwIfAborted();
      const trial = await runTrial(shared, spec, mode, round, options);
      // A wrong key or model would fail every trial alike, and the figures would say nothing about the model.
      if (trial.reason === 'model_error' && trial.tokens === 0)
        throw new UsageError(`The model never answered. ${trial.detail}`);
      options.onTrial(trial);
      return [trial];
    } catch (error) {
      if (!options.signal.aborted) broken.abort(error);
      return [];
    }
  });
  await shared.close(0);
  if (broken.signal.aborted && trials.flat().length === 0) throw broken.signal.reason;
  if (broken.signal.aborted) given.onStopped(broken.signal.reason);
  return trials.flat();
}
