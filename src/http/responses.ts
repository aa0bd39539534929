import type { BatchPage } from '../client/batches.js';
import type { Thread } from '../client/conversations/conversations.js';
import type { Deleted } from '../client/deletion/deleter.js';
import type { Restored } from '../client/files/restorer.js';
import type { TaskDiff } from '../client/files/task-files.js';
import type { TaskHistory } from '../client/history.js';
import type { Rewound } from '../client/options.js';
import type { LedgerPart, Pending, RewindPreview } from '../client/record-reader.js';
import type { Receipt } from '../client/signals.js';
import type { UnsettledCall } from '../task/calls.js';
import type { LiveText, TaskEvent } from '../task/events.js';
import type { TaskMemory } from '../task/state.js';
import type { SubtaskSummary } from '../task/subtasks.js';
import type { Task, TaskSummary } from '../task/view.js';
import type { UsageErrorCode } from '../util/errors.js';
import type { UiMessage } from './chat/ui-messages.js';
import type { UiChunk } from './chat/ui-parts.js';

/** The bodies that the API answers with. The build derives the OpenAPI document's schemas from this type. */
export interface Responses {
  Task: Task;
  TaskList: TaskSummary[];
  TaskHistory: TaskHistory;
  MemorySnapshot: { memory: TaskMemory; cursor: string; link?: string };
  LedgerPart: LedgerPart;
  TaskEvent: TaskEvent;
  /** The `data` of one message. */
  StreamedEvent: ((TaskEvent & { cursor: string }) | LiveText) & { taskId: string };
  Artifact: string;
  BatchPage: BatchPage;
  Subtasks: SubtaskSummary[];
  Pending: Pending;
  Receipt: Receipt;
  Replied: { id: string };
  Thread: Thread;
  /** The `data` of one message. The last is `[DONE]`. */
  ChatChunk: UiChunk;
  ChatMessages: UiMessage[];
  UnsettledCall: UnsettledCall;
  RewindPreview: RewindPreview;
  Rewound: Rewound;
  TaskDiff: TaskDiff;
  Undone: Restored & Pick<Rewound, 'cannotUndo'>;
  Deleted: Deleted;
  Health: { status: 'ok' };
  Error: {
    error: string;
    code: UsageErrorCode | 'unauthorized' | 'forbidden' | 'too_large' | 'internal';
    /** What stands in the way, where `force` would override it. */
    obstacle?: string;
  };
}
