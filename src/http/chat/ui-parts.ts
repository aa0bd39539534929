import type { TaskClient } from '../../client.js';
import { isLiveText, type LiveText, type TaskEvent } from '../../task/events.js';
import { producedIn, type TaskFile } from '../../task/files.js';
import { pendingCall } from '../../task/pending-calls.js';
import type { TaskMemory, TaskRequest } from '../../task/state.js';
import type { JsonObject } from '../../util/json.js';
import { describeReview } from '../../wording/batches.js';
import { describeUnsettled } from '../../wording/calls.js';
import { whoseRequest } from '../../wording/subtasks.js';

/** What the AI SDK's chat client is told of a message. */
export interface ChatMetadata {
  taskId: string;
  status: TaskMemory['status'];
  /** The last of the task's events that the message has. */
  seq: number;
}

/** The pieces of the AI SDK's UI message stream that are used here. */
export type UiChunk =
  | { type: 'start'; messageId?: string; messageMetadata: ChatMetadata }
  | { type: 'finish'; messageMetadata: ChatMetadata }
  | { type: 'start-step' | 'finish-step' }
  | { type: 'text-start' | 'text-end'; id: string }
  | { type: 'text-delta'; id: string; delta: string }
  | { type: 'tool-input-available'; toolCallId: string; toolName: string; input: JsonObject }
  | { type: 'tool-approval-request'; toolCallId: string; approvalId: string }
  | { type: 'tool-output-available'; toolCallId: string; output: string }
  | { type: 'tool-output-error'; toolCallId: string; errorText: string }
  | { type: 'tool-output-denied'; toolCallId: string }
  | { type: 'file'; url: string; mediaType: string }
  | { type: 'error'; errorText: string };

export type Update = { event: TaskEvent; memory: TaskMemory };

/** The stream has no way to take text back. */
const WITHDRAWN: string = '\n\n[That was a draft, and is withdrawn.]';

const PAUSED: string = '[The task is paused. It goes on once it is resumed.]';

/** What a person said with this event, if anything. Each such event begins a message of the agent's. */
export function saidIn({ event, memory }: Update): string | undefined {
  if (event.kind === 'started' || event.kind === 'forked') return memory.goal.text;
  if (event.kind === 'steer') return event.text;
  return event.kind === 'hitl' && event.phase === 'decided' && event.verdict === 'answer' ? event.text : undefined;
}

/** A file as a part of a message. `api` is the path of the API, which serves it. */
export function filePart(api: string, taskId: string, { artifact, mediaType }: TaskFile): UiChunk & { type: 'file' } {
  return { type: 'file', mediaType, url: `${api}/${encodeURIComponent(taskId)}/artifacts/${artifact}` };
}

export function metadataOf({ id, status, seq }: TaskMemory): ChatMetadata {
  return { taskId: id, status, seq };
}

/** What a person must read before they decide, which a tool's part has no place for. */
function warningOf(request: TaskRequest): string {
  if (request.kind === 'repeat') return request.summary;
  if (request.kind === 'batch') return [request.summary, ...describeReview(request)].join('\n');
  if (request.kind !== 'tool') return '';
  const doubts = request.unsettled?.map(describeUnsettled) ?? [];
  const head = doubts.length > 0 && 'Mind that these earlier calls may or may not have taken effect:';
  return [request.why, head, ...doubts].filter(Boolean).join('\n');
}

/** Turns a task's events and live text into the parts of one message. Does no I/O. */
export class UiParts {
  private readonly shown: Set<string>;
  /** The text part that is being written, and the reply that it is. */
  private writing: { id: string; text: string; key: string } | undefined;
  private count: number = 0;

  /** `asked` are the tool parts for which the client has shown an approval. */
  constructor(
    private memory: TaskMemory,
    private readonly api: string,
    private readonly asked: string[] = [],
  ) {
    this.shown = new Set(asked);
  }

  /** A `final` event must have its answer whole. */
  *take(item: Update | LiveText): Generator<UiChunk> {
    if ('event' in item) {
      yield* this.ofEvent(item.event, item.memory);
      this.memory = item.memory;
    } else if (isLiveText(item)) {
      const key = `${item.call} ${item.step}`;
      const isAnswer =
        item.call !== 'execute' || this.memory.steps.some(({ id, then }) => id === item.step && then === 'answer');
      if (item.kind === 'delta' && isAnswer) yield* this.write(item.text, key);
      else if (item.kind === 'discard' && this.writing?.key === key) yield* this.withdraw();
    }
  }

  /** The question that this event answers. */
  *askedFor(event: TaskEvent): Generator<UiChunk> {
    const id = event.kind === 'hitl' && event.phase === 'decided' && event.id;
    yield* this.ask(this.memory.requests.filter((request) => request.id === id));
  }

