import { type Digest, START_CHARS } from '../documents/digest.js';
import { quotedName, sightOf } from '../model/file-parts.js';
import type { Message, ModelFile, Sight } from '../model/model.js';
import type { CallFile } from '../task/files.js';
import { line, someOf } from '../util/text.js';
import { estimateTokens } from '../util/tokens.js';
import { asData } from './fence.js';
import { paragraphs } from './prompts.js';
import type { DraftMessage } from './signatures.js';
import type { PromptSources } from './sources.js';

/*
 * A prompt is built with its files only named. This then decides, for the model that is being asked, which are sent as they
 * are, which as text, and which stay names. Files have a share of the prompt of their own, in which the oldest are masked first.
 */

interface Size {
  tokens: number;
  bytes: number;
  count: number;
}

/** In any context. Gemini takes a request of 20 MB, and Anthropic wants smaller pictures once there are more than 20. */
const MOST: Size = { tokens: 200_000, bytes: 14_000_000, count: 20 };
/** Once the files are over their share, they are masked down to this part of it, so that it is long until the next time. */
const MASKED_SHARE: number = 0.6;
/** What is said of a file that is not shown. */
const NOTE_TOKENS: number = 30;

/** The kinds of file that a model takes, and the artifacts of those that its endpoint has refused all the same. */
export interface Sighted {
  sees: Sight[];
  refused?: string[];
}

/** One way to show a file: as it is, with this `mediaType`, or by a text. */
interface Form extends Size {
  mediaType?: string;
  text?: string;
}

interface Candidate {
  file: CallFile;
  /** The cheapest first. */
  forms: Form[];
  /** Why it has none. */
  note?: string;
  /** It is a picture or has scans, and can be shown in no form that has them. */
  isUnseen?: boolean;
  hasScans?: boolean;
}

function asText(text: string): Form {
  return { text, tokens: estimateTokens(text), bytes: 0, count: 0 };
}

function textForms(
  file: CallFile,
  { kind, summary, text, isLong, view, scans }: Digest,
  redact: PromptSources['redact'],
): Form[] {
  if (text === undefined || file.wasRead) return [];
  const head = `File ${quotedName(file)} is ${summary}.`;
  const more = view ? '' : ', unless you read some of its pages';
  const scanned = scans ? ` Pages that may be scans: ${someOf(scans.map(String), 20)}.` : '';
  const blind =
    kind === 'pdf'
      ? ` You get only its text, so you cannot see its pictures, scans or handwriting${more}.${scanned}`
      : '';
  const clean = redact(text);
  const whole = asText(`${head}${blind}\n${asData('material', clean)}`);
  if (!isLong && clean.length <= START_CHARS) return [whole];
  const start = clean.slice(
    0,
    clean.lastIndexOf('\n', START_CHARS) > START_CHARS / 2 ? clean.lastIndexOf('\n', START_CHARS) : START_CHARS,
  );
  const rest = `This is only its start. Read the ${kind === 'pdf' ? 'pages' : 'lines'} that you need from the file, which is artifact ${file.artifact}.`;
  return [asText(`${head}${blind} ${rest}\n${asData('material', start)}`), ...(isLong ? [] : [whole])];
}

async function toCandidate(
  { files, redact }: PromptSources,
  file: CallFile,
  { sees, refused }: Sighted,
): Promise<Candidate> {
  const digest = await files.digest(file.artifact);
  const unshown = (why: string): Candidate => ({ file, forms: [], note: `File ${quotedName(file)} ${why}` });
  if (!digest) return unshown('is no longer in the store.');
  const { kind, summary, problem, view, scans } = digest;
  if (kind === 'other') return unshown(problem ?? `is ${summary}, which you cannot read.`);
  const isSeen = view && sees.includes(sightOf(view)) && !refused?.includes(file.artifact);
  const forms = [...textForms(file, digest, redact), ...(isSeen ? [{ ...view, count: 1 }] : [])];
  const isUnseen = scans && (view ? !isSeen : !sees.includes('pdf'));
  if (forms.length > 0) return { file, forms, isUnseen, hasScans: kind === 'picture' || scans !== undefined };
  if (kind === 'pdf')
    return { ...unshown('is shown only as text, so you cannot see its pictures, scans or handwriting.'), isUnseen };
  return {
    ...unshown(`is ${summary}, and you cannot see it. Do not guess what it shows: say that you could not see it.`),
    isUnseen: true,
  };
}

function isWithin(forms: (Form | undefined)[], room: Size, share: number = 1): boolean {
  return (['tokens', 'bytes', 'count'] as const).every(
    (measure) => forms.reduce((sum, form) => sum + (form?.[measure] ?? 0), 0) <= room[measure] * share,
  );
}

/**
 * The form of each file. Those that came together all get their cheapest before any gets a better one. It goes through them
 * as they came, so each prompt has the masks of the one before, and a provider's cache stays good until the room is next full.
 */
