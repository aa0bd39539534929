import { jsonBytes } from '../util/json.js';
import { newest } from '../util/lists.js';
import { plural } from '../util/text.js';
import { estimateTokens } from '../util/tokens.js';
import type { Finding, Reason, TaskMemory } from './state.js';
import { formatCost, totalTokens } from './usage.js';

/** Why a task ends. */
export interface TaskEnding {
  reason: Reason;
  detail?: string;
}

/** Rounds in a row that found nothing new before the task ends as `stalled`. */
const MAX_IDLE_ROUNDS: number = 3;
/** Findings are compressed past this size, however few they are, until a plan has set one that suits the context. */
const FINDINGS_TOKENS: number = 12_000;
/** Findings are part of the workflow's state, which must fit a payload. */
const MAX_FINDINGS_TOKENS: number = 64_000;
export const SUMMARY_CHARS: number = 6000;
/** The most of a project's AGENTS.md that a prompt has. */
export const MAX_INSTRUCTION_CHARS: number = 32_000;

export interface CallSize {
  tokens: number;
  cost: number;
}

/**
 * What a model call in flight counts for against a limit: twice the largest so far, since prompts grow, and until one has been
 * seen, a full context of a dear model.
 */
export function reservedFor(largest: CallSize | undefined): CallSize {
  return largest ? { tokens: largest.tokens * 2, cost: largest.cost * 2 } : { tokens: 250_000, cost: 5 };
}

export function deadlineAt({ config, clockStart }: TaskMemory): number {
  return config.deadline === undefined ? Number.POSITIVE_INFINITY : Date.parse(clockStart) + config.deadline * 1000;
}

/** Which of its two budgets a task has used up, if any. */
export function spentBudget({
  config: { maxTokens, maxCost },
  usage,
  spent = 0,
}: Pick<TaskMemory, 'config' | 'usage' | 'spent'>): { limit: 'maxTokens' | 'maxCost'; detail: string } | undefined {
  const tokens = totalTokens(usage);
  if (maxTokens !== undefined && tokens >= maxTokens) {
    return { limit: 'maxTokens', detail: `The task used ${plural(tokens, 'token')} of its budget of ${maxTokens}.` };
  }
  if (maxCost === undefined || spent < maxCost) return undefined;
  return { limit: 'maxCost', detail: `The task spent ${formatCost(spent)} of its budget of ${formatCost(maxCost)}.` };
}

/** The limit that forbids another call now, if any. `planning` adds those that forbid another step. */
export function limitReached(memory: TaskMemory, now: number, planning: boolean = false): TaskEnding | undefined {
  const { config } = memory;
  const budget = spentBudget(memory);
  if (budget) return { reason: 'budget', detail: budget.detail };
  if (now >= deadlineAt(memory)) {
    return { reason: 'deadline', detail: `The task ran past its deadline of ${config.deadline} s.` };
  }
  if (planning && memory.idleRounds >= MAX_IDLE_ROUNDS) {
    return {
      reason: 'stalled',
      detail: `The last ${MAX_IDLE_ROUNDS} rounds repeated earlier ones and found nothing new.`,
    };
  }
  if (planning && memory.lastStep >= config.maxSteps) {
    return { reason: 'max_steps', detail: `The task reached its limit of ${plural(config.maxSteps, 'step')}.` };
  }
  return undefined;
}

export function findingsTokensFor(promptTokens: number): number {
  return Math.min(MAX_FINDINGS_TOKENS, Math.floor(promptTokens / 3));
}

/** The oldest findings, when there are too many. Half the budget stays, so that compression is not due every step. */
export function findingsToCompress({ findings, config, findingsTokens, draft }: TaskMemory): Finding[] {
  const tokens = findingsTokens ?? FINDINGS_TOKENS;
  const size = ({ text }: Finding): number => Math.max(estimateTokens(text), jsonBytes(text) / 4) + 50;
  if (draft || newest(findings, config.findingsBudget, tokens, size).length === findings.length) return [];
  const kept = newest(findings, Math.ceil(config.findingsBudget / 2), tokens / 2, size);
  return findings.slice(0, findings.length - kept.length);
}

/** The wait before a model call's nth retry. `random` keeps tasks that failed together from coming back together. */
export function backoffMs(retry: number, random: number): number {
  return Math.min(30_000, 500 * 2 ** retry) * (0.85 + random * 0.15);
}
