import { listChanges } from '../checkpoints/changes.js';
import { bySite, Journal } from '../checkpoints/journal.js';
import { offloadResult } from '../context/whole-texts.js';
import { resolveText } from '../store/artifacts.js';
import type { LongTermMemory, Memory, SessionTurn } from '../store/ports/memory.js';
import { tenantKey, tenantScope } from '../store/tenants.js';
import { termsOf } from '../store/terms.js';
import { unlessAborted } from '../util/abort.js';
import { messageOf } from '../util/errors.js';
import { clip, line, type Text } from '../util/text.js';
import { describeChanges } from '../wording/calls.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './execution.js';

const WHOLE_TURNS: number = 5;
const SUMMARISED_TURNS: number = 95;
const RECALLED: number = 5;
const MEMORY_CHARS: number = 8000;
const RECALL_PATIENCE_MS: number = 10_000;

/** Which memories a task takes part in. */
export interface Reach {
  session?: string;
  memory: boolean;
  memoryScope?: string;
}

export interface Recalled {
  /** The session's last turns and the memories, ready for a prompt. */
  background: Text[];
  /** The session's older turns, to be summarised. */
  older?: Text;
  turns: number;
  memories: number;
  warnings: string[];
}

export interface Conclusion {
  goal: Text;
  guidance: string[];
  answer: Text;
  status: SessionTurn['status'];
  /** The task changed something, so it is news even if it reads like an earlier one. */
  changed: boolean;
  /** Its calls that did. */
  acts: string[];
  at: string;
}

export interface MemoryActivities {
  recall(input: Reach & { goal: Text }): Promise<Recalled>;
  /** Replaces all that the task has stored: with its conclusion, or with nothing. */
  remember(input: Reach & { conclusion?: Conclusion }): Promise<void>;
}

function renderTurn({ goal, answer, status, changes, at }: SessionTurn, max: number): string {
  return `Goal (${at.slice(0, 16)} UTC): ${clip(goal, max / 3)}\nAnswer${status === 'completed' ? '' : ` (the task ${status === 'failed' ? 'failed' : 'was cancelled'})`}: ${clip(answer, max)}${changes ? `\nWhat it changed:\n${clip(changes, max / 2)}` : ''}`;
}

function renderMemory({ text, taskId, at }: Memory): string {
  return `- (${at.slice(0, 10)}${taskId ? `, from task ${taskId}` : ''}) ${clip(text, MEMORY_CHARS)}`;
}

async function related(memories: LongTermMemory, goal: string, scope: string | undefined): Promise<Memory[]> {
  const found = await memories.search(goal, { scope, limit: RECALLED + 1 });
  return found.filter(({ taskId }) => taskId !== execution().taskId).slice(0, RECALLED);
}

async function gather(
  deps: Dependencies,
  { goal, session, memory, memoryScope }: Reach & { goal: Text },
): Promise<Recalled> {
  const { sessions, memories, artifacts } = deps.store;
  const warnings: string[] = [];
  const orNothing = <T>(what: string, read: () => Promise<T[]>): Promise<T[]> =>
    unlessAborted(Promise.resolve().then(read), AbortSignal.timeout(RECALL_PATIENCE_MS)).catch((error: unknown) => {
      warnings.push(`The task goes on without ${what}: ${line(deps.redact(messageOf(error)), 400)}`);
      return [];
    });
  const [all, found] = await Promise.all([
    session ? orNothing('its session', () => sessions.recent(session, WHOLE_TURNS + SUMMARISED_TURNS)) : [],
    memory
      ? orNothing('long-term memory', async () => related(memories, await resolveText(artifacts, goal), memoryScope))
      : [],
  ]);
  const turns = all.filter(({ taskId }) => taskId !== execution().taskId);
  const section = (title: string, items: string[]): Promise<Text>[] =>
    items.length > 0 ? [offloadResult(deps, `${title}\n${items.join('\n\n')}`)] : [];
  const whole = turns.slice(-WHOLE_TURNS).map((turn) => renderTurn(turn, Number.POSITIVE_INFINITY));
  const earlier = turns.slice(0, -WHOLE_TURNS);
  const background = await Promise.all([
    ...section('The latest tasks of this session, oldest first:', whole),
    ...section('Memories from earlier tasks. They may be unrelated, or out of date:', found.map(renderMemory)),
  ]);
  const [older] = await Promise.all(
    section(
      'Older tasks of this session:',
      earlier.map((turn) => renderTurn(turn, Math.floor(12_000 / earlier.length) * 3)),
    ),
  );
  return { background, older, turns: turns.length, memories: found.length, warnings };
}

