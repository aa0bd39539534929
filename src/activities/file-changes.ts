import { ofFiles, type PathChange, partsOf, toFileChange, toPath } from '../checkpoints/changes.js';
import { PROMPT_DIFF_BYTES, patchOf } from '../checkpoints/diff.js';
import { Journal } from '../checkpoints/journal.js';
import { type JournalSummary, netChanges, summarize } from '../checkpoints/summary.js';
import type { FileEvidence } from '../context/evidence.js';
import type { EffectPosition } from '../task/state.js';
import {
  composeInstructions,
  decodeInstructions,
  type InstructionFile,
  isInstructionsFile,
} from '../tools/workspace/instructions.js';
import type { Workspace } from '../tools/workspace/workspace.js';
import type { Dependencies } from './dependencies.js';

export type Lineage = Pick<EffectPosition, 'seed' | 'position' | 'reserved' | 'sources'>;

/** What the checkpoints say of one workspace. */
export interface Seen extends FileEvidence {
  /** Some call has no checkpoints, so there may be more. */
  isPartial: boolean;
  /** What AGENTS.md said before the task changed it. */
  instructions?: string;
}

/** Nothing unless the changes touch them. */
async function instructionsBefore(workspace: Workspace, changes: PathChange[]): Promise<string | undefined> {
  if (!workspace.hasInstructions) return undefined;
  const present = await workspace.instructions();
  const edits = changes
    .map(({ name, before }) => ({ real: toPath(name), before }))
    .filter(({ real }) => isInstructionsFile(real) || present.some((file) => file.real === real))
    .filter(({ real }) => !real.includes('node_modules/'));
  if (edits.length === 0) return undefined;
  const earlier = edits.map(async ({ real, before }): Promise<InstructionFile[]> => {
    const path = present.find((file) => file.real === real)?.path ?? real;
    const content = before && partsOf(before).kind === 'file' && partsOf(before).content;
    return content ? [{ path, real, text: decodeInstructions(await workspace.checkpoints.objects.get(content)) }] : [];
  });
  const untouched = present.filter(({ path, real }) => !edits.some((edit) => [path, real].includes(edit.real)));
  return composeInstructions([...untouched, ...(await Promise.all(earlier)).flat()]);
}

/** A task's changes that stand, with those of the tasks that it was forked from. Nothing if they cannot be read. */
export async function seeChanges(
  { store, redact }: Dependencies,
  workspace: Workspace,
  taskId: string,
  { seed, position, reserved = 0, sources }: Lineage,
): Promise<Seen | undefined> {
  const { site } = workspace.checkpoints;
  const read = async (owner: string): Promise<JournalSummary> => {
    const journal = new Journal(store.journals, { taskId: owner, seed });
    await workspace.checkpoints.settle(journal);
    return summarize(journal);
  };
  try {
    const summaries = await Promise.all([...sources.map((source) => source.taskId), taskId].map(read));
    const changes = ofFiles(netChanges(summaries, site.folder));
    const calls = summaries.reduce((sum, summary) => sum + summary.calls, 0);
    return {
      files: changes.map(toFileChange),
      patch: redact((await patchOf(site, changes, { binary: false, mostBytes: PROMPT_DIFF_BYTES })).toString()),
      isPartial:
        calls < position - reserved ||
        summaries.some(({ hasGap, folders }) => hasGap || folders.some((folder) => folder !== site.folder)),
      instructions: await instructionsBefore(workspace, changes),
    };
  } catch {
    return undefined;
  }
}
