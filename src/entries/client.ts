/* `task-agent/client`: all that a web server needs to start, read and decide tasks. It loads no worker and no native module. */

export type { FileDiff } from '../checkpoints/diff.js';
export type { ReplyOptions } from '../client/conversations/reply.js';
export type { Deleted, DeleteTarget } from '../client/deletion/deleter.js';
export type { Restored, UndoOptions } from '../client/files/restorer.js';
export type { DiffOptions, TaskDiff } from '../client/files/task-files.js';
export type { Branch, PastStep, TaskHistory } from '../client/history.js';
export type { ListOptions } from '../client/listing.js';
export type { ClientOptions, EventOptions, RestoreOptions, RewindOptions, Rewound } from '../client/options.js';
export type { SendOptions } from '../client/outside-events.js';
export type { RevertOptions } from '../client/revert.js';
export type { Schedule, ScheduleOptions } from '../client/schedules/schedules.js';
export type { SettleOptions } from '../client/settle.js';
export type { BatchChoice, Choice, DecisionOptions, Receipt, Sender } from '../client/signals.js';
export { TaskClient } from '../client.js';
export type { FileKind } from '../documents/contents.js';
export type { Digest, Digested } from '../documents/digest.js';
export type { PastEffect } from '../effects/standing.js';
export { type AppOptions, type Attempt, createApp } from '../http/app.js';
export type { Action } from '../http/route.js';
export type { StandardResult, StandardSchema } from '../schema/standard-schema.js';
export type { Env } from '../settings/env.js';
export type * from '../store/ports/artifacts.js';
export type * from '../store/ports/batches.js';
export type * from '../store/ports/effects.js';
export type * from '../store/ports/memory.js';
export type * from '../store/ports/replies.js';
export type * from '../store/ports/store.js';
export type * from '../store/ports/subtasks.js';
export type * from '../store/ports/tasks.js';
export { memoryStore, postgresStore, type SqlStore, type StoreOptions, sqliteStore } from '../store/store.js';
export type {
  Batch,
  BatchAdvance,
  BatchCall,
  BatchCallStatus,
  BatchCounts,
  BatchProgress,
  BatchRecord,
  BatchReview,
  Figures,
  Selection,
  ToolTally,
} from '../task/batches.js';
export type {
  Arguments,
  CallHistory,
  CallKind,
  CallOutcome,
  CallRecord,
  CallResult,
  CallState,
  CallTotal,
  ChangedFiles,
  Correction,
  Effect,
  FileChange,
  NamedCall,
  NewCall,
  PendingCall,
  RepeatTerms,
  RequestTerms,
  Standing,
  ToolCallRecord,
  UnsettledCall,
  WaitSpec,
} from '../task/calls.js';
export type { LimitOptions, Limits, TaskConfig, TaskDefaults, TaskInput, TaskOptions } from '../task/config.js';
export type {
  Always,
  Attribution,
  CardNotes,
  Decision,
  EventBody,
  EventOf,
  LiveText,
  LookingCall,
  ModelCall,
  TaskEvent,
} from '../task/events.js';
export type { CallFile, NewFile, TaskFile } from '../task/files.js';
export type { CallSize } from '../task/limits.js';
export type { Metadata, Register } from '../task/metadata.js';
export { apply } from '../task/reducer.js';
export type { Revision } from '../task/revision.js';
export type { Deciding, SignalName, SignalPayloads } from '../task/signals.js';
export type * from '../task/state.js';
export type { TaskStatus } from '../task/status.js';
export type {
  Ancestor,
  Forwarded,
  Parentage,
  RequestOrigin,
  SubtaskCounts,
  SubtaskSummary,
  SubtaskSums,
} from '../task/subtasks.js';
export type { Usage } from '../task/usage.js';
export type { Task, TaskProgress, TaskSummary } from '../task/view.js';
export type { TemporalOptions } from '../temporal/options.js';
export { UsageError, type UsageErrorCode } from '../util/errors.js';
export type { JsonObject } from '../util/json.js';
export type { Text } from '../util/text.js';
