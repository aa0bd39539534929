/* `task-agent/tools`: defining tools, and the ready-made ones. It loads nothing of Temporal. */

export type { StandardResult, StandardSchema } from '../schema/standard-schema.js';
export type { Env } from '../settings/env.js';
export type { Effect } from '../task/calls.js';
export type { NewFile } from '../task/files.js';
export type { Metadata, Register } from '../task/metadata.js';
export { builtinTools } from '../tools/builtin.js';
export type { Executor, ExecutorInput, ExecutorResult } from '../tools/executor.js';
export { mcpTools } from '../tools/mcp/index.js';
export { subtaskTools } from '../tools/subtasks.js';
export {
  type AnyTool,
  type Check,
  type CheckResult,
  defineTool,
  type Preview,
  type Reconciled,
  type Reversal,
  type TaskContext,
  type Tool,
  type ToolContext,
  ToolInterrupted,
  type ToolProvider,
  ToolResult,
  type WorkspaceOptions,
} from '../tools/tool.js';
export { waitTools } from '../tools/waits.js';
export { commandCheck, workspaceTools } from '../tools/workspace/index.js';
export type { JsonObject } from '../util/json.js';
