import type { TaskEvent } from '../../task/events.js';
import { type Narration, narrate } from '../../task/narrate.js';
import type { TaskMemory } from '../../task/state.js';
import { line, plural } from '../../task/text.js';
import { viewOf } from '../../task/view.js';
import { paint, type Tone } from './terminal.js';

const TONES: Record<NonNullable<Narration['mood']>, Tone> = {
  good: 'green',
  bad: 'red',
  notice: 'yellow',
  minor: 'dim',
};
const FRAMES: string = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const ERASE_LINE: string = '\r\u001b[K';

/** Live progress on standard error: a line for each event and, on a terminal, a status line below them. */
export class Progress {
  private readonly timer: NodeJS.Timeout | undefined;
  private status: string = '';
  private retryAt: number = 0;
  private frame: number = 0;
  /** Lines that wait while a prompt has the terminal. */
  private held: string[] | undefined;

  constructor() {
    if (process.stderr.isTTY && process.env.TERM !== 'dumb') this.timer = setInterval(() => this.draw(), 100).unref();
  }

  show(event: TaskEvent, memory: TaskMemory): void {
    const { text, mood } = narrate(event, memory);
    const { inputTokens, outputTokens } = memory.usage;
    this.status = `${plural(inputTokens + outputTokens, 'token')} · ${viewOf(memory).nextAction}`;
    if (event.kind === 'retry') this.retryAt = Date.now() + event.waitMs;
    if (mood !== 'minor') this.say(text, mood && TONES[mood]);
  }

  say(text: string, tone?: Tone): void {
    const painted = `${paint(tone, text)}\n`;
    if (this.held) this.held.push(painted);
    else process.stderr.write((this.timer ? ERASE_LINE : '') + painted);
  }

  /** Leaves the terminal to a prompt while it runs. */
  async aside<T>(prompt: () => Promise<T>): Promise<T> {
    if (this.timer) process.stderr.write(ERASE_LINE);
    const held: string[] = [];
    this.held = held;
    try {
      return await prompt();
    } finally {
      this.held = undefined;
      process.stderr.write(held.join(''));
    }
  }

  stop(): void {
    clearInterval(this.timer);
    if (this.timer) process.stderr.write(ERASE_LINE);
  }

  private draw(): void {
    if (this.held || !this.status) return;
    const wait = Math.ceil((this.retryAt - Date.now()) / 1000);
    const text = `${FRAMES[this.frame++ % FRAMES.length]} ${wait > 0 ? `retrying in ${wait} s · ` : ''}${this.status}`;
    // With wrapping off, wide characters cannot push the line onto a second row that would not be erased.
    process.stderr.write(`${ERASE_LINE}\u001b[?7l${paint('dim', line(text, 200))}\u001b[?7h`);
  }
}
