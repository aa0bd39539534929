import mime from 'mime';
import { ANY_BYTES, type NewFile, toMediaType } from '../task/files.js';
import type { Contents, FileKind } from './contents.js';

const KINDS: [kind: FileKind, called: string, types: RegExp][] = [
  ['pdf', 'a PDF', /^application\/pdf$/],
  ['picture', 'a picture', /^image\/(a?png|jpeg|gif|webp|tiff|avif)$/],
  [
    'workbook',
    'a workbook',
    /\.(spreadsheetml\.(sheet|template)|ms-excel(\.sheet\.macro.*)?|opendocument\.spreadsheet)$/,
  ],
  ['word', 'a Word document', /\.(wordprocessingml\.(document|template)|ms-word\.document\.macro.*)$/],
];

export function kindOf(mediaType: string): FileKind {
  return KINDS.find(([, , types]) => types.test(mediaType))?.[0] ?? 'other';
}

/** What a file says of itself. */
export function claimedType({ name, mediaType }: Omit<NewFile, 'data'>): string {
  return toMediaType(mediaType) ?? mime.getType(name) ?? ANY_BYTES;
}

/** A name for a file that came without one. */
export function nameFor(stem: string, mediaType: string | undefined): string {
  const ending = mime.getExtension(toMediaType(mediaType) ?? '');
  return ending ? `${stem}.${ending}` : stem;
}

/** Says so, as a sentence without its subject, if a name promises another kind of file. A PNG that is named .jpg is none. */
export function whyMisnamed(name: string, { kind, summary }: Pick<Contents, 'kind' | 'summary'>): string | undefined {
  const [named, called] = KINDS.find(([, , types]) => types.test(mime.getType(name) ?? '')) ?? [kind];
  return named === kind
    ? undefined
    : `is named as ${called}, but it is ${summary}${kind === 'other' ? ', or is damaged' : ''}.`;
}
