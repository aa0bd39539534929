import { offloadResult } from '../context/whole-texts.js';
import { whyUnknownKeys } from '../schema/decode.js';
import type { Arguments } from '../task/calls.js';
import { isAlwaysAllowed } from '../task/decisions.js';
import type { AnyTool, OfferedTool, Preview, Subject, TaskContext } from '../tools/tool.js';
import { rankTools } from '../tools/tool-search.js';
import { findTool, type Tools } from '../tools/toolbox.js';
import type { Workspace } from '../tools/workspace/workspace.js';
import { unlessAborted } from '../util/abort.js';
import { messageOf } from '../util/errors.js';
import { type JsonObject, jsonBytes } from '../util/json.js';
import { clip, someOf } from '../util/text.js';
import type { Dependencies } from './dependencies.js';
import { contextOf } from './execution.js';

/** What a request shows of a call, beside its arguments. */
export interface Approval {
  schema?: JsonObject;
  preview?: string;
  previewArtifact?: string;
  basis?: string;
  /** Why it is asked about, though it was approved or allowed. */
  why?: string;
  /** What the call is about, where a person can allow just that for the rest of the task. */
  subject?: string;
  /** It asks even if its tool is allowed. */
  insists?: true;
}

export type Inspection =
  | { problem: string }
  /** A call that is `waived` needs no approval only because it can be undone. */
  | { offered: OfferedTool; args: unknown; subject?: Subject; waived?: boolean; approval?: Approval };

const MAX_SUBJECT_CHARS: number = 300;

function workspaceOf({ workspaces }: Dependencies, { workspace }: AnyTool): Workspace | undefined {
  return workspaces.find(({ root }) => root === workspace);
}

async function subjectOf(deps: Dependencies, tool: AnyTool, args: unknown): Promise<Subject | undefined> {
  if (!tool.subject) return undefined;
  const text = String(tool.subject(args));
  return (
    (tool.touches?.endsWith('path') && workspaceOf(deps, tool)?.subjectAt(text)) || { text, hosts: tool.hosts?.(args) }
  );
}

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
  /** `early`: an earlier call of the turn has yet to change things, so a preview that fails is no error. `forced`: always make one. */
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
  const { tool } = offered;
  const { rules } = deps.toolbox;
  let subject: Subject | undefined;
  try {
    subject = await subjectOf(deps, tool, args);
  } catch (error) {
    return refuse(`The call was not made, because the tool's subject failed: ${messageOf(error)}`);
  }
  const denial = tools.host.includes(offered) ? rules.denial(offered, subject) : undefined;
  if (denial)
    return refuse(
      `The operator has a rule against ${denial}, so this call is never made. Do not try it by other means.`,
    );

  const workspace = workspaceOf(deps, tool);
  const why = workspace?.whyGuarded(tool, subject);
  const isAllowed = isAlwaysAllowed(allowed, name, subject?.text) || rules.allows(offered, subject);
  const waived = !isAllowed && workspace?.waives(tool, subject);
  const isFree = !why && (isAllowed || waived || !(await mustAsk(offered, args, context)));
  if (isFree && previewing !== 'forced') return { offered, args, subject, waived };

  let preview: Preview | undefined;
  try {
    preview = await tool.preview?.(args, context);
  } catch (error) {
    if (previewing !== 'early') return refuse(messageOf(error));
  }
  const shown = preview && (await offloadResult(deps, preview.text));
  const approval = { schema: schemaToShow(offered), preview: shown?.text, previewArtifact: shown?.artifact };
  const isOffered =
    subject?.text && deps.redact(subject.text) === subject.text && subject.text.length <= MAX_SUBJECT_CHARS;
  const terms = why ? { why, insists: true as const } : { subject: isOffered ? subject?.text : undefined };
  return { offered, args, subject, approval: { ...approval, ...terms, basis: preview?.basis } };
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
  const [args = {}, before] = await Promise.all([input, input.before].map((given) => deps.texts.argumentsOf(given)));
  const context = { ...contextOf(metadata), allowed: [tool] };
  const found = await unlessAborted(inspect(deps, await deps.toolbox.list(), tool, args, context, 'forced'), signal);
  return { problem: 'problem' in found ? found.problem : whyUnknownKeys(args, found.offered.parameters, before) };
}
