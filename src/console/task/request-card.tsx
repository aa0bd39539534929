import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { Decision } from '../../task/events.js';
import type { TaskRequest } from '../../task/state.js';
import { codeOf } from '../../util/errors.js';
import { taskLink } from '../address.js';
import { act } from '../api.js';
import { useAction } from '../hooks/action.js';
import { useIsSteady } from '../hooks/window.js';
import { Button, Problem, Said, Since, Time } from '../parts/basics.js';
import { Form } from '../parts/form.js';
import { Arguments, literal } from '../parts/text.js';
import { keep, recall, session } from '../session.js';
import { BatchReview, useReview } from './batch-review.js';
import { useFeed } from './context.js';
import { ChoiceButtons, ChoiceField, choiceOf, type Draft, firstMode } from './request-choices.js';
import { describeDecision, Edit, Subject, titleOf, useWholeRequest } from './request-subject.js';

/** How long a decided card stays once no request is open: after one's own decision, and after somebody else's. */
const STAYS_MS = { own: 2000, other: 30_000 } as const;

/**
 * Where a request stands. One that is `closed` with no decision went with its branch, or with the task's end.
 * `fate` says why a call that was approved has not been made.
 */
export type Standing =
  | { state: 'open'; refusal?: string }
  | { state: 'stored'; decision: Decision }
  | { state: 'closed'; decision?: Decision; isRewound: boolean; fate?: string };

export interface CardProps {
  request: TaskRequest;
  standing: Standing;
  /** The address names this request. */
  isWanted: boolean;
  /** Its going would move no card that can be decided. */
  mayLeave: boolean;
  /** The requests that are shown whole. */
  shown: string[];
  inHand: string[];
  onShown(): void;
  onInHand(isInHand: boolean): void;
  onLeave(): void;
}

/** What became of this page's own decision. It is `unsure` when a reply was lost. */
type Sent = 'accepted' | 'stored' | 'late' | 'unsure';

function Outcome({ standing, sent }: { standing: Exclude<Standing, { state: 'open' }>; sent?: Sent }): VNode {
  const { state, decision } = standing;
  const tone =
    sent === 'late' ? 'bad' : state === 'closed' && sent && sent !== 'unsure' && !standing.fate ? 'good' : '';
  return (
    <p class={`notice ${tone}`} role="status">
      <strong>{decision ? describeDecision(decision) : 'Closed with no decision'}.</strong>
      {decision?.text && <span class="text"> “{decision.text}”</span>}
      {state === 'stored' && ' This decision is stored, and takes effect when a worker takes it up.'}
      {state === 'closed' &&
        standing.isRewound &&
        ' That was before a rewind, which does not undo a call that was made.'}
      {state === 'closed' && standing.fate && ` ${standing.fate}`}
      {sent === 'unsure' && ' The reply to your own decision was lost. If this is not it, yours was not used.'}
      {sent === 'late' && ' Your decision came too late, and was not used.'}
    </p>
  );
}

/** For somebody who was typing an edit when the request was approved. */
function AsItWas({ request }: { request: TaskRequest }): VNode {
  return (
    <>
      <p>
        <strong>It was approved as it was, without your edit:</strong>
      </p>
      {'args' in request && <Arguments args={request.args} />}
      {request.kind === 'step' && <p class="text">{literal(request.action)}</p>}
    </>
  );
}

