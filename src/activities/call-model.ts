import { ApplicationFailure, Context } from '@temporalio/activity';
import { type PlainerForm, plainerThan } from '../context/plain-history.js';
import {
  budgetOf,
  type Correction,
  type Question,
  type Reply,
  type TokenBudget,
  toRequest,
} from '../context/request.js';
import type { ShownFiles } from '../context/shown-files.js';
import { DraftWriter } from '../live/writer.js';
import { SAFETY_STOP } from '../model/endpoint-error.js';
import { type FileRefusal, fileRefusal, nextToLeaveOut } from '../model/file-parts.js';
import { knownFinish } from '../model/finish-reason.js';
import {
  type Message,
  ModelError,
  type ModelErrorHints,
  type ModelErrorKind,
  type ModelReply,
  promptTokens,
  type ReplyUsage,
} from '../model/model.js';
import { isUsualTier } from '../model/prices.js';
import { type Assignment, nameOfModel, needsAPrice, whyUnpriced } from '../model/roster.js';
import { withoutThinking } from '../model/thinking.js';
import type { ModelCall } from '../task/events.js';
import type { TraceKeys } from '../task/trace.js';
import { addUsage, NO_USAGE, type Usage } from '../task/usage.js';
import { unlessAborted } from '../util/abort.js';
import { messageOf, UsageError } from '../util/errors.js';
import { clip, grouped, line } from '../util/text.js';
import { estimateTokens } from '../util/tokens.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './execution.js';
import { FileRefusals } from './file-refusals.js';
import { withTimeout } from './heartbeat.js';
import { modelSpan } from './spans.js';
import { assertStillOurs, stateAfterReply } from './still-wanted.js';
import { underFamilyBudget } from './subtasks/gate.js';

/** What the workflow says about one try at a model call. */
export interface Try {
  timeoutMs: number;
  trace: TraceKeys;
  /** Which of the call's models to ask. The first fallback is 1. */
  rank?: number;
  /** A smaller prompt size to aim for, once the endpoint has called one too long. */
  promptCap?: number;
  correction?: Correction;
  /** Where in the ledger the call's live text belongs. */
  live?: { branch: string; after: number };
  /** The task has a cost cap, so a model with no price must not be called. */
  needsPrice?: boolean;
}

/** What a try used, and of which model. */
export interface Bill {
  usage: Usage;
  model?: string;
  /** US dollars for one token of a prompt, to estimate a later call that never reports back. */
  inputPrice?: number;
  /** How often the call was sent before, by a worker that then went silent. `usage` has an estimate for those. */
  resent?: number;
  ms?: number;
  /** What the model said besides its answer. */
  remark?: string;
  /** The run in which it was made. */
  runId?: string;
}

export interface Answered<T> extends Bill {
  value: T;
  warning?: string;
}

/** The details of a model activity's failure. The workflow decides from them what comes next. */
export interface ModelFailure extends Bill, ModelErrorHints {
  kind: ModelErrorKind;
  message: string;
  promptTokens: number;
  reply?: string;
  /** The kinds of call that have the same models, for which the same limits hold. */
  sameModel?: ModelCall[];
  /** The names of those models, by rank. */
  names?: string[];
}

/** As much as people are shown of what a model says beside its calls or its answer. */
export function toRemark({ redact }: Dependencies, text: string = ''): string | undefined {
  return clip(redact(text).trim(), 1000) || undefined;
}

function toReply(raw: ModelReply | string): Reply {
  const reply = typeof raw === 'string' ? { text: raw } : raw;
  if (typeof reply !== 'object' || reply === null) {
    throw new ModelError('The model function must return text, or { text, toolCalls }.', 'final');
  }
  return { ...reply, text: withoutThinking(reply.text ?? ''), cutOff: knownFinish(reply.finishReason) === 'length' };
}

function asModelError(error: unknown): ModelError {
  if (error instanceof ModelError) return error;
  const hopeless = error instanceof UsageError && error.code !== 'unavailable';
  return new ModelError(messageOf(error), hopeless ? 'final' : 'passing');
}

