import { ofFiles, partsOf, toFileChange } from '../checkpoints/changes.js';
import { patchOf } from '../checkpoints/diff.js';
import { bySite, Journal } from '../checkpoints/journal.js';
import type { FileEvidence } from '../context/evidence.js';
import type { EffectPosition } from '../task/state.js';
import { decodeInstructions, isInstructionsFile } from '../tools/workspace/instructions.js';
import type { Workspace } from '../tools/workspace/workspace.js';
import type { Dependencies } from './dependencies.js';

export type Lineage = Pick<EffectPosition, 'seed' | 'position' | 'sources'>;

/** What the checkpoints say of one workspace. */
export interface Seen extends FileEvidence {
  /** Some call has no checkpoints, so there may be more. */
  isPartial: boolean;
  /** What AGENTS.md said before the task changed it. */
  instructions?: string;
}

/** A task's changes that stand, with those of the tasks that it was forked from. Nothing if they cannot be read. */
export async function seeChanges(
  { store, redact }: Dependencies,
  workspace: Workspace,
  taskId: string,
  { seed, position, sources }: Lineage,
): Promise<Seen | undefined> {
  const { site, objects } = workspace.checkpoints;
  const read = async (owner: string): ReturnType<Journal['calls']> => {
    const journal = new Journal(store.effects, { taskId: owner, seed });
    await workspace.checkpoints.settle(journal);
    return journal.calls();
  };
  try {
    const journals = await Promise.all([...sources.map((source) => source.taskId), taskId].map(read));
    const entries = journals.flatMap(({ standing }) => standing).sort((a, b) => a.at.localeCompare(b.at));
    const changes = ofFiles(bySite(entries).find(({ folder }) => folder === site.folder)?.changes ?? []);
    const calls = new Set(journals.flatMap(({ all }) => all.flatMap(({ call }) => call ?? [])));
    const present = await workspace.instructions();
    const edit = changes.find(({ name }) => present && (name === present.name || isInstructionsFile(name)));
    return {
      files: changes.map(toFileChange),
      patch: redact((await patchOf(site, changes, { binary: false })).toString()),
      isPartial: calls.size < position || entries.some(({ missed, folder }) => missed || folder !== site.folder),
      instructions: edit && (edit.before ? decodeInstructions(await objects.get(partsOf(edit.before).content)) : ''),
    };
  } catch {
    return undefined;
  }
}
