import type { VNode } from 'preact';
import type { Decision } from '../../task/events.js';
import type { TaskRequest } from '../../task/state.js';
import { describeReview, describeSelection } from '../../wording/batches.js';
import { describeEarlier, describeEarlierOutcome } from '../../wording/calls.js';
import type { Loaded } from '../hooks/loading.js';
import { Time } from '../parts/basics.js';
import { Arguments, Diff, gistOf, literal } from '../parts/text.js';
import { useWholeArguments, useWholeText } from './context.js';

export function titleOf(request: TaskRequest): string {
  if (request.kind === 'question') return request.asker ? 'The agent asks' : 'The planner asks';
  if (request.kind === 'step') return request.subtask ? 'Run this step?' : `Run step ${request.step}?`;
  if (request.kind === 'batch')
    return request.review > 1 ? 'Go on with this batch?' : `Make ${request.count === 1 ? 'this call' : 'these calls'}?`;
  return request.kind === 'tool' ? `Call ${request.tool}?` : `Call ${request.tool} again?`;
}

export function describeDecision(decision: Decision): string {
  const { verdict, by, always } = decision;
  const who = by ? ` by ${by}` : '';
  const allowed =
    always === 'subject' ? ', with every call just like it' : always ? ', with every call of this tool' : '';
  return {
    approve: `Approved${who}${allowed}${describeSelection(decision)}`,
    edit: `Edited and approved${who}`,
    skip: `Skipped${who}`,
    answer: `Answered${who}`,
    timeout: 'Skipped, since nobody decided in time',
    withdrawn: 'Withdrawn, since it no longer applies',
  }[verdict];
}

/** The request with its arguments and preview whole, since an approval is bound to all of them. */
export function useWholeRequest(request: TaskRequest | undefined, seq?: number): Loaded<TaskRequest> {
  const call = request && 'args' in request ? request : undefined;
  const args = useWholeArguments(call, seq);
  const preview = useWholeText(call?.preview, call?.previewArtifact, seq);
  if (!call) return { data: request };
  const isWhole = args.data && (preview.data !== undefined || !call.previewArtifact);
  return {
    data: isWhole ? { ...call, args: args.data ?? {}, preview: preview.data } : undefined,
    problem: args.problem ?? preview.problem,
  };
}

/** What a request asks about. */
export function Subject({ request }: { request: TaskRequest }): VNode {
  if (request.kind === 'question') return <p class="text">{request.question}</p>;
  if (request.kind === 'step') return <p class="text">{literal(request.action)}</p>;
  if (request.kind === 'batch') return <p class="text">{literal(describeReview(request).join('\n'))}</p>;
  const { why, preview, args } = request;
  const earlier = request.kind === 'repeat' ? request.earlier : undefined;
  return (
    <>
      {why && <p>{why}</p>}
      {earlier && (
        <p>
          <strong>If you call it again, what {request.tool} does may happen twice.</strong> The safe choice is not to.
        </p>
      )}
      {request.unsettled?.map((call) => (
        <p key={JSON.stringify(call)} class="notice bad">
          An earlier call, in step {call.step}, may or may not have taken effect: <code>{call.tool}</code>{' '}
          {gistOf(call.args)}
        </p>
      ))}
      {preview ? (
        <>
          <Diff text={preview} />
          <details class="small">
            <summary>Arguments</summary>
            <Arguments args={args} />
          </details>
        </>
      ) : (
        <Arguments args={args} />
      )}
      {earlier && (
        <>
          <p class="text">
            It was called at <Time at={earlier.at} />
            {`, ${describeEarlier(earlier)},`} with {earlier.same ? 'the same arguments' : 'the arguments below'}.{' '}
            {describeEarlierOutcome(earlier)}
          </p>
          {!earlier.same && <Arguments args={earlier.args} />}
        </>
      )}
    </>
  );
}

/** What a person changed a step or a call to, if they did. */
export function Edit({ decision, seq }: { decision?: Decision; seq?: number }): VNode | null {
  const args = useWholeArguments(decision, seq).data ?? decision?.args;
  if (decision?.verdict !== 'edit') return null;
  return (
    <>
      <p>
        <strong>It was changed to:</strong>
      </p>
      {args ? <Arguments args={args} /> : <p class="text">{literal(decision.action ?? '')}</p>}
    </>
  );
}
