import { setTimeout as sleep } from 'node:timers/promises';
import { wrapAnsi } from 'fast-wrap-ansi';
import stringWidth from 'string-width';
import type { TaskClient } from '../../client.js';
import type { LiveText, TaskEvent } from '../../task/events.js';
import type { TaskMemory } from '../../task/state.js';
import { describeUsage } from '../../task/usage.js';
import { viewOf } from '../../task/view.js';
import { InOrder } from '../../util/in-order.js';
import { line } from '../../util/text.js';
import { Replies } from '../../wording/live-replies.js';
import { type Narration, narrate } from '../../wording/narrate.js';
import { type InputHandlers, InputLine } from '../input-line.js';
import { BatchCounter } from './batch-counter.js';
import { paint, safe, type Tone } from './terminal.js';

const TONES: Record<NonNullable<Narration['mood']>, Tone> = {
  good: 'green',
  bad: 'red',
  notice: 'yellow',
  aside: 'dim',
  minor: 'dim',
};
const FRAMES: string = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
/** The most rows for one step's text. An answer may fill the screen. */
const STEP_ROWS: number = 6;
const INPUT_ROWS: number = 10;
const PROMPT: string = '› ';

/** The last rows of a text, wrapped to a width. */
function lastRows(text: string, rows: number, width: number): string[] {
  const lines = text.trimEnd().split('\n').slice(-rows);
  // Only whole rows are dropped from a long line's start, so that what stays does not jitter.
  const tails = lines.map((one) => one.slice(Math.max(0, Math.floor(one.length / width / rows) - 2) * width * rows));
  return wrapAnsi(safe(tails.join('\n')).replaceAll('\t', '  '), width, { hard: true, trim: false })
    .split('\n')
    .slice(-rows);
}

/** What is being typed, as the rows around the cursor, and where that is. */
function inputRows([before, after]: [string, string]): { rows: string[]; below: number; column: number } {
  const width = Math.max(10, (process.stderr.columns || 80) - PROMPT.length - 1);
  const wrap = (text: string): string[] =>
    wrapAnsi(safe(text).replaceAll('\t', '  '), width, { hard: true, trim: false, wordWrap: false }).split('\n');
  const [upTo, all] = [wrap(before), wrap(before + after)];
  const first = Math.max(0, upTo.length - INPUT_ROWS);
  const rows = all.slice(first, first + INPUT_ROWS);
  return {
    rows: rows.map((row, index) => (first + index === 0 ? paint('cyan', PROMPT) : ' '.repeat(PROMPT.length)) + row),
    below: first + rows.length - upTo.length,
    column: PROMPT.length + stringWidth(upTo.at(-1) ?? '') + 1,
  };
}

/**
 * Progress on standard error: a line for each event. On a terminal, the text that models are writing and a status line
 * stand below those, and are drawn over again and again.
 */
export class Progress {
  readonly isLive: boolean = process.stderr.isTTY === true && process.env.TERM !== 'dumb';
  private readonly timer: NodeJS.Timeout | undefined;
  private replies: Replies = new Replies();
  private status: string = '';
  /** The answer that is being checked, and the step that is writing one. */
  private draft: string | undefined;
  private answering: number | undefined;
  private retryAt: number = 0;
  /** Rows above the cursor that the next drawing replaces. */
  private drawn: number = 0;
  /** Lines that wait while a prompt has the terminal. */
  private held: string[] | undefined;
  private readonly asides: InOrder = new InOrder();
  private input: InputLine | undefined;
  private isStopped: boolean = false;
  private soon: NodeJS.Immediate | undefined;

  private readonly counter: BatchCounter;

  constructor(client: TaskClient) {
    this.counter = new BatchCounter(client);
    if (this.isLive) this.timer = setInterval(() => this.status && this.draw(), 100).unref();
  }

  show(event: TaskEvent, memory: TaskMemory, isSilent: boolean = false): void {
    const { text, mood } = narrate(event, memory);
    this.replies = this.replies.with(event);
    this.draft = memory.draft && `Draft, being checked:\n${memory.draft.text}`;
    this.answering = memory.steps.find(({ progress, then }) => progress && then === 'answer')?.id;
    const isAsking = this.input && memory.requests.some(({ kind }) => kind === 'question');
    this.status = isAsking ? '' : `${describeUsage(memory.usage)} · ${viewOf(memory).nextAction}`;
    if (this.isLive) this.counter.follow(memory);
    if (event.kind === 'retry') this.retryAt = Date.now() + event.waitMs;
    if (mood !== 'minor' && !isSilent) this.say(text, mood && TONES[mood]);
  }

