import DOMPurify from 'dompurify';
import { Marked } from 'marked';
import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Action } from './hooks.js';

export function Badge({ status }: { status: string }): VNode {
  return <span class={`badge ${status}`}>{status}</span>;
}

export function Problem({ text }: { text?: string }): VNode | null {
  return text ? (
    <p class="notice bad" role="alert">
      {text}
    </p>
  ) : null;
}

export function Said({ action: { said } }: { action: Action }): VNode | null {
  if (!said) return null;
  return said.bad ? (
    <Problem text={said.text} />
  ) : (
    <p class="notice" role="status">
      {said.text}
    </p>
  );
}

export function Time({ at }: { at: string }): VNode {
  return <time dateTime={at}>{new Date(at).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short' })}</time>;
}

/** A form that hands over its fields by name, and stays on the page. */
export function Form(props: {
  class?: string;
  onSubmit(field: (name: string) => string, form: HTMLFormElement): void;
  children: ComponentChildren;
}): VNode {
  return (
    <form
      class={props.class}
      onSubmit={(event) => {
        event.preventDefault();
        const data = new FormData(event.currentTarget);
        props.onSubmit((name) => String(data.get(name) ?? '').trim(), event.currentTarget);
      }}
    >
      {props.children}
    </form>
  );
}

export function Dialog({
  title,
  onClose,
  children,
}: {
  title: string;
  onClose(): void;
  children: ComponentChildren;
}): VNode {
  const ref = useRef<HTMLDialogElement>(null);
  useEffect(() => ref.current?.showModal(), []);
  return (
    <dialog ref={ref} onClose={onClose} aria-label={title}>
      <h2>{title}</h2>
      {children}
    </dialog>
  );
}

/** Marks that reorder text are spelled out, so that what is approved reads as it will run. */
export function literal(text: string): string {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}

export function Json({ value }: { value: unknown }): VNode {
  return <pre>{literal(JSON.stringify(value, null, 2))}</pre>;
}

export function Diff({ text }: { text: string }): VNode {
  const classOf = (line: string, index: number): string =>
    index < 2 || line.startsWith('@@') ? 'quiet' : ({ '+': 'added', '-': 'removed' }[line[0] ?? ''] ?? '');
  return (
    <pre class="diff">
      {literal(text)
        .split('\n')
        .map((line, index) => (
          <span key={index} class={classOf(line, index)}>{`${line}\n`}</span>
        ))}
    </pre>
  );
}

function asText(text: string): string {
  return text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** HTML in an answer is shown as the text that it is, and an image is never fetched. */
const markdown: Marked = new Marked({
  renderer: { html: ({ text }) => asText(text), image: ({ text, href }) => asText(`[image: ${text} ${href}]`) },
});
const TAGS: string[] =
  'p br hr a em strong del code pre blockquote ul ol li h1 h2 h3 h4 h5 h6 table thead tbody tr th td'.split(' ');

export function Markdown({ text }: { text: string }): VNode {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const options = {
      ALLOWED_TAGS: TAGS,
      ALLOWED_ATTR: ['href', 'start'],
      ALLOWED_URI_REGEXP: /^(https?:|mailto:|\d+$)/i,
    };
    const fragment = DOMPurify.sanitize(markdown.parse(text, { async: false }), {
      ...options,
      RETURN_DOM_FRAGMENT: true,
    });
    if (!fragment) return;
    for (const link of fragment.querySelectorAll('a'))
      Object.assign(link, { target: '_blank', rel: 'noopener noreferrer' });
    ref.current?.replaceChildren(fragment);
  }, [text]);
  return <div class="markdown" ref={ref} />;
}
