import { whyInexactText } from '../util/exact-numbers.js';
import { isObject, type JsonObject, jsonBytes } from '../util/json.js';
import { INLINE_BYTES, line, someOf } from '../util/text.js';
import { MAX_NAMED_CALLS, whyNoSelection } from './batches.js';
import type { Limits } from './config.js';
import type { Always, Attribution, Decision, EventBody } from './events.js';
import { MAX_ATTACHED, readTaskFiles } from './files.js';
import type { StoredSignal } from './protocol.js';
import type { Received, SignalName } from './signals.js';
import type { TaskMemory, TaskRequest } from './state.js';
import { readEvent } from './waits.js';

/** Guidance stays in every prompt word for word, so it cannot be without end. */
const MAX_GUIDANCE_BYTES: number = 64_000;

/** What stands in for a signal's payload that cannot be read just as it was meant. */
export function refusedPayload(json: string): JsonObject | undefined {
  const why = whyInexactText(json);
  return why ? { unreadable: why } : undefined;
}

class Refusal extends Error {}

/**
 * What a signal does: the events to record. Whatever the payload is, the result is the signal's effect or
 * its refusal, never an exception, because a signal handler that throws would stop the workflow for good.
 */
export function readSignal(memory: TaskMemory, { name: signal, payload, time, isOld }: StoredSignal): EventBody[] {
  const bare = { [signal === 'steer' ? 'text' : signal === 'revoke' ? 'allowed' : 'id']: payload };
  const fields: Received & { unreadable?: unknown } = isObject(payload) ? payload : bare;
  const who: Attribution = { by: shortText(fields.by), decisionId: shortText(fields.decisionId) };
  const events: EventBody[] = [];
  // A reset delivers a signal again, and then only the sender knows when it first came.
  const cameAt = isOld ? Math.max(0, Math.min(time, timeOf(fields.sentAt) ?? time)) : time;
  try {
    if (fields.unreadable === true) throw new Refusal('Its payload is not JSON.');
    if (typeof fields.unreadable === 'string') throw new Refusal(`In its payload, ${line(fields.unreadable, 300)}.`);
    if (signal === 'revoke') return [{ kind: 'revoked', allowed: readAllowed(memory, fields.allowed), ...who }];
    if (signal === 'pause') return [{ kind: 'pause', ...who }];
    if (signal === 'resume') return [{ kind: 'resume', limits: readLimits(fields.limits), ...who }];
    if (signal === 'event') {
      const given: Received = isObject(payload) ? payload : { name: payload };
      const read = readEvent(memory, given, new Date(cameAt).toISOString());
      if (read !== 'duplicate' && 'why' in read) throw new Refusal(read.why);
      const event = read === 'duplicate' ? undefined : { ...read, old: isOld };
      return [{ kind: 'event', name: String(given.name), event, ...who }];
    }
    if (signal === 'steer') {
      const text = readGuidance(memory, fields.text);
      const outdated = memory.requests.filter(
        ({ kind, subtask }) => !subtask && (kind === 'step' || kind === 'question'),
      );
      const withdrawn = outdated.map(({ id }) => decided(id, { verdict: 'withdrawn' }));
      return [...withdrawn, ...readFiles(memory, fields.files), { kind: 'steer', text, ...who }];
    }
    if (!isDecision(signal)) throw new Refusal('There is no signal of that name.');

    const request = openRequest(memory, fields.id);
    if (request.expiresAt && cameAt > Date.parse(request.expiresAt)) {
      events.push(decided(request.id, { verdict: 'timeout' }));
      throw new Refusal(`Request ${request.id} timed out before this decision came.`);
    }
    const decision = readDecision(memory, request, signal, fields);
    const attached = signal === 'answer' ? readFiles(memory, fields.files) : [];
    const left: unknown[] = [request.id, ...(Array.isArray(fields.leave) ? fields.leave : [])];
    const alike = memory.requests.filter(
      (other) => !left.includes(other.id) && isCovered(other, request, decision.always),
    );
    return [
      ...attached,
      decided(request.id, { ...decision, ...who, ...(request.subtask && { files: attached[0]?.files }) }),
      ...alike.map(({ id }) => decided(id, { verdict: 'approve', by: who.by })),
    ];
  } catch (error) {
    const why = error instanceof Refusal ? error.message : 'Its payload cannot be read.';
    return [
      ...events,
      { kind: 'hitl', phase: 'refused', signal: line(signal, 80), id: shortText(fields.id), why, ...who },
    ];
  }
}

