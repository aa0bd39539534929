import type { Proposal } from '../activities/batches/propose.js';
import type { CallResponse, Ran, SentClaim } from '../activities/call-runner.js';
import type { ToolInput } from '../activities/runners.js';
import type { FileScope } from '../activities/task-files.js';
import { type PendingCall, summarizeCall } from '../task/calls.js';
import { cardOf } from '../task/card.js';
import { toolOf } from '../task/decisions.js';
import type { EventOf } from '../task/events.js';
import { namedIn } from '../task/files.js';
import { progressOf, stepOf } from '../task/steps.js';
import { inside } from '../task/trace.js';
import type { JsonObject } from '../util/json.js';
import { clip } from '../util/text.js';
import { scriptOf } from '../wording/call-shapes.js';
import { askAboutRepeat, askApproval } from './approvals.js';
import { hostCalls, whyFailed } from './proxies.js';
import type { Run } from './run.js';

/** How a call ended. */
export type CallEnding = Pick<
  EventOf<'tool'>,
  | 'outcome'
  | 'result'
  | 'artifact'
  | 'logged'
  | 'file'
  | 'files'
  | 'changedFiles'
  | 'subject'
  | 'old'
  | 'tries'
  | 'ruledBy'
  | 'awaitedEvent'
> &
  /** Of a script, which is a read unless its batch has made a call. */
  Partial<Pick<EventOf<'tool'>, 'effect'>>;

const WRONG_STORE: string =
  'A worker with another store took a call of this task, and did not make it: that store cannot say what the task has already done. The task waits for a worker with the TASK_AGENT_HOME or TASK_AGENT_DATABASE_URL that its first worker had.';

function claimOf(
  { memory: { effects, worker } }: Run,
  { effect, state, repeatApproved, resumes, awaited }: PendingCall,
): SentClaim {
  // A read is not logged, so its input need not grow with the rulings.
  const settled = effect === 'read' ? [] : effects.settled;
  return {
    ...effects,
    settled,
    repeatApproved,
    resumes,
    awaited,
    store: worker?.store,
    wasSent: state === 'running' || undefined,
  };
}

/** What a worker needs to find the files that a call's arguments name, or without those, any. */
export function filesFor({ memory: { attached = [], produced = [], follows } }: Run, args?: JsonObject): FileScope {
  const all = [...attached, ...produced];
  return { named: args ? namedIn(args, all) : all, earlier: follows?.turns };
}

export function recordStart(run: Run, step: number, { id, tool, args }: PendingCall): void {
  const script = scriptOf(args);
  const summary = summarizeCall(tool, args);
  run.record({ kind: 'call', step, call: id, tool, summary, command: script && clip(script, 1000) });
}

function toTool(run: Run, step: number, call: PendingCall): Promise<Proposal> {
  const { tool, args, argsArtifact, effect, seed, approved, by, edited } = call;
  const { metadata, reverts } = run.memory;
  const allowed = run.memory.allowed.filter((entry) => toolOf(entry) === tool);
  recordStart(run, step, call);
  const input: ToolInput = {
    step,
    tool,
    args,
    argsArtifact,
    effect,
    seed,
    approved,
    by,
    edited,
    metadata,
    allowed,
    // A script may put a name together.
    ...filesFor(run, call.kind === 'script' ? undefined : args),
    claimContext: claimOf(run, call),
    trace: inside(run.memory, step),
  };
  const { callTool, runScript, proposeRevert } = hostCalls(run, summarizeCall(tool, args));
  if (reverts) return run.send(proposeRevert, { ...input, reverts });
  return run.send<ToolInput, Proposal>(call.kind === 'script' ? runScript : callTool, input);
}

function toExecutor(run: Run, id: number, call: PendingCall): Promise<CallResponse> {
  const { action: planned, source, then } = stepOf(run.memory, id);
  const { attempt, retryOf } = progressOf(run.memory, id);
  const action = typeof call.args.action === 'string' ? call.args.action : planned;
  run.record({ kind: 'call', step: id, call: call.id, tool: call.tool, summary: '', isExecutor: true });
  return run.send(hostCalls(run, `Step ${id}: ${action}`).delegate, {
    step: { id, action, source, then },
    card: cardOf(run.memory),
    attempt,
    advice: retryOf?.advice,
    metadata: run.memory.metadata,
    once: run.executor === 'once',
    seed: call.seed,
    claimContext: claimOf(run, call),
    trace: inside(run.memory, id),
  });
}

export function endingOf(run: Run, ran: Ran): CallEnding {
  const { ok, unknown, text, artifact, logged, file, files, changedFiles, warning, subject, tries, ruledBy } = ran;
  if (warning) run.warn(warning);
  const outcome = unknown ? 'unknown' : ok ? 'ok' : 'error';
  return { outcome, result: text, artifact, logged, file, files, changedFiles, subject, tries, ruledBy };
}

/** How the call ended, if that came back to a run which was upgraded before it could record it. */
export function carriedEnding(run: Run, step: number, { id }: PendingCall): CallEnding | undefined {
  const carried = run.carried.take<Ran>({ activity: 'call', step, call: id });
  return carried && endingOf(run, carried.value);
}

/** Each look adds to history, so they grow far apart. Any news brings the next one forward. */
async function waitForTheStore(run: Run): Promise<void> {
  run.warn(WRONG_STORE);
  const tries = ++run.wrongStores;
  const waitMs = tries > 360 ? 3_600_000 : Math.min(10_000, 250 * 2 ** tries);
  const { seq } = run.memory;
  await run.waitFor(() => waitMs > 10_000 && run.memory.seq > seq, Date.now() + waitMs);
}

/** Has a worker claim and run the call. Gives nothing when the worker finds that the world has changed, and does not. */
export async function sendCall(run: Run, step: number, call: PendingCall): Promise<CallEnding | undefined> {
  const carried = carriedEnding(run, step, call);
  if (carried) return carried;
  let response: Proposal;
  try {
    response = await (call.kind === 'executor' ? toExecutor : toTool)(run, step, call);
  } catch (error) {
    const why = whyFailed(error);
    if (call.kind === 'executor') return { outcome: 'error', result: why };
    return {
      outcome: call.effect === 'read' ? 'error' : 'unknown',
      result: `The call gave no result: ${clip(why, 1000)}`,
    };
  }

  if (response.totals?.length) run.record({ kind: 'totals', totals: response.totals });
  if (response.kind === 'proposed') {
    const { counts, said, toAsk, ofSubtasks } = response;
    return void run.record({ kind: 'batch', phase: 'proposed', step, call: call.id, counts, said, toAsk, ofSubtasks });
  }
  run.correct(response.corrections);
  switch (response.kind) {
    case 'ran':
      return endingOf(run, response);
    case 'already made':
      return { outcome: response.isTheSame ? 'ok' : 'not_run', result: response.text, old: true };
    case 'repeat':
      askAboutRepeat(run, step, call, response);
      return undefined;
    case 'reconsider':
      run.record({ kind: 'returned', step, call: call.id, effect: response.effect });
      if (response.approval) askApproval(run, step, call, response.approval);
      return undefined;
    case 'store':
      // Only the task's own store can say what became of a call that an earlier run sent.
      if (call.state !== 'running')
        run.record({ kind: 'returned', step, call: call.id, effect: call.effect, resumes: response.resumes });
      run.recordWorker({ store: response.store });
      if (run.memory.worker?.store !== response.store) await waitForTheStore(run);
      return undefined;
  }
}