/** One request. Once it is decided it keeps its place and its size, so that no other card comes under the pointer. */
export function RequestCard(props: CardProps): VNode {
  const { request, standing, isWanted, mayLeave, shown, inHand, onShown, onInHand, onLeave } = props;
  const feed = useFeed();
  const action = useAction();
  const whole = useWholeRequest(request);
  const key = `request ${feed.id} ${request.id}`;
  const [draft, setDraft] = useState(() => recall<Draft>(key) ?? { mode: firstMode(request), typed: {} });
  const { mode } = draft;
  const review = useReview(request, draft.flipped);
  const [sent, setSent] = useState<Sent>();
  const hasTyped = Object.keys(draft.typed).length > 0 || Boolean(draft.flipped?.length);
  const card = useRef<HTMLElement>(null);
  const choices = useRef<HTMLDivElement>(null);
  const isSteady = useIsSteady(choices);
  const isOpen = standing.state === 'open';

  useLayoutEffect(() => {
    if (!isWanted) return;
    card.current?.focus({ preventScroll: true });
    card.current?.scrollIntoView({ block: 'nearest' });
  }, [isWanted]);
  const change = (next: Draft): void => {
    keep(key, next);
    setDraft(next);
  };
  useEffect(() => void (standing.state === 'closed' && keep(key, undefined)), [standing.state]);
  useLayoutEffect(() => onInHand(mode !== firstMode(request)), [mode]);
  const isWhole = (review ? review.sheet : whole.data) !== undefined;
  useEffect(() => void (isWhole && onShown()), [isWhole]);
  const height = useRef(0);
  useLayoutEffect(() => {
    if (isOpen) height.current = card.current?.getBoundingClientRect().height ?? 0;
  });
  const isOwn = sent === 'accepted' || sent === 'stored';
  const leaves = standing.state === 'closed' && !standing.fate && mayLeave && (isOwn || (!sent && !hasTyped));
  useEffect(() => {
    const leave = (): void => void ((isOwn || !card.current?.matches(':hover')) && onLeave());
    const timer = leaves ? setInterval(leave, isOwn ? STAYS_MS.own : STAYS_MS.other) : undefined;
    return () => clearInterval(timer);
  }, [leaves, isOwn]);

  const decide = async (choice: object): Promise<string | undefined> => {
    try {
      const { accepted } = await act('/confirm', { taskId: feed.id, requestId: request.id, ...choice });
      setSent(accepted ? 'accepted' : 'stored');
      // A worker may yet refuse an edit.
      if (!accepted && mode !== 'edit') session.noteDecided(`${feed.id} ${request.id}`);
      return accepted ? 'Your decision was accepted.' : 'Stored. It takes effect when a worker takes it up.';
    } catch (error) {
      if (codeOf(error) === 'no_reply') setSent('unsure');
      if (codeOf(error) === 'conflict') setSent((last) => (last === 'unsure' ? last : 'late'));
      throw error;
    } finally {
      feed.wake();
    }
  };
  return (
    <section
      ref={card}
      class={`card request ${standing.state}${isWanted ? ' wanted' : ''}`}
      style={{ minHeight: isOpen ? undefined : `${height.current}px` }}
      aria-label={titleOf(request)}
      tabIndex={-1}
      onInput={({ target }) => {
        if (target && 'value' in target) change({ ...draft, typed: { ...draft.typed, [mode]: String(target.value) } });
      }}
    >
      <header>
        <h2>{titleOf(request)}</h2>
        {standing.state === 'closed' ? (
          <Button class="plain" onClick={onLeave}>
            Dismiss
          </Button>
        ) : (
          request.openedAt && (
            <small class="quiet">
              waiting <Since at={request.openedAt} />
            </small>
          )
        )}
      </header>
      {request.subtask && (
        <p class="quiet">
          From the sub-task <a href={taskLink(request.subtask.id)}>{literal(request.subtask.name)}</a>
        </p>
      )}
      {request.kind === 'batch' && review ? (
        <BatchReview
          request={request}
          review={review}
          onFlip={isOpen ? (flipped) => change({ ...draft, flipped }) : undefined}
        />
      ) : (
        <Subject request={whole.data ?? request} />
      )}
      <Problem text={whole.problem && `Only a part of it can be shown, so it cannot be approved. ${whole.problem}`} />
      {request.expiresAt && (
        <p class="quiet">
          It is skipped if nobody decides by <Time at={request.expiresAt} />.
        </p>
      )}
      <div ref={choices}>
        <Form
          action={action}
          onSubmit={async (values) =>
            decide({ ...choiceOf(mode, values), ...(mode === 'approve' && review?.selection) })
          }
        >
          <ChoiceField
            request={whole.data ?? request}
            draft={draft}
            readOnly={!isOpen}
            isUnused={!isOpen && !isOwn && !action.busy && sent !== 'unsure'}
          />
          {standing.state === 'open' ? (
            <>
              <ChoiceButtons
                request={request}
                shown={shown}
                inHand={inHand}
                mode={mode}
                ticked={review?.sheet && review.ticked.length}
                inert={action.busy || sent === 'accepted'}
                moving={!isSteady}
                onMode={(next) => {
                  action.clearError();
                  change({ ...draft, mode: next });
                }}
                onAlways={(always) => decide({ decision: 'approve', always, leave: inHand })}
                onSkip={() => action.run(() => decide({ decision: 'skip' }))}
              />
              <Said action={action} />
              {sent === 'stored' && <Problem text={standing.refusal} />}
            </>
          ) : (
            <>
              <Outcome standing={standing} sent={sent} />
              {!(isOwn && mode === 'edit') && <Edit decision={standing.decision} />}
              {mode === 'edit' && standing.decision?.verdict === 'approve' && (
                <AsItWas request={whole.data ?? request} />
              )}
            </>
          )}
        </Form>
      </div>
    </section>
  );
}
