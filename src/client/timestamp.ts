import type { google } from '@temporalio/proto';

/** Milliseconds since the epoch. */
export function toMs(time: google.protobuf.ITimestamp | null | undefined): number | undefined {
  return time ? Number(time.seconds) * 1000 + Math.floor((time.nanos ?? 0) / 1e6) : undefined;
}
