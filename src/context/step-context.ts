import { messageTokens, type ToolCall } from '../model/model.js';
import type { CallFile } from '../task/files.js';
import type { JsonObject } from '../util/json.js';
import { clip, cutNote, keptAs, line } from '../util/text.js';
import { withFileLines } from '../wording/files.js';
import { asData } from './fence.js';
import type { Keep } from './omissions.js';
import type { DraftMessage } from './signatures.js';

/** Once the turns are over their budget, they are masked down to this share of it, so that it is long until the next time. */
const MASKED_SHARE: number = 0.6;

/** One turn of a step: what the model said and called, each call with its result, so the two cannot be parted. */
export interface Turn {
  text: string;
  /**
   * `artifact` holds a large result, and `acted` says that the call changed something, or may have. A result that
   * `isNote` says why the call was not made, and is the only kind that the model may take as an instruction. `seen` is the
   * percentage that the model was shown at first, if that was not all.
   */
  calls: (ToolCall & {
    result: string;
    file?: string;
    files?: CallFile[];
    artifact?: string;
    acted?: boolean;
    isNote?: boolean;
    seen?: number;
  })[];
  echo?: JsonObject;
  /** The hash of the prompt that it is the reply to. Pass it on with `echo`. */
  prompt?: string;
}

export interface StepView {
  turns: Turn[];
  /** Shown in place of the turns that were left out. */
  summary?: string;
}

export interface StepBudget {
  /** Estimated tokens that the turns may take. */
  tokens: number;
  importantFiles: string[];
  /** Takes a text that is left out, and gives the id by which the model can read it with `read_artifact`. */
  keep?: Keep;
}

/** Chooses which of a step's tool calls the model sees in its next turn. */
export type StepContext = (turns: Turn[], budget: StepBudget) => StepView | Promise<StepView>;

export function turnMessages({ text, calls, echo, prompt }: Turn): DraftMessage[] {
  const toolCalls = calls.map(({ id, name, arguments: args }) => ({ id, name, arguments: args }));
  return [
    { role: 'assistant', content: text, toolCalls, echo, prompt },
    ...calls.map(
      ({ id, result, isNote, files }): DraftMessage => ({
        role: 'tool',
        toolCallId: id,
        content: isNote ? result : asData('tool_output', withFileLines(result, files)),
        ...(files && { attached: files }),
      }),
    ),
  ];
}

export function filesIn(turns: Turn[]): CallFile[] {
  return turns.flatMap(({ calls }) => calls.flatMap(({ files = [] }) => files));
}

/** Without what its files hold, which has a share of the prompt of its own. */
export function tokensOf(turn: Turn): number {
  return turnMessages(turn).reduce((sum, message) => sum + messageTokens(message), 0);
}

/** Turns as plain text. */
export function renderTurns(turns: Turn[]): string {
  const calls = turns.flatMap((turn) => turn.calls);
  return (
    calls
      .map((call) => `Call: ${call.name} ${call.arguments}\nResult:\n${withFileLines(call.result, call.files)}`)
      .join('\n\n') || 'No calls.'
  );
}

function digest(turns: Turn[]): string {
  const lines = turns.flatMap(({ calls }) =>
    calls.map((call) => `${call.name} ${line(call.arguments, 120)} -> ${line(call.result, 160)}`),
  );
  return clip(lines.join('\n'), 6000, 'more calls');
}

function withResults(turn: Turn, change: (call: Turn['calls'][number]) => string): Turn {
  return { ...turn, calls: turn.calls.map((call) => ({ ...call, result: change(call) })) };
}

/**
 * Brings a view within the budget. It masks the oldest results first and those about important files last, then
 * drops the oldest turns, and cuts the newest results only when nothing else is left. It goes through the turns as they
 * came, so each prompt has the masks of the one before, and a provider's cache stays good until the budget is next full.
 */
export function fit(view: StepView, { tokens, importantFiles, keep }: StepBudget): StepView {
  const summary = view.summary && clip(view.summary, Math.floor(tokens / 4));
  const room = tokens - (summary?.length ?? 0) - 50;
  const shown: { turn: Turn; size: number }[] = [];
  let total = 0;
  const change = (entry: (typeof shown)[number], result: (call: Turn['calls'][number]) => string): void => {
    const turn = withResults(entry.turn, result);
    const size = tokensOf(turn);
    total += size - entry.size;
    Object.assign(entry, { turn, size });
  };
  const drop = (isTooMuch: () => boolean): void => {
    while (shown.length > 1 && isTooMuch()) total -= shown.shift()?.size ?? 0;
  };
  const noteOn = ({ result, artifact }: Turn['calls'][number]): string | undefined =>
    artifact ? keptAs(artifact) : keep && cutNote(result.length, keep(result));
  const mask = (call: Turn['calls'][number], spared: string[]): string =>
    call.result.length <= 240 || (call.file && spared.includes(call.file))
      ? call.result
      : `${line(call.result, 80)} [${['the rest is masked to save room', noteOn(call)].filter(Boolean).join('; ')}]`;

  for (const turn of view.turns) {
    const size = tokensOf(turn);
    shown.push({ turn, size });
    total += size;
    if (total <= room) continue;
    for (const spared of [importantFiles, []]) {
      if (total <= room * 0.8) break;
      for (const entry of shown.slice(0, -1))
        if (total > room * MASKED_SHARE) change(entry, (call) => mask(call, spared));
    }
    if (total - size > room * MASKED_SHARE) drop(() => total - size > room / 3);
  }

  const newest = shown.at(-1);
  const whole = view.turns.at(-1)?.calls ?? [];
  drop(() => total > room && (newest?.size ?? 0) <= room);
  let max = Math.max(0, ...whole.map(({ result }) => result.length));
  while (newest && total > room && max > 250) {
    max = Math.max(250, Math.floor(max * 0.7));
    change(newest, (call) => {
      const original = whole.find(({ id }) => id === call.id) ?? call;
      return original.result.length > max
        ? clip(original.result, max, noteOn(original) ?? 'cut to save room')
        : original.result;
    });
  }
  drop(() => total > room);

  const dropped = view.turns.slice(0, view.turns.length - shown.length);
  const where = keep && dropped.length > 0 ? ` They are ${keptAs(keep(renderTurns(dropped)))}` : '';
  const note = `(${dropped.length} earlier turns were left out to save room.${where})`;
  return {
    turns: shown.map(({ turn }) => turn),
    summary: dropped.length > 0 ? `${summary ?? ''}\n${note}`.trim() : summary,
  };
}

/** The default: everything that fits. */
export const masked: StepContext = (turns, budget) => fit({ turns }, budget);

/** Every call and result, until the endpoint itself says that the prompt is too long. */
export const full: StepContext = (turns) => ({ turns });

export interface WindowOptions {
  /** Show what was left out: `true` for a line a call, or a function of your own. */
  summarize?: boolean | ((dropped: Turn[]) => string | Promise<string>);
}

/** The last `n` tool calls. The calls of one turn go or stay together, and the newest turn always stays. */
export function window(n: number, { summarize = false }: WindowOptions = {}): StepContext {
  return async (turns, budget) => {
    let calls = 0;
    const lastDropped = turns.findLastIndex((turn, index) => {
      calls += turn.calls.length;
      return calls > n && index < turns.length - 1;
    });
    const dropped = turns.slice(0, lastDropped + 1);
    const write = summarize === true ? digest : summarize;
    const summary = write && dropped.length > 0 ? await write(dropped) : undefined;
    return fit({ turns: turns.slice(lastDropped + 1), summary }, budget);
  };
}
