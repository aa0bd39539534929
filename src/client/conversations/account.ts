import type { EarlierTurn } from '../../context/earlier-turns/record.js';
import { turnsIn } from '../../context/transcript.js';
import { redactor, secretsOf } from '../../settings/secrets.js';
import { resolveText } from '../../store/artifacts.js';
import { artifactsFor } from '../../store/registry.js';
import type { CallRecord } from '../../task/calls.js';
import type { TaskMemory } from '../../task/state.js';
import { errorKeyOf } from '../../task/steps.js';
import { clip, cutNote, grouped, line, type Text } from '../../util/text.js';
import { describeBatch } from '../../wording/batches.js';
import {
  describeActs,
  describeCall,
  describeChanges,
  describeStanding,
  describeUnsettled,
} from '../../wording/calls.js';
import { describeSums } from '../../wording/subtasks.js';
import { TaskFiles } from '../files/task-files.js';
import type { Backend } from '../launch.js';

const PART_CHARS: number = 12_000;
const READ_CHARS: number = 2000;
/** An account is kept as an artifact of the task that it is about, and this is all that a deletion leaves of it. */
const GONE: string = '(This was about a turn that has been deleted.)';
const UNDONE: string =
  'A person has since put back files that it had changed. Those changes are gone, whatever its calls and its answer say.';

/**
 * What a follow-up must know of an earlier task besides the messages that it is `shown`. Without those, the task has been
 * undone, rewound or settled since later turns were told of it, and this is how it stands now.
 */
export async function accountOf(backend: Backend, source: TaskMemory, shown?: EarlierTurn): Promise<Text[]> {
  const artifacts = artifactsFor(backend.store, () => source.id);
  const redact = redactor(secretsOf(backend.env));
  const part = async (title: string, given: string): Promise<string[]> => {
    const text = redact(given);
    const note = text.length > PART_CHARS ? cutNote(text.length, await artifacts.put(text)) : undefined;
    return text ? [`${title}:\n${clip(text, PART_CHARS, note)}`] : [];
  };
  const { record, standing, answer, findings, findingsSummary, unsettled, worker, effects } = source;
  const replied = shown?.steps.filter(({ entries }) => entries.some((entry) => 'reply' in entry));
  const steps = new Set(replied?.map(({ start }) => start?.step));
  const calls = new Set(
    shown?.steps.flatMap(({ start, entries }) =>
      turnsIn(entries).flatMap((turn) => turn.calls.map(({ name }) => `${start?.step} ${name}`)),
    ),
  );
  // A transcript has only a step's last attempt.
  const wasRetried = (step: number): boolean => source.errors.some(({ key }) => key === errorKeyOf(step));
  const isNews = (call: CallRecord): boolean =>
    !calls.has(`${call.step} ${call.tool}`) ||
    wasRetried(call.step) ||
    call.ruledBy !== undefined ||
    call.filesRestored === true;
  const acts = record.changes.filter(isNews);
  const reads = shown ? source.toolCalls.filter((call) => !call.acted && isNews(call)) : [];
  const unseen = findings.filter(({ step, text }) => !steps.has(step) && text !== answer?.text);

  const files = new TaskFiles(backend, source);
  const changes =
    worker?.workspace && (effects.position > 0 || standing || source.subtasks) ? await files.list() : undefined;
  // The contents may be on another machine. The names are enough to go on.
  const needsDiff = changes?.length && acts.length > 0;
  const diff = needsDiff ? await files.diff({}, { binary: false }).catch(() => undefined) : undefined;
  const parts = await Promise.all([
    part('What people have added to its goal', shown ? '' : source.guidance.join('\n\n')),
    part('Its answer, as it is now', !shown && answer ? await resolveText(artifacts, answer) : ''),
    part(
      'What its other steps found',
      [findingsSummary, ...unseen.map(({ step, text }) => `- Step ${step}: ${text}`)].join('\n').trim(),
    ),
    part('Its other calls', reads.map((call) => `- ${describeCall(call, READ_CHARS)}`).join('\n')),
    part(
      'Its calls that changed something, or may have',
      describeActs({ changes: acts, earlierChanges: shown ? 0 : record.earlierChanges }, 30).join('\n'),
    ),
    part(
      'It was rewound or forked, and these calls from before still stand',
      standing ? describeStanding(standing).join('\n') : '',
    ),
    part('Its sub-tasks', source.subtasks?.calls.length ? describeSums(source.subtasks).join('\n') : ''),
    part('Its batches', (source.batches ?? []).map(describeBatch).join('\n')),
    part('Nobody knows whether these calls took effect', unsettled.map(describeUnsettled).join('\n')),
    part(
      'The files that it left changed',
      changes ? describeChanges(changes, 200) || (acts.length > 0 ? 'None.' : '') : '',
    ),
    part('Their diff', diff?.patch.toString() ?? ''),
  ]);
  const ending = source.reason ? `ended as ${source.status}` : 'is running again';
  const head = shown
    ? `The last turn ${ending}. ${source.status === 'failed' ? line(source.detail ?? '', 500) : ''}`.trim()
    : `A person has gone back to the earlier turn "${line(source.name, 80)}", and has undone, reverted, rewound, resumed or settled it. It ${ending}. Where its messages say otherwise, this holds.`;
  const undone = record.changes.some(({ filesRestored }) => filesRestored) ? [UNDONE] : [];
  const reverted =
    effects.position > 0 || standing || source.subtasks ? await backend.store.effects.countReverted(source.id) : 0;
  const takenBack = `A person has since had ${grouped(reverted)} of its calls reverted. What those did no longer stands.`;
  const body = [...undone, ...(reverted > 0 ? [takenBack] : []), ...parts.flat()];
  if (shown && source.status === 'completed' && body.length === 0) return [];
  return [{ text: GONE, artifact: await artifacts.put([head, ...body].join('\n\n')) }];
}
