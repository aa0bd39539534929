export { type Agent, type AgentOptions, createAgent, type TaskHandle } from './agent.js';
export type { Keep } from './context/omissions.js';
export {
  full,
  type StepBudget,
  type StepContext,
  type StepView,
  type Turn,
  type WindowOptions,
  window,
} from './context/step-context.js';
export * from './entries/client.js';
export * from './entries/testing.js';
export * from './entries/tools.js';
export type { AgentHandlers } from './followers.js';
export { type AiSdkLanguageModel, type AiSdkOptions, aiSdkModel } from './model/ai-sdk/adapter.js';
export {
  type Message,
  type Model,
  ModelError,
  type ModelErrorHints,
  type ModelErrorKind,
  type ModelFile,
  type ModelLimits,
  type ModelReply,
  type ModelRequest,
  type ReplyUsage,
  type Sight,
  type ToolCall,
  type ToolOffer,
} from './model/model.js';
export { type OpenAIOptions, openaiModel } from './model/openai/adapter.js';
export type { Price } from './model/prices.js';
export type { ModelChoice, ModelOptions } from './model/roster.js';
export type { ApiName } from './settings/endpoint.js';
export type { RequestContext, RequestHandler } from './watch-task.js';
export { createWorker, type TaskWorker, type WorkerOptions } from './worker.js';
