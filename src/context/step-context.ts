import { type Message, messageTokens, type ToolCall } from '../model/model.js';
import type { JsonObject } from '../task/json.js';
import { clip, line } from '../task/text.js';
import { asData } from './fence.js';

/** One turn of a step: what the model said and called, each call with its result, so the two cannot be parted. */
export interface Turn {
  text: string;
  calls: (ToolCall & { result: string; file?: string })[];
  echo?: JsonObject;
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
}

/** Chooses which of a step's tool calls the model sees in its next turn. */
export type StepContext = (turns: Turn[], budget: StepBudget) => StepView | Promise<StepView>;

export function turnMessages({ text, calls, echo }: Turn): Message[] {
  const toolCalls = calls.map(({ id, name, arguments: args }) => ({ id, name, arguments: args }));
  return [
    { role: 'assistant', content: text, toolCalls, echo },
    ...calls.map(
      ({ id, result }): Message => ({ role: 'tool', toolCallId: id, content: asData('tool_output', result) }),
    ),
  ];
}

function tokensOf(turn: Turn): number {
  return turnMessages(turn).reduce((sum, message) => sum + messageTokens(message), 0);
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
 * drops the oldest turns, and cuts the newest results only when nothing else is left.
 */
export function fit(view: StepView, { tokens, importantFiles }: StepBudget): StepView {
  const turns = [...view.turns];
  let summary = view.summary && clip(view.summary, Math.floor(tokens / 4));
  let excess = turns.reduce((sum, turn) => sum + tokensOf(turn), summary?.length ?? 0) - tokens;
  const replace = (index: number, turn: Turn, next: Turn): void => {
    excess += tokensOf(next) - tokensOf(turn);
    turns[index] = next;
  };

  for (const spared of [importantFiles, []]) {
    const mask = ({ result, file }: Turn['calls'][number]): string =>
      result.length <= 160 || (file && spared.includes(file))
        ? result
        : `${line(result, 100)} [the rest is masked to save room]`;
    for (const [index, turn] of turns.slice(0, -1).entries()) {
      if (excess > 0) replace(index, turn, withResults(turn, mask));
    }
  }
  let dropped = 0;
  for (const turn of turns.slice(0, -1)) {
    if (excess <= 0) break;
    excess -= tokensOf(turn);
    dropped++;
  }
  if (dropped > 0) summary = `${summary ?? ''}\n(${dropped} earlier turns were left out to save room.)`.trim();
  const last = turns.length - 1;
  for (let size = 8000; excess > 0 && size >= 250; size /= 2) {
    const turn = turns[last];
    if (turn)
      replace(
        last,
        turn,
        withResults(turn, ({ result }) => clip(result, size, 'cut to save room')),
      );
  }
  return { turns: turns.slice(dropped), summary };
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
