/*
 * The program that runs one script. It has one thing to do, so it blocks on its input. That lets `table` and `propose` be
 * plain functions, and keeps a script from proposing faster than the worker can check and store.
 */

import { readSync, writeSync } from 'node:fs';
import variant from '@jitl/quickjs-wasmfile-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from 'quickjs-emscripten-core';
import { isObject } from '../util/json.js';
import { line } from '../util/text.js';
import { PRELUDE } from './prelude.js';
import { type ProposedCall, SCRIPT_LIMITS, type ScriptEnd, type ScriptReply, type ScriptRequest } from './protocol.js';

/** Node has it, and its types do not. */
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => { buffer: ArrayBuffer } };

const PAGE_BYTES: number = 65_536;
const CHUNK = { calls: 250, chars: 1_000_000 };
const LOG_CHARS: number = 4000;
const FILE: string = 'script';

let unread = Buffer.alloc(0);

function readLine(): string {
  const parts: Buffer[] = [];
  for (let end = unread.indexOf('\n'); ; end = unread.indexOf('\n')) {
    parts.push(unread.subarray(0, end < 0 ? undefined : end));
    if (end >= 0) {
      unread = unread.subarray(end + 1);
      return Buffer.concat(parts).toString();
    }
    const buffer = Buffer.allocUnsafe(PAGE_BYTES);
    unread = buffer.subarray(0, readSync(0, buffer));
    if (unread.length === 0) process.exit(0);
  }
}

function write(message: ScriptRequest | ScriptEnd): void {
  const bytes = Buffer.from(`${JSON.stringify(message)}\n`);
  for (let at = 0; at < bytes.length; ) at += writeSync(1, bytes, at);
}

let lastId = 0;
/** Replies that came while another was being waited for. */
const early: ScriptReply[] = [];

function waitFor(id: number): ScriptReply {
  for (;;) {
    const reply: ScriptReply = JSON.parse(readLine());
    if (reply.id === id) return reply;
    early.push(reply);
  }
}

function forScript(reply: ScriptReply): string {
  return 'error' in reply ? JSON.stringify(reply) : `{"value":${reply.json}}`;
}

const proposed: ProposedCall[] = [];
let [proposedChars, logs] = [0, ''];

function sendProposed(): void {
  proposedChars = 0;
  if (proposed.length === 0) return;
  write({ kind: 'propose', id: ++lastId, calls: proposed.splice(0) });
  waitFor(lastId);
}

const reading = new Set<number>();

function host(kind: string, name: string, json: string): string | number {
  if (json.length > SCRIPT_LIMITS.argsChars || (kind !== 'log' && name.length > 4000))
    throw new RangeError(`The arguments of a call can have ${SCRIPT_LIMITS.argsChars / 1e6} MB.`);
  if (kind === 'log') logs = `${logs}${name.slice(0, LOG_CHARS)}\n`.slice(-LOG_CHARS);
  else if (kind === 'propose') {
    proposedChars += json.length;
    if (proposed.push({ tool: name, json }) === CHUNK.calls || proposedChars > CHUNK.chars) sendProposed();
  } else if (kind === 'table') {
    write({ kind, name, json, id: ++lastId });
    return forScript(waitFor(lastId));
  } else {
    reading.add(++lastId);
    write({ kind: 'tool', name, json, id: lastId });
  }
  return lastId;
}

const code: string = JSON.parse(readLine());
// QuickJS cannot count its own memory in this build, so the limit is that of the machine that it runs on.
const wasmMemory = new WebAssembly.Memory({ initial: 256, maximum: Math.floor(SCRIPT_LIMITS.bytes / PAGE_BYTES) });
const quickJs = await newQuickJSWASMModuleFromVariant(
  newVariant(variant as unknown as QuickJSSyncVariant, { wasmMemory }),
);
const began = process.cpuUsage();
const isLate = (): boolean => process.cpuUsage(began).user > SCRIPT_LIMITS.seconds * 1e6;
const runtime = quickJs.newRuntime({ maxStackSizeBytes: 256_000, interruptHandler: isLate });
const vm = runtime.newContext();

function explain(error: unknown): string {
  const { name = 'Error', message = JSON.stringify(error), stack = '' } = isObject(error) ? error : {};
  const number = Number(new RegExp(`\\b${FILE}:(\\d+)`).exec(String(stack))?.[1]);
  const lines = code.split('\n');
  const where = number
    ? `\nAt line ${Math.min(number, lines.length)}: ${line(lines[Math.min(number, lines.length) - 1] ?? '', 200)}`
    : '';
  const isFull = wasmMemory.buffer.byteLength > SCRIPT_LIMITS.bytes * 0.75 && !isObject(error);
  if (isLate())
    return `The script computed for over ${SCRIPT_LIMITS.seconds} s. Look for a loop without end, and join by a Map.${where}`;
  if (isFull || /out of memory|string too long/.test(String(message)))
    return `The script needs over ${SCRIPT_LIMITS.bytes / 1e6} MB of memory.${where}`;
  return `${name}: ${String(message).slice(0, 2000)}${where}`;
}

/** The process ends with the script, so no handle is freed but those that each call makes. */
function run(): { result: string } | { error: string } {
  let failure: unknown;
  const unwrap = (result: { value: QuickJSHandle; error?: undefined } | { error: QuickJSHandle }): QuickJSHandle => {
    if (!result.error) return result.value;
    failure = vm.dump(result.error);
    throw new Error('The script failed.');
  };
  try {
    const hostFunction = vm.newFunction('host', (...args) => {
      const [kind = '', name = '', json = ''] = args.map((arg) => vm.getString(arg));
      const given = host(kind, name, json);
      return typeof given === 'string' ? vm.newString(given) : vm.newNumber(given);
    });
    const own = unwrap(vm.callFunction(unwrap(vm.evalCode(PRELUDE, 'prelude')), vm.undefined, hostFunction));
    // On the script's first line, so that its numbers hold.
    const script = unwrap(vm.evalCode(`(async function () { ${code}\n})`, FILE, { type: 'global' }));
    const promise = unwrap(vm.callMethod(own, 'run', [script]));
    for (;;) {
      const { error } = runtime.executePendingJobs();
      const state = error ? { type: 'rejected' as const, error } : vm.getPromiseState(promise);
      if (state.type === 'rejected') unwrap(state);
      // A script that has returned while a read is under way would lose what that was to propose.
      if (state.type === 'fulfilled' && reading.size > 0)
        return {
          error: 'The script ended while a call of tools was still under way. Await each: use for…of, and not forEach.',
        };
      if (state.type === 'fulfilled') return { result: vm.getString(state.value) };
      if (reading.size === 0)
        return { error: isLate() ? explain(undefined) : 'The script waits for something that never comes.' };
      const reply: ScriptReply = early.shift() ?? JSON.parse(readLine());
      reading.delete(reply.id);
      const args = [vm.newNumber(reply.id), vm.newString(forScript(reply))];
      for (const handle of [unwrap(vm.callMethod(own, 'reply', args)), ...args]) handle.dispose();
    }
  } catch (error) {
    return { error: explain(failure === undefined ? error : failure) };
  }
}

const ending = run();
const isTooLong = 'result' in ending && ending.result.length > SCRIPT_LIMITS.resultChars;
if ('result' in ending && !isTooLong) sendProposed();
write({
  kind: 'end',
  logs,
  ...(isTooLong
    ? { error: `The script's result is over ${SCRIPT_LIMITS.resultChars / 1e6} MB. Return less.` }
    : ending),
});
process.exit(0);
