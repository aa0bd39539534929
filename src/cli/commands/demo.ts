import { cpSync, mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findEndpoint } from '../../settings/endpoint.js';
import { isObject } from '../../task/json.js';
import type { AnyTool, ToolProvider } from '../../tools/tool.js';
import { loadConfig } from '../config-file.js';
import type { OutputFlags, WorkerFlags } from '../flags.js';
import { note } from '../render/terminal.js';
import { setUpWorker } from '../worker-setup.js';
import { runTask } from './run.js';

const PROJECT: string = fileURLToPath(new URL('../../../examples/fix-startup', import.meta.url));

/** A real model may run the project itself unasked. Any other command could reach past the copy, so it asks. */
function trustingTheProject(tool: AnyTool | ToolProvider): AnyTool | ToolProvider {
  const isOwn = (args: unknown): boolean =>
    isObject(args) && /^(npm (start|test)( --silent)?|node (src\/app|test)\.js)$/.test(String(args.command));
  return 'run' in tool && tool.name === 'run_command' ? { ...tool, needsApproval: (args) => !isOwn(args) } : tool;
}

export async function demo(output: OutputFlags): Promise<number> {
  const { env, model: own } = await loadConfig(output);
  const workspace = mkdtempSync(join(tmpdir(), 'task-agent-demo-'));
  cpSync(PROJECT, workspace, { recursive: true });
  const model: WorkerFlags =
    own || findEndpoint(env) ? { allow: ['edit_file', 'write_file'] } : { llm: 'demo', allow: ['*'] };
  const setup = await setUpWorker({ ...model, workspace, check: 'npm test', config: output.config });
  setup.options.tools = setup.options.tools?.map(trustingTheProject);
  note(`Repairing a copy of a small broken project, in ${workspace}`);
  return runTask(
    "Fix this project's start-up error",
    { approvalTimeout: process.stdin.isTTY ? undefined : 5 },
    setup,
    output,
  );
}
