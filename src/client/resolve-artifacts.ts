import type { RecordedRun } from '../history/recorded-run.js';
import { resolveArguments, resolveText } from '../store/artifacts.js';
import type { ArtifactStore } from '../store/ports/artifacts.js';
import type { TaskMemory, TaskRequest } from '../task/state.js';
import { type Task, viewOf } from '../task/view.js';
import { messageOf } from '../util/errors.js';
import { line, type Text } from '../util/text.js';
import { withBatchCounts } from './batches.js';
import { withRevocations } from './conversations/allowances.js';
import type { Backend } from './launch.js';
import { withSettlements } from './settle.js';
import { withSubtaskSums } from './subtasks.js';

/** The request with its arguments and preview whole, since an approval is bound to all of them. */
export async function resolveRequest(artifacts: ArtifactStore, request: TaskRequest): Promise<TaskRequest> {
  if (request.kind !== 'tool' && request.kind !== 'repeat') return request;
  const { argsArtifact: _, previewArtifact: artifact, ...rest } = request;
  const preview = request.preview && (await resolveText(artifacts, { text: request.preview, artifact }));
  return { ...rest, args: await resolveArguments(artifacts, request), preview };
}

/** The task with its goal, answer and requests whole. What the store cannot give stays an excerpt, with a warning. */
export async function resolveTask(artifacts: ArtifactStore, memory: TaskMemory): Promise<Task> {
  const warnings = new Set(memory.warnings);
  const orElse = <T>(work: Promise<T>, excerpt: T): Promise<T> =>
    work.catch((error: unknown) => {
      warnings.add(`Some text is shown cut short. ${messageOf(error)}`);
      return excerpt;
    });
  const whole = (text: Text): Promise<Text> =>
    orElse(
      resolveText(artifacts, text).then((all) => ({ text: all })),
      text,
    );
  const goal = await whole(memory.goal);
  const answer = memory.answer && (await whole(memory.answer));
  const draft = memory.draft && !answer ? { ...memory.draft, ...(await whole(memory.draft)) } : undefined;
  const requests = await Promise.all(
    memory.requests.map((request) => orElse(resolveRequest(artifacts, request), request)),
  );
  return viewOf({ ...memory, goal, answer, draft, requests, warnings: [...warnings] });
}

/** Whether a workflow's own result has all that `resolveRun` would give. */
export function isWhole({ goalArtifact, answerArtifact, workspace, unsettled, batches }: Task): boolean {
  return (
    !(goalArtifact ?? answerArtifact ?? workspace) &&
    unsettled?.length === 0 &&
    batches?.every(({ artifact, unknown }) => artifact && unknown === 0)
  );
}

export function describeRetrying({ retrying }: RecordedRun): string | undefined {
  return (
    retrying &&
    `Its "${retrying.activity}" is at try ${retrying.tries}. The last one ended with: ${line(retrying.why, 200)}. Look at the worker's log and its load.`
  );
}

/** The task as a run's history shows it, with what Temporal knows and the ledger does not. */
export async function resolveRun(backend: Backend, run: RecordedRun): Promise<Task> {
  const { problem, closed, cancelRequested } = run;
  const memory = await withSettlements(backend.store, run.memory)
    .then((settled) => withBatchCounts(backend.store, settled))
    .then((settled) => withSubtaskSums(backend.store, settled))
    .then((settled) => withRevocations(backend.store, settled))
    .catch(() => run.memory);
  const notes = [
    problem && `Workers cannot advance this task: ${problem}`,
    cancelRequested && 'It is being cancelled.',
    describeRetrying(run),
  ];
  const warnings = [...memory.warnings, ...notes.flatMap((note) => (note && !closed ? [note] : []))];
  const task = await resolveTask(backend.store.artifacts, { ...memory, warnings });
  if (!task.workspace) return task;
  const { TaskFiles } = await import('./files/task-files.js');
  return new TaskFiles(backend, memory).list().then(
    (changes) => ({ ...task, changes }),
    (error: unknown) => ({
      ...task,
      warnings: [...task.warnings, `Its changes to files cannot be listed. ${messageOf(error)}`],
    }),
  );
}
