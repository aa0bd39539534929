import * as z from 'zod';
import { type Digested, digestOf } from '../documents/digest.js';
import { RecordedRun } from '../history/recorded-run.js';
import { fileId } from '../store/files.js';
import { parse } from '../task/config.js';
import { type NewFile, type TaskFile, toFileName, whyTooMuch } from '../task/files.js';
import { unlessGone } from '../temporal/connect.js';
import { UsageError } from '../util/errors.js';
import type { Backend } from './launch.js';

/** A file that a person gives, once it is known to be readable. */
export interface Attachment extends Digested {
  file: TaskFile;
  data: Uint8Array;
}

/** A list of files whose `data` has this form. */
export function filesSchema<Data extends z.ZodType>(
  data: Data,
): z.ZodOptional<
  z.ZodArray<z.ZodObject<{ name: z.ZodString; mediaType: z.ZodOptional<z.ZodString>; data: Data }, z.core.$strict>>
> {
  const name = z.string('must be text').min(1, 'must not be empty');
  return z
    .array(
      z.strictObject({ name, mediaType: z.string('must be text').optional(), data }, 'must be like { name, data }'),
      'must be a list',
    )
    .optional();
}

const givenSchema = z.object({
  files: filesSchema(
    z.custom<Uint8Array>(
      (data) => ArrayBuffer.isView(data) && 'length' in data,
      'must be bytes: a Buffer or a Uint8Array',
    ),
  ),
});

/** Throws unless files of these sizes can go with one message. */
export function assertFewEnough(files: { name: string; bytes: number }[]): void {
  const problem = whyTooMuch(files);
  if (problem) throw new UsageError(problem);
}

async function toAttachment({ name: given, mediaType, data }: NewFile, signal: AbortSignal): Promise<Attachment> {
  const { claimedType, whyMisnamed } = await import('../documents/kinds.js');
  const name = toFileName(given);
  const [{ digest, scaled }, artifact] = await Promise.all([digestOf(data, signal), fileId(data)]);
  const misnamed = whyMisnamed(name, digest);
  const problem = digest.problem ?? (misnamed && `${misnamed} Give it its right ending, or save it again.`);
  if (problem) throw new UsageError(`"${name}" ${problem}`);
  const type = digest.kind === 'other' || digest.kind === 'text' ? claimedType({ name, mediaType }) : digest.mediaType;
  return { file: { name, mediaType: type?.toLowerCase() ?? '', bytes: data.length, artifact }, data, digest, scaled };
}

/** Reads the files of one message, and refuses them all for the first that is of no use. Nothing is stored. */
export async function readAttachments(given: NewFile[] | undefined): Promise<Attachment[]> {
  const { files = [] } = parse(givenSchema, { files: given });
  assertFewEnough(files.map(({ name, data }) => ({ name, bytes: data.length })));
  const refused = new AbortController();
  return Promise.all(files.map((file) => toAttachment(file, refused.signal))).finally(() => refused.abort());
}

/** Stores the files as a task's, and then sends what names them. If that is refused, the task is left without them. */
export async function withStored<T>(
  { temporal, store: { files, tasks } }: Backend,
  taskId: string,
  attachments: Attachment[],
  send: () => Promise<T>,
): Promise<T> {
  const added: string[] = [];
  for (const { file, data, ...digested } of attachments) {
    if (await tasks.isUsedBy(file.artifact, { taskId })) continue;
    await files.keep(taskId, file.artifact, data, digested);
    added.push(file.artifact);
  }
  return send().catch(async (error: unknown) => {
    // After any other failure, it may have arrived all the same.
    if (added.length === 0 || !(error instanceof UsageError) || error.code === 'unavailable') throw error;
    // The same request may have been sent twice, and the other have got through.
    const { attached = [], produced = [] } =
      (await unlessGone(RecordedRun.read(temporal, taskId)))?.foreseen.memory ?? {};
    for (const id of added)
      if (![...attached, ...produced].some(({ artifact }) => artifact === id)) await files.release(taskId, id);
    throw error;
  });
}