  showText(text: LiveText): void {
    const before = this.replies.all.length;
    this.replies = this.replies.with(text);
    // The timer draws what is added. A reply's first words, and its withdrawal, should not wait for that.
    if (this.replies.all.length !== before) this.draw();
  }

  say(text: string, tone?: Tone): void {
    const painted = `${paint(tone, text)}\n`;
    if (this.held) this.held.push(painted);
    else process.stderr.write(this.erase() + painted);
    if (this.input) this.draw();
  }

  /** Lets a person type, below all else. */
  takeInput({ onText, onLeave }: Omit<InputHandlers, 'onChange'>, history?: string[]): void {
    const send = (text: string): void => {
      this.say(`${PROMPT}${text.replaceAll('\n', `\n${' '.repeat(PROMPT.length)}`)}`, 'cyan');
      onText(text);
    };
    this.input = new InputLine({ onText: send, onLeave, onChange: () => this.drawSoon() }, history);
    this.draw();
  }

  /** Waits until nothing is half typed, so that no key of it answers a prompt. */
  async untilSent(signal: AbortSignal): Promise<void> {
    while (this.input?.isEmpty === false && !signal.aborted) await sleep(100);
  }

  /** Leaves the terminal to a prompt while it runs, and to one at a time. */
  aside<T>(prompt: () => Promise<T>): Promise<T> {
    return this.asides.run('', async () => {
      process.stderr.write(this.erase());
      const held: string[] = [];
      this.held = held;
      this.input?.listen(false);
      try {
        return await prompt();
      } finally {
        this.held = undefined;
        process.stderr.write(held.join(''));
        this.input?.listen(true);
        this.draw();
      }
    });
  }

  /** No task is being watched for now. */
  rest(): void {
    this.status = '';
    this.counter.follow(undefined);
    this.draft = undefined;
    this.replies = new Replies();
    this.draw();
  }

  stop(): void {
    if (this.isStopped) return;
    this.isStopped = true;
    this.counter.follow(undefined);
    clearInterval(this.timer);
    process.stderr.write(this.erase());
    // It would otherwise be gone with the line.
    if (this.input?.isEmpty === false)
      process.stderr.write(`${paint('dim', `Not sent: ${this.input.parts.join('')}`)}\n`);
    this.input?.listen(false);
    this.input = undefined;
  }

  private erase(): string {
    const up = this.drawn > 0 ? `\u001b[${this.drawn}A` : '';
    this.drawn = 0;
    return this.isLive ? `\r${up}\u001b[J` : '';
  }

  private textRows(taken: number): string[] {
    const { columns, rows } = process.stderr;
    const writing = this.replies.all.map(({ step, text }) => ({
      step: step === this.answering ? undefined : step,
      text,
    }));
    const all =
      this.draft && !this.replies.all.some(({ call }) => call === 'final')
        ? [{ step: undefined, text: this.draft }]
        : writing;
    // What scrolls off the screen cannot be erased.
    const room = Math.max(1, (rows || 24) - 4 - taken);
    const each = Math.max(1, Math.floor(room / all.length));
    const shown = all.flatMap(({ step, text }) => {
      const margin = step === undefined ? '' : `  ${all.length > 1 ? `${step} ` : ''}│ `;
      const width = Math.max(10, (columns || 80) - margin.length - 1);
      const tail = lastRows(text, step === undefined ? each : Math.min(each, STEP_ROWS), width);
      return tail.map((row) => paint(step === undefined ? undefined : 'dim', margin + row));
    });
    return shown.slice(-room);
  }

  /** A paste is many keys. */
  private drawSoon(): void {
    this.soon ??= setImmediate(() => {
      this.soon = undefined;
      this.draw();
    });
  }

  private draw(): void {
    if (this.held || this.isStopped || !this.isLive || !(this.status || this.input)) return;
    const wait = Math.ceil((this.retryAt - Date.now()) / 1000);
    const frame = FRAMES[Math.floor(Date.now() / 100) % FRAMES.length];
    const status = paint(
      'dim',
      line(`${frame} ${wait > 0 ? `retrying in ${wait} s · ` : ''}${this.counter.text ?? this.status}`, 200),
    );
    const typed = this.input ? inputRows(this.input.parts) : { rows: [], below: 0, column: undefined };
    const rows = [...(this.status ? [...this.textRows(typed.rows.length), status] : []), ...typed.rows];
    const cursor = `${typed.below > 0 ? `\u001b[${typed.below}A` : ''}${typed.column ? `\u001b[${typed.column}G` : ''}`;
    // With wrapping off, wide characters cannot push a line onto a second row that would not be erased.
    process.stderr.write(`${this.erase()}\u001b[?7l${rows.join('\n')}\u001b[?7h${cursor}`);
    this.drawn = rows.length - 1 - typed.below;
  }
}
