import type { Client } from '@temporalio/client';
import { fromResetReason, toResetReason } from '../task/protocol.js';
import { type Revision, revisionSchema } from '../task/revision.js';
import { Payloads } from './payloads.js';

/** A rewind's revision as the reason of its reset, through the host's codec. */
export function writeReason(client: Client, taskId: string, revision: Revision): Promise<string> {
  return new Payloads(client, taskId).seal(toResetReason(revision));
}

/** Nothing for a reset that a person made in the Web UI. */
export async function readReason(client: Client, taskId: string, reason: string): Promise<Revision | undefined> {
  return revisionSchema.safeParse(fromResetReason(await new Payloads(client, taskId).unseal(reason))).data;
}