/** How `allowed` names the calls of a tool that have one subject. */
export function allowance(tool: string, subject: string): string {
  return `${tool}(${subject})`;
}

/** The tool that an entry of a task's `allowed` is about. */
export function toolOf(entry: string): string {
  return entry.replace(/\(.*/s, '');
}

/** Whether a person has always allowed the tool, or its calls with this subject. */
export function isAlwaysAllowed(allowed: string[], tool: string, subject: string | undefined): boolean {
  return allowed.includes(tool) || (subject !== undefined && allowed.includes(allowance(tool, subject)));
}

/** Whether an approval of one request, with its `always`, settles another. */
export function isCovered(other: TaskRequest, approved: TaskRequest, always: Always | undefined): boolean {
  if (!always || other.kind !== 'tool' || approved.kind !== 'tool' || other.insists) return false;
  return other.tool === approved.tool && (always === true || other.subject === approved.subject);
}

export function decided(id: string, decision: Decision): EventBody {
  return { kind: 'hitl', phase: 'decided', id, ...decision };
}

type DecisionSignal = Extract<SignalName, 'approve' | 'edit' | 'skip' | 'answer'>;

function isDecision(signal: string): signal is DecisionSignal {
  return signal === 'approve' || signal === 'edit' || signal === 'skip' || signal === 'answer';
}

function shortText(value: unknown): string | undefined {
  return typeof value === 'string' ? line(value, 200) : undefined;
}

function timeOf(value: unknown): number | undefined {
  const time = typeof value === 'string' ? Date.parse(value) : value;
  return typeof time === 'number' && Number.isFinite(time) ? time : undefined;
}

/** What a `revoke` takes back: one entry, all of a tool's, or all. */
function readAllowed({ allowed }: TaskMemory, named: unknown): string[] {
  const entries = allowed.filter(
    (entry) => named === undefined || named === null || entry === named || toolOf(entry) === named,
  );
  if (entries.length > 0) return entries;
  throw new Refusal(
    allowed.length > 0
      ? `It names nothing that is allowed in this task, which has: ${line(someOf(allowed, 10), 600)}.`
      : 'Nobody has allowed anything for the rest of this task.',
  );
}

/** Why a request can no longer be decided. */
export function whyNotOpen({ decided }: TaskMemory, id: string): string {
  const past = decided.find((entry) => entry.id === id);
  if (!past) return `Request ${line(id, 40)} is not open.`;
  if (past.verdict === 'timeout') return `Request ${id} timed out, and was skipped.`;
  if (past.verdict === 'withdrawn') return `Request ${id} was withdrawn.`;
  return `Request ${id} is already decided: ${past.verdict}${past.by ? `, by ${past.by}` : ''}.`;
}

function openRequest(memory: TaskMemory, id: unknown): TaskRequest {
  if (typeof id !== 'string') throw new Refusal('It names no request: send {"id": "REQUEST"}.');
  const request = memory.requests.find((open) => open.id === id);
  if (request) return request;
  throw new Refusal(whyNotOpen(memory, id));
}

function readText(value: unknown, name: string): string {
  if (typeof value !== 'string' || value.trim() === '') throw new Refusal(`It needs "${name}", as text.`);
  if (jsonBytes(value) > INLINE_BYTES) throw new Refusal(`Its "${name}" is over 16 KB.`);
  return value;
}

function readGuidance(memory: TaskMemory, value: unknown): string {
  const text = readText(value, 'text');
  if (jsonBytes([...memory.guidance, text]) <= MAX_GUIDANCE_BYTES) return text;
  throw new Refusal('The task already holds 64 KB of guidance. Start a new task with a goal that sums it up.');
}

function readFiles({ attached = [] }: TaskMemory, value: unknown): (EventBody & { kind: 'files' })[] {
  const files = readTaskFiles(value ?? []);
  if (!files) throw new Refusal('Its "files" are not in the store: send them with `task-agent reply --file`.');
  if (attached.length + files.length > MAX_ATTACHED)
    throw new Refusal(`A task can be given ${MAX_ATTACHED} files. Send the others once it has ended.`);
  return files.length > 0 ? [{ kind: 'files', from: 'person', files }] : [];
}

function readLimits(value: unknown): Limits | undefined {
  if (!isObject(value)) return undefined;
  const limits: Limits = {};
  for (const name of ['maxSteps', 'maxTokens', 'maxCost', 'deadline'] as const) {
    const limit = value[name];
    if (limit === undefined) continue;
    if (typeof limit !== 'number' || limit <= 0 || limit > 1e12) throw new Refusal(`Its "${name}" is out of range.`);
    limits[name] = name === 'maxSteps' || name === 'maxTokens' ? Math.ceil(limit) : limit;
  }
  return limits;
}

function readBatchDecision(
  { id, total }: TaskRequest & { kind: 'batch' },
  verdict: DecisionSignal,
  fields: Received,
): Decision {
  if (verdict !== 'approve')
    throw new Refusal(`Request ${id} is a batch: approve it, with or without some of its calls, or skip it.`);
  const [except, again] = (['except', 'again'] as const).map((name): number[] | undefined => {
    const numbers = fields[name] ?? undefined;
    const why = numbers === undefined ? undefined : whyNoSelection(name, numbers, total);
    if (why) throw new Refusal(`Its ${why}`);
    if (!Array.isArray(numbers) || numbers.length === 0) return undefined;
    if (numbers.length > MAX_NAMED_CALLS)
      throw new Refusal(`Its "${name}" has over ${MAX_NAMED_CALLS} calls: send it with \`task-agent approve\`.`);
    return numbers;
  });
  return { verdict, except, again, selectionArtifact: shortText(fields.selectionArtifact) };
}

function readDecision(memory: TaskMemory, request: TaskRequest, verdict: DecisionSignal, fields: Received): Decision {
  if (verdict === 'skip' && memory.parent && fields.isTimeout === true) return { verdict: 'timeout' };
  if (verdict === 'skip')
    return { verdict, text: typeof fields.reason === 'string' ? line(fields.reason, 2000) : undefined };
  if (request.kind === 'question') {
    if (verdict === 'answer') return { verdict, text: readGuidance(memory, fields.text) };
    throw new Refusal(`Request ${request.id} is a question: answer it, or skip it.`);
  }
  if (request.kind === 'batch') return readBatchDecision(request, verdict, fields);
  // Approving all of it, while the sender believes that some is left out, would be the worst reading.
  if ((fields.except ?? fields.again) !== undefined)
    throw new Refusal(`Request ${request.id} is no batch, so it has no calls to choose from.`);
  if (verdict === 'answer') throw new Refusal(`Request ${request.id} is not a question: approve, edit or skip it.`);
  const lasts = fields.lasts === true || undefined;
  if (verdict === 'approve' && fields.always === 'subject') {
    if (request.kind === 'tool' && request.subject !== undefined) return { verdict, always: 'subject', lasts };
    throw new Refusal(
      `Request ${request.id} has no command or other subject that could always be allowed. Approve it once.`,
    );
  }
  if (verdict === 'approve')
    return { verdict, always: (request.kind === 'tool' && fields.always === true) || undefined, lasts };
  if (request.kind === 'step') return { verdict, action: readText(fields.action, 'action') };

  const { args, argsArtifact } = fields;
  if (!isObject(args)) throw new Refusal(`Request ${request.id} is a tool call: an edit needs "args", as an object.`);
  if (jsonBytes(args) > INLINE_BYTES) throw new Refusal('Its "args" are over 16 KB: send them with `task-agent edit`.');
  return { verdict, args, argsArtifact: shortText(argsArtifact) };
}
