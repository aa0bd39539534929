import type { ComponentChildren, VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import type { Limits } from '../../task/config.js';
import type { Action } from '../hooks/action.js';
import { keep, recall } from '../session.js';

type Control = HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement;

/** A form's values by name, trimmed. An empty field is absent. */
export type Values = Partial<Record<string, string>>;

function controlsOf(form: HTMLFormElement | null): Control[] {
  return [...(form?.querySelectorAll<Control>('input[name], textarea[name], select[name]') ?? [])];
}

function isCheckbox(control: Control): control is HTMLInputElement {
  return control.type === 'checkbox';
}

function textOf(control: Control): string {
  return isCheckbox(control) && !control.checked ? '' : control.value;
}

function labelOf(control: Control): string {
  const label = control.ariaLabel ?? control.labels?.[0]?.querySelector('span')?.textContent ?? control.name;
  return `“${label.replace(/ \(optional\)$/, '')}”`;
}

function unfold(control: Control): void {
  control.closest('details')?.setAttribute('open', '');
}

function blame(control: Control): void {
  unfold(control);
  control.ariaInvalid = 'true';
  control.focus();
}

/** The server names a field as the API or the CLI does. */
function inOwnWords(message: string, controls: Control[]): string {
  return controls.reduce((text, control) => {
    const flag = control.name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    const named = new RegExp(
      `(?<=^|; )${control.name}(?= must )|--${flag}\\b|(?<=[Ii]ts |needs )"${control.name}"`,
      'g',
    );
    if (named.test(text)) blame(control);
    return text.replace(named, () => labelOf(control));
  }, message);
}

export interface FormProps {
  action: Action;
  /** Gives the words that confirm it. */
  onSubmit(values: Values, form: HTMLFormElement): Promise<string | undefined>;
  /** What is typed is kept under this key, for Back and a reload, until it has been submitted. */
  draft?: string;
  class?: string;
  children: ComponentChildren;
}

export function Form({ action, onSubmit, draft, class: className, children }: FormProps): VNode {
  const ref = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    const kept = (draft && recall<Values>(draft)) || {};
    for (const control of controlsOf(ref.current)) {
      const value = kept[control.name];
      if (!value) continue;
      Object.assign(control, isCheckbox(control) ? { checked: true } : { value });
      unfold(control);
    }
  }, [draft]);

  const submit = async (form: HTMLFormElement): Promise<string | undefined> => {
    const controls = controlsOf(form);
    for (const control of controls) control.ariaInvalid = null;
    const invalid = controls.find(({ validity }) => !validity.valid);
    if (invalid) {
      blame(invalid);
      throw new Error(`${labelOf(invalid)}: ${invalid.validationMessage}`);
    }
    const values = Object.fromEntries(controls.map((control) => [control.name, textOf(control).trim() || undefined]));
    try {
      const confirmation = await onSubmit(values, form);
      if (draft) keep(draft, undefined);
      return confirmation;
    } catch (error) {
      if (error instanceof Error) error.message = inOwnWords(error.message, controls);
      throw error;
    }
  };
  const onInput = ({ target }: Event): void => {
    const controls = controlsOf(ref.current);
    if (draft) keep(draft, Object.fromEntries(controls.map((control) => [control.name, textOf(control)])));
    for (const control of controls) if (control === target) control.ariaInvalid = null;
    if (!controls.some(({ ariaInvalid }) => ariaInvalid)) action.clearError();
  };
  return (
    <form
      ref={ref}
      class={className}
      noValidate
      onInput={onInput}
      onSubmit={(event) => {
        const form = event.currentTarget;
        event.preventDefault();
        action.run(() => submit(form));
      }}
    >
      {children}
    </form>
  );
}

export function Field({ label, children }: { label: string; children: VNode }): VNode {
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the control is its child.
    <label>
      <span>{label}</span>
      {children}
    </label>
  );
}

export function Checkbox({ name, label }: { name: string; label: string }): VNode {
  return (
    <label class="check">
      <input type="checkbox" name={name} />
      <span>{label}</span>
    </label>
  );
}

export const LIMITS = ['maxSteps', 'maxCost', 'maxTokens', 'deadline'] as const;
export const LIMIT_LABELS: Record<keyof Limits, string> = {
  maxSteps: 'Step limit',
  maxCost: 'Budget in US dollars',
  maxTokens: 'Token budget',
  deadline: 'Time limit',
};

export function LimitField(props: { name: keyof Limits; value?: number; hint?: number }): VNode {
  const { name } = props;
  const show = (limit: number | undefined): string => (limit ? `${limit}${name === 'deadline' ? 's' : ''}` : '');
  return (
    <Field label={LIMIT_LABELS[name]}>
      <input
        name={name}
        inputMode={name === 'deadline' ? 'text' : 'decimal'}
        defaultValue={show(props.value)}
        placeholder={show(props.hint) || (name === 'deadline' ? 'such as 30m or 2h' : '')}
      />
    </Field>
  );
}

/** What is no number goes as it was typed, for the server to say what it must be. */
export function limitsIn(values: Values): Record<string, string | number | undefined> {
  const read = (text: string | undefined): string | number | undefined =>
    text && /^\$?(\d{1,3}(,\d{3})+|\d*)(\.\d+)?$/.test(text) && !/^\$?0,/.test(text)
      ? Number(text.replace(/[$,]/g, ''))
      : text;
  return Object.fromEntries(LIMITS.map((name) => [name, read(values[name])]));
}
