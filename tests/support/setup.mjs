import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EmbeddedServer } from '../../dist/temporal/embedded.js';

/** One real Temporal server for the whole run, and no setting of the developer's that could reach a real service. */
export default async function setup() {
  const bin = process.env.TASK_AGENT_TEMPORAL_BIN;
  for (const name of Object.keys(process.env)) {
    if (/^(TASK_AGENT_|OPENAI_|TEMPORAL_|OTEL_|LANGFUSE_)/.test(name)) delete process.env[name];
  }
  if (bin) process.env.TASK_AGENT_TEMPORAL_BIN = bin;
  process.env.TEST_ROOT = mkdtempSync(join(tmpdir(), 'task-agent-test-'));
  process.env.TASK_AGENT_HOME = join(process.env.TEST_ROOT, 'home');
  await new EmbeddedServer(process.env, { notify: console.error }).start();
}