  /** The open requests, whole. They come last, since the client answers only once the message is complete. */
  *ask(requests: TaskRequest[]): Generator<UiChunk> {
    yield* this.say(this.memory.paused ? PAUSED : undefined);
    for (const request of requests) {
      yield* this.say(whoseRequest(request));
      if (request.kind === 'question') {
        yield* this.say(request.question);
        continue;
      }
      const { toolCallId, toolName, input } = this.asToolPart(request);
      yield* this.say(warningOf(request));
      yield { type: 'tool-input-available', toolCallId, toolName, input };
      yield { type: 'tool-approval-request', toolCallId, approvalId: request.id };
    }
  }

  /** A step or a batch has a part of its own. A batch's names the route that has its calls. */
  private asToolPart(request: Exclude<TaskRequest, { kind: 'question' }>): {
    toolCallId: string;
    toolName: string;
    input: JsonObject;
  } {
    const { id } = request;
    if (request.kind === 'step') return { toolCallId: id, toolName: 'step', input: { action: request.action } };
    if (request.kind === 'batch') {
      const { batch, review, count, repeats, tools } = request;
      const url = `${this.api}/${encodeURIComponent(this.memory.id)}/batches/${batch}?review=${review}`;
      return { toolCallId: id, toolName: 'batch', input: { count, repeats, tools, url } };
    }
    const toolCallId = (!request.subtask && pendingCall(this.memory, request.step, request.call)?.seed) || id;
    return { toolCallId, toolName: request.tool, input: request.args };
  }

  private *ofEvent(event: TaskEvent, after: TaskMemory): Generator<UiChunk> {
    if (event.kind === 'turn') {
      yield* this.writing ? this.endText() : this.say(event.remark);
    } else if (event.kind === 'call' || event.kind === 'tool') {
      yield* this.ofCall(event);
    } else if (event.kind === 'hitl' && event.phase === 'decided' && this.shown.has(event.id)) {
      const toolCallId = event.id;
      const isOn = event.verdict === 'approve' || event.verdict === 'edit';
      yield isOn
        ? { type: 'tool-output-available', toolCallId, output: 'Approved.' }
        : { type: 'tool-output-denied', toolCallId };
    } else if (event.kind === 'execute' && after.draft?.step !== event.step) {
      yield* this.withdraw();
    } else if (event.kind === 'final') {
      const sofar = this.writing?.text.trimStart() ?? '';
      if (!event.answer.startsWith(sofar.trimEnd())) yield* this.withdraw();
      yield* this.write(event.answer.slice(this.writing ? sofar.length : 0), this.writing?.key ?? '');
      yield* this.endText();
    }
  }

  private *ofCall(event: TaskEvent & { kind: 'call' | 'tool' }): Generator<UiChunk> {
    const call = pendingCall(this.memory, event.step, event.call);
    if (!call || (call.kind === 'wait' && call.wait.kind === 'question')) return;
    // A model's ids recur from step to step.
    const toolCallId = call.seed;
    if (!this.shown.has(toolCallId) || call.edited)
      yield { type: 'tool-input-available', toolCallId, toolName: call.tool, input: call.args };
    this.shown.add(toolCallId);
    if (event.kind === 'call') return;
    if (event.outcome === 'ok') yield { type: 'tool-output-available', toolCallId, output: event.result };
    else if (event.outcome === 'skipped' && this.asked.includes(toolCallId))
      yield { type: 'tool-output-denied', toolCallId };
    else yield { type: 'tool-output-error', toolCallId, errorText: event.result };
    for (const file of producedIn(event.files)) yield filePart(this.api, this.memory.id, file);
  }

  private *say(text: string | undefined): Generator<UiChunk> {
    yield* this.endText();
    yield* this.write(text ?? '', '');
    yield* this.endText();
  }

  private *write(delta: string, key: string): Generator<UiChunk> {
    if (!delta) return;
    if (this.writing?.key !== key) yield* this.endText();
    if (!this.writing) {
      this.writing = { id: `${this.memory.seq}-${++this.count}`, text: '', key };
      yield { type: 'text-start', id: this.writing.id };
    }
    this.writing.text += delta;
    yield { type: 'text-delta', id: this.writing.id, delta };
  }

  private *withdraw(): Generator<UiChunk> {
    if (this.writing) yield* this.write(WITHDRAWN, this.writing.key);
    yield* this.endText();
  }

  private *endText(): Generator<UiChunk> {
    if (this.writing) yield { type: 'text-end', id: this.writing.id };
    this.writing = undefined;
  }
}

export async function withWholeAnswer(client: TaskClient, update: Update): Promise<Update> {
  const { event } = update;
  if (event.kind !== 'final' || !event.artifact) return update;
  return { ...update, event: { ...event, answer: await client.artifact(event.artifact) } };
}
