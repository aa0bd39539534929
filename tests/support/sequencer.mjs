import { basename } from 'node:path';
import Sequencer from '@jest/test-sequencer';

/** The files that take longest by the clock. One that started last would run on alone. */
const LONGEST = [
  ...[
    'upgrades',
    'releases',
    'chaos',
    'subtasks',
    'batches',
    'deleting',
    'sizes',
    'examples',
    'safe-defaults',
    'people',
    'console-deciding',
    'cli',
  ],
  ...['console-record', 'docs', 'checkpoints', 'console-going-back', 'time-travel', 'service', 'sandbox', 'effects'],
  ...[
    'console-safety',
    'store',
    'toolchains',
    'invoices',
    'unsettled',
    'chat',
    'ignored-files',
    'replies',
    'lingering-workers',
  ],
  ...['waits', 'cost', 'own-temporal', 'live-text', 'tenants', 'long-tasks', 'types', 'console', 'llama'],
];

function rank({ path }) {
  const index = path.includes('/tests/unit/') ? -1 : LONGEST.indexOf(basename(path, '.test.ts'));
  return index < 0 ? LONGEST.length : index;
}

/** Jest's own order goes by the times of the last run, which a fresh clone does not have. */
export default class LongestFirst extends Sequencer {
  async sort(tests) {
    return (await super.sort(tests)).sort((a, b) => rank(a) - rank(b));
  }
}