function refusesTools(error: unknown): boolean {
  return (
    error instanceof ModelError &&
    error.kind === 'final' &&
    !error.hints.isSafetyStop &&
    /\b(tool|function)/i.test(error.message)
  );
}

/** A server that cuts a prompt counts just its whole context, which is a power of two, and far less than was sent. */
function wasCut(sent: number, counted: number): boolean {
  return [2048, 4096, 8192, 16_384, 32_768].some((size) => Math.abs(counted - size) <= 2) && sent > counted * 1.5;
}

/** These are signs of it too, but a count can be low for other causes, such as a cache. */
function seemsCut(sent: number, counted: number, { contextIsGuess }: Assignment): boolean {
  const fillsAContext = contextIsGuess && wasCut(Number.POSITIVE_INFINITY, counted);
  return (sent > 3000 && counted < sent * 0.4) || (fillsAContext && sent > counted);
}

/** One try at a model call, with what it has sent and got so far. */
class Exchange<T> {
  private readonly warnings: string[] = [];
  private used: ReplyUsage | undefined;
  private streamed: string = '';
  private sent: number = 0;
  private prompt: string = '';
  private sentAt: number = 0;
  private offered: string[] = [];
  private messages: Message[] = [];
  private history: PlainerForm | undefined;
  private files: ShownFiles | undefined;
  private readonly refusals: FileRefusals;
  private reply: Reply | undefined;
  private writer: DraftWriter | undefined;
  private report: ((error?: string) => void) | undefined;

  constructor(
    private readonly deps: Dependencies,
    private readonly call: ModelCall,
    private readonly attempt: Try,
    private readonly assignment: Assignment,
    private readonly prepare: (room: TokenBudget) => Question<T> | Promise<Question<T>>,
  ) {
    this.refusals = new FileRefusals(assignment);
  }

  async answer(signal: AbortSignal): Promise<Answered<T>> {
    const { question, reply: given } = await this.ask(signal);
    // Its task may have been deleted, and then nothing more of it may be stored.
    if ((await stateAfterReply()) === 'over') throw new Error('The run has ended.');
    this.assertUsable(given);
    const reply = question.tidy?.(given) ?? given;
    const value = await question.read(reply, this.prompt);
    await this.writer?.finish(question.live?.(reply.text, Boolean(reply.toolCalls?.length)) ?? '');
    this.report?.();
    const remark = toRemark(this.deps, reply.remark);
    return { ...this.withLostTries(), value, remark, warning: clip(this.warnings.join(' '), 2000) || undefined };
  }

  async fail(error: unknown, cancelled: boolean): Promise<ModelFailure> {
    const { kind, hints, message } = asModelError(error);
    const { redact } = this.deps;
    await this.writer?.withdraw();
    this.report?.(cancelled ? 'cancelled' : kind);
    return {
      ...hints,
      ...this.withLostTries(),
      kind,
      promptTokens: this.sent,
      message: clip(redact(message), 1500),
      reply: this.reply && clip(redact(this.reply.text), 1500),
    };
  }

  private assertUsable({ finishReason, text, remark, cutOff, usage }: Reply): void {
    if (knownFinish(finishReason) === 'content_filter')
      throw new ModelError(`The provider's filter stopped the reply. ${SAFETY_STOP}`, 'final', { isSafetyStop: true });
    // A project's default tier shows only in a reply.
    if (this.attempt.needsPrice && !isUsualTier(usage?.tier) && this.bill().usage.cost === undefined)
      throw new ModelError(needsAPrice(this.assignment.model, usage?.tier), 'final');
    if (remark && !text && !cutOff) throw new ModelError('It had only commentary: no answer, and no call.', 'invalid');
  }

