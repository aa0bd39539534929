import type { ModelCall } from '../task/events.js';
import type { Usage } from '../task/usage.js';
import { brand } from '../util/brand.js';
import type { JsonObject } from '../util/json.js';
import { estimateTokens } from '../util/tokens.js';

export interface ToolCall {
  id: string;
  name: string;
  /** JSON text, as the model wrote it. */
  arguments: string;
}

/** A picture or a PDF. The message's `content` names it. */
export interface ModelFile {
  name: string;
  mediaType: string;
  data: Uint8Array;
}

/** What a model can be shown beside text. */
export const SIGHTS = ['picture', 'pdf'] as const;
export type Sight = (typeof SIGHTS)[number];

export type Message =
  | { role: 'system' | 'user'; content: string; files?: ModelFile[] }
  | {
      role: 'assistant';
      content: string;
      toolCalls?: ToolCall[];
      echo?: JsonObject;
      /** What comes before it has changed since it was written, so any part of `echo` that is signed must be left out. */
      isRewritten?: boolean;
    }
  | { role: 'tool'; toolCallId: string; content: string; files?: ModelFile[] };

export interface ToolOffer {
  name: string;
  description: string;
  parameters: JsonObject;
}

export interface ModelRequest {
  call: ModelCall;
  messages: Message[];
  tools?: ToolOffer[];
  /** The reply must be JSON of this shape. The prompt says so too. A request that offers tools never has it. */
  schema?: JsonObject;
  /** The same, for a reply that may call tools instead. Enforce it only where the provider takes the two together. */
  schemaBesideTools?: JsonObject;
  /** Aborts on a timeout, a cancellation or a shutdown. */
  signal: AbortSignal;
  /** For routing and for scripts. The messages already say all that a model needs. */
  task: {
    id: string;
    goal: string;
    stepCount: number;
    findings: string[];
    step?: { id: number; action: string };
    /** The task's own `metadata`. A worker always gives it. */
    metadata?: JsonObject;
  };
  /** Call it with each piece of the reply's text as it arrives, and people see the text being written. */
  onText?(piece: string): void;
}

/** What one call used. Give `cost` only when the provider says what it charged. */
export interface ReplyUsage extends Omit<Usage, 'modelCalls'> {
  /** Input that was written to the provider's cache, which some price higher. */
  cacheWriteTokens?: number;
  /** The service tier that served it, such as `priority`. */
  tier?: string;
}

export interface ModelReply {
  text?: string;
  /** `arguments` may be JSON text or the object itself. */
  toolCalls?: { id?: string; name: string; arguments?: unknown }[];
  /** What the model said on the way to `text`, which is no part of its answer. */
  remark?: string;
  /** `length` means that the reply was cut off, and `content_filter` that the provider stopped it for safety. */
  finishReason?: string;
  /** Estimated when absent. */
  usage?: ReplyUsage;
  /** The model that answered, as the provider names it. */
  model?: string;
  /** Handed back untouched on this turn's assistant message: for reasoning that must travel with it. */
  echo?: JsonObject;
}

export interface ModelLimits {
  /** The size of its context, in place of the one that is known for its name. */
  contextTokens?: number;
  /** The most tools that one request may offer. Default: 128. */
  maxTools?: number;
}

/**
 * One call to a language model. It does not retry: it throws a `ModelError` that says whether a retry can help,
 * and any other error counts as passing.
 */
export interface Model extends ModelLimits {
  (request: ModelRequest): Promise<ModelReply | string> | ModelReply | string;
  /** The model's name: for people and traces, and for looking up its price and its context size. */
  label?: string;
  /** Who serves it, as a name such as `anthropic` or as the API's URL. Prices differ by provider. */
  provider?: string;
  /** The files that it is sent. Default: both kinds, until it refuses one. */
  sees?: Sight[];
  /** @internal Loads what the first call will need. */
  prepare?(): void;
  /** @internal The service tier that it asks for. */
  tier?: string;
  /** @internal Says so if its endpoint lists its models, and this is not among them. */
  whyUnknown?(): Promise<string | undefined>;
}

/**
 * - `passing`: try again after a wait.
 * - `final`: no retry can help.
 * - `too_long`: try again with a shorter prompt.
 * - `invalid`: the reply cannot be used; ask again, saying why.
 */
export type ModelErrorKind = 'passing' | 'final' | 'too_long' | 'invalid';

/** What the provider said about an error, beyond its kind. */
export interface ModelErrorHints {
  retryAfterMs?: number;
  /** With `too_long`: the most that a prompt may have. */
  contextTokens?: number;
  /** It takes no more tools than this. The call is made again with fewer. */
  maxTools?: number;
  /** It does not take this tool's schema. The call is made again without the tool. */
  refusedTool?: string;
  /** With `passing`: it is not down, so a fallback takes over only after all retries. */
  isRateLimit?: boolean;
  /** With `final`: the fault is this model's, as when it is gone, so a fallback may take over. */
  tryAnother?: boolean;
  /** The provider has refused the content. It is not sent again, to any model. */
  isSafetyStop?: boolean;
  /** It may be the earlier turns that were refused. The call is made again with those in a plainer form. */
  mayBeHistory?: boolean;
}

export class ModelError extends Error {
  override readonly name: string = 'ModelError';

  constructor(
    message: string,
    readonly kind: ModelErrorKind,
    readonly hints: ModelErrorHints = {},
  ) {
    super(message);
  }
}

brand(ModelError, 'ModelError');

/** For a server that takes no user message straight after a tool's. */
export function takingTurns(messages: Message[]): Message[] {
  return messages.flatMap((message, index): Message[] =>
    message.role === 'user' && messages[index - 1]?.role === 'tool'
      ? [{ role: 'assistant', content: 'I have the results.' }, message]
      : [message],
  );
}

export function messageTokens(message: Message): number {
  if (message.role !== 'assistant') return estimateTokens(message.content) + 4;
  const extra = JSON.stringify([message.toolCalls, message.echo]);
  // An echo that has the text is sent in its place.
  const isEchoed = extra.includes(JSON.stringify(message.content).slice(1, -1));
  return (isEchoed ? 0 : estimateTokens(message.content)) + estimateTokens(extra) + 4;
}

export function promptTokens({ messages, tools }: Pick<ModelRequest, 'messages' | 'tools'>): number {
  const offered = tools?.length ? estimateTokens(JSON.stringify(tools)) : 0;
  return messages.reduce((sum, message) => sum + messageTokens(message), offered);
}