function chooseForms(groups: Candidate[][], room: Size): Map<Candidate, Form> {
  const chosen = new Map<Candidate, Form>();
  for (const group of groups) {
    const own = new Map<Candidate, Form>();
    for (let level = 0; level < 3; level++)
      for (const one of group) {
        const form = one.forms[level];
        if (form && isWithin([...new Map(own).set(one, form).values()], room)) own.set(one, form);
      }
    for (const entry of own) chosen.set(...entry);
    if (isWithin([...chosen.values()], room)) continue;
    for (const one of chosen.keys())
      if (!own.has(one) && !isWithin([...chosen.values()], room, MASKED_SHARE)) chosen.delete(one);
  }
  return chosen;
}

/** The files of one prompt. */
export class ShownFiles {
  /** The part of the prompt that is theirs. It moves in large steps, so that the masks of the text seldom move with it. */
  readonly reserved: number;
  /** What those that are sent as they are add to the text. */
  tokens: number = 0;
  /** Those that are sent as they are, by their artifacts. */
  readonly sent: Map<string, Sight> = new Map();
  /** The names of the pictures and scans that the model does not take, and of those that no prompt has room for. */
  private readonly unseen: Set<string> = new Set();
  private readonly tooLarge: Set<string> = new Set();
  private readonly room: Size;

  private constructor(
    private readonly sources: PromptSources,
    private readonly sighted: Sighted,
    all: Candidate[],
    spare: number,
  ) {
    const share = Math.max(1, Math.min(MOST.tokens, spare / 2));
    const notes = Math.min(share / 4, all.length * NOTE_TOKENS);
    const wanted = all.reduce((sum, { forms }) => sum + Math.max(0, ...forms.map(({ tokens }) => tokens)), notes);
    this.reserved = Math.min(8, Math.ceil((8 * wanted) / share)) * (share / 8);
    this.room = { ...MOST, tokens: share - notes };
  }

  /** `files` are all that the prompt may come to have, and they take at most half of the `spare` tokens. */
  static async of(sources: PromptSources, files: CallFile[], sighted: Sighted, spare: number): Promise<ShownFiles> {
    const all = await Promise.all(files.map((file) => toCandidate(sources, file, sighted)));
    return new ShownFiles(sources, sighted, all, spare);
  }

  /** What the person must know of the prompt. */
  warnings(): string[] {
    const say = (lead: string, names: Set<string>): string[] =>
      names.size > 0 ? [`${lead}: ${line(someOf([...names], 5), 400)}.`] : [];
    return [
      ...say('The model has not seen these pictures or scans, since it does not take them', this.unseen),
      ...say('The model has not seen these pictures or scans whole, since they are too large for it', this.tooLarge),
    ];
  }

  /** The messages with the files' texts and notes. What is still `attached` is to be sent as it is. */
  async addTo(messages: DraftMessage[]): Promise<DraftMessage[]> {
    const candidates = await Promise.all(
      messages.map(({ attached = [] }) =>
        Promise.all(attached.map((file) => toCandidate(this.sources, file, this.sighted))),
      ),
    );
    const groups: Candidate[][] = [[]];
    for (const [index, { role }] of messages.entries())
      if (role === 'assistant') groups.push([]);
      else groups.at(-1)?.push(...(candidates[index] ?? []));
    const chosen = chooseForms(groups, this.room);
    return messages.map((message, index) =>
      message.attached ? this.withFiles(message, candidates[index] ?? [], chosen) : message,
    );
  }

  /** The messages as a model gets them, with the bytes. */
  withBytes(messages: DraftMessage[]): Promise<Message[]> {
    const load = async ({ name, mediaType, artifact }: CallFile): Promise<ModelFile> => ({
      name,
      mediaType,
      data: await this.sources.files.view(artifact),
    });
    return Promise.all(
      messages.map(async ({ attached, ...message }) =>
        attached?.length ? { ...message, files: await Promise.all(attached.map(load)) } : message,
      ),
    );
  }

  private withFiles(message: DraftMessage, candidates: Candidate[], chosen: Map<Candidate, Form>): DraftMessage {
    const [attached, texts, masked]: [CallFile[], string[], string[]] = [[], [], []];
    for (const one of candidates) {
      const { file, forms, note, isUnseen, hasScans } = one;
      const form = chosen.get(one);
      if (isUnseen) this.unseen.add(file.name);
      if (hasScans && forms.some((any) => any.mediaType && !isWithin([any], this.room))) this.tooLarge.add(file.name);
      if (form?.mediaType) {
        attached.push({ ...file, mediaType: form.mediaType });
        this.tokens += form.tokens;
        this.sent.set(file.artifact, sightOf({ mediaType: form.mediaType }));
      } else if (form?.text ?? note) texts.push(form?.text ?? note ?? '');
      else if (forms.some((any) => isWithin([any], this.room)))
        masked.push(`${quotedName(file)} (artifact ${file.artifact})`);
      else
        texts.push(
          `File ${quotedName(file)} is too large to be shown in your context.${hasScans ? ' Do not guess what it shows.' : ''}${file.mediaType.startsWith('image/') ? '' : ' If it has several pages, read fewer.'}`,
        );
    }
    const maskNote = masked.length > 0 && `[Not shown, to save room. To see one, read it: ${masked.join(', ')}]`;
    return { ...message, content: paragraphs([message.content, ...texts, maskNote]), attached };
  }
}
