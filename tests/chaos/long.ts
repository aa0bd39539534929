// npm run chaos -- [SEED] [TASKS] [KILLS] [--without RULE] [--from COMMIT] [--batch | --subtasks]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { runBatchChaos } from './batches.js';
import { runChaos } from './chaos.js';
import { runSubtaskChaos } from './subtasks.js';

const options = {
  without: { type: 'string' },
  from: { type: 'string' },
  batch: { type: 'boolean' },
  subtasks: { type: 'boolean' },
};
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [seed = 1, tasks = 200, kills = 50] = positionals.map(Number);
const home = mkdtempSync(join(tmpdir(), 'task-agent-chaos-'));
const common = { home, seed, kills, log: console.error };
const report = await (values.batch || values.subtasks
  ? (values.batch ? runBatchChaos : runSubtaskChaos)({ ...common, rows: tasks })
  : runChaos({ ...common, tasks, atOnce: 16, rule: values.without, from: values.from }));
console.log(JSON.stringify({ seed, ...report }, null, 2));
if (report.broken.length === 0) rmSync(home, { recursive: true });
else console.error(`The tasks are kept: TASK_AGENT_HOME=${home}`);
process.exit(report.broken.length === 0 ? 0 : 1);
