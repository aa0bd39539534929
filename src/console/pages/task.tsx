import type { VNode } from 'preact';
import { useEffect, useMemo, useState } from 'preact/hooks';
import type { TaskMemory } from '../../task/state.js';
import { formatCost } from '../../task/usage.js';
import { type Task, viewOf } from '../../task/view.js';
import { parseJson } from '../../util/json.js';
import { line } from '../../util/text.js';
import type { LiveReply } from '../../wording/live-replies.js';
import { taskLink } from '../address.js';
import { useAction } from '../hooks/action.js';
import { Badge, Problem } from '../parts/basics.js';
import { Markdown } from '../parts/markdown.js';
import { Download, Json, Lines } from '../parts/text.js';
import { Batches } from '../task/batches.js';
import { Changes } from '../task/changes.js';
import { FeedContext, useFeed, useWholeText } from '../task/context.js';
import { Controls } from '../task/controls.js';
import { Facts } from '../task/facts.js';
import { type Snapshot, TaskFeed } from '../task/feed.js';
import { Files } from '../task/files.js';
import { GoBack, type GoingBack } from '../task/go-back.js';
import { Rewinds, UnderWay, WorkerNotices } from '../task/notices.js';
import { Allowed, Unsettled } from '../task/open-matters.js';
import { toTaskRecord } from '../task/record.js';
import { Requests } from '../task/requests.js';
import { Steps } from '../task/steps.js';
import { Subtasks } from '../task/subtasks.js';
import { Exchanges, Turns, useThread } from '../task/thread.js';
import { Timeline } from '../task/timeline.js';

const VIEWS = { steps: 'Steps', timeline: 'Timeline', changes: 'Changes' } as const;

function Answer({ memory, replies }: { memory: TaskMemory; replies: LiveReply[] }): VNode | null {
  const { id, answer, draft, status, config } = memory;
  const given = answer ?? draft;
  const whole = useWholeText(given?.text, given?.artifact);
  const writing = answer ? undefined : replies.find(({ call }) => call === 'final' || call === 'plan')?.text;
  const text = writing ?? whole.data ?? given?.text;
  if (!text) return null;
  const output = config.outputSchema && status === 'completed' ? parseJson(text) : undefined;
  return (
    <section class="card" aria-label={answer ? 'Answer' : 'Draft'} aria-busy={!answer}>
      <header>
        <h2>{answer ? 'Answer' : writing ? 'Writing the answer…' : 'Draft, being checked…'}</h2>
        {answer && whole.data && <Download text={text} file={`${id}-answer.${output === undefined ? 'md' : 'json'}`} />}
      </header>
      <Problem text={whole.problem && `It is shown cut short. ${whole.problem}`} />
      {output !== undefined ? (
        <Json value={output} />
      ) : config.outputSchema && !answer ? (
        <Lines text={text} />
      ) : (
        <Markdown text={text} />
      )}
    </section>
  );
}

function whatIsNext({ status, requests, waits, nextAction }: Task): string {
  if (status === 'pending') return 'Waiting for a worker';
  if (status !== 'waiting') return nextAction;
  return requests.length > 0
    ? `Waiting for ${requests.every(({ kind }) => kind === 'question') ? 'an answer' : 'a decision'}`
    : waits[0]?.kind === 'sleep'
      ? 'Sleeping'
      : 'Waiting for an event';
}

