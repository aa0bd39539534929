import { randomUUID } from 'node:crypto';
import { callMarkupAt } from '../model/text-calls.js';
import { withoutThinking } from '../model/thinking.js';
import type { Redactor } from '../settings/secrets.js';
import type { Draft } from '../store/ports/replies.js';
import type { DraftPublisher } from './publisher.js';

/** Pieces that come faster than this are passed on together. */
const PACE_MS: number = 40;
/** Past this, a reply is shown only once it is whole. */
const MAX_LIVE_CHARS: number = 200_000;
/** An end that may still turn out to be a tag, or is half a character. */
const UNSETTLED: RegExp = /(<[\w/|｜▁:=]{0,24}>?\s?|\[[A-Z_]{0,12}\]?|[\ud800-\udbff])$/;

/** What people may see of a reply so far: no reasoning, no markup of a tool call and no key. */
function visible(raw: string, redact: Redactor, part: (text: string) => string): string {
  const settled = raw.slice(0, -30) + raw.slice(-30).replace(UNSETTLED, '');
  const reply = withoutThinking(settled);
  const markup = callMarkupAt(reply);
  const spaces = reply && settled.slice(settled.trimEnd().length);
  return redact.soFar(part(markup < 0 ? reply + spaces : reply.slice(0, markup)));
}

/** The live text of one try at a model call. */
export class DraftWriter {
  private raw: string = '';
  private draft: Draft | undefined;
  private pause: NodeJS.Timeout | undefined;
  private isOver: boolean = false;

  constructor(
    private readonly publisher: DraftPublisher,
    private readonly redact: Redactor,
    private readonly place: Pick<Draft, 'taskId' | 'branch' | 'after' | 'call' | 'step'>,
    /** Picks what is for people out of the reply so far. */
    private readonly part: (text: string) => string,
  ) {}

  write(piece: string): void {
    if (this.isOver || this.raw.length > MAX_LIVE_CHARS) return;
    this.raw += piece;
    if (!this.pause) this.showSoFar();
  }

  /** Ends with the reply's real text. */
  finish(text: string): Promise<void> {
    this.stop();
    return this.show(this.redact(text), 'done');
  }

  /** Takes back whatever was shown, unless the reply was finished. */
  async withdraw(): Promise<void> {
    this.stop();
    if (this.draft?.state === 'writing') await this.publisher.publish({ ...this.draft, state: 'withdrawn' });
    this.draft = undefined;
  }

  private stop(): void {
    this.isOver = true;
    clearTimeout(this.pause);
  }

  private showSoFar(): void {
    const { length } = this.raw;
    void this.show(visible(this.raw, this.redact, this.part), 'writing');
    this.pause = setTimeout(() => {
      this.pause = undefined;
      if (this.raw.length > length) this.showSoFar();
    }, PACE_MS);
  }

  private async show(text: string, state: Draft['state']): Promise<void> {
    const shown = this.draft?.text ?? '';
    const onlyHeldBack = shown.startsWith(text) && (state === 'writing' || shown.trimEnd() === text);
    if (onlyHeldBack && (state === 'writing' || !this.draft)) return;
    // A draft only grows. Text that turns out to have been reasoning is withdrawn, and the rest starts another.
    if (this.draft && !onlyHeldBack && !text.startsWith(shown)) {
      void this.publisher.publish({ ...this.draft, state: 'withdrawn' });
      this.draft = undefined;
    }
    const begun = this.draft ?? { ...this.place, id: randomUUID(), at: Date.now() };
    this.draft = { ...begun, text: onlyHeldBack ? shown : text, state };
    await this.publisher.publish(this.draft);
  }
}
