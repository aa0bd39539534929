import { Fragment, type VNode } from 'preact';
import type { JsonObject } from '../../util/json.js';
import { line, plural } from '../../util/text.js';
import { Button } from './basics.js';

/** A longer text may scroll in its box, so its size is given. */
const IN_VIEW = { lines: 20, characters: 600 } as const;
/** A browser takes seconds to lay out more. A download has it all. */
const MAX_SHOWN_CHARS: number = 1_000_000;

/** Control and format characters, but for line ends, tabs, a byte order mark, and the joiners inside emoji and words. */
const HIDDEN: RegExp = /\r(?!\n)|(?![\n\r\t]|^\ufeff|(?<=\P{ASCII})[\u200c\u200d])[\p{Cc}\p{Cf}\u2028\u2029]/gu;

/** Marks that reorder or hide text are spelled out, so that what is approved reads as it will run. */
export function literal(text: string): string {
  return text.replace(HIDDEN, (mark) => `\\u${mark.codePointAt(0)?.toString(16).padStart(4, '0')}`);
}

function Size({ text }: { text: string }): VNode | null {
  const lines = text.trimEnd().split('\n').length;
  return lines > IN_VIEW.lines || text.length > IN_VIEW.characters ? (
    <small class="quiet">
      {plural(lines, 'line')}, {plural(text.length, 'character')}
    </small>
  ) : null;
}

export function Lines({ text }: { text: string }): VNode {
  return (
    <>
      <pre>{literal(text)}</pre>
      <Size text={text} />
    </>
  );
}

export function Json({ value }: { value: unknown }): VNode {
  return <Lines text={JSON.stringify(value, null, 2)} />;
}

/** Each argument under its name. A text is shown as its lines, and anything else as JSON. */
export function Arguments({ args }: { args: JsonObject }): VNode {
  const entries = Object.entries(args);
  if (entries.length === 0) return <p class="quiet">No arguments.</p>;
  return (
    <dl class="arguments">
      {entries.map(([name, value]) => (
        <Fragment key={name}>
          <dt>{literal(name)}</dt>
          <dd class={typeof value === 'string' && value.trim() ? undefined : 'json'}>
            {typeof value === 'string' && value.trim() ? <Lines text={value} /> : <Json value={value} />}
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

/** The arguments on one line. A text says enough without its name. */
export function gistOf(args: JsonObject): string {
  const values = Object.entries(args).map(([name, value]) =>
    typeof value === 'string' ? value.trim().replace(/\s*\n\s*/g, ' ⏎ ') : `${name} ${JSON.stringify(value)}`,
  );
  return literal(line(values.join(', '), 90));
}

/** A patch in colour. Any other text is shown as it is. */
export function Diff({ text }: { text: string }): VNode {
  const lines = literal(text).replace(/\n$/, '').split('\n');
  const firstHunk = lines.findIndex((one) => one.startsWith('@@'));
  if (firstHunk < 0) return <Lines text={text} />;
  const classOf = (one: string, index: number): string =>
    index < firstHunk || one.startsWith('@@') ? 'quiet' : ({ '+': 'added', '-': 'removed' }[one[0] ?? ''] ?? '');
  return (
    <>
      <pre class="diff">
        {lines.map((one, index) => (
          <span key={index} class={classOf(one, index)}>{`${one}\n`}</span>
        ))}
      </pre>
      <Size text={text} />
    </>
  );
}

export function saveAs(blob: Blob, name: string): void {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function Download({ text, file }: { text: string; file: string }): VNode {
  const save = (): void => saveAs(new Blob([text], { type: 'text/plain' }), file);
  return (
    <Button class="plain" onClick={save}>
      Download
    </Button>
  );
}

/** A result, to read and, when it is long, to download. */
export function Output({ text, file }: { text: string; file: string }): VNode {
  return (
    <>
      <pre>{literal(text.slice(0, MAX_SHOWN_CHARS))}</pre>
      {text.length > 1000 && (
        <p class="quiet small">
          {text.length > MAX_SHOWN_CHARS && `The first ${MAX_SHOWN_CHARS.toLocaleString('en-US')} of `}
          {plural(text.length, 'character')} · <Download text={text} file={file} />
        </p>
      )}
    </>
  );
}
