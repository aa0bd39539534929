import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { line } from '../../util/text.js';
import { describeChangedFiles, OUTCOMES } from '../../wording/calls.js';
import { narrate } from '../../wording/narrate.js';
import { taskLink } from '../address.js';
import type { Loaded } from '../hooks/loading.js';
import { Badge, Button, Fold, formatDuration, Problem, Since, Time } from '../parts/basics.js';
import { Arguments, Download, gistOf, Lines, literal, Output } from '../parts/text.js';
import { useFeed, useWholeArguments, useWholeEvent, useWholeText } from './context.js';
import { Files } from './files.js';
import type { Brief, CallEntry, Entry, NoteEntry, RequestEntry } from './record.js';
import { describeDecision, Edit, Subject, useWholeRequest } from './request-subject.js';

function Loading({ parts }: { parts: Loaded<unknown>[] }): VNode {
  const problem = parts.find((part) => part.problem)?.problem;
  return problem ? <Problem text={problem} /> : <p class="quiet">Loading…</p>;
}

function CallDetails({ event }: { event: Brief<'tool'> }): VNode {
  const { id } = useFeed();
  const whole = useWholeEvent(event);
  const args = useWholeArguments(whole.data, event.seq);
  const result = useWholeText(whole.data?.result, whole.data?.artifact, event.seq);
  const shownArgs = args.data ?? whole.data?.args;
  const shownResult = result.data ?? whole.data?.result;
  return (
    <>
      {shownArgs && <Arguments args={shownArgs} />}
      {shownResult !== undefined && <Output text={shownResult} file={`${id}-${event.seq}-${event.tool}.txt`} />}
      {(!args.data || result.data === undefined) && <Loading parts={[whole, args, result]} />}
      <Files task={id} files={event.files} label="Files of this call" />
      {event.changedFiles && <p class="quiet">Changed: {describeChangedFiles(event.changedFiles)}</p>}
    </>
  );
}

export function Call({
  entry: { start, end, proposedAt },
  isRunning,
}: {
  entry: CallEntry;
  isRunning: boolean;
}): VNode {
  const command = start?.command && <Lines text={start.command} />;
  if (!end) {
    return (
      <div class="entry call">
        <code>{start?.tool}</code>{' '}
        <span class="quiet">{!command && literal(line(start?.summary.slice(start.tool.length) ?? '', 120))}</span>{' '}
        <Badge status={isRunning ? 'running' : proposedAt ? 'proposed a batch' : 'no result'} />{' '}
        {isRunning && start && (
          <small class="quiet">
            <Since at={start.at} />
          </small>
        )}
        {command}
      </div>
    );
  }
  const took = start ? Date.parse(end.at) - Date.parse(start.at) : 0;
  const marks = [
    end.outcome !== 'ok' && OUTCOMES[end.outcome],
    end.edited && `edited${end.by ? ` by ${end.by}` : ''}`,
    end.old && 'old result',
    end.tries && `${end.tries} tries`,
  ];
  const summary = (
    <>
      <code>{end.tool}</code> <span class="quiet">{!command && gistOf(end.args)}</span>{' '}
      {marks.map((mark) => mark && <Badge key={mark} status={mark} />)}{' '}
      {took >= 1000 && <small class="quiet">{formatDuration(took)}</small>}
      {command}
    </>
  );
  return (
    <Fold class="entry call" summary={summary}>
      <CallDetails event={end} />
    </Fold>
  );
}

function RequestDetails({ entry: { opened, decided } }: { entry: RequestEntry }): VNode {
  const event = useWholeEvent(opened);
  const request = useWholeRequest(event.data?.request, opened.seq);
  return (
    <>
      {request.data ? <Subject request={request.data} /> : <Loading parts={[event, request]} />}
      <Edit decision={decided} seq={decided?.seq} />
    </>
  );
}

function Request({ entry }: { entry: RequestEntry }): VNode {
  const { opened, decided, ending } = entry;
  const { request } = opened;
  const isOpen = useFeed().state.snapshot?.memory.requests.some(({ id }) => id === request.id);
  const what = request.subtask
    ? literal(request.summary)
    : request.kind === 'step'
      ? 'this step'
      : request.kind === 'question'
        ? line(request.question, 120)
        : request.kind === 'batch'
          ? literal(request.summary)
          : `${request.tool} ${gistOf(request.args)}`;
  const summary = (
    <>
      <b>{decided ? describeDecision(decided) : isOpen ? 'Waiting for a decision' : 'Never decided'}</b>
      {ending?.outcome === 'not_run' && decided?.verdict !== 'withdrawn' && <b>, but not run</b>}: {what}
      {decided?.text && <span class="text"> “{decided.text}”</span>}{' '}
      <small class="quiet">
        <Time at={(decided ?? opened).at} />
      </small>
    </>
  );
  return (
    <Fold class="entry decision" summary={summary}>
      <RequestDetails entry={entry} />
    </Fold>
  );
}

function WholeResult({ event }: { event: Brief<'execute' | 'step'> }): VNode {
  const { id } = useFeed();
  const whole = useWholeEvent(event);
  const result = useWholeText(whole.data?.result, event.kind === 'execute' ? event.artifact : undefined, event.seq);
  if (result.data === undefined) return <Loading parts={[whole, result]} />;
  return (
    <>
      <p class="text scroll">{result.data}</p>
      <Download text={result.data} file={`${id}-step-${event.step}.txt`} />
    </>
  );
}

/** What a step, or an attempt at it, came to. */
export function Result({ event }: { event: Brief<'execute' | 'step'> }): VNode {
  const [isWhole, setWhole] = useState(false);
  return (
    <div tabIndex={-1}>
      {isWhole ? <WholeResult event={event} /> : <p class="text">{event.result}</p>}
      {event.isCut && !isWhole && (
        <Button class="plain" onClick={() => setWhole(true)}>
          Show all of it
        </Button>
      )}
    </div>
  );
}

function CheckOutput({ event }: { event: Brief<'check'> }): VNode {
  const output = useWholeText(event.missing, event.artifact, event.seq);
  return output.data === undefined ? (
    <Loading parts={[output]} />
  ) : (
    <Output text={output.data} file={`check-${event.seq}.txt`} />
  );
}

function Note({ entry: { event } }: { entry: NoteEntry }): VNode {
  if (event.kind === 'turn' || event.kind === 'model') return <p class="entry remark text">{event.remark}</p>;
  if (event.kind === 'execute')
    return (
      <div class="entry note bad">
        Attempt {event.attempt} failed:
        <Result event={event} />
      </div>
    );
  if (event.kind === 'check' && event.command === 'failed')
    return (
      <Fold class="entry note bad" summary="Check: not done yet. The operator's check failed">
        <CheckOutput event={event} />
      </Fold>
    );
  const { text, mood = '' } = narrate(event);
  return (
    <p class={`entry note text mood-${mood}`}>
      {event.kind === 'forked' ? (
        <>
          Forked from <a href={taskLink(event.from)}>{event.from}</a>, before step {event.to}. That task has the calls
          of the earlier steps.
        </>
      ) : event.kind === 'steer' ? (
        `Steered${event.by ? ` by ${event.by}` : ''}: ${event.text}`
      ) : (
        text.trim()
      )}{' '}
      <small class="quiet">
        <Time at={event.at} />
      </small>
    </p>
  );
}

export function EntryView({ entry, running }: { entry: Entry; running: CallEntry[] }): VNode {
  if (entry.type === 'call') return <Call entry={entry} isRunning={running.includes(entry)} />;
  return entry.type === 'request' ? <Request entry={entry} /> : <Note entry={entry} />;
}
