import { ANSWER } from './contenders/serve.js';

/* The jobs of the comparison with a plain tool loop. A script has no memory: it acts on what its prompt holds. */

export type Wish = [tool: string, args: object];

/** A prompt as a script reads it. */
export interface Seen {
  /** The tools' results, oldest first. */
  results: string[];
  /** All of its messages. */
  text: string;
  /** The action of the step to carry out. Empty for the whole goal. */
  action: string;
}

export interface PlannedStep {
  action: string;
  then: 'continue' | 'answer';
  parallel?: boolean;
}

export interface ToolJob {
  name: string;
  goal: string;
  files: Record<string, string>;
  /** What the planner says: steps, or else the answer itself. */
  steps?: PlannedStep[];
  next(seen: Seen): string | Wish[];
  /** The answer that must come out. */
  answer: string;
}

const PROSE: string = 'The quick survey found that most of the records agree with each other. ';

function prose(chars: number): string {
  return `${''.padEnd(chars - 1, PROSE)}.`;
}

function range(count: number): number[] {
  return Array.from({ length: count }, (_, index) => index + 1);
}

/** A file whose last line names it, so that a script can tell whether all of it is in view. */
function file(name: string, head: string, bytes: number): [string, string] {
  return [name, `${`${head}\n`.padEnd(bytes, `// ${PROSE}\n`)}\n// end of ${name}\n`];
}

function unread({ results }: Seen, names: string[]): Wish[] {
  const missing = names.filter((name) => !results.some((result) => result.includes(`// end of ${name}`)));
  return missing.map((path) => ['read_file', { path }]);
}

const question: ToolJob = {
  name: 'A question',
  goal: 'Explain the difference between a process and a thread.',
  files: {},
  answer: ANSWER + prose(400),
  next: () => question.answer,
};

const SOURCES: string[] = ['price.cjs', 'tax.cjs'];
const TEST: Wish[] = [['run_command', { command: 'node test.cjs' }]];

const repair: ToolJob = {
  name: 'A repair in two steps',
  goal: 'The tests fail. Repair the code.',
  files: Object.fromEntries([
    ...SOURCES.map((name) => file(name, 'exports.total = (a, b) => a - b;', 8000)),
    [
      'test.cjs',
      `for (const name of ${JSON.stringify(SOURCES)}) require('assert').equal(require('./' + name).total(2, 1), 3);\n`,
    ],
  ]),
  steps: [
    { action: 'Run the tests, and find the cause of the failure', then: 'continue' },
    { action: 'Correct it, and run the tests again', then: 'answer' },
  ],
  answer: ANSWER + prose(400),
  next(seen) {
    const has = (text: string): boolean => seen.results.some((result) => result.includes(text));
    if (has('Exit code 0')) return repair.answer;
    if (has('Edited tax.cjs') || !seen.text.includes('Exit code 1')) return TEST;
    const reads = unread(seen, SOURCES);
    if (reads.length > 0) return reads;
    if (seen.action.startsWith('Run')) return 'total() in price.cjs and in tax.cjs subtracts where it should add.';
    const edit = { old_text: 'exports.total = (a, b) => a - b;', new_text: 'exports.total = (a, b) => a + b;' };
    return SOURCES.map((path) => ['edit_file', { path, ...edit }]);
  },
};

const SHEETS: string[] = ['north.txt', 'south.txt', 'west.txt'];
const rowsOf = (name: string): string[] => range(40).map((n) => `${`| ${name} | item ${n} | ${n * 37} `.padEnd(48)}|`);

const table: ToolJob = {
  name: 'Three files, and a 6 KB table',
  goal: `Give me one table of all the rows in ${SHEETS.join(', ')}.`,
  files: Object.fromEntries(SHEETS.map((name) => file(name, rowsOf(name).join('\n'), 0))),
  steps: [{ action: `Read ${SHEETS.join(', ')}, and give all their rows as one table`, then: 'answer' }],
  answer: ANSWER + SHEETS.flatMap(rowsOf).join('\n'),
  next(seen) {
    const reads = unread(seen, SHEETS);
    return reads.length > 0 ? reads : ANSWER + seen.results.join('\n').match(/^\|.*/gm)?.join('\n');
  },
};

const PIECES: string[] = range(6).map((n) => `part${n}.txt`);

const wide: ToolJob = {
  name: 'Six independent pieces',
  goal: 'Write a review of each of part1.txt to part6.txt, into a file beside it.',
  files: Object.fromEntries(PIECES.map((name) => file(name, name, 8000))),
  steps: [
    ...PIECES.map(
      (name): PlannedStep => ({ action: `Review ${name} into ${name}.md`, then: 'continue', parallel: true }),
    ),
    { action: 'Say what was written', then: 'answer' },
  ],
  answer: ANSWER + prose(200),
  next(seen) {
    const own = PIECES.filter((name) => seen.action.includes(name));
    const todo = (own.length > 0 ? own : PIECES).filter((name) => !seen.text.includes(`Created ${name}.md`));
    if (todo.length === 0) return own.length > 0 ? `The review is in ${own}.md.` : wide.answer;
    const reads = unread(seen, todo);
    return reads.length > 0 ? reads : todo.map((name) => ['write_file', { path: `${name}.md`, content: prose(1500) }]);
  },
};

export const LONG_JOB: ToolJob = {
  name: '200 turns',
  goal: 'Follow the trail of 200 notes from note1.txt, each of which names the next. Say where it ends.',
  files: Object.fromEntries(range(200).map((n) => file(`note${n}.txt`, `Go on to note${n + 1}.txt`, 4000))),
  steps: range(8).map((n) => ({
    action: `Follow the trail through ${n * 25} notes`,
    then: n < 8 ? 'continue' : 'answer',
  })),
  answer: ANSWER + prose(200),
  next({ text, action }) {
    const next = Math.max(1, ...[...text.matchAll(/Go on to note(\d+)/g)].map(([, number]) => Number(number)));
    if (next > 200) return LONG_JOB.answer;
    const isOver = next > Number(/\d+/.exec(action)?.[0] ?? 200);
    return isOver ? `Go on to note${next}.txt next.` : [['read_file', { path: `note${next}.txt` }]];
  },
};

const REVIEWED: string[] = range(40).map((n) => `module${n}.cjs`);

export const REVIEW: ToolJob = {
  name: 'A review of 40 files',
  goal: 'Review module1.cjs to module40.cjs, and change nothing.',
  files: Object.fromEntries(REVIEWED.map((name) => file(name, `// ${name}`, 6000))),
  answer: ANSWER + prose(2000),
  next(seen) {
    const reads = unread(seen, REVIEWED).slice(0, 20);
    return reads.length > 0 ? reads : REVIEW.answer;
  },
};

export const JOBS = { question, repair, table, wide } as const;
