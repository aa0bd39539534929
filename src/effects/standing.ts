import { withoutUndone } from '../checkpoints/journal.js';
import type { ArtifactStore, EffectLog, EffectRow } from '../store/ports.js';
import type { EffectPosition } from '../task/state.js';
import { clip, cutNote, line } from '../task/text.js';
import { belongsTo, type Rival } from './rules.js';

/** The list is in every prompt, and in one event of the ledger. */
const MAX_CHARS: number = 4000;

function describe({ step, tool, args, outcome, filesRestored }: Rival['row']): string {
  const ending = outcome ? `${outcome.ok ? 'ok' : 'error'}: ${line(outcome.text, 100)}` : 'its outcome is unknown';
  return `- step ${step}: ${tool} ${line(JSON.stringify(args), 240)} -> ${filesRestored ? '(its changes to files were put back) ' : ''}${ending}`;
}

/**
 * What a branch has no record of, though it happened: the calls beyond its place in the log, those of abandoned
 * branches, and those of its sources since it left them, unless a restore has undone them. `more` has lines for what the log lacks.
 */
export async function standingEffects(
  { effects: log, artifacts }: { effects: EffectLog; artifacts: ArtifactStore },
  taskId: string,
  { position, seed, sources }: EffectPosition,
  more: string | undefined,
): Promise<string | undefined> {
  const beyond = async (branch: { taskId: string; position: number }): Promise<EffectRow[]> =>
    (await log.list(branch.taskId)).filter(
      (row) => belongsTo(row, seed) && (row.abandoned || row.position >= branch.position),
    );
  const rows = (await Promise.all([...sources, { taskId, position }].map(beyond))).flat();
  const text = [...(await withoutUndone(log, seed, rows)).map(describe), more].filter(Boolean).join('\n');
  if (text.length <= MAX_CHARS) return text || undefined;
  return clip(text, MAX_CHARS, cutNote(text.length, await artifacts.put(text)));
}
