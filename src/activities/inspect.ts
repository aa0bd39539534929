import { resolveArguments } from '../store/artifacts.js';
import { unlessAborted } from '../task/abort.js';
import { whyUnknownKeys } from '../task/decode.js';
import { messageOf } from '../task/errors.js';
import { type JsonObject, jsonBytes } from '../task/json.js';
import type { Arguments } from '../task/state.js';
import { clip, someOf } from '../task/text.js';
import type { OfferedTool, Preview, TaskContext } from '../tools/tool.js';
import { rankTools } from '../tools/tool-search.js';
import { findTool, type Tools } from '../tools/toolbox.js';
import type { Dependencies } from './dependencies.js';
import { execution } from './heartbeat.js';
import { offloadResult } from './offload.js';

/** What a request shows of a call, beside its arguments. */
export interface Approval {
  schema?: JsonObject;
  preview?: string;
  previewArtifact?: string;
  basis?: string;
  /** Why a call that was approved is being asked about again. */
  why?: string;
}

export type Inspection = { problem: string } | { offered: OfferedTool; args: unknown; approval?: Approval };

export function schemaToShow({ parameters }: OfferedTool): JsonObject | undefined {
  return jsonBytes(parameters) <= 8000 ? parameters : undefined;
}

async function mustAsk({ tool, effect }: OfferedTool, args: unknown, context: TaskContext): Promise<boolean> {
  if (!tool.needsApproval) return effect !== 'read';
  // Only a plain "no" waives the approval: not a rule that throws, or forgets to return.
  try {
    return (await tool.needsApproval(args, context)) !== false;
  } catch {
    return true;
  }
}

/** The guards that every call passes, the model's and an edited one alike: it exists, it is valid, and who must agree. */
export async function inspect(
  deps: Dependencies,
  tools: Tools,
  name: string,
  raw: JsonObject,
  { allowed, ...context }: TaskContext & { allowed: string[] },
  /** After a call that changes something, a preview is `early`, and its failure proves nothing. `forced` makes one always. */
  previewing: 'trusted' | 'early' | 'forced',
): Promise<Inspection> {
  const refuse = (problem: string): Inspection => ({ problem: clip(deps.redact(problem), 4000) });
  const offered = findTool(tools, name);
  if (!offered) {
    const likeliest = [...new Set([...rankTools(tools.host, name), ...tools.host])];
    const names = someOf(
      likeliest.map((candidate) => candidate.name),
      30,
    );
    return refuse(`There is no tool named "${name}". ${names ? `The tools are: ${names}.` : 'You have no tools.'}`);
  }
  const checked = await offered.check(raw).catch((error: unknown) => ({ problem: messageOf(error) }));
  if ('problem' in checked) return refuse(`The arguments are not valid: ${checked.problem}`);
  const { args } = checked;
  const isFree = allowed.includes(name) || deps.toolbox.isAllowed(offered) || !(await mustAsk(offered, args, context));
  if (isFree && previewing !== 'forced') return { offered, args };

  let preview: Preview | undefined;
  try {
    preview = await offered.tool.preview?.(args, context);
  } catch (error) {
    if (previewing !== 'early') return refuse(messageOf(error));
  }
  const shown = preview && (await offloadResult(deps, preview.text));
  const approval = { schema: schemaToShow(offered), preview: shown?.text, previewArtifact: shown?.artifact };
  return { offered, args, approval: { ...approval, basis: preview?.basis } };
}

export interface EditInput extends Arguments {
  tool: string;
  metadata: JsonObject;
  /** The arguments that the request showed. */
  before: Arguments;
}

/** Checks what a person has edited, while the request is still open. */
export async function vetEdit(
  deps: Dependencies,
  input: EditInput,
  signal: AbortSignal,
): Promise<{ problem?: string }> {
  const { tool, metadata } = input;
  const [args = {}, before] = await Promise.all(
    [input, input.before].map((given) => resolveArguments(deps.store.artifacts, given)),
  );
  const context = { taskId: execution().taskId, metadata, allowed: [tool] };
  const found = await unlessAborted(inspect(deps, await deps.toolbox.list(), tool, args, context, 'forced'), signal);
  return { problem: 'problem' in found ? found.problem : whyUnknownKeys(args, found.offered.parameters, before) };
}
