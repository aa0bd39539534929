import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { MAX_BYTES_IN_A_REQUEST, whyTooMuch } from '../../task/files.js';
import { formatBytes } from '../../wording/files.js';
import { Button } from '../parts/basics.js';
import { literal } from '../parts/text.js';
import { useWindowEvent } from './window.js';

export interface Attachments {
  files: File[];
  /** Tells them from other files, without their bytes. */
  gist: string;
  /** The button that chooses files, and the list of those that are chosen. */
  button: VNode;
  list: VNode | null;
  /** As the API takes them. */
  encode(): Promise<{ name: string; mediaType?: string; data: string }[] | undefined>;
  /** Takes away those that have been sent. */
  clear(): void;
}

function base64Of(file: File): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).replace(/^[^,]*,?/, ''));
    reader.onerror = () =>
      reject(
        new Error(
          `“${file.name}” cannot be read. It may be a folder, or have changed. Remove it, and choose it again.`,
        ),
      );
    reader.readAsDataURL(file);
  });
}

function gistOf({ name, size, lastModified }: File): string {
  return `${name} ${size} ${lastModified}`;
}

/** The files of the message that a page is writing: chosen, or dropped or pasted anywhere on the page. */
export function useAttachments(): Attachments {
  const [files, setFiles] = useState<File[]>([]);
  const [problem, setProblem] = useState<string>();
  const picker = useRef<HTMLInputElement>(null);
  const add = (given: FileList | null | undefined): void => {
    const all = [...files, ...[...(given ?? [])].filter((file) => !files.some((one) => gistOf(one) === gistOf(file)))];
    const why = whyTooMuch(
      all.map(({ name, size }) => ({ name, bytes: size })),
      MAX_BYTES_IN_A_REQUEST,
    );
    setProblem(why);
    if (!why) setFiles(all);
  };
  // Left alone, the browser would open a dropped file in place of the page.
  useWindowEvent('dragover', (event) => {
    if (event instanceof DragEvent && event.dataTransfer?.types.includes('Files')) event.preventDefault();
  });
  useWindowEvent('drop', (event) => {
    if (!(event instanceof DragEvent) || !event.dataTransfer?.files.length) return;
    event.preventDefault();
    add(event.dataTransfer.files);
  });
  useWindowEvent('paste', (event) => {
    const pasted = event instanceof ClipboardEvent ? event.clipboardData : null;
    // Cells and paragraphs from an office program come with a picture of themselves.
    if (!pasted?.files.length || (pasted.types.includes('text/plain') && pasted.types.includes('text/html'))) return;
    event.preventDefault();
    add(pasted.files);
  });
  const remove = (gone: File[]): void => {
    setProblem(undefined);
    setFiles((now) => now.filter((file) => !gone.includes(file)));
  };

  const button = (
    <>
      <Button onClick={() => picker.current?.click()}>Attach</Button>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          add(currentTarget.files);
          currentTarget.value = '';
        }}
      />
    </>
  );
  const list =
    files.length > 0 || problem ? (
      <div class="chosen">
        <ul aria-label="Files to send">
          {files.map((file) => (
            <li key={gistOf(file)}>
              {literal(file.name)} <span class="quiet">{formatBytes(file.size)}</span>{' '}
              <Button class="plain" label={`Remove ${file.name}`} onClick={() => remove([file])}>
                ✕
              </Button>
            </li>
          ))}
        </ul>
        {problem && (
          <p class="notice bad" role="alert">
            {problem}
          </p>
        )}
      </div>
    ) : null;
  const encode: Attachments['encode'] = async () =>
    files.length > 0
      ? Promise.all(
          files.map(async (file) => ({
            name: file.name,
            mediaType: file.type || undefined,
            data: await base64Of(file),
          })),
        )
      : undefined;
  return { files, gist: files.map(gistOf).join('\n'), button, list, encode, clear: () => remove(files) };
}
