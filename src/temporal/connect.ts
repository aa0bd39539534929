import {
  Client,
  Connection,
  isGrpcServiceError,
  NamespaceNotFoundError,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { codeOf, UsageError } from '../util/errors.js';
import { line } from '../util/text.js';
import { channelArgs } from './channel.js';
import { GRPC } from './grpc-codes.js';
import { clientInterceptorsOf, converterOf, type TemporalOptions } from './options.js';
import { retriesUntilClosed } from './retries.js';
import { type Target, unreachable } from './target.js';

const LOST_RACE: number[] = [GRPC.notFound, GRPC.alreadyExists, GRPC.failedPrecondition, GRPC.aborted];

export interface Temporal {
  client: Client;
  connection: Connection;
  target: Target;
}

/** All that reading a history takes. A worker has that too, on its own kind of connection. */
export type HasClient = Pick<Temporal, 'client'>;

export async function connect(target: Target, options: TemporalOptions): Promise<Temporal> {
  const { namespace } = target;
  const settings = {
    namespace,
    identity: options.identity,
    dataConverter: converterOf(options),
    interceptors: clientInterceptorsOf(options),
  };
  let connection: Connection;
  try {
    connection = await Connection.connect({
      ...target.connection,
      channelArgs: { ...channelArgs(target.connection.address), ...options.channelArgs },
      interceptors: [retriesUntilClosed()],
      connectTimeout: target.embedded ? 15_000 : 3000,
    });
  } catch (error) {
    throw unreachable(target, error);
  }
  if (!target.embedded) {
    await connection.workflowService.describeNamespace({ namespace }).catch(async (error: unknown) => {
      if (codeOf(error) !== GRPC.notFound) return;
      await connection.close();
      throw new UsageError(`Temporal has no namespace "${namespace}". Create it, or correct TEMPORAL_NAMESPACE.`);
    });
  }
  return { client: new Client({ connection, ...settings }), connection, target };
}

function grpcError(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error && error.cause ? grpcError(error.cause) : undefined;
}

/** The server is down or overloaded for now. */
export function isOutage(error: unknown): boolean {
  const { code = 0, details = '' } = grpcError(error) ?? {};
  // A message that is too large has the code of an overload, but waiting does not help.
  if (code === GRPC.resourceExhausted) return !details.includes('larger than max');
  return [GRPC.cancelled, GRPC.deadlineExceeded, GRPC.internal, GRPC.unavailable].some((passing) => passing === code);
}

export function isNotFound(error: unknown): boolean {
  return (
    error instanceof WorkflowNotFoundError ||
    error instanceof NamespaceNotFoundError ||
    grpcError(error)?.code === GRPC.notFound
  );
}

/** For the `catch` of a call to Temporal, where a workflow that is gone or has ended is no error. */
export function ignoreNotFound(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}

/** Nothing when what the work is about does not exist. */
export function unlessGone<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => (codeOf(error) === 'not_found' ? undefined : Promise.reject(error)));
}

export function unknownTask(id: string, tenant?: string): UsageError {
  const whose = tenant === undefined ? '' : ` of the tenant ${tenant}`;
  return new UsageError(
    `There is no task "${line(id, 140)}"${whose}. \`task-agent list\` shows the tasks.`,
    'not_found',
  );
}

/** Turns an outage, or a race that was lost in Temporal, into an error that says so. */
export async function reaching<T>({ target }: Temporal, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    const { code = 0 } = grpcError(error) ?? {};
    if (error instanceof WorkflowNotFoundError || LOST_RACE.includes(code))
      throw new UsageError(
        'The task was ended, rewound or deleted in that very moment, so this was not done. Look at it again.',
        'conflict',
      );
    throw isOutage(error) ? unreachable(target, error instanceof Error && error.cause ? error.cause : error) : error;
  }
}