  /** Asks again at once when the endpoint refuses a tool, their number, a file or the earlier turns, which is neither paid for nor a retry. */
  private async ask(signal: AbortSignal): Promise<{ question: Question<T>; reply: Reply }> {
    for (const { assignment } = this; ; ) {
      const question = await this.prepare(budgetOf(assignment, this.attempt.promptCap));
      try {
        return { question, reply: await this.send(question, signal) };
      } catch (error) {
        const {
          refusedTool = '',
          maxTools = Number.POSITIVE_INFINITY,
          mayBeHistory,
        } = error instanceof ModelError ? error.hints : {};
        const plainer = mayBeHistory && this.streamed === '' && plainerThan(this.history, this.messages);
        const { offered } = this;
        const sights = this.streamed === '' ? [...(this.files?.sent.values() ?? [])] : [];
        const ofFiles = fileRefusal(error, sights);
        const lastResort =
          mayBeHistory && error instanceof ModelError && error.kind === 'final' && nextToLeaveOut(sights);
        const { host } = await this.deps.toolbox.list();
        if (offered.includes(refusedTool) && host.some(({ name }) => name === refusedTool)) {
          assignment.refusedTools.add(refusedTool);
          const why = line(this.deps.redact(messageOf(error)), 300);
          this.warnings.push(`The tool ${refusedTool} is left out, since the endpoint refuses its schema. ${why}`);
        } else if (maxTools >= 3 && maxTools < offered.length) assignment.maxTools = maxTools;
        else if (ofFiles) this.leaveOut(ofFiles, error);
        else if (plainer) this.history = plainer;
        else if (question.toolsAreOptional && offered.length > 0 && refusesTools(error)) {
          assignment.takesNoTools = true;
          const why = line(this.deps.redact(messageOf(error)), 300);
          this.warnings.push(
            `The model for "${this.call}" takes no tools, so it cannot read what its prompt lacks. ${why}`,
          );
        } else if (lastResort) this.leaveOut(lastResort, error);
        else throw error;
      }
    }
  }

  private leaveOut(refusal: FileRefusal, error: unknown): void {
    this.refusals.add(refusal, this.files?.sent ?? new Map(), line(this.deps.redact(messageOf(error)), 300));
  }

  private async send(question: Question<T>, signal: AbortSignal): Promise<Reply> {
    const { deps, call, attempt, assignment } = this;
    const { model, provider } = assignment;
    const room = budgetOf(assignment, attempt.promptCap);
    const built = await toRequest(deps, question, assignment, room, {
      correction: attempt.correction,
      history: this.history,
      sighted: this.refusals.sighted,
    });
    const request = { ...built.request, call };
    this.prompt = built.hash;
    this.messages = request.messages;
    this.files = built.files;
    // Providers differ tenfold in what they count for a file, so only the text can show that a prompt was cut.
    const text = promptTokens(request);
    this.sent = text + built.files.tokens;
    this.offered = request.tools?.map(({ name }) => name) ?? [];
    const { live } = question;
    const place = attempt.live && { ...attempt.live, taskId: request.task.id, call, step: question.step?.id };
    this.writer ??= place && live && new DraftWriter(deps.drafts, deps.redact, place, (text) => live(text, false));
    const onText = (piece: string): void => {
      this.streamed += piece;
      this.writer?.write(piece);
    };

    const seconds = Math.round(attempt.timeoutMs / 100) / 10;
    const late = new ModelError(`The model gave no whole reply within ${seconds} s (--llm-timeout).`, 'passing');
    const inItsTurn = (): Promise<ModelReply | string> =>
      withTimeout(signal, attempt.timeoutMs, late, async (signal) => {
        await assertStillOurs();
        signal.throwIfAborted();
        this.used = { inputTokens: 0, outputTokens: 0 };
        this.sentAt = Date.now();
        const made = { start: this.sentAt, label: model.label, provider, request };
        this.report = (error) =>
          deps.tracer.report(modelSpan(attempt.trace, { ...made, usage: this.bill().usage, reply: this.reply, error }));
        return unlessAborted(Promise.resolve(model({ ...request, signal, onText })), signal);
      });
    const reply = toReply(
      await unlessAborted(deps.inTurn(execution().tenant ?? execution().family, inItsTurn), signal),
    );
    if (this.history) reply.echo = { ...reply.echo, history: this.history };
    this.reply = reply;
    this.warnings.push(...this.refusals.confirm(), ...built.files.warnings());
    this.used = {
      ...reply.usage,
      inputTokens: reply.usage?.inputTokens ?? this.sent,
      outputTokens: reply.usage?.outputTokens ?? estimateTokens(reply.text + JSON.stringify(reply.toolCalls ?? '')),
    };
    const { inputTokens: counted } = this.used;
    if (wasCut(text, counted)) {
      const message = `The endpoint read only ${grouped(counted)} tokens of the prompt, so its reply was not used.`;
      throw new ModelError(message, 'too_long', { contextTokens: counted });
    }
    if (seemsCut(text, this.used.inputTokens, assignment)) {
      this.warnings.push(
        'The endpoint counted fewer prompt tokens than were sent, so it may be cutting prompts silently. Raise its context size, or set --context-tokens to it.',
      );
    }
    return reply;
  }

