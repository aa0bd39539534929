import { createHash } from 'node:crypto';
import type { Database } from '../system/database.js';
import type { Arguments } from '../task/calls.js';
import { UsageError } from '../util/errors.js';
import { type JsonObject, jsonBytes } from '../util/json.js';
import { newest } from '../util/lists.js';
import { clip, cutNote, INLINE_BYTES, line, plural, type Text } from '../util/text.js';
import type { ArtifactStore } from './ports/artifacts.js';
import type { Store } from './ports/store.js';

const PREVIEW_BYTES: number = 2400;

export function hash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 24);
}

export function artifactId(text: string): string {
  return hash(JSON.stringify(text));
}

/** Bodies are stored as JSON strings, since neither database keeps a NUL or a lone surrogate in plain text. */
export function sqlArtifacts(db: Database): ArtifactStore {
  return {
    async put(text: string): Promise<string> {
      const body = JSON.stringify(text);
      const id = hash(body);
      await db.query('INSERT INTO task_agent_artifacts (id, body) VALUES (?, ?) ON CONFLICT DO NOTHING', id, body);
      return id;
    },
    async get(id: string, maxBytes: number = Number.POSITIVE_INFINITY): Promise<string | undefined> {
      if (!/^[0-9a-f]+$/.test(id)) return undefined;
      const sql = 'SELECT body FROM task_agent_artifacts WHERE id = ? AND octet_length(body) <= ?';
      const [row] = await db.query(sql, id, Math.floor(Math.min(maxBytes, 2 ** 31 - 1)));
      return row && JSON.parse(String(row.body));
    },
  };
}

/** The head and tail of a text, small enough for history. */
export function excerpt(text: string, note: string): string {
  let size = INLINE_BYTES / 2;
  while (jsonBytes(clip(text, size, note)) > INLINE_BYTES / 2 + 1000) size = Math.floor(size * 0.7);
  return clip(text, size, note);
}

/** The text as history may carry it: itself, or an excerpt of a new artifact. */
export async function offload(artifacts: Pick<ArtifactStore, 'put'>, text: string): Promise<Text> {
  if (text.length <= INLINE_BYTES && jsonBytes(text) <= INLINE_BYTES) return { text };
  const artifact = await artifacts.put(text);
  return { text: excerpt(text, cutNote(text.length, artifact)), artifact };
}

export async function resolveText(artifacts: ArtifactStore, { text, artifact }: Text): Promise<string> {
  if (artifact === undefined) return text;
  const whole = await artifacts.get(artifact);
  return whole ?? Promise.reject(notInStore(artifact));
}

function notInStore(id: string): UsageError {
  return new UsageError(
    `Artifact ${id} is not in this store. Every process of a task needs the same TASK_AGENT_HOME or TASK_AGENT_DATABASE_URL.`,
    'not_found',
  );
}

/** A text, or a file's bytes. For a tenant, there are none but its own. */
export async function readArtifact(
  { artifacts, files, tasks }: Store,
  id: string,
  tenant?: string,
): Promise<string | Buffer> {
  const isOwn = tenant === undefined || (await tasks.isUsedBy(id, { tenant }));
  const found = isOwn ? ((await artifacts.get(id)) ?? (await files.get(id))) : undefined;
  return found ?? Promise.reject(notInStore(id));
}

/** Long arguments are cut. Where even that leaves too much, the shortest stay, since those are the amounts and the ids. */
function previewOf(args: JsonObject): JsonObject {
  const entries = Object.entries(args).map(([name, value]): [string, unknown] => {
    const text = typeof value === 'string' ? value : JSON.stringify(value);
    return [line(name, 60), text.length > 240 ? clip(text, 240) : value];
  });
  const longestFirst = entries.toSorted((a, b) => jsonBytes(b) - jsonBytes(a));
  const kept = new Set(newest(longestFirst, entries.length, PREVIEW_BYTES, jsonBytes));
  const more = entries.length - kept.size;
  return {
    ...Object.fromEntries(entries.filter((entry) => kept.has(entry))),
    ...(more > 0 && { '…': `${plural(more, 'more argument')}, not shown` }),
  };
}

export async function offloadArguments(artifacts: ArtifactStore, args: JsonObject): Promise<Arguments> {
  if (jsonBytes(args) <= INLINE_BYTES / 2) return { args };
  return { args: previewOf(args), argsArtifact: await artifacts.put(JSON.stringify(args)) };
}

export async function resolveArguments(
  artifacts: ArtifactStore,
  { args, argsArtifact }: Arguments,
): Promise<JsonObject> {
  return argsArtifact ? JSON.parse(await resolveText(artifacts, { text: '', artifact: argsArtifact })) : args;
}
