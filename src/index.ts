export { type Agent, type AgentOptions, createAgent, type TaskHandle } from './agent.js';
export type { FileDiff } from './checkpoints/diff.js';
export type { DiffOptions, TaskDiff } from './client/files.js';
export type { Branch, PastStep, TaskHistory } from './client/history.js';
export type { ListOptions } from './client/listing.js';
export type { PastEffect } from './client/past-effects.js';
export type { Restored, UndoOptions } from './client/restore-files.js';
export type { Choice, DecisionOptions, Receipt } from './client/signals.js';
export {
  type ClientOptions,
  type EventOptions,
  type RestoreOptions,
  type RewindOptions,
  type Rewound,
  TaskClient,
} from './client.js';
export { full, type StepContext, type Turn, window } from './context/step-context.js';
export { type AppOptions, createApp } from './http/app.js';
export { type AiSdkLanguageModel, type AiSdkOptions, aiSdkModel } from './model/ai-sdk/adapter.js';
export { fakeModel } from './model/fake.js';
export {
  type Message,
  type Model,
  ModelError,
  type ModelErrorHints,
  type ModelLimits,
  type ModelReply,
  type ModelRequest,
  type ReplyUsage,
} from './model/model.js';
export { type OpenAIOptions, openaiModel } from './model/openai/adapter.js';
export type { Price } from './model/prices.js';
export type { ModelChoice, ModelOptions } from './model/roster.js';
export { type Script, type ScriptedModel, scriptedModel } from './model/scripted.js';
export type {
  ArtifactStore,
  Draft,
  DraftStore,
  EffectLog,
  EffectRow,
  LongTermMemory,
  Memory,
  SessionStore,
  SessionTurn,
  Store,
} from './store/ports.js';
export { memoryStore, postgresStore, sqliteStore } from './store/store.js';
export type { TaskConfig, TaskInput, TaskOptions } from './task/config.js';
export { UsageError } from './task/errors.js';
export type { Always, LiveText, ModelCall, TaskEvent } from './task/events.js';
export { apply } from './task/memory.js';
export type { SignalName, SignalPayloads } from './task/signals.js';
export type { Effect, Reason, Step, TaskMemory, TaskRequest, TaskStatus, Then } from './task/state.js';
export type { Usage } from './task/usage.js';
export type { FileChange, Task, TaskSummary } from './task/view.js';
export { builtinTools } from './tools/builtin.js';
export type { Executor, ExecutorInput, ExecutorResult } from './tools/executor.js';
export { mcpTools } from './tools/mcp/index.js';
export {
  type AnyTool,
  type Check,
  type CheckResult,
  defineTool,
  type Tool,
  type ToolContext,
  ToolInterrupted,
  type ToolProvider,
  ToolResult,
  type WorkspaceOptions,
} from './tools/tool.js';
export { commandCheck, workspaceTools } from './tools/workspace/index.js';
export type { RequestContext, RequestHandler } from './watch-task.js';
export { createWorker, type TaskWorker, type WorkerOptions } from './worker.js';