  private withLostTries(): Bill {
    const bill = { ...this.bill(), runId: execution().runId };
    const resent = Context.current().info.attempt - 1;
    if (resent === 0) return bill;
    const inputTokens = resent * this.sent;
    const cost =
      this.assignment.costOf({ inputTokens: this.sent, outputTokens: 0 }, this.reply?.model) ?? bill.usage.cost;
    const lost = { modelCalls: resent, inputTokens, outputTokens: 0, cost: cost && cost * resent };
    return { ...bill, resent, usage: addUsage(bill.usage, lost) };
  }

  bill(): Bill {
    if (!this.used) return { usage: NO_USAGE };
    const { costOf, model } = this.assignment;
    // A reply that broke off reports nothing, but is paid for as far as it got.
    const brokeOff = !this.reply && this.streamed !== '';
    const used = brokeOff ? { inputTokens: this.sent, outputTokens: estimateTokens(this.streamed) } : this.used;
    const { inputTokens, outputTokens, cachedInputTokens, reasoningTokens } = used;
    const served = this.reply?.model;
    const thousand = costOf({ inputTokens: 1000, outputTokens: 0 }, served);
    return {
      usage: {
        modelCalls: 1,
        inputTokens,
        outputTokens,
        cachedInputTokens,
        reasoningTokens,
        cost: costOf(used, served),
      },
      model: model.label ?? (served && line(served, 100)),
      inputPrice: thousand === undefined ? undefined : thousand / 1000,
      ms: Date.now() - this.sentAt,
    };
  }
}

/** Makes one model call as the whole of an activity. Every failure but a crash goes to the workflow, with its usage. */
export async function callModel<T>(
  deps: Dependencies,
  call: ModelCall,
  attempt: Try,
  signal: AbortSignal,
  prepare: (room: TokenBudget) => Question<T> | Promise<Question<T>>,
): Promise<Answered<T>> {
  const roster = await deps.roster;
  const models = roster(call);
  const exchange = new Exchange(deps, call, attempt, models[attempt.rank ?? 0] ?? models[0], prepare);
  try {
    const unpriced = attempt.needsPrice && whyUnpriced(roster);
    if (unpriced) throw new ModelError(unpriced, 'final');
    return await underFamilyBudget(
      deps,
      attempt.timeoutMs,
      signal,
      () => exchange.answer(signal),
      () => exchange.bill().usage,
    );
  } catch (error) {
    const names = models.map(({ model }) => line(nameOfModel(model), 100));
    const failure = { ...(await exchange.fail(error, signal.aborted)), sameModel: models[0].calls, names };
    throw signal.aborted ? error : ApplicationFailure.nonRetryable(failure.message, 'ModelError', failure);
  }
}

/** The text of a reply that is of no use unless it is whole. */
export function wholeText(reply: Reply): string {
  if (reply.cutOff) throw new ModelError(`The reply was cut off (${reply.finishReason}). Be briefer.`, 'invalid');
  if (reply.text === '') throw new ModelError('The reply was empty.', 'invalid');
  return reply.text;
}
