import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { isCovered } from '../../task/decisions.js';
import type { Always } from '../../task/events.js';
import type { TaskRequest } from '../../task/state.js';
import { messageOf } from '../../util/errors.js';
import { assertExactText } from '../../util/exact-numbers.js';
import { line, plural } from '../../util/text.js';
import { commandOf } from '../../wording/call-shapes.js';
import { useHasHeld } from '../hooks/window.js';
import { Button, type ButtonProps } from '../parts/basics.js';
import { Confirm } from '../parts/confirm.js';
import { Field, type Values } from '../parts/form.js';
import { literal } from '../parts/text.js';
import { useFeed } from './context.js';

/** Which decision the card's form makes. */
export type Mode = 'approve' | 'answer' | 'edit' | 'skip';

export function firstMode({ kind }: TaskRequest): Mode {
  return kind === 'question' ? 'answer' : 'approve';
}

function readArguments(json: string): unknown {
  try {
    JSON.parse(json);
  } catch (error) {
    throw new Error(`args must be valid JSON: ${messageOf(error)}`);
  }
  assertExactText(json, 'The arguments');
  return JSON.parse(json);
}

/** The part of `POST /confirm` that the form's fields give. */
export function choiceOf(decision: Mode, { text, action, args }: Values): object {
  return { decision, text, action, args: args && readArguments(args) };
}

/** What a person has begun on a card, which Back and a reload keep. */
export interface Draft {
  mode: Mode;
  typed: Partial<Record<Mode, string>>;
  /** Of a batch: the calls whose ticks they have changed. */
  flipped?: number[];
}

interface FieldProps {
  request: TaskRequest;
  draft: Draft;
  readOnly: boolean;
  /** Another decision was taken. */
  isUnused: boolean;
}

export function ChoiceField({ request, draft: { mode, typed }, readOnly, isUnused }: FieldProps): VNode | null {
  const ref = useRef<HTMLDivElement>(null);
  const isNew = useRef(true);
  useLayoutEffect(() => {
    const field = ref.current?.querySelector<HTMLInputElement>('[name]');
    if (field) field.value = typed[mode] ?? field.value;
    if (mode !== firstMode(request) && !isNew.current) field?.focus();
    isNew.current = false;
  }, [mode]);
  if (mode === 'approve') return null;
  const [label, control] =
    mode === 'skip'
      ? ['Why? The model is told (optional)', <input key={mode} name="text" readOnly={readOnly} />]
      : request.kind === 'question'
        ? ['Your answer', <textarea key={mode} name="text" rows={2} required readOnly={readOnly} />]
        : request.kind === 'step'
          ? [
              'The step',
              <textarea key={mode} name="action" rows={3} required readOnly={readOnly} defaultValue={request.action} />,
            ]
          : [
              'The arguments',
              <textarea
                key={mode}
                name="args"
                class="code"
                rows={8}
                required
                readOnly={readOnly}
                spellcheck={false}
                defaultValue={JSON.stringify('args' in request ? request.args : {}, null, 2)}
              />,
            ];
  return (
    <div ref={ref}>
      <Field label={isUnused ? `${label} (not used)` : label}>{control}</Field>
    </div>
  );
}

export interface ChoicesProps extends Pick<ButtonProps, 'inert' | 'moving'> {
  request: TaskRequest;
  /** The requests that are shown whole. Nobody should approve what they have seen only a part of. */
  shown: string[];
  /** The requests whose cards are being edited or declined on this page. "Always allow" leaves those open. */
  inHand: string[];
  mode: Mode;
  /** Of a batch: how many of its calls are ticked. */
  ticked?: number;
  onMode(mode: Mode): void;
  onAlways(always: Always): Promise<unknown>;
  onSkip(): void;
}

export function ChoiceButtons(props: ChoicesProps): VNode {
  const { request, shown, inHand, mode, ticked, onMode, onAlways, onSkip, inert, moving } = props;
  const [asking, setAsking] = useState<{ always: Always; label: string }>();
  const declines = { inert, moving };
  const accepts = { inert: inert || !shown.includes(request.id), moving };
  const { requests = [] } = useFeed().state.snapshot?.memory ?? {};
  const hasHeld = useHasHeld(requests.at(-1)?.id);
  const row = useRef<HTMLDivElement>(null);
  // A label that gets shorter must not pull up the cards below.
  useLayoutEffect(() =>
    row.current?.style.setProperty('min-height', `${row.current.getBoundingClientRect().height}px`),
  );
  const othersFor = (always: Always): TaskRequest[] =>
    requests.filter(
      (other) => other.id !== request.id && !inHand.includes(other.id) && isCovered(other, request, always),
    );
  const andOthers = (always: Always): string =>
    othersFor(always).length > 0 ? `, and approve ${plural(othersFor(always).length, 'other waiting call')}` : '';
  const allowing = (always: Always, label: string): VNode => (
    <Button
      inert={accepts.inert || othersFor(always).some(({ id }) => !shown.includes(id))}
      moving={moving || !hasHeld}
      onClick={() => setAsking({ always, label })}
    >
      Always allow {label}
      {andOthers(always)}
    </Button>
  );
  const isFirst = mode === firstMode(request);
  const isRepeat = request.kind === 'repeat';
  const submit = {
    approve: isRepeat
      ? 'Call again'
      : ticked === undefined
        ? 'Approve'
        : ticked === 0
          ? 'Go on, and make none'
          : `Approve ${plural(ticked, 'call')}`,
    answer: 'Answer',
    edit: 'Approve as edited',
    skip: 'Skip it',
  };
  const call = mode === 'approve' && request.kind === 'tool' ? request : undefined;
  return (
    <div class="buttons" key={mode} ref={row}>
      {isRepeat && isFirst && (
        <Button class="primary" {...declines} onClick={onSkip}>
          Do not call it again
        </Button>
      )}
      <Button class={isRepeat && mode !== 'skip' ? 'danger' : 'primary'} {...(mode === 'skip' ? declines : accepts)}>
        {submit[mode]}
      </Button>
      {mode === 'approve' && request.kind !== 'batch' && (
        <Button {...accepts} onClick={() => onMode('edit')}>
          Edit
        </Button>
      )}
      <Button {...declines} onClick={() => onMode(isFirst ? 'skip' : firstMode(request))}>
        {isFirst ? (isRepeat ? 'Skip, with a reason' : 'Skip') : 'Back'}
      </Button>
      {call?.subject !== undefined &&
        allowing(
          'subject',
          call.subject === commandOf(call.args) ? 'this command' : `for ${literal(line(call.subject, 60))}`,
        )}
      {call && !call.insists && allowing(true, call.tool)}
      {asking && (
        <Confirm
          title={`Always allow ${asking.label}?`}
          text={`You approve this call${andOthers(asking.always)}. For the rest of this task, nobody is asked before ${asking.always === true ? 'a call of this tool, whatever its arguments' : 'a call just like it'}. You can take that back on this page.`}
          yes="Always allow"
          no="Back"
          work={() => onAlways(asking.always)}
          onClose={() => setAsking(undefined)}
        />
      )}
    </div>
  );
}
