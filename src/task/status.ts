export const TASK_STATUSES = [
  'pending',
  'processing',
  'waiting',
  'paused',
  'completed',
  'failed',
  'cancelled',
] as const;
export type TaskStatus = (typeof TASK_STATUSES)[number];
