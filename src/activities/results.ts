import type { NewFile } from '../task/files.js';
import { NotMade, ToolInterrupted, ToolResult } from '../tools/tool.js';
import { messageOf } from '../util/errors.js';

/** What a tool's `run` came to. One that `threw` has not said whether it changed anything. */
export interface RunResult {
  ok: boolean;
  text: string;
  file?: string;
  files?: NewFile[];
  shown?: NewFile;
  threw?: true;
}

function withBigInts(_key: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}

export function readResult(value: unknown): RunResult {
  if (value instanceof ToolResult) {
    const { ok = true, file, files, shown } = value.notes;
    return { ok, text: value.text, file, files, shown };
  }
  if (value === undefined || value === '') return { ok: true, text: '(done, with no output)' };
  try {
    return {
      ok: true,
      text: typeof value === 'string' ? value : (JSON.stringify(value, withBigInts) ?? String(value)),
    };
  } catch (error) {
    // The call itself worked, and calling that a failure would invite a repeat.
    return { ok: true, text: `(done, but its result is not JSON: ${messageOf(error)})` };
  }
}

/** Rejects only when the call was interrupted. */
export async function resultOf(run: () => unknown, signal: AbortSignal): Promise<RunResult> {
  try {
    return readResult(await run());
  } catch (error) {
    if (signal.aborted || error instanceof ToolInterrupted) throw error;
    return { ok: false, text: `Error: ${messageOf(error)}`, threw: error instanceof NotMade ? undefined : true };
  }
}
