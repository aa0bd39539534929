import { ApplicationFailure } from '@temporalio/activity';
import { type Brief, buildPrompt, correction, essentialTokens } from '../context/prompts.js';
import { withoutThinking } from '../model/json-reply.js';
import {
  type Message,
  ModelError,
  type ModelErrorKind,
  type ModelReply,
  type ModelRequest,
  promptTokens,
} from '../model/model.js';
import type { Card } from '../task/card.js';
import { messageOf, UsageError } from '../task/errors.js';
import type { ModelCall } from '../task/events.js';
import type { Usage } from '../task/state.js';
import { clip, estimateTokens, plural } from '../task/text.js';
import type { TraceKeys } from '../task/trace.js';
import { alive, unlessAborted, withTimeout } from './alive.js';
import type { Dependencies } from './dependencies.js';
import { modelSpan } from './spans.js';
import { wholeCard } from './texts.js';

/** What the workflow says about one try at a model call. */
export interface Try {
  timeoutMs: number;
  trace: TraceKeys;
  /** A smaller prompt size to aim for, once the endpoint has called one too long. */
  promptCap?: number;
  /** Why the last reply could not be used. */
  correction?: { reply?: string; problem: string };
}

export interface Answered<T> {
  value: T;
  usage: Usage;
  warning?: string;
}

/** The details of a model activity's failure. The workflow decides from them what comes next. */
export interface ModelFailure {
  kind: ModelErrorKind;
  message: string;
  usage: Usage;
  promptTokens: number;
  retryAfterMs?: number;
  contextTokens?: number;
  reply?: string;
}

export type Reply = ModelReply & { text: string; cutOff: boolean };

/** One model call, as an activity describes it. */
export interface Question<T> {
  card: Card;
  brief: Brief;
  step?: { id: number; action: string };
  /** Adds a step's turns to the prompt, within the tokens that the card leaves. */
  extend?(messages: Message[], tokens: number): Promise<Message[]>;
  /** Throws an `invalid` `ModelError` to have the model asked again. */
  read(reply: Reply): T | Promise<T>;
}

async function toRequest<T>(
  deps: Dependencies,
  question: Question<T>,
  { promptCap = Number.POSITIVE_INFINITY, correction: wrong }: Try,
): Promise<Omit<ModelRequest, 'call' | 'signal'>> {
  const { brief, step, extend } = question;
  const card = await wholeCard(deps, question.card);
  const room = deps.contextTokens - Math.min(8192, Math.floor(deps.contextTokens / 5));
  const essential = essentialTokens(card, brief);
  if (essential > room) {
    const goal = plural(estimateTokens(card.goal.text), 'token');
    throw new ModelError(
      `The goal (about ${goal}; ${essential.toLocaleString('en-US')} with instructions and tools) and a reply do not fit the model's context of ${plural(deps.contextTokens, 'token')}. Shorten the goal, or raise --context-tokens.`,
      'final',
    );
  }
  const tail = wrong ? correction(wrong.reply, wrong.problem) : [];
  const budget = Math.min(room, promptCap) - promptTokens({ messages: tail });
  const opening = buildPrompt(card, brief, (budget - essential) * (extend ? 0.5 : 1));
  const left = budget - promptTokens({ messages: opening, tools: brief.tools });
  const findings = card.findings.map((finding) => finding.text);
  return {
    messages: [...((await extend?.(opening, left)) ?? opening), ...tail],
    tools: brief.tools,
    schema: brief.schema,
    task: { id: card.taskId, goal: card.goal.text, stepCount: card.stepCount, findings, step },
  };
}

function toReply(raw: ModelReply | string): Reply {
  const reply = typeof raw === 'string' ? { text: raw } : raw;
  if (typeof reply !== 'object' || reply === null) {
    throw new ModelError('The model function must return text, or { text, toolCalls }.', 'final');
  }
  const cutOff = ['length', 'max_tokens', 'model_length', 'content_filter'].includes(reply.finishReason ?? '');
  return { ...reply, text: withoutThinking(reply.text ?? ''), cutOff };
}

function asModelError(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  const hopeless = error instanceof UsageError && error.code !== 'unavailable';
  return new ModelError(messageOf(error), hopeless ? 'final' : 'passing');
}

/** Makes one model call as the whole of an activity. Every failure but a crash goes to the workflow, with its usage. */
export function ask<T>(
  deps: Dependencies,
  call: ModelCall,
  attempt: Try,
  prepare: () => Question<T> | Promise<Question<T>>,
): Promise<Answered<T>> {
  return alive(deps.stopping, async (signal) => {
    const usage: Usage = { modelCalls: 0, inputTokens: 0, outputTokens: 0 };
    let sent = 0;
    let reply: Reply | undefined;
    let report: ((error?: string) => void) | undefined;
    try {
      const question = await prepare();
      const request = await toRequest(deps, question, attempt);
      sent = promptTokens(request);
      const seconds = Math.round(attempt.timeoutMs / 100) / 10;
      const late = new ModelError(`The model gave no whole reply within ${seconds} s (--llm-timeout).`, 'passing');
      const send = (): Promise<ModelReply | string> =>
        withTimeout(signal, attempt.timeoutMs, late, async (signal) => {
          signal.throwIfAborted();
          usage.modelCalls = 1;
          const made = { start: Date.now(), label: deps.model.label, request: { ...request, call }, usage };
          report = (error) => deps.tracer.report(modelSpan(attempt.trace, { ...made, reply, error }));
          return unlessAborted(Promise.resolve(deps.model({ ...request, call, signal })), signal);
        });
      reply = toReply(await unlessAborted(deps.inTurn(send), signal));

      usage.inputTokens = reply.usage?.inputTokens ?? sent;
      usage.outputTokens =
        reply.usage?.outputTokens ?? estimateTokens(reply.text + JSON.stringify(reply.toolCalls ?? ''));
      const truncated = sent > 3000 && usage.inputTokens < sent * 0.4;
      const warning = truncated
        ? 'The endpoint counted far fewer prompt tokens than were sent, so it may be cutting prompts silently. Raise its context size, or set --context-tokens to it.'
        : undefined;
      const value = await question.read(reply);
      report?.();
      return { value, usage, warning };
    } catch (error) {
      const { kind, hints, message } = asModelError(error);
      report?.(signal.aborted ? 'cancelled' : kind);
      if (signal.aborted) throw error;
      const failure: ModelFailure = {
        ...hints,
        kind,
        message: clip(deps.redact(message), 1000),
        usage,
        promptTokens: sent,
        reply: reply && clip(deps.redact(reply.text), 1500),
      };
      throw ApplicationFailure.nonRetryable(failure.message, 'ModelError', failure);
    }
  });
}

/** The text of a reply that is of no use unless it is whole. */
export function wholeText(reply: Reply): string {
  if (reply.cutOff) throw new ModelError(`The reply was cut off (${reply.finishReason}). Be briefer.`, 'invalid');
  if (reply.text === '') throw new ModelError('The reply was empty.', 'invalid');
  return reply.text;
}
