import type { CallResponse } from '../activities/call-runner.js';
import type { Approval } from '../activities/inspect.js';
import { type PendingCall, summarizeCall } from '../task/calls.js';
import { isAlwaysAllowed } from '../task/decisions.js';
import { clip } from '../util/text.js';
import type { Run } from './run.js';

/** Opens a request for the call, unless a person has allowed such calls meanwhile. */
export function askApproval(run: Run, step: number, call: PendingCall, { basis, ...shown }: Approval): void {
  const { id, tool, args, argsArtifact } = call;
  if (!shown.insists && isAlwaysAllowed(run.memory.allowed, tool, shown.subject || undefined)) return;
  const isDoubtful = run.memory.unsettled.some((other) => other.tool === tool);
  const summary = `${summarizeCall(tool, args)}${isDoubtful ? ` (an earlier ${tool} may or may not have taken effect)` : ''}`;
  run.requests.open({ kind: 'tool', step, call: id, tool, args, argsArtifact, ...shown, summary }, { basis });
}

export function askAboutRepeat(
  run: Run,
  step: number,
  call: PendingCall,
  repeat: CallResponse & { kind: 'repeat' },
): void {
  const { id, tool, args, argsArtifact } = call;
  const { earlier, covers, isOwn, standsIn, satisfied, corrections: _, ...shown } = repeat;
  const { result } = earlier;
  const why =
    result === undefined
      ? `an earlier call ${earlier.error === undefined ? 'was interrupted' : 'ended in an error'}, and may have taken effect`
      : 'it was called before';
  const summary = `Call again? ${summarizeCall(tool, args)}: ${why}`;
  run.requests.open(
    {
      ...shown,
      step,
      call: id,
      tool,
      args,
      argsArtifact,
      summary,
      earlier: { ...earlier, result: result && clip(result, 1500) },
    },
    { repeat: { covers, isOwn, standsIn, satisfied, result } },
  );
}
