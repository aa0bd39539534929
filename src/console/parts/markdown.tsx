import DOMPurify from 'dompurify';
import { Marked } from 'marked';
import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';

/** A cell of up to this many characters stays on one line. */
const SHORT_CELL: number = 28;

function asText(text: string): string {
  return text.replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

/** HTML in an answer is shown as the text that it is, and an image is never fetched. */
const markdown: Marked = new Marked({
  renderer: {
    html: ({ text }) => asText(text),
    image: ({ text, href }) => asText(`[image: ${text} ${href}]`),
    checkbox: ({ checked }) => (checked ? '☑ ' : '☐ '),
  },
});
const TAGS: string[] =
  'p br hr a em strong del code pre blockquote ul ol li h1 h2 h3 h4 h5 h6 table thead tbody tr th td'.split(' ');

function toNodes(text: string): DocumentFragment {
  const fragment =
    DOMPurify.sanitize(markdown.parse(text, { async: false }), {
      ALLOWED_TAGS: TAGS,
      ALLOWED_ATTR: ['href', 'start', 'align'],
      ALLOWED_URI_REGEXP: /^(https?:|mailto:)/i,
      ADD_URI_SAFE_ATTR: ['start', 'align'],
      RETURN_DOM_FRAGMENT: true,
    }) ?? new DocumentFragment();
  for (const link of fragment.querySelectorAll('a'))
    Object.assign(link, { target: '_blank', rel: 'noopener noreferrer' });
  for (const cell of fragment.querySelectorAll('td, th'))
    if (cell.textContent.length > SHORT_CELL) cell.className = 'prose';
  for (const table of fragment.querySelectorAll('table')) {
    const frame = Object.assign(document.createElement('div'), { className: 'wide', tabIndex: 0 });
    table.replaceWith(frame);
    frame.append(table);
  }
  return fragment;
}

export function Markdown({ text }: { text: string }): VNode {
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => ref.current?.replaceChildren(toNodes(text)), [text]);
  return <div class="markdown" ref={ref} />;
}
