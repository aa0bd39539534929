import type { VNode } from 'preact';
import type { TaskHistory } from '../../client/history.js';
import type { Pending } from '../../client/record-reader.js';
import { mayBeReverted } from '../../task/calls.js';
import type { TaskMemory, Wait } from '../../task/state.js';
import { line, plural } from '../../util/text.js';
import { narrate } from '../../wording/narrate.js';
import { taskLink } from '../address.js';
import { queryOf } from '../api.js';
import { useLoaded } from '../hooks/loading.js';
import { Badge, Problem, Since, Time } from '../parts/basics.js';
import { useFeed } from './context.js';
import { Effects } from './effects.js';
import { Call } from './entries.js';
import type { TaskRecord } from './record.js';

function Remedy({ text }: { text: string }): VNode {
  const [, words = text, command] = /^(.*?: )(task-agent .*)$/.exec(text) ?? [];
  return (
    <>
      {words}
      {command && <code class="command">{command}</code>}
    </>
  );
}

/** What waits for a worker, and why none comes. */
export function WorkerNotices({
  pending: { remedy, problem, retrying, stored, cancelling },
}: {
  pending: Pending;
}): VNode {
  const others = stored.filter(({ kind }) => kind !== 'hitl');
  return (
    <>
      {remedy && (
        <p class="notice" role="status">
          <strong>Nobody is working on this.</strong> <Remedy text={remedy} />
        </p>
      )}
      <Problem text={problem && `Workers cannot advance this task: ${problem}`} />
      <Problem text={retrying} />
      {cancelling && <p class="notice">It is being cancelled.</p>}
      {others.map((body, index) => (
        <p key={index} class="notice">
          Stored for a worker: {narrate({ ...body, seq: 0, at: '' }).text}
        </p>
      ))}
    </>
  );
}

/** That the task was rewound, what it did before that still stands, and the branches that it left. */
export function Rewinds({ memory, pending }: { memory: TaskMemory; pending?: Pending }): VNode | null {
  const { id, state } = useFeed();
  const last = pending?.rewind ?? state.events.findLast((event) => event.kind === 'rewound');
  // A rewind starts the deadline's clock anew, which tells of one in a part of the ledger that is not loaded.
  const mayHave = last !== undefined || (state.previous !== undefined && memory.clockStart !== memory.createdAt);
  const { data, problem } = useLoaded<TaskHistory>(mayHave ? `/history${queryOf({ id })}` : undefined, {
    // A call of the old branch may report back later.
    version: `${last?.at} ${memory.status}`,
  });
  if (!last && !data?.branches.length) return null;
  const { abandonedEffects = [], branches = [] } = data ?? {};
  return (
    <section class="card rewinds" aria-label="Rewound">
      <h2>
        Rewound{last?.to && ` to before step ${last.to}`}
        {last?.by && ` by ${last.by}`} <small class="quiet">{last && <Time at={last.at} />}</small>
      </h2>
      <Problem text={problem && `What the earlier branches did cannot be read. ${problem}`} />
      {data && (
        <p>
          {abandonedEffects.length > 0
            ? `Done on earlier branches, and not undone: ${plural(abandonedEffects.length, 'call')}.`
            : 'No call on record of an earlier branch still stands.'}
        </p>
      )}
      {abandonedEffects.length > 0 && <Effects effects={abandonedEffects} label="Calls that stand" />}
      {abandonedEffects.some(mayBeReverted) && (
        <p class="quiet">Once the task has ended, Revert proposes the calls that make up for all of its own.</p>
      )}
      {branches.map(({ run, status, stepCount, updatedAt }, index) => (
        <p key={run}>
          <a href={taskLink(id, { run })}>Earlier branch{branches.length > 1 && ` ${index + 1}`}</a>{' '}
          <Badge status={status} />{' '}
          <small class="quiet">
            {plural(stepCount, 'step')}, until <Time at={updatedAt} />
          </small>
        </p>
      ))}
    </section>
  );
}

function WaitLine({ wait: { step, kind, name, since, until } }: { wait: Wait }): VNode {
  return (
    <p class="entry">
      Step {step} {kind === 'sleep' ? 'sleeps' : 'waits for the event '}
      {name && <code>{name}</code>}
      {until && (
        <>
          {' '}
          until <Time at={until} />
        </>
      )}{' '}
      <small class="quiet">
        <Since at={since} />
      </small>
    </p>
  );
}

/** What is under way. It comes from the ledger, so it is the same after a reload and during a pause. */
export function UnderWay({ record: { running, retries }, waits }: { record: TaskRecord; waits: Wait[] }): VNode | null {
  const calls = running.filter(({ start }) => !waits.some(({ step }) => step === start?.step));
  if (calls.length + retries.length + waits.length === 0) return null;
  return (
    <section class="card under-way" aria-label="Under way">
      {calls.map((entry) => (
        <Call key={entry.seq} entry={entry} isRunning />
      ))}
      {retries.map(({ seq, call, step, attempt, at, waitMs, message, fallback }) => (
        <p key={seq} class="entry">
          <Badge status="retrying" /> The model call for {step ? `step ${step}` : `“${call}”`} has failed{' '}
          {plural(attempt, 'time')}, and is due again at <Time at={new Date(Date.parse(at) + waitMs).toISOString()} />
          {fallback && `, with ${fallback}`}: {line(message, 300)}
        </p>
      ))}
      {waits.map((wait, index) => (
        <WaitLine key={index} wait={wait} />
      ))}
    </section>
  );
}
