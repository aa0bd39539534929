import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { ANY_BYTES, PLAIN_PICTURES, type TaskFile } from '../../task/files.js';
import { formatBytes } from '../../wording/files.js';
import { getBytes, taskPath } from '../api.js';
import { useAction } from '../hooks/action.js';
import { useLoaded } from '../hooks/loading.js';
import { Button, Said } from '../parts/basics.js';
import { saveAs } from '../parts/text.js';

/** Each picture is fetched whole, so a long list shows only its newest at first. */
const AT_FIRST: number = 12;

/** The blob has this origin, and can be opened in a tab. So its type is one that cannot run, whatever its bytes are. */
function Picture({ path, file: { name, mediaType } }: { path: string; file: TaskFile }): VNode | null {
  const { data } = useLoaded(path, { read: getBytes });
  const [url, setUrl] = useState<string>();
  useEffect(() => {
    const made = data && URL.createObjectURL(new Blob([data], { type: mediaType }));
    setUrl(made);
    return () => void (made && URL.revokeObjectURL(made));
  }, [data]);
  return url ? (
    <a href={url} target="_blank" rel="noreferrer">
      <img src={url} alt={name} onError={() => setUrl(undefined)} />
    </a>
  ) : null;
}

/** Files of a task, each to download. Pictures are shown. */
export function Files({ task, files = [], label }: { task: string; files?: TaskFile[]; label: string }): VNode | null {
  const action = useAction();
  const [count, setCount] = useState(AT_FIRST);
  if (files.length === 0) return null;
  const pathOf = ({ artifact }: TaskFile): string => taskPath(task, `/artifacts/${encodeURIComponent(artifact)}`);
  const download = (file: TaskFile): void =>
    action.run(async () => void saveAs(new Blob([await getBytes(pathOf(file))], { type: ANY_BYTES }), file.name));
  return (
    <>
      {files.length > count && (
        <Button class="plain" onClick={() => setCount(count + 4 * AT_FIRST)}>
          Show earlier files ({files.length - count})
        </Button>
      )}
      <ul class="files" aria-label={label}>
        {files.slice(-count).map((file, index) => (
          <li key={`${files.length - Math.min(count, files.length) + index} ${file.artifact}`}>
            {PLAIN_PICTURES.includes(file.mediaType) && <Picture path={pathOf(file)} file={file} />}
            <Button class="plain" label={`Download ${file.name}`} onClick={() => download(file)}>
              {file.name}
            </Button>
            <small class="quiet">{formatBytes(file.bytes)}</small>
          </li>
        ))}
      </ul>
      <Said action={action} />
    </>
  );
}
