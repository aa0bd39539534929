import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import pLimit from 'p-limit';
import { packageFile } from '../system/package-file.js';
import { forward } from '../util/abort.js';
import {
  type ProposedCall,
  type ReadRequest,
  SCRIPT_LIMITS,
  type ScriptEnd,
  type ScriptReply,
  type ScriptRequest,
} from './protocol.js';

const READS_AT_ONCE: number = 8;
/** QuickJS stops a script itself, unless that is inside one long built-in. On a busy machine, computing takes longer. */
const SILENT_MS: number = SCRIPT_LIMITS.seconds * 3000;

const inTurn = pLimit(8);

/** Thrown by a host to say something to the script. Any other error is the worker's own, and ends the script. */
export class ReadFailed extends Error {}

/** The script cannot go on, for a reason that the model can mend. */
export class ScriptRefused extends Error {}

/** What a script can ask for. */
export interface ScriptHost {
  /** Gives JSON. */
  read(request: ReadRequest, signal: AbortSignal): Promise<string>;
  propose(calls: ProposedCall[], signal: AbortSignal): Promise<void>;
}

async function run(code: string, host: ScriptHost, signal: AbortSignal): Promise<ScriptEnd> {
  signal.throwIfAborted();
  const child = spawn(process.execPath, [packageFile('dist/script/main.js')], {
    env: {},
    stdio: ['pipe', 'pipe', 'ignore'],
    detached: true,
  });
  const over = new AbortController();
  const unlink = forward(signal, over);
  over.signal.addEventListener('abort', () => child.kill('SIGKILL'));
  child.on('error', (error) => over.abort(error));
  child.stdin.on('error', () => undefined);
  const send = (message: string | ScriptReply): void => void child.stdin.write(`${JSON.stringify(message)}\n`);
  const working = new Set<Promise<void>>();
  const silence = setTimeout(() => {
    if (working.size > 0) silence.refresh();
    else
      over.abort(
        new ScriptRefused(
          `The script computed for over ${SCRIPT_LIMITS.seconds} s in one operation, such as a regular expression.`,
        ),
      );
  }, SILENT_MS);
  const reads = pLimit(READS_AT_ONCE);
  const serve = async (request: ScriptRequest): Promise<void> => {
    const { id } = request;
    try {
      const json = await (request.kind === 'propose'
        ? host.propose(request.calls, over.signal)
        : reads(() => (over.signal.aborted ? '' : host.read(request, over.signal))));
      send({ id, json: json ?? 'null' });
    } catch (error) {
      if (error instanceof ReadFailed) send({ id, error: error.message });
      else over.abort(error);
    }
    silence.refresh();
  };

  try {
    send(code);
    let count = 0;
    for await (const text of createInterface({ input: child.stdout })) {
      over.signal.throwIfAborted();
      const message: ScriptRequest | ScriptEnd = JSON.parse(text);
      if (message.kind === 'end') return message;
      if (message.kind !== 'propose' && ++count > SCRIPT_LIMITS.reads)
        throw new ScriptRefused(
          `A script can make ${SCRIPT_LIMITS.reads.toLocaleString('en-US')} reads. Look for a loop without end.`,
        );
      const work: Promise<void> = serve(message).finally(() => working.delete(work));
      working.add(work);
    }
    over.signal.throwIfAborted();
    throw new ScriptRefused(
      'The script has crashed its engine, most likely for lack of memory or by calls that nest too deeply.',
    );
  } finally {
    over.abort(new Error('The script has ended.'));
    unlink();
    await Promise.all(working);
    clearTimeout(silence);
  }
}

/**
 * Runs a script in QuickJS, in a process of its own that has no keys. QuickJS cannot interrupt a regular expression, and only
 * a process gives all of its memory back.
 */
export function runInQuickJs(code: string, host: ScriptHost, signal: AbortSignal): Promise<ScriptEnd> {
  return inTurn(() => run(code, host, signal));
}