function Loaded({ snapshot: { memory, cursor, link }, query }: { snapshot: Snapshot; query: URLSearchParams }): VNode {
  const { id, branch, state } = useFeed();
  const { events, replies, problem } = state;
  const action = useAction();
  const thread = useThread(branch ? undefined : id);
  const [goingBack, setGoingBack] = useState<GoingBack>();
  const record = useMemo(() => toTaskRecord(events, memory), [events, memory]);
  const goal = useWholeText(memory.goal.text, memory.goal.artifact).data ?? memory.goal.text;
  const task = viewOf({ ...memory, goal: { text: goal } });
  // What was pending at another point of the ledger may be done by now.
  const pending = state.pending?.cursor === cursor ? state.pending : undefined;
  const isAbandoned = branch !== undefined && task.reason === 'terminated';
  const status = isAbandoned
    ? 'abandoned'
    : pending?.remedy && task.status === 'processing'
      ? 'no worker'
      : task.status;
  const next = isAbandoned ? '' : pending?.remedy ? 'Nobody is working on this' : whatIsNext(task);
  const views = Object.entries(VIEWS).filter(([name]) => name !== 'changes' || (task.workspace && !branch));
  const [view] = views.find(([name]) => name === query.get('view')) ?? ['steps'];
  const lastChange = events.findLast(
    (event) => event.kind === 'check' || (event.kind === 'tool' && event.effect !== 'read'),
  );
  return (
    <>
      <Turns thread={thread} side="before" />
      <h1 class="text" ref={thread.anchor}>
        {task.name}
      </h1>
      <p class={task.reason ? 'state' : 'state one-line'}>
        <Badge status={status} /> <span class="quiet">{line((!isAbandoned && task.detail) || next, 600)}</span>
      </p>
      <div class="columns">
        <div>
          <Files task={id} files={task.attachments} label="Attached" />
          {!branch && <Rewinds memory={memory} pending={state.pending} />}
          {branch ? (
            <p class="notice">
              This is an earlier branch, which a rewind has left.{' '}
              <a href={taskLink(id)}>Go to the task as it is now.</a>
            </p>
          ) : (
            <Requests
              open={task.requests}
              record={record}
              stored={pending?.stored ?? []}
              wanted={query.get('request') ?? undefined}
            />
          )}
          {!branch && <Unsettled calls={pending?.unsettled ?? memory.unsettled} />}
          {!branch && !task.reason && <Allowed allowed={task.allowed} />}
          {pending && <WorkerNotices pending={pending} />}
          {task.warnings.map((warning) => (
            <p key={warning} class="notice">
              {warning}
            </p>
          ))}
          <Exchanges task={task} />
          <Batches memory={memory} />
          {!branch && <Subtasks memory={memory} />}
          {!isAbandoned && <Answer memory={memory} replies={replies.all} />}
          {task.files.length > 0 && (
            <section class="card" aria-label="Files">
              <h2>Files</h2>
              <Files task={id} files={task.files} label="Returned by tools" />
            </section>
          )}
          <UnderWay record={record} waits={task.waits} />
          <nav class="views" aria-label="Views">
            {views.map(([name, label]) => (
              <a
                key={name}
                href={taskLink(id, { run: branch, view: name })}
                aria-current={name === view ? 'page' : undefined}
              >
                {label}
              </a>
            ))}
            {task.usage.cost !== undefined && (
              <span class="quiet cost">{formatCost(task.spent ?? task.usage.cost)}</span>
            )}
          </nav>
          {view === 'steps' && (
            <Steps record={record} replies={replies.all} onGoBack={branch ? undefined : setGoingBack} />
          )}
          {view === 'timeline' && <Timeline record={record} endedAt={task.reason && task.updatedAt} />}
          {view === 'changes' && (
            <Changes
              version={`${lastChange?.at} ${memory.clockStart} ${task.reason}`}
              hasEnded={task.reason !== undefined}
            />
          )}
        </div>
        <Facts task={task} source={memory.effects.sources.at(-1)?.taskId} link={link} />
      </div>
      <Turns thread={thread} side="after" />
      {!branch && <Controls task={task} status={status} action={action} problem={problem?.text} />}
      {goingBack && (
        <GoBack
          {...goingBack}
          limits={task.config}
          isWorking={status === 'processing' || record.running.length > 0}
          onClose={(confirmation) => {
            setGoingBack(undefined);
            if (confirmation) action.run(async () => confirmation);
          }}
        />
      )}
    </>
  );
}

export function TaskPage({ id, query }: { id: string; query: URLSearchParams }): VNode {
  const [, setVersion] = useState(0);
  const [feed] = useState(() => new TaskFeed(id, query.get('run') || undefined, () => setVersion((last) => last + 1)));
  useEffect(() => {
    const left = new AbortController();
    void feed.follow(left.signal);
    return () => left.abort();
  }, []);
  const { snapshot, problem } = feed.state;
  if (problem?.code === 'not_found' || problem?.code === 'invalid')
    return (
      <p class="empty" role="alert">
        There is no {feed.branch && 'such branch of the '}task “{line(id, 140)}”. It may have been deleted.{' '}
        <a href="#/tasks">See the tasks.</a>
      </p>
    );
  if (!snapshot) return problem ? <Problem text={problem.text} /> : <p class="quiet">Loading…</p>;
  return (
    <FeedContext.Provider value={feed}>
      <Loaded snapshot={snapshot} query={query} />
    </FeedContext.Provider>
  );
}
