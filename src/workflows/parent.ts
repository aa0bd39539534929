import { CancellationScope, condition, getExternalWorkflowHandle } from '@temporalio/workflow';
import { SUBTASK_NEWS } from '../task/signals.js';
import type { TaskMemory } from '../task/state.js';
import { local } from './proxies.js';
import type { Run } from './run.js';

/** A sub-task that waits makes no call, so only a signal now and then shows it that its parent is gone. */
const CHECK_MS = { first: 10_000, most: 3_600_000 };

function newsIn({ status, requests }: TaskMemory): string {
  return status === 'waiting' || status === 'paused' ? [status, ...requests.map(({ id }) => id)].join() : '';
}

/** Has the parent look at this task, if it has one. False if that has ended. */
export async function tellParent({ id: task, parent }: TaskMemory): Promise<boolean> {
  const { taskId, call } = parent?.line.at(-1) ?? {};
  if (taskId === undefined) return true;
  const send = (): Promise<void> => getExternalWorkflowHandle(taskId).signal(SUBTASK_NEWS.name, { call, task });
  return CancellationScope.nonCancellable(send).then(
    () => true,
    () => false,
  );
}

/** Tells a sub-task's parent whenever it has other requests, or begins or ends a wait or a pause. */
export function keepParentTold(run: Run): void {
  if (!run.memory.parent) return;
  void CancellationScope.nonCancellable(async () => {
    for (let [told, pauseMs] = ['', CHECK_MS.first]; ; pauseMs = Math.min(CHECK_MS.most, pauseMs * 2)) {
      const hasNews = (): boolean => newsIn(run.memory) !== told && !run.isClosing;
      await (told ? condition(hasNews, pauseMs) : condition(hasNews));
      told = newsIn(run.memory);
      if (!(await tellParent(run.memory)) && !(await local.isOpen(run.memory.parent?.line.at(-1)?.taskId ?? '')))
        return local.cancelThisRun();
    }
  });
}
