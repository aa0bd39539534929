// npm run chaos -- [SEED] [TASKS] [KILLS] [RULE TO TAKE OUT]
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { runChaos } from './chaos.js';

const [seed = 1, tasks = 200, kills = 50] = process.argv.slice(2, 5).map(Number);
const home = mkdtempSync(join(tmpdir(), 'task-agent-chaos-'));
const report = await runChaos({ home, seed, tasks, kills, atOnce: 16, rule: process.argv[5], log: console.error });
console.log(JSON.stringify({ seed, ...report }, null, 2));
if (report.broken.length === 0) rmSync(home, { recursive: true });
else console.error(`The tasks are kept: TASK_AGENT_HOME=${home}`);
process.exit(report.broken.length === 0 ? 0 : 1);