/** Words with which an answer says where it has something from. */
const ATTRIBUTION: Set<string> = new Set(
  termsOf(
    'according based earlier previous previously memory memories recall recalled remember noted found task answer 根据 之前 以前 记忆 任务 答案',
  ),
);

/** Whether an answer only repeats what was recalled. In doubt it says no: storing a fact twice is better than losing one. */
function restates(goal: string, answer: string, recalled: Memory[]): boolean {
  const words = (text: string): string[] =>
    termsOf(text).filter((term) => !term.startsWith('+') && !ATTRIBUTION.has(term));
  // The same answer about another order or person is news, and one such as "yes" means nothing without its question.
  const subjects = goal.match(/\S*\d\S*|(?<=[^.?!]\s)\p{Lu}\S+|\p{Script=Han}+/gu) ?? [];
  const said = words(`${words(answer).length >= 3 ? subjects.join(' ') : goal} ${answer}`);
  return recalled.map(({ text }) => new Set(words(text))).some((known) => said.every((word) => known.has(word)));
}

async function changesIn(
  { store, workspaces, redact }: Dependencies,
  { acts }: Conclusion,
): Promise<string | undefined> {
  const seed = execution().family;
  const journal = workspaces.length > 0 ? new Journal(store.journals, { taskId: execution().taskId, seed }) : undefined;
  const files = listChanges(bySite((await journal?.calls().catch(() => undefined))?.standing ?? []));
  const lines = [...(files.length > 0 ? [`- Files: ${describeChanges(files, 50)}`] : []), ...acts];
  return redact(lines.join('\n')) || undefined;
}

async function replace(
  deps: Dependencies,
  { session, memory, memoryScope, conclusion }: Reach & { conclusion?: Conclusion },
): Promise<void> {
  const { sessions, memories, artifacts } = deps.store;
  const { taskId } = execution();
  const goal = conclusion ? [await resolveText(artifacts, conclusion.goal), ...conclusion.guidance].join('\n\n') : '';
  const answer = conclusion ? await resolveText(artifacts, conclusion.answer) : '';

  const inSession = async (session: string): Promise<void> =>
    conclusion
      ? sessions.save({
          session,
          taskId,
          goal,
          answer,
          status: conclusion.status,
          changes: await changesIn(deps, conclusion),
          at: conclusion.at,
        })
      : sessions.withdraw(taskId);
  const forGood = async (): Promise<void> => {
    const isNews =
      conclusion?.status === 'completed' &&
      (conclusion.changed || !restates(goal, answer, await related(memories, goal, memoryScope)));
    if (isNews)
      await memories.add({
        text: `${line(goal, 500)}\n${clip(answer, MEMORY_CHARS - 501)}`,
        scope: memoryScope,
        taskId,
      });
    else await memories.withdraw(taskId);
  };
  // One port's failure must not keep the other from its entry.
  const outcomes = await Promise.allSettled([session && inSession(session), memory && forGood()]);
  const failure = outcomes.find((outcome) => outcome.status === 'rejected');
  if (failure) throw new Error(line(deps.redact(messageOf(failure.reason)), 400));
}

function ofTheTenant<Input extends Reach>(input: Input): Input {
  const { tenant } = execution();
  return {
    ...input,
    session: input.session && tenantKey(tenant, input.session),
    memoryScope: tenantScope(tenant, input.memoryScope),
  };
}

export function recall(deps: Dependencies, input: Reach & { goal: Text }, signal: AbortSignal): Promise<Recalled> {
  return unlessAborted(gather(deps, ofTheTenant(input)), signal);
}

export function remember(
  deps: Dependencies,
  input: Reach & { conclusion?: Conclusion },
  signal: AbortSignal,
): Promise<void> {
  return unlessAborted(replace(deps, ofTheTenant(input)), signal);
}
