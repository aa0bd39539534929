import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { isCovered } from '../../task/decisions.js';
import { messageOf } from '../../task/errors.js';
import type { Always } from '../../task/events.js';
import { assertExactText } from '../../task/exact-numbers.js';
import type { TaskRequest } from '../../task/state.js';
import { line, plural } from '../../task/text.js';
import { Button, type ButtonProps } from '../parts/basics.js';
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

export function ChoiceField(props: { request: TaskRequest; mode: Mode; readOnly: boolean }): VNode | null {
  const { request, mode, readOnly } = props;
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (mode !== firstMode(request)) ref.current?.querySelector<HTMLElement>('[name]')?.focus();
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
                defaultValue={JSON.stringify(request.args, null, 2)}
              />,
            ];
  return (
    <div ref={ref}>
      <Field label={label}>{control}</Field>
    </div>
  );
}

export interface ChoicesProps extends Pick<ButtonProps, 'inert' | 'moving'> {
  request: TaskRequest;
  /** Nobody should approve what they have seen only a part of. */
  isWhole: boolean;
  mode: Mode;
  onMode(mode: Mode): void;
  onAlways(always: Always): void;
}

export function ChoiceButtons({ request, isWhole, mode, onMode, onAlways, inert, moving }: ChoicesProps): VNode {
  const declines = { inert, moving };
  const accepts = { inert: inert || !isWhole, moving };
  const { requests = [] } = useFeed().state.snapshot?.memory ?? {};
  const alsoApproves = (always: Always): string => {
    const count = requests.filter((other) => other.id !== request.id && isCovered(other, request, always)).length;
    return count > 0 ? `, and approve ${plural(count, 'other waiting call')}` : '';
  };
  const isFirst = mode === firstMode(request);
  const isRepeat = request.kind === 'repeat';
  const submit = {
    approve: isRepeat ? 'Call again' : 'Approve',
    answer: 'Answer',
    edit: 'Approve as edited',
    skip: 'Skip it',
  };
  const call = mode === 'approve' && request.kind === 'tool' ? request : undefined;
  return (
    <div class="buttons" key={mode}>
      <Button class={isRepeat && mode !== 'skip' ? 'danger' : 'primary'} {...(mode === 'skip' ? declines : accepts)}>
        {submit[mode]}
      </Button>
      {mode === 'approve' && (
        <Button {...accepts} onClick={() => onMode('edit')}>
          Edit
        </Button>
      )}
      <Button {...declines} onClick={() => onMode(isFirst ? 'skip' : firstMode(request))}>
        {isFirst ? 'Skip' : 'Back'}
      </Button>
      {call?.subject !== undefined && (
        <Button {...accepts} onClick={() => onAlways('subject')}>
          Always allow {call.subject === call.args.command ? 'this command' : `for ${literal(line(call.subject, 60))}`}
          {alsoApproves('subject')}
        </Button>
      )}
      {call && !call.insists && (
        <Button {...accepts} onClick={() => onAlways(true)}>
          Always allow {call.tool}
          {alsoApproves(true)}
        </Button>
      )}
    </div>
  );
}
