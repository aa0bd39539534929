import type { CallRecord } from '../task/calls.js';
import { CALL_CHARS, type Card } from '../task/card.js';
import type { Finding } from '../task/state.js';
import { keptAs } from '../util/text.js';
import { describeBatch } from '../wording/batches.js';
import { describeCall, describeStanding, describeUnsettled } from '../wording/calls.js';
import { describeFiles } from '../wording/files.js';
import { describeSums } from '../wording/subtasks.js';
import { asData } from './fence.js';
import { newestThatFit, type Priority, renderSections, type Section } from './sections.js';

export function renderFinding({ step, action, text, transcript }: Finding): string {
  return `- Step ${step} (${action}): ${text}${transcript ? `\n  [Its calls and their results are ${keptAs(transcript)}]` : ''}`;
}

function lineOf(call: CallRecord): string {
  return `- step ${call.step}: ${describeCall(call, CALL_CHARS)}`;
}

export function ruledSection(calls: CallRecord[] = []): Section {
  return {
    priority: 'brief',
    fence: 'task_state',
    items: calls.map(lineOf),
    lead: 'The outcome of these calls was unknown, and a person has found it out. Do not repeat one that was made. One that was not is still to do:',
  };
}

/** What is known so far, without the goal. */
function stateSections(card: Card, stepsTitle: string = 'Steps'): Section[] {
  const part = (priority: Priority, title: string, items: (string | undefined)[]): Section => ({
    priority,
    title,
    fence: 'task_state',
    items: items.flatMap((item) => item || []),
  });
  const wordForWord = (section: Section): Section => ({
    ...section,
    shorten: (tokens, keep) => newestThatFit(section.items, tokens, keep),
  });
  const { produced = { files: [], count: 0 } } = card;
  const newestOf = produced.count > produced.files.length ? ` (the newest of ${produced.count})` : '';
  const pointer = card.archive && `[Those findings are ${keptAs(card.archive.artifact)}]`;

  const sections = [
    wordForWord(
      part(
        'work',
        stepsTitle,
        card.steps.map(({ id, status, action }) => `${id}. [${status}] ${action}`),
      ),
    ),
    part('work', 'Summary of earlier findings', [card.summary, card.archived ? undefined : pointer]),
    // All of them or none, since the summary stands for them.
    { ...part('archive', 'Earlier findings', [card.archived]), shorten: () => (pointer ? [pointer] : []) },
    part('work', 'Findings', card.findings.map(renderFinding)),
    wordForWord(
      part(
        'detail',
        'Tool calls, as recorded',
        card.calls.map((call) => `- step ${call.step}, ${call.effect}: ${describeCall(call, CALL_CHARS)}`),
      ),
    ),
    wordForWord(
      part(
        'errors',
        'Open errors',
        card.errors.map(({ id, message }) => `- Error ${id}: ${message}`),
      ),
    ),
    wordForWord(part('detail', 'Important files', card.files)),
    wordForWord(
      part(
        'work',
        `Files that tools have returned, which the person gets with the answer${newestOf}`,
        describeFiles(produced.files),
      ),
    ),
    part('brief', 'What the last check found missing', [card.missing?.text]),
    {
      ...part('brief', '', card.standing ? describeStanding(card.standing) : []),
      lead: 'Done before a rewind or a fork. These effects still stand: count on them, and repeat none that must happen only once:',
    },
    {
      ...part('brief', '', card.amended?.map(lineOf) ?? []),
      lead: 'A person changed these calls. That stands, also where the goal says otherwise: do not make up the difference:',
    },
    {
      ...part('brief', '', card.batches?.map((batch) => `- step ${batch.step}: ${describeBatch(batch)}`) ?? []),
      lead: 'The batches, as the record counts them. Whatever any finding or answer says, only the calls that are made were made:',
    },
    {
      ...part('brief', '', card.subtasks ? describeSums(card.subtasks) : []),
      lead: 'The sub-tasks, as the record counts them:',
    },
    ruledSection(card.ruled),
    {
      ...part('brief', '', card.takenBack?.map(lineOf) ?? []),
      lead: 'A person has put back the files that these calls changed. Whatever the findings say, those changes are gone:',
    },
    {
      ...part('brief', '', card.unsettled?.map(describeUnsettled) ?? []),
      lead: 'Nobody knows whether these calls took effect. Count them neither as done nor as failed, and find out by reading if you can:',
    },
  ];
  return card.earlier || sections.some(({ items }) => items.length > 0)
    ? sections
    : [part('brief', '', ['Nothing has been done yet.'])];
}

function answersSection({ answers = [] }: Card): Section {
  return {
    priority: 'brief',
    lead: 'The person was asked these questions. Their answers add to the goal, and win where they differ:',
    items: answers.map(({ question, answer }) => `${asData('material', question)}\n<guidance>\n${answer}\n</guidance>`),
  };
}

export function cardSections(card: Card, stepsTitle?: string): Section[] {
  return [
    { priority: 'brief', fence: 'environment', items: card.surroundings ? [card.surroundings] : [] },
    ...card.background.map(({ text }): Section => ({ priority: 'detail', fence: 'background', items: [text] })),
    answersSection(card),
    ...stateSections(card, stepsTitle),
  ];
}

/** The card as compact text, for a host's executor. */
export function renderCard(card: Card): string {
  return renderSections(stateSections(card).map((section) => ({ ...section, fence: undefined })));
}
