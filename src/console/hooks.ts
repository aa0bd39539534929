import { useEffect, useState } from 'preact/hooks';
import { messageOf } from '../task/errors.js';
import { isLiveText } from '../task/events.js';
import { apply } from '../task/memory.js';
import { narrate } from '../task/narrate.js';
import { type LiveReply, Replies } from '../task/replies.js';
import type { TaskMemory } from '../task/state.js';
import { type Task, viewOf } from '../task/view.js';
import { get, stream, taskPath } from './api.js';

const POLL_MS: number = 2000;

/** Runs `pass` again and again, with a pause between, for as long as the component shows. `wake` ends a pause. */
function useLoop(key: string, start: (signal: AbortSignal) => () => Promise<void>): () => void {
  const [waker] = useState(() => ({ wake: (): void => undefined }));
  useEffect(() => {
    const left = new AbortController();
    const pass = start(left.signal);
    void (async (): Promise<void> => {
      while (!left.signal.aborted) {
        await pass();
        await new Promise<void>((resolve) => {
          waker.wake = resolve;
          setTimeout(resolve, POLL_MS);
        });
      }
    })();
    return () => left.abort();
  }, [key]);
  return () => waker.wake();
}

/** Temporal cannot push a listing, so lists are asked for again every moment. */
export function usePolled<T>(path: string): { data?: T; problem?: string } {
  const [state, setState] = useState<{ data?: T; problem?: string }>({});
  useLoop(path, (signal) => async () => {
    const change = await get<T>(path).then(
      (data) => ({ data, problem: undefined }),
      (error: unknown) => ({ problem: messageOf(error) }),
    );
    if (!signal.aborted) setState((last) => ({ ...last, ...change }));
  });
  return state;
}

export interface LiveTask {
  task?: Task;
  link?: string;
  /** The wait for a retry, or the call under way. */
  activity?: string;
  /** What models are writing now. */
  replies?: LiveReply[];
  problem?: string;
  /** Looks for new events at once: an ended task has no open stream. */
  wake(): void;
}

/** A task, kept up by folding its events with the workflow's own reducer. */
export function useTask(id: string): LiveTask {
  const [state, setState] = useState<{
    memory?: TaskMemory;
    link?: string;
    activity?: string;
    replies?: LiveReply[];
    problem?: string;
  }>({});
  const wake = useLoop(id, (signal) => {
    let known: { memory: TaskMemory; cursor: string; link?: string } | undefined;
    return async () => {
      try {
        known ??= await get<NonNullable<typeof known>>(taskPath(id, '/memory'));
        const at = known;
        // Each new stream starts with the text so far.
        let replies = new Replies();
        await stream(
          id,
          at.cursor,
          signal,
          () => setState(({ activity }) => ({ ...at, activity })),
          (event, cursor) => {
            replies = replies.with(event);
            if (isLiveText(event)) return setState((last) => ({ ...last, replies: replies.all, activity: undefined }));
            Object.assign(at, { memory: apply(at.memory, event), cursor });
            setState({
              ...at,
              replies: replies.all,
              activity: event.kind === 'retry' || event.kind === 'call' ? narrate(event).text : undefined,
            });
          },
        );
      } catch (error) {
        if (!signal.aborted) setState((last) => ({ ...last, problem: messageOf(error) }));
      }
    };
  });

  // Events carry only the head and tail of large texts. The server has them whole.
  const { memory } = state;
  const artifacts = [
    memory?.goal.artifact,
    memory?.answer?.artifact,
    memory?.draft?.artifact,
    ...(memory?.requests ?? []).map((request) => isCutShort(request) && request.id),
  ];
  const wanted = artifacts.some(Boolean) ? `${artifacts} ${memory?.guidance.length}` : '';
  const [whole, setWhole] = useState<{ key: string; task: Task }>();
  useEffect(() => {
    if (wanted)
      get<Task>(taskPath(id)).then(
        (task) => setWhole({ key: wanted, task }),
        () => undefined,
      );
  }, [wanted, state.problem]);

  const folded = memory && viewOf(memory);
  if (!folded || whole?.key !== wanted) return { ...state, task: folded, wake };
  const requests = folded.requests.map(
    (request) => whole.task.requests.find((other) => other.id === request.id) ?? request,
  );
  return {
    ...state,
    task: {
      ...folded,
      goal: whole.task.goal,
      answer: folded.answerArtifact ? whole.task.answer : folded.answer,
      draft: folded.draft && memory.draft?.artifact ? whole.task.draft : folded.draft,
      requests,
    },
    wake,
  };
}

export function isCutShort(request: Task['requests'][number]): boolean {
  return 'args' in request && Boolean(request.argsArtifact || request.previewArtifact);
}

export interface Action {
  busy: boolean;
  /** What came of it, if there is anything to say. */
  said?: { text: string; bad: boolean };
  /** Resolves to whether it worked. */
  run(work: () => Promise<string | undefined>): Promise<boolean>;
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ busy: false });
  const run: Action['run'] = async (work) => {
    setState({ busy: true });
    try {
      const text = await work();
      setState({ busy: false, said: text ? { text, bad: false } : undefined });
      return true;
    } catch (error) {
      setState({ busy: false, said: { text: messageOf(error), bad: true } });
      return false;
    }
  };
  return { ...state, run };
}
