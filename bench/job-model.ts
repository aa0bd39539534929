import { randomUUID } from 'node:crypto';
import type { ServerResponse } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import type { ToolJob, Wish } from './jobs.js';

const FIRST_TEXT_MS: number = 500;
const PIECE_CHARS: number = 20;
/** What a check says of work that only had to read. */
export const READ_VERDICT: string = JSON.stringify({ needsChange: false, alreadySo: false, evidence: [1], done: true });

interface ChatRequest {
  tools?: unknown[];
  messages: { role: string; content: string | null }[];
}

/** JSON replies have every field, as a model under a strict schema writes them. */
function replyTo(job: ToolJob, kind: string, { messages }: ChatRequest): string | Wish[] {
  const text = messages.map(({ content }) => content).join('\n');
  if (kind === 'plan') {
    const steps = (job.steps ?? []).map(({ action, parallel = false, then }) => ({
      action,
      source: null,
      parallel,
      then,
    }));
    return JSON.stringify({ answer: job.steps ? null : job.answer, steps, files: [], resolved: [] });
  }
  if (kind === 'check') {
    const evidence = [Number(/The answer, by step (\d+)/.exec(text)?.[1])];
    const done = text.includes(job.answer);
    return JSON.stringify({ needsChange: false, alreadySo: false, evidence, missing: null, resolved: [], done });
  }
  const results = messages.flatMap(({ role, content }) => (role === 'tool' ? [content ?? ''] : []));
  const action = [...text.matchAll(/^Your step \(\d+\): (.*)/gm)].at(-1)?.[1] ?? '';
  return job.next({ results, text, action: action === 'the whole goal.' ? '' : action });
}

export function answer(job: ToolJob, kind: string, body: string, response: ServerResponse): Promise<void> {
  return streamReply(replyTo(job, kind, JSON.parse(body)), response, true);
}

/** Streams a reply as Chat Completions does. One that `isPaced` starts after 500 ms, and takes 1 ms a character. */
export async function streamReply(reply: string | Wish[], response: ServerResponse, isPaced: boolean): Promise<void> {
  const start = performance.now() + FIRST_TEXT_MS;
  const send = (delta: object, finish: string | null = null): void => {
    const chunk = { id: 'c', object: 'chat.completion.chunk', choices: [{ index: 0, delta, finish_reason: finish }] };
    response.write(`data: ${JSON.stringify(chunk)}\n\n`);
  };
  let written = 0;
  const write = async (text: string, toDelta: (piece: string) => object): Promise<void> => {
    for (let at = 0; at < text.length; at += PIECE_CHARS) {
      const piece = text.slice(at, at + PIECE_CHARS);
      written += piece.length;
      if (isPaced) await sleep(Math.max(0, start + written - performance.now()));
      send(toDelta(piece));
    }
  };
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  if (typeof reply === 'string') await write(reply, (content) => ({ content }));
  for (const [index, [name, args]] of typeof reply === 'string' ? [] : reply.entries()) {
    const id = `call_${randomUUID().slice(0, 8)}`;
    send({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' } }] });
    written += name.length;
    await write(JSON.stringify(args), (piece) => ({ tool_calls: [{ index, function: { arguments: piece } }] }));
  }
  send({}, typeof reply === 'string' ? 'stop' : 'tool_calls');
  response.end('data: [DONE]\n\n');
}

type Trie = Map<string, Trie>;

function sharedStart(a: string, b: string): number {
  let length = 0;
  while (length < a.length && a[length] === b[length]) length++;
  return Buffer.byteLength(a.slice(0, length));
}

/** Of one task's requests: the bytes of their tools and messages, and those that no earlier one began with. */
export function promptBytes(bodies: string[]): { all: number; fresh: number; largest: number } {
  const seen: Trie = new Map();
  const sums = { all: 0, fresh: 0, largest: 0 };
  for (const body of bodies) {
    const { tools = [], messages }: ChatRequest = JSON.parse(body);
    let [node, size] = [seen, 0];
    for (const part of [...tools, ...messages].map((item) => JSON.stringify(item))) {
      const bytes = Buffer.byteLength(part);
      size += bytes;
      if (!node.has(part))
        sums.fresh += bytes - Math.max(0, ...[...node.keys()].map((other) => sharedStart(part, other)));
      const next: Trie = node.get(part) ?? new Map();
      node.set(part, next);
      node = next;
    }
    sums.all += size;
    sums.largest = Math.max(sums.largest, size);
  }
  return sums;
}
