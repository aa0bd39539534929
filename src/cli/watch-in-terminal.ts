import type { TaskClient } from '../client.js';
import { isShort } from '../task/batches.js';
import type { TaskEvent } from '../task/events.js';
import { spentBudget } from '../task/limits.js';
import type { TaskMemory } from '../task/state.js';
import type { Task } from '../task/view.js';
import { messageOf } from '../util/errors.js';
import { watchTask } from '../watch-task.js';
import type { TaskWorker } from '../worker.js';
import type { OutputFlags } from './flags.js';
import { hasKeyboard } from './input-line.js';
import { onInterrupt } from './interrupt.js';
import { requestHandler } from './prompts.js';
import { Progress } from './render/progress.js';
import { renderBatches, renderNotes, renderOutcome, renderProduced, renderUnsettled } from './render/task.js';
import { EXIT, note, print, printJson } from './render/terminal.js';

/** How long calls in flight get to finish after Ctrl-C. */
const INTERRUPT_GRACE_MS: number = 2000;

const REMEDIES: Partial<Record<string, string>> = {
  max_steps: ' --max-steps N',
  maxTokens: ' --max-tokens N',
  maxCost: ' --max-cost USD',
  deadline: ' --deadline D',
  model_error: '',
};

export function howToGoOn(task: Task): string[] {
  const remedy = REMEDIES[(task.reason === 'budget' ? spentBudget(task)?.limit : task.reason) ?? ''];
  return remedy === undefined ? [] : [`To go on from here: task-agent resume ${task.id}${remedy}`];
}

export async function stopWorking(worker: TaskWorker | undefined, signal: unknown): Promise<void> {
  await worker?.close(signal === 'SIGTERM' ? undefined : INTERRUPT_GRACE_MS);
}

export async function reportEnd(client: TaskClient, task: Task, { json }: OutputFlags): Promise<number> {
  const completed = task.status === 'completed';
  // The contents, which the counts of lines need, may be on another machine.
  const diff = task.changes?.length ? await (await client.files(task.id)).diff({}).catch(() => undefined) : undefined;
  const errors = task.errors.filter(({ resolved }) => !resolved || !completed);
  for (const notes of renderNotes({ ...task, errors }, diff?.files)) note(`\n${notes}`, 'dim');
  if (diff) note(`To see them: task-agent diff ${task.id}   To put them back: task-agent undo ${task.id}`, 'dim');
  note('');
  if (json) printJson(task);
  else print(task.output === undefined ? (task.answer ?? '') : JSON.stringify(task.output, null, 2));
  for (const files of renderProduced(task)) note(`\n${files}`);
  note(`\n${task.id}: ${renderOutcome(task)}`, completed ? 'green' : 'red');
  if (task.detail && (json || !task.answer?.includes(task.detail))) note(task.detail);
  for (const batches of renderBatches(task)) note(batches, task.batches.some(isShort) ? 'yellow' : undefined);
  for (const unsettled of renderUnsettled(task)) note(unsettled, 'yellow');
  for (const remedy of howToGoOn(task)) note(remedy);
  const link = client.link(task.id);
  if (link) note(link, 'dim');
  return completed ? EXIT.ok : EXIT.failed;
}

/** Shows a task from a known state until it ends, asking at the terminal where it can. Gives the exit status. */
export async function watchInTerminal(
  client: TaskClient,
  from: TaskMemory,
  worker: TaskWorker | undefined,
  flags: OutputFlags,
): Promise<number> {
  const { id } = from;
  const interrupt = onInterrupt();
  const progress = new Progress(client);
  const onEvent = (event: TaskEvent, memory: TaskMemory): void => {
    if (flags.event) (flags.json ? note : print)(JSON.stringify(event));
    else progress.show(event, memory);
  };
  const onDelta = progress.isLive && !flags.event ? progress.showText.bind(progress) : undefined;
  const onError = (error: unknown): void => progress.say(messageOf(error), 'red');
  const onRequest = requestHandler(progress, () => interrupt.abort('SIGINT'));
  const steer = (text: string): void =>
    void client.steer(id, text).catch((error: unknown) => progress.say(`Not sent. ${messageOf(error)}`, 'red'));
  if (!flags.event && hasKeyboard())
    progress.takeInput({ onText: steer, onLeave: (key) => key === 'c' && interrupt.abort('SIGINT') });
  try {
    const watching = watchTask(client, from, { onEvent, onDelta, onRequest, onError, signal: interrupt.signal });
    await Promise.race([watching, ...(worker ? [worker.done] : [])]);
    progress.stop();
    return await reportEnd(client, await client.status(id), flags);
  } catch (error) {
    progress.stop();
    if (!interrupt.signal.aborted) throw error;
    note(`\nInterrupted. The task is kept. To go on: task-agent resume ${id}`, 'yellow');
    await stopWorking(worker, interrupt.signal.reason);
    if (flags.json) printJson(await client.status(id));
    return EXIT.interrupted;
  }
}
