import type { Sighted } from '../context/shown-files.js';
import type { FileRefusal } from '../model/file-parts.js';
import type { Sight } from '../model/model.js';
import type { Assignment } from '../model/roster.js';

/**
 * What one try at a model call leaves out, after the endpoint has refused files. An endpoint does not say which file it
 * could not read, so each is left out in turn, and only then all of its kind.
 */
export class FileRefusals {
  private readonly kinds: FileRefusal[] = [];
  /** By kind, the files that may be the cause. The first is left out. */
  private readonly suspects: Map<Sight, string[]> = new Map();
  private why: string = '';

  constructor(private readonly assignment: Assignment) {}

  get sighted(): Required<Sighted> {
    return {
      sees: this.assignment.sees.filter((one) => !this.kinds.some(({ sight }) => sight === one)),
      refused: [...this.suspects.values()].flatMap((files) => files[0] ?? []),
    };
  }

  /** `sent` are the files of the request that was refused, by their artifacts. */
  add(refusal: FileRefusal, sent: Map<string, Sight>, why: string): void {
    const { sight, isOfOne } = refusal;
    const wasRefused = (file: string): number => Number(file === this.assignment.refusedFile);
    const all = [...sent.keys()].filter((file) => sent.get(file) === sight);
    const left = this.suspects.get(sight)?.slice(1) ?? all.sort((a, b) => wasRefused(b) - wasRefused(a));
    this.suspects.set(sight, isOfOne ? left : []);
    if (!isOfOne || left.length === 0) this.kinds.push(refusal);
    this.why = why;
  }

  /** Once a request without them has worked, it is clear that the files were the cause. Gives the warnings. */
  confirm(): string[] {
    const { assignment, kinds, why } = this;
    const [refused] = this.sighted.refused;
    assignment.sees = assignment.sees.filter(
      (one) => !kinds.some(({ sight, isLasting }) => isLasting && sight === one),
    );
    assignment.refusedFile = refused ?? assignment.refusedFile;
    if (kinds.some(({ sight }) => sight === 'pdf')) return [`The model gets only the text of PDFs. ${why}`];
    return refused || kinds.some(({ isLasting }) => !isLasting) ? [`The endpoint refused a file. ${why}`] : [];
  }
}
