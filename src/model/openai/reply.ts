import { createParser } from 'eventsource-parser';
import { isObject, type JsonObject, line } from '../../task/text.js';
import { ModelError, type ModelReply } from '../model.js';
import { EndpointError } from './errors.js';

/** What a thinking model needs back with its tool calls: fields of the message, and of each call in order. */
export interface Reasoning {
  message: JsonObject;
  calls: unknown[];
}

export interface Completion extends ModelReply {
  reasoning: Reasoning;
}

interface PartialCall {
  id: string;
  name: string;
  arguments: string;
  index: unknown;
  extra?: unknown;
}

function objects(value: unknown): JsonObject[] {
  return Array.isArray(value) ? value.filter(isObject) : [];
}

function textOf(content: unknown): string {
  if (typeof content === 'string') return content;
  const parts = objects(content).filter((part) => part.type === 'text' || part.type === 'output_text');
  return parts.map((part) => textOf(part.text)).join('');
}

/** Puts a completion together from a stream's chunks. A plain reply is a stream of one. */
class Assembly {
  private text: string = '';
  private readonly calls: PartialCall[] = [];
  private readonly thoughts: JsonObject = {};
  private readonly details: JsonObject[] = [];
  private usage: ModelReply['usage'];
  finishReason: string | undefined;
  sawChoice: boolean = false;

  add(chunk: unknown, streamed: boolean): void {
    if (!isObject(chunk)) return;
    const [choice] = objects(chunk.choices);
    if (chunk.error || choice?.error) throw new EndpointError(200, chunk.error ? chunk : choice);
    const usage = chunk.usage ?? (isObject(chunk.x_groq) ? chunk.x_groq.usage : undefined);
    if (isObject(usage) && Number(usage.prompt_tokens) > 0) {
      this.usage = { inputTokens: Number(usage.prompt_tokens), outputTokens: Number(usage.completion_tokens) || 0 };
    }
    if (!choice) return;
    this.sawChoice = true;
    if (typeof choice.finish_reason === 'string' && choice.finish_reason) this.finishReason = choice.finish_reason;
    const message = streamed ? (choice.delta ?? choice.message) : choice.message;
    if (!isObject(message)) return;

    this.text += textOf(message.content) || textOf(message.refusal);
    for (const call of objects(message.tool_calls)) this.addCall(call, streamed);
    for (const detail of objects(message.reasoning_details)) this.addDetail(detail, streamed);
    if (typeof message.reasoning_content === 'string') {
      this.thoughts.reasoning_content = textOf(this.thoughts.reasoning_content) + message.reasoning_content;
    }
    if (message.extra_content) this.thoughts.extra_content = message.extra_content;
  }

  private addCall(part: JsonObject, streamed: boolean): void {
    const { name, arguments: args } = isObject(part.function) ? part.function : {};
    const id = textOf(part.id);
    let call = streamed ? this.calls.findLast((known) => known.index === part.index) : undefined;
    // Some servers give every call the same index, or none: a name under a new id, or a second name, starts a call.
    const starts = textOf(name) !== '' && call?.name !== '' && (id ? id !== call?.id : part.index === undefined);
    if (!call || starts) {
      call = { id, name: '', arguments: '', index: part.index };
      this.calls.push(call);
    }
    call.id ||= id;
    call.name ||= textOf(name);
    call.arguments += isObject(args) ? JSON.stringify(args) : textOf(args);
    call.extra ??= part.extra_content;
  }

  private addDetail(detail: JsonObject, streamed: boolean): void {
    const last = this.details.at(-1);
    const continues = streamed && last && last.type === detail.type && last.index === detail.index && !detail.data;
    if (!continues) {
      this.details.push({ ...detail });
      return;
    }
    for (const [field, value] of Object.entries(detail)) {
      if (field === 'text' || field === 'summary') last[field] = textOf(last[field]) + textOf(value);
      else last[field] = value || last[field];
    }
  }

  finish(): Completion {
    if (this.finishReason === 'error') throw new ModelError('The endpoint broke off its reply.', 'passing');
    const message = { ...this.thoughts, ...(this.details.length > 0 && { reasoning_details: this.details }) };
    return {
      text: this.text,
      toolCalls: this.calls.map(({ id, name, arguments: args }) => ({ id, name, arguments: args })),
      finishReason: this.finishReason,
      usage: this.usage,
      reasoning: { message, calls: this.calls.map((call) => call.extra ?? null) },
    };
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Reads a 200's body, which may be a stream or one JSON document whatever its content type claims. */
export function readCompletion(body: string): Completion {
  const assembly = new Assembly();
  if (/^\s*(data|event|id)?:/.test(body)) {
    let done = false;
    const parser = createParser({
      onEvent({ event, data }): void {
        if (data.trim() === '[DONE]') done = true;
        else if (event === 'error') throw new EndpointError(200, parseJson(data) ?? data);
        else if (data.trim() !== '') {
          const chunk = parseJson(data);
          if (chunk === undefined) throw new ModelError("The endpoint's stream was cut off or garbled.", 'passing');
          assembly.add(chunk, true);
        }
      },
    });
    parser.feed(`${body}\n\n`);
    if (!done && !assembly.finishReason) throw new ModelError("The endpoint's stream ended early.", 'passing');
  } else {
    assembly.add(parseJson(body), false);
  }
  if (assembly.sawChoice) return assembly.finish();
  throw new ModelError(
    `The endpoint's reply is no chat completion (${line(body, 120) || 'empty'}). Check TASK_AGENT_OPENAI_BASE_URL; it usually ends in /v1.`,
    'passing',
  );
}
