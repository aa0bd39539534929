import { type Brief, buildPrompt, essentialTokens, withCorrection } from '../context/prompts.js';
import { type Message, ModelError, type ModelReply, type ModelRequest, promptTokens } from '../model/model.js';
import type { Assignment } from '../model/roster.js';
import type { Card } from '../task/card.js';
import { plural } from '../task/text.js';
import { estimateTokens } from '../task/tokens.js';
import type { ToolRoom } from '../tools/tool-search.js';
import type { Dependencies } from './dependencies.js';
import { resolveCard } from './offload.js';

export type Reply = ModelReply & { text: string; cutOff: boolean };

/** What a call's model can take. */
export interface Room extends Pick<Assignment, 'maxTools' | 'refusedTools'> {
  /** For the whole prompt. */
  tokens: number;
}

/** One model call, as an activity describes it. */
export interface Question<T> {
  card: Card;
  brief: Brief;
  step?: { id: number; action: string };
  /** Adds a step's turns to the prompt, within the tokens that the card leaves. */
  extend?(messages: Message[], tokens: number): Promise<Message[]>;
  /** Mends a reply before it is read or shown. It may throw as `read` does. */
  tidy?(reply: Reply): Reply;
  /** Throws an `invalid` `ModelError` to have the model asked again. */
  read(reply: Reply): T | Promise<T>;
}

/** Why the last reply could not be used. */
export interface Correction {
  reply?: string;
  problem: string;
}

function besideTheReply(contextTokens: number): number {
  return contextTokens - Math.min(8192, Math.floor(contextTokens / 5));
}

export function roomOf({ contextTokens, maxTools, refusedTools }: Assignment, promptCap: number | undefined): Room {
  return {
    tokens: Math.min(besideTheReply(contextTokens), promptCap ?? Number.POSITIVE_INFINITY),
    maxTools,
    refusedTools,
  };
}

export function toolShare({ maxTools, tokens }: Room): ToolRoom {
  return { count: maxTools, tokens: tokens / 2 };
}

/** A question as a request that fits the room. */
export async function toRequest<T>(
  deps: Dependencies,
  question: Question<T>,
  { contextTokens }: Assignment,
  room: Room,
  correction: Correction | undefined,
): Promise<Omit<ModelRequest, 'call' | 'signal'>> {
  const { brief, step, extend } = question;
  const card = await resolveCard(deps, question.card);
  const essential = essentialTokens(card, brief);
  if (essential > besideTheReply(contextTokens)) {
    const goal = plural(estimateTokens(card.goal.text), 'token');
    throw new ModelError(
      `The goal (about ${goal}; ${essential.toLocaleString('en-US')} with instructions and tools) and a reply do not fit the model's context of ${plural(contextTokens, 'token')}. Shorten the goal, or raise --context-tokens.`,
      'final',
    );
  }
  const budget = room.tokens - (correction ? promptTokens({ messages: withCorrection([], correction) }) : 0);
  const opening = buildPrompt(card, brief, (budget - essential) * (extend ? 0.5 : 1));
  const left = budget - promptTokens({ messages: opening, tools: brief.tools });
  const messages = (await extend?.(opening, left)) ?? opening;
  const { taskId: id, goal, stepCount, metadata = {} } = card;
  return {
    messages: correction ? withCorrection(messages, correction) : messages,
    tools: brief.tools,
    schema: brief.schema,
    task: { id, goal: goal.text, stepCount, findings: card.findings.map(({ text }) => text), step, metadata },
  };
}
