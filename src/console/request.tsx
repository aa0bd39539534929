import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { assertExactText } from '../task/exact-numbers.js';
import type { TaskRequest } from '../task/state.js';
import { act } from './api.js';
import { isCutShort, useAction } from './hooks.js';
import { Diff, Form, Json, literal, Said, Time } from './parts.js';

function titleOf(request: TaskRequest): string {
  if (request.kind === 'question') return 'The planner asks';
  if (request.kind === 'step') return `Run step ${request.step}?`;
  return request.kind === 'tool' ? `Call ${request.tool}?` : `Call ${request.tool} again?`;
}

function readArguments(json: string): unknown {
  assertExactText(json, 'The arguments');
  return JSON.parse(json);
}

function Subject({ request }: { request: TaskRequest }): VNode {
  if (request.kind === 'question') return <p class="text">{request.question}</p>;
  if (request.kind === 'step') return <p class="text">{literal(request.action)}</p>;
  if (request.kind === 'tool') {
    return (
      <>
        {request.why && <p>{request.why}</p>}
        {request.preview ? <Diff text={request.preview} /> : <Json value={request.args} />}
      </>
    );
  }
  const { at, args, result, made } = request.earlier;
  return (
    <>
      {request.preview ? <Diff text={request.preview} /> : <Json value={request.args} />}
      <p>
        It was called on <Time at={at} />
        {made && `, ${made},`} with the arguments below.{' '}
        {result === undefined
          ? 'That call was interrupted, so it may or may not have taken effect.'
          : `It gave: ${result}`}
      </p>
      <Json value={args} />
    </>
  );
}

/** One open request, with its decisions. */
export function RequestCard({ taskId, request }: { taskId: string; request: TaskRequest }): VNode {
  const [mode, setMode] = useState<'edit' | 'skip'>();
  const action = useAction();
  const decide = (decision: string, fields: () => object = () => ({})): void =>
    void action.run(async () => act('/confirm', { taskId, requestId: request.id, decision, ...fields() }));
  // Nobody should approve what they have seen only a part of.
  const disabled = action.busy || isCutShort(request);
  const back = (
    <button type="button" onClick={() => setMode(undefined)}>
      Back
    </button>
  );
  const skip = (
    <button type="button" disabled={action.busy} onClick={() => setMode('skip')}>
      Skip
    </button>
  );
  const focus = (field: HTMLElement | null): void =>
    void (field?.closest('form')?.contains(document.activeElement) || field?.focus());

  let controls: VNode;
  if (mode === 'skip') {
    controls = (
      <Form onSubmit={(field) => decide('skip', () => ({ text: field('reason') || undefined }))}>
        <label>
          Why? The model is told (optional)
          <input name="reason" ref={focus} />
        </label>
        <div class="buttons">
          <button type="submit" class="primary" disabled={action.busy}>
            Skip it
          </button>
          {back}
        </div>
      </Form>
    );
  } else if (request.kind === 'question') {
    controls = (
      <Form onSubmit={(field) => decide('answer', () => ({ text: field('text') }))}>
        <label>
          Your answer
          <textarea name="text" rows={2} required />
        </label>
        <div class="buttons">
          <button type="submit" class="primary" disabled={disabled}>
            Answer
          </button>
          {skip}
        </div>
      </Form>
    );
  } else if (mode === 'edit') {
    const isStep = request.kind === 'step';
    controls = (
      <Form
        onSubmit={(field) =>
          decide('edit', () => (isStep ? { action: field('edit') } : { args: readArguments(field('edit')) }))
        }
      >
        <label>
          {isStep ? 'The step' : 'The arguments, as JSON'}
          <textarea
            name="edit"
            ref={focus}
            class={isStep ? '' : 'code'}
            rows={isStep ? 3 : 8}
            required
            defaultValue={isStep ? request.action : JSON.stringify(request.args, null, 2)}
          />
        </label>
        <div class="buttons">
          <button type="submit" class="primary" disabled={disabled}>
            Approve as edited
          </button>
          {back}
        </div>
      </Form>
    );
  } else {
    controls = (
      <div class="buttons">
        <button
          type="button"
          class={request.kind === 'repeat' ? 'danger' : 'primary'}
          disabled={disabled}
          onClick={() => decide('approve')}
        >
          {request.kind === 'repeat' ? 'Call again' : 'Approve'}
        </button>
        <button type="button" disabled={disabled} onClick={() => setMode('edit')}>
          Edit
        </button>
        {skip}
        {request.kind === 'tool' && request.subject !== undefined && (
          <button type="button" disabled={disabled} onClick={() => decide('approve', () => ({ always: 'subject' }))}>
            Always allow {request.tool === 'run_command' ? 'this command' : `for ${literal(request.subject)}`}
          </button>
        )}
        {request.kind === 'tool' && !request.insists && (
          <button type="button" disabled={disabled} onClick={() => decide('approve', () => ({ always: true }))}>
            Always allow {request.tool}
          </button>
        )}
      </div>
    );
  }
  return (
    <section class="card request" aria-label={titleOf(request)}>
      <h2>{titleOf(request)}</h2>
      <Subject request={request} />
      {request.expiresAt && (
        <p class="quiet">
          It is skipped if nobody decides by <Time at={request.expiresAt} />.
        </p>
      )}
      {controls}
      <Said action={action} />
    </section>
  );
}
