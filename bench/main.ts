// npm run bench -- [SCENARIO…]
import { cpus, totalmem } from 'node:os';
import { bulk, largeBatches } from './bulk.js';
import { checkpointTimes } from './checkpoints.js';
import { conversations, longConversation } from './conversations.js';
import { recall, recovery, waiting } from './endurance.js';
import { lists } from './lists.js';
import { longTask } from './long-task.js';
import { liveText, toolStart } from './models.js';
import { longJob, ordinaryJobs, reviewCheck } from './plain-loop.js';
import { prepare } from './prepare.js';
import { readingThroughput } from './reading.js';
import { Rig, type Row } from './rig.js';
import { hostMemory, latency, overhead, prompts, startUp, statusTime, throughput } from './speed.js';
import { storeReads } from './store-reads.js';
import { manySubtasks, subtasks } from './subtasks.js';

const SCENARIOS: Record<string, (rig: Rig) => Promise<Row[]>> = {
  plain: ordinaryJobs,
  'plain-long': longJob,
  review: reviewCheck,
  conversations,
  'conversation-long': longConversation,
  bulk,
  'bulk-large': largeBatches,
  subtasks,
  'subtasks-many': manySubtasks,
  latency,
  overhead,
  throughput,
  'throughput-reads': readingThroughput,
  heap: hostMemory,
  prompts,
  start: startUp,
  status: statusTime,
  live: liveText,
  tools: toolStart,
  checkpoints: checkpointTimes,
  lists,
  waiting,
  long: (rig) => longTask(rig, 1000),
  'long-lean': (rig) => longTask(rig, 10_000, 'continue'),
  reads: storeReads,
  recovery,
  recall,
};

function verdict({ ratio = Number.NaN, target }: Row): string {
  if (!target) return 'none';
  const met = 'atMost' in target ? ratio <= target.atMost : ratio >= target.atLeast;
  return `${'atMost' in target ? `at most ${target.atMost}` : `at least ${target.atLeast}`}: ${met ? 'met' : '**missed**'}`;
}

const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
const unknown = names.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown) {
  console.error(`There is no scenario "${unknown}". Use any of: ${Object.keys(SCENARIOS).join(', ')}.`);
  process.exit(2);
}

await prepare();
console.log(
  `${cpus().length} × ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GB, Node ${process.version}\n`,
);
console.log('| Measure | Figures | Result | Target |\n|---|---|---|---|');
for (const name of names) {
  const rig = new Rig();
  try {
    await rig.open();
    for (const row of (await SCENARIOS[name]?.(rig)) ?? []) {
      console.log(`| ${row.measure} | ${row.figures} | ${row.ratio?.toFixed(2) ?? ''} | ${verdict(row)} |`);
    }
  } finally {
    await rig.close();
  }
}
process.exit(0);
